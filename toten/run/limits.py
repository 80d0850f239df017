"""What a run may spend, and the meter that holds it to that."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, fields

from toten.errors import UsageError
from toten.models.model import Model
from toten.run.stops import LimitReached
from toten.types import Usage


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

    def require_prices(self, models: Iterable[Model]) -> None:
        """Refuse a cost limit that could not be held."""
        if self.cost is not None and (unpriced := [each.name for each in models if not each.has_price()]):
            raise UsageError(
                f"A cost limit needs a price, and none is known for {unpriced[0]}; "
                "give one, as in OpenAIModel(name, price=Price(input=0.5, output=2.0)), or limit tokens instead"
            )


class Meter:
    """Counts what a run spends, against its own limits and those of the runs above it."""

    def __init__(self, limits: Limits, parent: "Meter | None" = None) -> None:
        self.limits = limits
        self._above = parent._chain if parent else ()
        self.model_calls = self.tool_calls = 0
        self.tokens: int | None = 0
        self.cost: float | None = 0.0
        own = None if limits.seconds is None else time.monotonic() + limits.seconds
        self.deadline: float | None = min(filter(None, [own, parent.deadline if parent else None]), default=None)

    @property
    def _chain(self) -> "tuple[Meter, ...]":
        return self, *self._above

    def start_model_call(self) -> None:
        """Count a request, or stop the run if a limit leaves no room for it."""
        for meter in self._chain:
            meter._hold(meter.model_calls, meter.limits.model_calls, "model calls")
            meter._hold(meter.tokens, meter.limits.tokens, "tokens")
            meter._hold(meter.cost, meter.limits.cost, "dollars")
        for meter in self._chain:
            meter.model_calls += 1

    def start_tool_call(self) -> None:
        """Count a call, or stop the run if a limit leaves no room for it."""
        for meter in (chain := self._chain):
            meter._hold(meter.tool_calls, meter.limits.tool_calls, "tool calls")
        for meter in chain:
            meter.tool_calls += 1

    def spend(self, usage: Usage) -> None:
        """Count a reply's usage. A part that is unknown makes its total unknown."""
        tokens, cost = usage.total_tokens, usage.cost
        for meter in self._chain:
            meter.tokens = None if meter.tokens is None or tokens is None else meter.tokens + tokens
            meter.cost = None if meter.cost is None or cost is None else meter.cost + cost

    def _hold(self, used: float | None, limit: float | None, unit: str) -> None:
        if limit is None:
            return
        if used is None:
            raise LimitReached(f"A reply came with no count of {unit}, so the limit of {limit:,} cannot be held.", self)
        if used >= limit:
            raise LimitReached(f"The run reached its limit of {limit:,} {unit}.", self)
