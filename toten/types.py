"""What planner, critic and people decide, and how a run ends."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

_Init = TypeVar("_Init", bound=Callable[..., None])


class Data(BaseModel):
    """The base of toten's records. Validators are built on first use, which keeps `import toten` quick."""

    model_config = ConfigDict(defer_build=True, json_schema_serialization_defaults_required=True)


def for_callers(init: _Init) -> _Init:
    """Mark an `__init__` as a convenience that pydantic passes over when it reads JSON."""
    init.__pydantic_base_init__ = True  # type: ignore[attr-defined]
    return init


class Text(Data):
    """Long or multi-line text that steps use by name."""

    name: str
    text: str


class Plan(Data):
    """Steps to run, and the answer as an expression over them."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    reasoning: str = ""
    texts: tuple[Text, ...] = ()
    steps: list[str]
    answer: str | None

    @for_callers
    def __init__(
        self,
        steps: Sequence[str],
        answer: str | None,
        reasoning: str = "",
        texts: Sequence[Text | Mapping[str, str]] = (),
    ) -> None:
        BaseModel.__init__(self, steps=steps, answer=answer, reasoning=reasoning, texts=texts)


Judgement = Literal["approve", "revise", "impossible"]


class Verdict(Data):
    """A judgement of one iteration."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    reasoning: str = ""
    decision: Judgement
    feedback: str = ""
    answer: str | None = None

    @for_callers
    def __init__(self, decision: Judgement, reasoning: str = "", feedback: str = "", answer: str | None = None) -> None:
        BaseModel.__init__(self, decision=decision, reasoning=reasoning, feedback=feedback, answer=answer)


class Status(StrEnum):
    """How a run ended."""

    APPROVED = "approved"
    MAX_ITERATIONS = "max_iterations"
    IMPOSSIBLE = "impossible"
    STALLED = "stalled"
    LIMIT = "limit"
    REFUSED = "refused"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    FAILED = "failed"


class Usage(Data):
    """Model requests, tokens and cost in US dollars. `None` means unknown, and makes a total unknown."""

    model_config = ConfigDict(frozen=True)

    requests: int = 1
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None

    @staticmethod
    def nothing() -> "Usage":
        """The usage of no request at all."""
        return Usage(requests=0, input_tokens=0, output_tokens=0, cached_tokens=0, reasoning_tokens=0, cost=0.0)

    @property
    def total_tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        theirs = vars(other)
        return Usage(**{k: v + theirs[k] for k, v in vars(self).items() if v is not None and theirs[k] is not None})


Reason = Literal["unknown_outcome", "lost_value", "approval", "question", "plan"]


class Pending(Data):
    """A call, a question or a plan that waits for a person. `id` is the key to give in `decisions`."""

    id: str
    tool: str
    arguments: dict[str, Any]
    reason: Reason
    message: str
    untrusted: list[str] = Field(default_factory=list, description="Where untrusted data behind the call came from.")


@dataclass(frozen=True)
class ProposedCall:
    """A call as hooks see it. `arguments` are validated, and hold the defaults too."""

    tool: str
    arguments: dict[str, Any]
    read_only: bool
    untrusted: Sequence[str]


@dataclass(frozen=True)
class Allow:
    """Make the call as it stands."""


@dataclass(frozen=True)
class Edit:
    """Make the call with these arguments instead."""

    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Deny:
    """Do not make the call. The planner is told the reason."""

    reason: str = ""


@dataclass(frozen=True)
class Result:
    """Do not make the call, and take this value as its result."""

    value: Any


Decision = Allow | Edit | Deny | Result


@dataclass(frozen=True)
class Continue:
    """Do not stop yet. The planner is given the feedback."""

    feedback: str
