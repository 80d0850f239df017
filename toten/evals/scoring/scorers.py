"""The scorers that ship, and the shape that every scorer has."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Real
from typing import Any

from toten.errors import UsageError
from toten.evals.goals import UNSET, Goal
from toten.evals.reading.source import column_key
from toten.evals.scoring.matching import matches, parsed
from toten.evals.scoring.numbers import as_number, same_number, stated_number
from toten.run import threads
from toten.trace.state import AgentLoopState
from toten.trace.values import as_text
from toten.types import Usage


@dataclass(frozen=True)
class Score:
    """A scorer's decision. `error` says why it could not make one."""

    passed: bool
    reason: str = ""
    value: float | None = None
    error: str | None = None
    usage: Usage | None = None


@dataclass(frozen=True)
class Attempt:
    """An answer to score: as text, as JSON, and as the loop's `output_type`."""

    goal: Goal
    answer: str
    json: Any
    output: Any
    state: AgentLoopState


class Scorer(ABC):
    """Subclass this where a plain function is not enough."""

    def applies_to(self, goal: Goal) -> bool:
        """Whether the goal is scored at all. Raises `ValueError`, before any run, for one that it could never score."""
        return goal.expected is not UNSET

    @abstractmethod
    async def score(self, attempt: Attempt) -> Score: ...


@dataclass(frozen=True)
class Match(Scorer):
    """The default: compares text and numbers as a careful person would."""

    async def score(self, attempt: Attempt) -> Score:
        goal, expected = attempt.state.goal, attempt.goal.expected
        is_reworded = isinstance(attempt.json, list | dict) and attempt.answer != as_text(attempt.json)
        return Score(matches(attempt.json, expected, goal) or (is_reworded and matches(attempt.answer, expected, goal)))


@dataclass(frozen=True)
class Exact(Scorer):
    """The output, as text, is the expected text, but for white space at either end."""

    async def score(self, attempt: Attempt) -> Score:
        return Score(as_text(attempt.json).strip() == as_text(attempt.goal.expected).strip())


@dataclass(frozen=True)
class Numeric(Scorer):
    """The answer's number is within `tolerance` of the expected one, or within the share `relative` of it."""

    tolerance: float = 0.0
    relative: float = 0.0

    def __post_init__(self) -> None:
        if not (self.tolerance >= 0 and self.relative >= 0):
            raise UsageError("A tolerance must be zero or more")

    def applies_to(self, goal: Goal) -> bool:
        if goal.expected is not UNSET and not as_number(goal.expected):
            raise ValueError(f"expects {goal.expected!r}, which is not a number")
        return goal.expected is not UNSET

    async def score(self, attempt: Attempt) -> Score:
        got, expected = stated_number(attempt.json, attempt.state.goal), as_number(attempt.goal.expected)
        if got is None or expected is None:
            return Score(False, "The answer does not give one number.")
        if not self.tolerance and not self.relative:
            return Score(same_number(got, expected))
        allowed = max(Decimal(repr(self.tolerance)), Decimal(repr(self.relative)) * abs(expected.value))
        return Score(abs(got.value - expected.value) <= allowed)


@dataclass(frozen=True)
class Regex(Scorer):
    """The final answer contains a match for `pattern` or, without one, for each goal's `expected`."""

    pattern: str | None = None

    def applies_to(self, goal: Goal) -> bool:
        if not self.pattern and goal.expected is UNSET:
            return False
        try:
            re.compile(pattern := self.pattern or as_text(goal.expected))
        except re.error as error:
            raise ValueError(f"needs a regular expression, and {pattern!r} is none: {error}") from None
        return True

    async def score(self, attempt: Attempt) -> Score:
        return Score(bool(re.search(self.pattern or as_text(attempt.goal.expected), attempt.answer)))


@dataclass(frozen=True)
class Json(Scorer):
    """The output is the expected JSON, in any order of keys. With `subset`, its objects may have more keys."""

    subset: bool = False

    async def score(self, attempt: Attempt) -> Score:
        got, expected = (
            parsed(each) if isinstance(each, str) else each for each in (attempt.json, attempt.goal.expected)
        )
        difference = _difference(got, expected, self.subset, "output")
        return Score(difference is None, difference or "")


def _difference(got: Any, expected: Any, subset: bool, place: str) -> str | None:
    if isinstance(expected, dict) and isinstance(got, dict):
        if odd := expected.keys() - got.keys() or (set() if subset else got.keys() - expected.keys()):
            return f"{place}.{min(odd)} is {'not expected' if min(odd) in got else 'missing'}."
        parts = [(got[key], part, f"{place}.{key}") for key, part in expected.items()]
    elif isinstance(expected, list) and isinstance(got, list) and len(got) == len(expected):
        parts = [(got[at], part, f"{place}[{at}]") for at, part in enumerate(expected)]
    elif got == expected and isinstance(got, bool) == isinstance(expected, bool):
        return None
    else:
        return f"{place} is {as_text(got)[:100]}, not {as_text(expected)[:100]}."
    return next(filter(None, (_difference(one, other, subset, at) for one, other, at in parts)), None)


@dataclass(frozen=True)
class ToolCalls(Scorer):
    """The run made the calls that `column` lists, each a tool's name or `{"tool": ..., "arguments": {...}}`.

    They must have succeeded and, if `ordered`, in that order. With `only`, there may be no others.
    """

    column: str = "expected_calls"
    ordered: bool = True
    only: bool = False

    def applies_to(self, goal: Goal) -> bool:
        return self._wanted(goal) is not None

    def _wanted(self, goal: Goal) -> list[tuple[str, Any]] | None:
        cells = {"expected": goal.expected} | {column_key(name): cell for name, cell in goal.fields.items()}
        listed = cells.get(column_key(self.column))
        if listed is UNSET or listed is None or listed == "":
            return None
        if isinstance(listed, str):
            listed = parsed(listed) if listed.lstrip().startswith(("[", "{")) else re.split(r"\s*[,;]\s*", listed)
        wanted: list[tuple[str, Any]] = []
        for call in listed if isinstance(listed, list | tuple) else [listed]:
            match call:
                case str(name) if "{" not in name:
                    wanted.append((name, {}))
                case {"tool": str(name)} | {"name": str(name)}:
                    wanted.append((name, call.get("arguments", {})))
                case _:
                    raise ValueError(f'lists {call!r} as a call; write a name, or {{"tool": ..., "arguments": ...}}')
        return wanted

    async def score(self, attempt: Attempt) -> Score:
        made = [call for call in attempt.state.calls if call.outcome == "ok" and not call.reused]
        wanted = self._wanted(attempt.goal) or []
        if self.only and len(made) != len(wanted):
            return Score(False, f"The run made {len(made)} calls, not {len(wanted)}.")
        # In any order, the most exacting come first, so that a bare name cannot take the call that they need.
        for tool, arguments in wanted if self.ordered else sorted(wanted, key=lambda call: -len(call[1])):
            fits = (
                at for at, c in enumerate(made) if c.tool == tool and not _difference(c.arguments, arguments, True, "")
            )
            if (at := next(fits, None)) is None:
                return Score(False, f"The call {tool}({as_text(arguments) if arguments else ''}) is missing.")
            del made[0 if self.ordered else at : at + 1]
        return Score(True)


_PARTS: Mapping[str, Callable[[Attempt], Any]] = {
    "answer": lambda attempt: attempt.answer,
    "output": lambda attempt: attempt.output,
    "expected": lambda attempt: attempt.goal.expected,
    "goal": lambda attempt: attempt.state.goal,
    "fields": lambda attempt: attempt.goal.fields,
    "state": lambda attempt: attempt.state,
}


@dataclass(frozen=True)
class Function(Scorer):
    """A user's function, sync or async, whose parameters say by name what it needs.

    Other names stand for the answer and then the expected answer, where those are not named.
    """

    function: Callable[..., Any]
    parts: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        parameters = inspect.signature(self.function).parameters
        named = {"answer" if name == "output" else name for name in parameters}
        spare = [part for part in ("answer", "expected") if part not in named]
        for name, each in parameters.items():
            is_required = each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
            if name in _PARTS or (is_required and spare):
                self.parts[name] = name if name in _PARTS else spare.pop(0)
            elif is_required:
                raise UsageError(f"A scorer cannot be given {name!r}; its parameters may be {', '.join(_PARTS)}")

    def applies_to(self, goal: Goal) -> bool:
        return goal.expected is not UNSET or "expected" not in self.parts.values()

    async def score(self, attempt: Attempt) -> Score:
        given = await threads.call(self.function, **{name: _PARTS[part](attempt) for name, part in self.parts.items()})
        if isinstance(given, Score):
            return given
        if isinstance(given, bool) or type(given).__module__ + type(given).__name__ == "numpybool":
            return Score(bool(given))
        if isinstance(given, Real) and 0 <= (value := float(given)) <= 1:
            return Score(value >= 0.5, value=value)
        raise ValueError(f"a scorer returns True, False, a number from 0 to 1 or a Score, not {given!r}")


ScorerLike = Scorer | Callable[..., Any]
Scorers = ScorerLike | Sequence[ScorerLike] | None


def as_scorers(given: Scorers) -> list[Scorer]:
    """One scorer or several, any of them a plain function. With none, it is `Match()`."""
    scorers = []
    for each in given if isinstance(given, list | tuple) else [] if given is None else [given]:
        if isinstance(each, type) and issubclass(each, Scorer):
            each = each()
        if not isinstance(each, Scorer) and not callable(each):
            raise UsageError(f"A scorer is a function, or one of toten.evals such as Exact(), not {each!r}")
        scorers.append(each if isinstance(each, Scorer) else Function(each))
    return scorers or [Match()]
