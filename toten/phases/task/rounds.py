"""One reply of an open step's model with what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from toten.files import File
from toten.messages import Message, Reply
from toten.trace.preview import previews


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
class Round:
    """`work` is what was asked for and what it gave, in a form that is equal when a round only repeats another."""

    said: Message
    observations: Sequence[Observation]
    work: Any
    warning: str = ""
    _shown: tuple[int, list[Message]] | None = field(default=None, init=False)

    @staticmethod
    def unusable(reply: Reply, complaint: str) -> "Round":
        """A round in which nothing ran."""
        said = Message(role="assistant", content=reply.text or "(nothing)", opaque=reply.opaque)
        return Round(said, [Observation(complaint)], work=[reply.text, complaint])

    def messages(self, room: int) -> list[Message]:
        """The round as the model reads it later, with its observations sharing the room."""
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
