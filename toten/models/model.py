"""The one interface between toten and a language model."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from toten.declared import Schema
from toten.messages import Message, Reply, Role
from toten.models.profiles import CAPABLE, Profile
from toten.models.thinking import Thinking, checked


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
    thinking: Thinking | None = None
    """A level for this request, over the model's own."""
    deadline: float | None = None
    """When the run's time is up, by `time.monotonic`."""
    once: bool = False
    """Whether to fail without retrying, since another model stands ready."""


@dataclass(frozen=True, slots=True)
class Delta:
    """A piece of the reply or of its reasoning, or news of a wait. A `restart` voids the pieces so far."""

    text: str
    kind: Literal["text", "reasoning", "progress", "restart"] = "text"


class Model(ABC):
    """Subclass this, and implement `stream`, to use any model."""

    name: str = "custom"
    provider: str | None = None
    profile: Profile = CAPABLE
    thinking: Thinking | None = None
    takes_turns: bool = False
    """Whether it answers one request at a time, so that runs side by side only wait for each other."""

    @abstractmethod
    def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        """Yield any number of deltas, and then the whole reply. Raise `ProviderError` if there can be none."""

    @property
    def settings(self) -> dict[str, Any]:
        """Whatever changes the replies, besides the name and the profile, as JSON. It holds no key."""
        return {}

    def has_price(self) -> bool:
        """False if it is known beforehand that replies will have no cost in their usage."""
        return True

    def with_thinking(self, thinking: Thinking) -> "Model":
        """This model at another level of thinking. The two share connections, back-off and rate limit."""
        return _AtLevel(self, checked(thinking))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class _AtLevel(Model):
    def __init__(self, model: Model, thinking: Thinking) -> None:
        self.name, self.provider, self.profile = model.name, model.provider, model.profile
        self.thinking, self.takes_turns = thinking, model.takes_turns
        self._model = model

    def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        return self._model.stream(replace(request, thinking=self.thinking))

    @property
    def settings(self) -> dict[str, Any]:
        return {**self._model.settings, "thinking": self.thinking}

    def has_price(self) -> bool:
        return self._model.has_price()

    def with_thinking(self, thinking: Thinking) -> Model:
        return self._model.with_thinking(thinking)

    def __repr__(self) -> str:
        return f"{self._model!r}.with_thinking({self.thinking!r})"
