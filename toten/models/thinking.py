"""How hard a model thinks, and each provider's way of saying it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, get_args

from toten.errors import UsageError

Level = Literal["off", "minimal", "low", "medium", "high"]
Thinking = Level | int
"""A level, or a budget in tokens."""

LEVELS: tuple[Level, ...] = get_args(Level)
BUDGETS: Mapping[Level, int] = {"off": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}
_ANSWER_TOKENS = 8192


class Effort(NamedTuple):
    """Thinking as both a level and a budget, since each provider takes only one. `exact` if the user set the budget."""

    level: Level
    tokens: int
    exact: bool

    @property
    def word(self) -> str:
        return "none" if self.level == "off" else self.level


Dialect = Callable[[Effort], dict[str, Any]]


def checked(thinking: Thinking) -> Thinking:
    """The argument, if it is a level or a budget."""
    if thinking in LEVELS or (type(thinking) is int and thinking >= 0):
        return thinking
    raise UsageError(f"thinking must be one of {', '.join(LEVELS)}, or a number of tokens, not {thinking!r}")


def effort(thinking: Thinking, budgets: Mapping[Level, int]) -> Effort:
    """`budgets` are the user's own, for some of the levels."""
    if isinstance(thinking, int):
        return Effort(next((level for level in LEVELS if thinking <= BUDGETS[level]), "high"), thinking, True)
    return Effort(thinking, budgets.get(thinking, BUDGETS[thinking]), thinking in budgets)


def openai(effort: Effort) -> dict[str, Any]:
    return {"reasoning_effort": effort.word}


def anthropic(effort: Effort) -> dict[str, Any]:
    if not effort.tokens:
        return {}  # Off is the default where it is possible, and other models reject the request for it.
    return {
        "thinking": {"type": "enabled", "budget_tokens": effort.tokens},
        "max_tokens": effort.tokens + _ANSWER_TOKENS,
    }


def google(effort: Effort) -> dict[str, Any]:
    budget = {"extra_body": {"google": {"thinking_config": {"thinking_budget": effort.tokens}}}}
    return budget if effort.exact else openai(effort)


def openrouter(effort: Effort) -> dict[str, Any]:
    return {"reasoning": {"max_tokens": effort.tokens} if effort.exact and effort.tokens else {"effort": effort.word}}


def deepseek(effort: Effort) -> dict[str, Any]:
    if effort.level == "off":
        return {"thinking": {"type": "disabled"}}
    return {"thinking": {"type": "enabled"}, "reasoning_effort": "low" if effort.level in LEVELS[:3] else "high"}


def chat_template(effort: Effort) -> dict[str, Any]:
    level = {} if effort.level == "off" else openai(effort)
    return {"chat_template_kwargs": {"enable_thinking": bool(level), **level}}
