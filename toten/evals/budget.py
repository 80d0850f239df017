"""`Budget`: what a whole batch may spend."""

import time
from dataclasses import dataclass, field, fields

from toten.errors import UsageError
from toten.evals.results import RowResult


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Once one of these is reached, no further row starts. Reused rows count towards `cost` and `tokens`."""

    cost: float | None = None
    tokens: int | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise UsageError(f"A budget's {each.name} must be a number, zero or more, not {value!r}")

    def why_stop(self, spent: "Spent") -> str | None:
        """Why no further row may start, if so."""
        used = {"dollars": (spent.cost, self.cost), "tokens": (spent.tokens, self.tokens)}
        for unit, (amount, limit) in (used | {"seconds": (time.monotonic() - spent.began, self.seconds)}).items():
            if limit is not None and amount is None:
                return f"the model's use of {unit} is unknown, so that budget cannot be kept; set another kind"
            if limit is not None and amount is not None and amount >= limit:
                return f"the budget of {limit:,} {unit} was reached"
        return None


@dataclass
class Spent:
    """What rows and their judges have used. `None` means unknown."""

    cost: float | None = 0.0
    tokens: int | None = 0
    began: float = field(default_factory=time.monotonic)

    def add(self, result: RowResult, sign: int = 1) -> None:
        usage = result.usage + result.judge_usage if result.judge_usage else result.usage
        self.cost = None if self.cost is None or usage.cost is None else self.cost + sign * usage.cost
        tokens = usage.total_tokens
        self.tokens = None if self.tokens is None or tokens is None else self.tokens + sign * tokens
