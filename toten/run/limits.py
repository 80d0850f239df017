"""What a run may spend, and the meter that holds it to that."""

from dataclasses import dataclass, fields

from toten.errors import UsageError
from toten.run.stops import Stopped
from toten.types import Status, Usage


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on one run, its subagents included. `None` means no bound."""

    tokens: int | None = None
    cost: float | None = None
    model_calls: int | None = 1_000
    tool_calls: int | None = 25_000
    seconds: float | None = None
    tool_timeout: float | None = 300
    parallel_calls: int = 16

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise UsageError(f"The limit {field.name} must be a number, zero or more, not {value!r}")
        if not self.parallel_calls:
            raise UsageError("The limit parallel_calls must be at least 1")


class Meter:
    """Counts what a run spends, against its own limits and those of the runs above it."""

    def __init__(self, limits: Limits, parent: "Meter | None" = None) -> None:
        self.limits = limits
        self._chain: list[Meter] = [self, *(parent._chain if parent else ())]
        self.tokens = self.model_calls = self.tool_calls = 0
        self.cost = 0.0

    def start_model_call(self) -> None:
        """Count a request, or stop the run if a limit leaves no room for it."""
        for meter in self._chain:
            _hold(meter.model_calls, meter.limits.model_calls, "model calls")
            _hold(meter.tokens, meter.limits.tokens, "tokens")
            _hold(meter.cost, meter.limits.cost, "dollars")
        for meter in self._chain:
            meter.model_calls += 1

    def start_tool_call(self) -> None:
        """Count a call, or stop the run if a limit leaves no room for it."""
        for meter in self._chain:
            _hold(meter.tool_calls, meter.limits.tool_calls, "tool calls")
        for meter in self._chain:
            meter.tool_calls += 1

    def spend(self, usage: Usage) -> None:
        """Count the known part of a reply's usage."""
        for meter in self._chain:
            meter.tokens += (usage.input_tokens or 0) + (usage.output_tokens or 0)
            meter.cost += usage.cost or 0.0


def _hold(used: float, limit: float | None, unit: str) -> None:
    if limit is not None and used >= limit:
        raise Stopped(Status.LIMIT, f"The run reached its limit of {limit:,} {unit}.")
