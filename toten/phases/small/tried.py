"""What a run's calls have shown so far."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from toten.tools.tool import Tool
from toten.trace.state import Call, Step

Arguments = Mapping[str, Any]

_PASSING = re.compile(r"(?i)time ?out|timed out|temporar|try again|retry|unavailable|connection|busy|\b(429|503)\b")
_NOT_FOUND = re.compile(r"(?i)error|no such|unknown|.{0,40}\bnot found")


def found_nothing(call: Call) -> bool:
    """True for a call that failed, and for one that says by its result that there is nothing."""
    result = call.result
    says_so = _NOT_FOUND.match(result) if isinstance(result, str) else isinstance(result, dict) and result.get("error")
    has_no_hits = isinstance(result, dict) and [] in result.values() and not any(result.values())
    return call.outcome != "ok" or result is None or bool(says_so) or has_no_hits


def _is_empty(call: Call) -> bool:
    return found_nothing(call) or call.result == []


def _may_pass(call: Call) -> bool:
    return found_nothing(call) and bool(_PASSING.search(call.error or str(call.result)))


class Tried:
    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = list(steps)
        self.calls = [call for step in self._steps for call in step.calls]
        self._by_tool: defaultdict[str, list[Call]] = defaultdict(list)
        for call in self.calls:
            self._by_tool[call.tool].append(call)

    def result_of(self, tool: Tool, arguments: Arguments) -> Call | None:
        return next((call for call in self._like(tool, arguments) if not found_nothing(call)), None)

    def is_dead_end(self, tool: Tool, arguments: Arguments) -> bool:
        """Whether this call has failed for good. A failure that may pass gets a second try."""
        calls = self._like(tool, arguments)
        if not calls or not all(map(found_nothing, calls)):
            return False
        return len(calls) > 1 or not _may_pass(calls[0])

    def led_nowhere(self, value: Any) -> bool:
        """Whether a value has been looked up, and no tool has found anything for it."""
        alone = [call for call in self.calls if [*call.arguments.values()] == [value] and not _may_pass(call)]
        return bool(alone) and all(map(_is_empty, alone))

    def has_other_calls(self, tool: Tool, rows: Sequence[Arguments]) -> bool:
        """Whether a tool has been called with other arguments than these."""
        return len(self._by_tool[tool.name]) > sum(len(self._like(tool, row)) for row in rows)

    @property
    def has_found_something(self) -> bool:
        return not all(map(_is_empty, self.calls))

    def why_not(self) -> list[str]:
        """The tools' own words for what went wrong, where nothing was found, or the last call failed."""
        calls = self.calls[-1:] if self.has_found_something else self.calls
        failed = filter(_is_empty, calls)
        return [f"{call.tool} gave {call.error or call.result}" for call in sorted(failed, key=_may_pass)]

    def step_of(self, calls: Sequence[Call], as_list: bool) -> str | None:
        """The name of the step that holds just the results of these calls."""
        result = [call.result for call in calls] if as_list else calls[0].result
        return next((step.name for step in self._steps if step.calls == calls and step.result == result), None)

    def _like(self, tool: Tool, arguments: Arguments) -> list[Call]:
        defaults = {name: shape.schema["default"] for name, shape in tool.inputs.items() if "default" in shape.schema}
        calls = self._by_tool[tool.name]
        return [call for call in calls if defaults | (call.written or call.arguments) == defaults | dict(arguments)]
