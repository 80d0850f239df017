"""The one interface between toten and a language model."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from toten.declared import Schema
from toten.messages import Message, Reply, Role
from toten.models.profiles import CAPABLE, Profile


@dataclass(frozen=True)
class ReplySchema:
    """The JSON that a reply must be. `strict` says that the schema keeps to OpenAI's strict subset."""

    name: str
    schema: Schema
    strict: bool


@dataclass(frozen=True)
class ToolSchema:
    """A tool that the model may call natively."""

    name: str
    description: str
    parameters: Schema


@dataclass(frozen=True, slots=True)
class Request:
    """One model call. `grammar` is GBNF, and is set only for a model whose profile takes one."""

    role: Role
    messages: Sequence[Message]
    correlation_id: str = ""
    schema: ReplySchema | None = None
    grammar: str | None = None
    tools: Sequence[ToolSchema] = ()
    wants_deltas: bool = False
    options: Mapping[str, Any] | None = None
    """Fields for this request's body, over the model's own."""


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of the reply or of its reasoning, or news of a wait."""

    text: str
    kind: Literal["text", "reasoning", "progress"] = "text"


class Model(ABC):
    """Subclass this, and implement `stream`, to use any model."""

    name: str = "custom"
    profile: Profile = CAPABLE

    @abstractmethod
    def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        """Yield any number of deltas, and then the whole reply. Raise `ProviderError` if there can be none."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
