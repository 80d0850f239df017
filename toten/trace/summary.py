"""What a list of runs shows of each, and which runs it holds."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from toten.errors import UsageError
from toten.trace import events as ev
from toten.types import Status, Usage

SESSION = "session"
"""The label under which a run names its session."""
UNFINISHED: Literal["unfinished"] = "unfinished"


@dataclass(frozen=True, slots=True)
class RunSummary:
    """One row of a list of runs. `status` and what follows it are `None` for a run that is live or has crashed."""

    run_id: str
    correlation_id: str
    started: datetime
    goal: str
    parent_run_id: str | None = None
    """The run that this one was forked from."""
    session_id: str | None = None
    tools: tuple[str, ...] = ()
    status: Status | None = None
    final_answer: str | None = None
    seconds: float | None = None
    usage: Usage | None = None

    @property
    def words(self) -> str:
        """What a search by text looks through."""
        return f"{self.goal}\n{self.final_answer or ''}".casefold()


class Summariser:
    """Keeps the summary of a run up to date, one event at a time."""

    summary: RunSummary

    def __init__(self, events: Iterable[ev.Event] = ()) -> None:
        self._usages: list[Usage] = []
        self._seconds = 0.0
        for event in events:
            self.add(event)

    def add(self, event: ev.Event) -> bool:
        """Whether the event changed the summary."""
        kind = event.type  # quicker than isinstance, which pydantic's metaclass slows down
        if kind == "subagent_event":  # its calls and its usage count, but its start and its end are not this run's
            inner = ev.innermost(event)
            return not inner.type.startswith("run_") and self.add(inner)
        fields = vars(event)
        if kind == "run_started":
            self.summary, self._since = _begun(event), event.time  # type: ignore[arg-type]
        elif kind == "call_started" and fields["tool"] not in self.summary.tools:
            self.summary = replace(self.summary, tools=(*self.summary.tools, fields["tool"]))
        elif kind == "run_finished":
            self._seconds += (event.time - self._since).total_seconds()
            self.summary = replace(
                self.summary,
                status=fields["status"],
                final_answer=fields["final_answer"],
                seconds=self._seconds,
                usage=sum(self._usages[1:], self._usages[0]) if self._usages else Usage.nothing(),
            )
        elif kind == "run_resumed":
            self._since = event.time
            self.summary = replace(self.summary, status=None, final_answer=None, seconds=None, usage=None)
        else:
            if kind == "model_replied":
                self._usages.append(fields["reply"].usage)
            return False
        return True


def _begun(started: ev.RunStarted) -> RunSummary:
    session = started.labels.get(SESSION)
    return RunSummary(
        started.run_id,
        started.correlation_id,
        started.time,
        started.goal,
        started.parent_run_id,
        session_id=session if isinstance(session, str) else None,
    )


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """Which runs to list. A field that is `None` matches every run.

    `since` is inclusive and `until` is not; a time with no zone is local. `tool` is one that the run called, and `text`
    is part of its goal or answer, in any case.
    """

    id_prefix: str | None = None
    correlation_id: str | None = None
    parent_run_id: str | None = None
    session_id: str | None = None
    status: Status | Literal["unfinished"] | None = None
    since: datetime | None = None
    until: datetime | None = None
    tool: str | None = None
    text: str | None = None
    offset: int = 0
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.status is not None and self.status not in (known := [*Status, UNFINISHED]):
            raise UsageError(f"There is no status {self.status!r}; they are {', '.join(known)}")
        if min(self.offset, self.limit or 0) < 0:
            raise UsageError("The limit and the offset of a list of runs cannot be negative")

    @property
    def exact(self) -> dict[str, object]:
        """The fields of a summary that must have just these values."""
        names = ("correlation_id", "parent_run_id", "session_id")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def fits_start(self, run: RunSummary) -> bool:
        """Whether a run matches in all that its first event settles."""
        return (
            run.run_id.startswith(self.id_prefix or "")
            and all(getattr(run, name) == value for name, value in self.exact.items())
            and (self.since is None or run.started >= self.since.astimezone())
            and (self.until is None or run.started < self.until.astimezone())
        )

    def fits_work(self, run: RunSummary) -> bool:
        """Whether a run matches in all the rest."""
        return (
            self.status in (None, run.status or UNFINISHED)
            and self.tool in (None, *run.tools)
            and (self.text is None or self.text.casefold() in run.words)
        )

    @property
    def stop(self) -> int | None:
        """The end of the slice that `offset` begins."""
        return None if self.limit is None else self.offset + self.limit
