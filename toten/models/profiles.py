"""How much help a model needs from the planner's and the critic's prompts."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Profile:
    """A row of data that fits the prompts to a kind of model."""

    examples: int = 0
    """How many worked examples the planner is shown."""
    plan_as: Literal["json", "code"] = "json"
    """Whether the plan comes as a `Plan` object, or as bare lines of Python."""
    verdict: Literal["direct", "blind"] = "direct"
    """Whether the critic judges the answer, or must find the same answer without seeing it."""
    native_tools: bool = True
    """Whether the server takes tools in the request. If not, open steps describe them in the prompt."""
    takes_grammar: bool = False
    """Whether the server can hold a reply to a GBNF grammar."""
    context_tokens: int = 128_000
    """What one request and its reply may hold."""
    preview_chars: int = 16_000
    """The room that results share in one prompt."""


CAPABLE = Profile()
SMALL = Profile(
    examples=8,
    plan_as="code",
    verdict="blind",
    native_tools=False,
    takes_grammar=True,
    context_tokens=8192,
    preview_chars=2000,
)
