"""How long a built-in tool lets a command or a piece of code run."""

from typing import Annotated

from pydantic import Field

from toten.run.context import RunContext

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def allowed(seconds: float, ctx: RunContext) -> float:
    """Ends before the run's own timeout, which would lose the output and leave the outcome unknown."""
    limit = ctx.run.limits.tool_timeout
    return min(seconds, max(limit - 5, limit / 2)) if limit else seconds
