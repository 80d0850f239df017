"""One reply of an open step's model with what came of it, and the interface of a way to take such turns."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toten.files import File
from toten.messages import Message, Reply
from toten.models.model import ToolSchema
from toten.trace.preview import previews

CUT_OFF = "The reply was cut off at the length limit, so nothing was run. Write a shorter one."


@dataclass(frozen=True, slots=True)
class Observation:
    """Something for the model to read. With a `call_id`, it answers a native tool call."""

    value: Any
    label: str = ""
    call_id: str | None = None
    files: Sequence[File] = ()


@dataclass(frozen=True, slots=True)
class Finished:
    """The step's result."""

    value: Any


@dataclass(slots=True)
class Turn:
    """`work` is what was asked for and what it gave, in a form that is equal when a turn only repeats another."""

    said: Message
    observations: Sequence[Observation]
    work: Any
    warning: str = ""
    _shown: tuple[int, list[Message]] | None = field(default=None, init=False)

    @staticmethod
    def unusable(reply: Reply, complaint: str) -> "Turn":
        """A turn in which nothing ran."""
        said = Message(role="assistant", content=reply.text or "(nothing)", opaque=reply.opaque)
        return Turn(said, [Observation(complaint)], work=[reply.text, complaint])

    def messages(self, room: int) -> list[Message]:
        """The turn as the model reads it later, with its observations sharing the room."""
        if self._shown is None or self._shown[0] != room:
            self._shown = room, [self.said, *self._answers(room)]
        return self._shown[1]

    def _answers(self, room: int) -> list[Message]:
        seen = self.observations
        texts = [
            each.label + (each.value if _is_short_text(each.value, shown) else shown)
            for each, shown in zip(seen, previews([each.value for each in seen], room), strict=True)
        ]
        if self.warning:
            texts[-1] += f"\n\n{self.warning}"
        if seen[0].call_id is None:
            files = tuple(file for each in seen for file in each.files)
            return [Message(role="user", content="\n".join(texts), files=files)]
        return [
            Message(role="tool", content=text, tool_call_id=each.call_id, files=tuple(each.files))
            for each, text in zip(seen, texts, strict=True)
        ]


def _is_short_text(value: Any, shown: str) -> bool:
    """Text that fits is shown without quotes and escapes, so that the model can copy from it."""
    return isinstance(value, str) and 0 < len(value) <= len(shown)


class Dialect(ABC):
    """How the model of one open step is told of its tools, and how its replies are carried out."""

    prompt: str
    """The name of the prompt that explains this way of working."""
    examples: Sequence[str] = ()
    """Exchanges to show a model whose profile asks for examples."""

    def listing(self) -> str | None:
        """The tools, where they go in the prompt."""
        return None

    def tools(self) -> Sequence[ToolSchema]:
        """The tools, where they go in the request."""
        return ()

    def grammar(self, stuck: bool) -> str | None:
        """GBNF for the next reply. `stuck` says that the last one only repeated an earlier one."""
        return None

    @abstractmethod
    async def take(self, reply: Reply, address: str) -> Turn | Finished:
        """Do what a reply asks, making its calls beneath the address."""

    async def aclose(self) -> None:  # noqa: B027
        """Let go of whatever the step held."""
