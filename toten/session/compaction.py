"""Compaction: a summary stands in for old turns in what the model sees. The record keeps them whole."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from toten.errors import TotenError, UsageError
from toten.messages import Message
from toten.models.model import Model
from toten.models.structured import TEXT, Form
from toten.phases import briefing
from toten.phases.critic import Ending
from toten.phases.setup import Setup
from toten.run import threads
from toten.run.consult import Unusable, obtain
from toten.run.run import Run
from toten.trace.preview import preview
from toten.types import Status

Summariser = Callable[[list[Message]], str | Awaitable[str]]

GOAL = "Summarise the conversation up to turn"
"""How the goal of a compaction's run begins."""

_BYTES_PER_TOKEN = 3
_TOKENS_PER_FILE = 1500


@dataclass(frozen=True, kw_only=True)
class Compaction:
    """When a session summarises its older turns, and how."""

    keep_last: int = 4
    """How many of the latest turns stay word for word, as far as they fit."""
    summariser: Summariser | None = None
    """From the messages to replace to their summary. By default the session's model writes it."""
    share: float = 0.7
    """The share of the model's free context that the history may fill."""
    max_turns: int | None = 100
    """How many turns the history may hold, however short. It keeps a turn's cost from growing with the session."""

    def __post_init__(self) -> None:
        if not isinstance(self.keep_last, int) or self.keep_last < 0:
            raise UsageError(f"keep_last must be a number of turns, zero or more, not {self.keep_last!r}")
        if not (isinstance(self.share, int | float) and 0 < self.share <= 1):
            raise UsageError(f"share must be above 0 and at most 1, not {self.share!r}")
        if self.max_turns is not None and not (isinstance(self.max_turns, int) and self.max_turns > self.keep_last):
            raise UsageError(f"max_turns must be None or more than keep_last, not {self.max_turns!r}")
        if self.summariser is not None and not callable(self.summariser):
            raise UsageError("summariser must be a function from a list of messages to text")

    def room(self, setup: Setup, goal: str = "") -> float:
        """The tokens that the history may take, beside the tools, the goal and the results."""
        profile = min((model.profile for model in models_of(setup)), key=lambda each: each.context_tokens)
        taken = sum(map(len, setup.toolset.entries.values())) + len(goal.encode(errors="replace"))
        free = profile.context_tokens - (taken + profile.preview_chars) / _BYTES_PER_TOKEN
        return self.share * max(free, profile.context_tokens / 10)


def models_of(setup: Setup) -> list[Model]:
    """The models that are shown the history."""
    return [model for model in (setup.planner, setup.actor, setup.critic) if model]


def tokens_in(messages: Sequence[Message]) -> int:
    """An estimate that errs high."""
    return sum(len(m.content.encode()) // _BYTES_PER_TOKEN + 4 + len(m.files) * _TOKENS_PER_FILE for m in messages)


async def summarise(setup: Setup, run: Run, summariser: Summariser | None, messages: Sequence[Message]) -> Ending:
    """The work of a compaction's run, whose answer is the summary."""
    if summariser:
        summary = await threads.call(summariser, [message.model_copy(deep=True) for message in messages])
        if not isinstance(summary, str) or not summary.strip():
            raise UsageError(f"The summariser must return the summary as text, not {summary!r}")
        return Ending(Status.APPROVED, summary)
    summary = ""
    for number, part in enumerate(_parts(messages, setup.actor.profile.context_tokens // 2), 1):
        compose = partial(_request, setup.prompt("summary"), summary, part)
        try:
            summary = await obtain(run, f"summary/{number}", "summary", setup.actor, compose, Form(_read))
        except Unusable as unusable:
            raise TotenError(f"The model wrote no usable summary; give Compaction a summariser. {unusable}") from None
    return Ending(Status.APPROVED, summary)


def _read(text: str) -> str:
    if not (summary := TEXT.read(text).strip()):
        raise ValueError("The reply was empty. Write the summary.")
    return summary


def _request(prompt: str, summary: str, part: str, _room: int) -> list[Message]:
    request = briefing.sections(briefing.titled("Summary so far", summary), briefing.titled("Conversation", part))
    return [Message(role="system", content=prompt), Message(role="user", content=f"{request}\n\nWrite the summary.")]


def _parts(messages: Sequence[Message], most: int) -> Iterator[str]:
    """The messages as text, in parts that the model can take. A history may come from a model with a larger context."""
    lines: list[str] = []
    used = 0
    for message in messages:
        size = tokens_in([message])
        if lines and used + size > most:
            yield "\n".join(lines)
            lines, used = [], 0
        text = message.content
        lines.append(f"{message.role}: {text if size <= most else preview(text, len(text) * most // size)}")
        used += size
    yield "\n".join(lines)
