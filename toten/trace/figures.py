"""Times, costs and counts as people read them."""

from toten.types import Usage


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return f"${cost:,.2f}" if cost >= 0.1 or cost < 5e-7 else f"${cost:.6f}".rstrip("0")


def seconds(time: float) -> str:
    return f"{time * 1000:.3g} ms" if time < 0.9995 else f"{time:,.1f} s"


def tokens(usage: Usage) -> str:
    return "unknown" if usage.total_tokens is None else f"{usage.total_tokens:,}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spent(time: float | None, usage: Usage | None) -> list[str]:
    """Time, tokens and cost, less whatever is unknown or nothing."""
    figures = [seconds(time)] if time else []
    if usage and usage.total_tokens:
        figures.append(counted(usage.total_tokens, "token"))
    return [*figures, dollars(usage.cost)] if usage and usage.cost else figures
