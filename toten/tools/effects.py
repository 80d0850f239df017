"""Keeps an effect from being repeated by accident, from one plan to the next."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toten.tools.tool import Tool
from toten.trace.preview import preview
from toten.trace.state import Call
from toten.trace.values import NOTHING, Captured, capture


class Repeated(Exception):
    """A plan would repeat an effect without saying so."""


@dataclass(eq=False)
class Effect:
    """A call that is unsafe to repeat."""

    tool: Tool
    arguments: dict[str, Any]
    address: str
    result: Captured = NOTHING
    made_with: dict[str, Any] | None = None
    """The arguments that the tool got, which a person may have changed."""
    error: str | None = None
    """Why its result is withheld, if so."""

    @property
    def keys(self) -> set[Hashable]:
        changed = self.made_with is not None and self.made_with != self.arguments
        return self._keys | Effect(self.tool, self.made_with or {}, "")._keys if changed else self._keys

    @cached_property
    def _keys(self) -> set[Hashable]:
        """Two effects are the same if they are so as written, or once validated, with defaults filled in."""
        spellings = [self.arguments]
        with suppress(ValueError):
            spellings.append(capture(self.tool.validate(self.arguments)).json)
        defaults = capture(self.tool.defaults).json
        return {(self.tool.name, _frozen(defaults | arguments)) for arguments in spellings}

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={preview(value, 80)}" for name, value in self.arguments.items())
        return f"{self.tool.name}({arguments})"


def _frozen(json: Any) -> Hashable:
    if isinstance(json, dict):
        return frozenset((key, _frozen(value)) for key, value in json.items())
    return tuple(map(_frozen, json)) if isinstance(json, list) else (isinstance(json, bool), json)


class Effects:
    """The successful effects of earlier plans, and how far the current plan's opening retraces the latest of them."""

    def __init__(self, parent: "Effects | None" = None) -> None:
        self._above = parent._chain if parent else ()
        self._earlier: list[Effect] = []
        self._positions: dict[Hashable, list[int]] = {}
        self._current: list[Effect] = []
        self._unknown: list[Effect] = parent._unknown if parent else []
        self._opening = True
        self._reused: list[Effect] = []
        self._starts: list[int] = []
        self._plan = 0
        self._recorded: dict[str, list[tuple[int, Call]]] = {}
        """Effects made in open steps and subagents, by tool, each with the number of its plan."""
        self._elsewhere: dict[Hashable, tuple[int, Effect]] = {}
        self._latest_is_elsewhere = self._overtaken = False

    @property
    def _chain(self) -> "tuple[Effects, ...]":
        """A subagent that is asked again must not redo what its earlier run, or its parent, has done."""
        return self, *self._above

    def begin_plan(self) -> None:
        self._plan += 1
        self._overtaken = self._latest_is_elsewhere
        for effect in self._current:
            for key in effect.keys:
                self._positions.setdefault(key, []).append(len(self._earlier))
            self._earlier.append(effect)
        self._current, self._reused, self._opening = [], [], True

    def admit(self, effect: Effect, again: bool) -> Effect | None:
        """The earlier effect whose result stands for this one, or `None` to make the call. Raises `Repeated`."""
        has_past = False
        for each in self._chain:
            if each._recorded:
                each._read_records(effect.tool)
            has_past = has_past or each._plan > 1
        if not has_past:
            return None
        positions = set() if again else {at for key in effect.keys for at in self._positions.get(key, ())}
        if self._opening:
            offset = len(self._reused)
            starts = [start for start in self._starts if start + offset in positions] if offset else sorted(positions)
            if starts:
                self._starts = starts
                self._reused.append(self._earlier[starts[0] + offset])
                return self._reused[-1]
            self.close_opening()
        if positions:
            raise _repeated(effect)
        for each in () if again else self._chain:
            if made := each._made_in_an_earlier_plan(effect):
                raise Repeated(
                    f"{effect} already ran, with the result {preview(made.result.json, 300)}, and was not run again. "
                    "Write again(...) around the call to repeat it on purpose."
                )
        return None

    def delegated(self, calls: Iterable[Call], counts: bool) -> None:
        """An open step or a subagent has made these effects. Later plans may not repeat them, and cannot reuse them.

        `counts` is false where the call around them succeeded, and so stands for them as the run's latest effect.
        """
        for call in calls:
            self._recorded.setdefault(call.tool, []).append((self._plan, call))
            self._latest_is_elsewhere |= counts

    def _made_in_an_earlier_plan(self, effect: Effect) -> Effect | None:
        for key in effect.keys:
            if key in self._positions:
                return self._earlier[self._positions[key][-1]]
            if key in self._elsewhere and self._elsewhere[key][0] < self._plan:
                return self._elsewhere[key][1]
        return None

    def _read_records(self, tool: Tool) -> None:
        for plan, call in self._recorded.pop(tool.name, ()):
            written = call.arguments if call.written is None else call.written
            effect = Effect(tool, written, call.address, Captured(call.result, call.result), call.arguments)
            if call.outcome == "unknown":
                self.timed_out(effect)
                continue
            self.settle(effect)
            for key in effect.keys:
                self._elsewhere.setdefault(key, (plan, effect))

    def close_opening(self) -> None:
        """Raise `Repeated` unless what was reused is the run's latest effects, whose results are still current."""
        reused, self._reused = self._reused, []
        if reused:
            self._opening = False
            latest = len(self._earlier) - len(reused)
            are_latest = latest in self._starts and not self._overtaken
            if not are_latest or _results(reused) != _results(self._earlier[latest:]):
                raise _repeated(reused[0])

    def end_opening(self) -> None:
        """From here on in this plan a repeat is refused, and never answered with an earlier result."""
        self.close_opening()
        self._opening = False

    def succeeded(self, effect: Effect) -> None:
        self._current.append(effect)
        self._opening = self._latest_is_elsewhere = False

    def timed_out(self, effect: Effect) -> None:
        self._unknown.append(effect)

    def is_in_doubt(self, effect: Effect) -> bool:
        """Whether the same call was made before, and may or may not have taken effect."""
        return bool(self._unknown) and any(effect.keys & earlier.keys for earlier in self._unknown)

    def settle(self, effect: Effect) -> None:
        """A person has decided on a call that was in doubt."""
        if self._unknown:
            self._unknown[:] = [earlier for earlier in self._unknown if not effect.keys & earlier.keys]


def _results(effects: Iterable[Effect]) -> list[Any]:
    return [effect.result.json for effect in effects]


def _repeated(effect: Effect) -> Repeated:
    return Repeated(
        f"{effect} already ran in an earlier plan, and was not run again. "
        "Use its result by its step's name, or write again(...) around the call to repeat it on purpose."
    )
