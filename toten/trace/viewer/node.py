"""One entry in a run's outline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from toten.files import File
from toten.messages import Message, Reply
from toten.trace.figures import counted, spent
from toten.trace.summary import UNFINISHED
from toten.trace.terminal import short_arguments
from toten.types import Usage

Kind = Literal["run", "iteration", "request", "step", "call", "answer", "verdict", "remark"]
Change = tuple[str, str]
"""A line after its sign, which is "+", "-" or a space."""

RESULT = "result"
RUNNING = "running"
TONES = {
    **dict.fromkeys(["ok", "approve", "approved"], "good"),
    **dict.fromkeys(["error", "failed", "refused", "impossible"], "bad"),
    **dict.fromkeys(["revise", "unknown", "interrupted", "cancelled", "stalled", "limit", "max_iterations"], "warn"),
    "paused": "wait",
    **dict.fromkeys([RUNNING, UNFINISHED], "live"),
}
"""How each state is coloured. Any other, such as that of a step that was not run, is grey."""


@dataclass(slots=True)
class Exchange:
    """A request opens with the first `shared` messages of the one that it `follows`."""

    follows: "Node | None"
    shared: int
    messages: Sequence[Message]
    prompt: Callable[[], list[Message]]
    """Gives every message."""
    reply: Reply | None = None

    def transcript(self) -> list[tuple[str, str]]:
        """Who said what."""
        said: list[tuple[str, str]] = [(message.role, _as_text(message)) for message in self.prompt()]
        if self.reply and self.reply.reasoning:
            said.append(("reasoning", self.reply.reasoning))
        return [*said, ("reply", _as_text(self.reply.as_message()))] if self.reply else said


def _as_text(message: Message) -> str:
    files = (f"[{file.name}, {file.media_type}]" for file in message.files)
    calls = (f"{call.name}({call.arguments})" for call in message.tool_calls)
    return "\n".join(filter(None, [message.content, *files, *calls]))


@dataclass(slots=True, eq=False)
class Node:
    """`id` is an address. A subagent's addresses follow that of its call and a colon, as pending ids do."""

    id: str
    kind: Kind
    title: str
    state: str = RUNNING
    name: str = ""
    """What a step assigns to."""
    start: float | None = None
    """Seconds into the run, not counting the time that it spent stopped."""
    seconds: float = 0.0
    usage: Usage | None = None
    tool: str | None = None
    arguments: dict[str, Any] | None = None
    values: dict[str, Any] = field(default_factory=dict)
    files: Sequence[File] = ()
    text: str = ""
    """A plan's reasoning, a verdict's feedback, or how the run ended."""
    error: str | None = None
    marks: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    untrusted: Sequence[str] = ()
    sources: Sequence[str] = ()
    """The calls that its data came from."""
    uses: Sequence[str] = ()
    """The steps that its source names, and as `$name` the entries of the context and the plan's texts."""
    changes: Sequence[Change] = ()
    """How an iteration's plan differs from the one before."""
    exchange: Exchange | None = None
    children: "list[Node]" = field(default_factory=list)

    @property
    def spelled(self) -> str:
        """The title, which for a call takes in its arguments."""
        if self.kind != "call":
            return f"{self.kind}: {self.title}" if self.kind in ("answer", "verdict") else self.title
        return f"{self.title}({short_arguments(self.arguments or {})})"

    @property
    def figures(self) -> str:
        """A run's iterations, calls, time, tokens and cost."""
        iterations = sum(node.kind == "iteration" for node in self.children)
        calls = sum(node.tool is not None for node in self.walk())
        return " · ".join([counted(iterations, "iteration"), counted(calls, "call"), *spent(self.seconds, self.usage)])

    def walk(self) -> "Iterator[Node]":
        yield self
        for child in self.children:
            yield from child.walk()

    def mark(self, mark: str, applies: object = True) -> None:
        if applies and mark not in self.marks:
            self.marks += (mark,)

    def reach(self, now: float) -> None:
        """Make the node last until now."""
        self.start = now if self.start is None else self.start
        self.seconds = now - self.start
