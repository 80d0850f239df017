"""How much help a model needs from the planner's and the critic's prompts."""

import re
from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Profile:
    """A row of data that fits the prompts to a kind of model."""

    examples: int = 0
    """How many worked examples a sketching planner and a blind critic are shown."""
    plan_as: Literal["json", "sketch"] = "json"
    """Whether the plan comes as a `Plan` object, or as a line of Python that the schemas complete."""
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
    examples=16,
    plan_as="sketch",
    verdict="blind",
    native_tools=False,
    takes_grammar=True,
    context_tokens=8192,
    preview_chars=2000,
)


def local_profile(name: str) -> Profile:
    """`SMALL`, unless the name says that the model has four billion parameters or more, as in `Qwen3-8B`."""
    sizes = re.findall(r"(?<![\w.])(\d+(?:\.\d+)?)B(?![a-z])", name.replace("_", "-"), re.IGNORECASE)
    is_small = max(map(float, sizes), default=0) < 4
    return SMALL if is_small else replace(SMALL, examples=0, plan_as="json", verdict="direct", preview_chars=6000)
