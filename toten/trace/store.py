"""Where runs are kept as they happen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from toten.trace.events import Event
from toten.trace.state import AgentLoopState
from toten.types import Status, Usage


@dataclass(frozen=True)
class RunSummary:
    """One row of a list of runs. `status` is `None` for a run that is live or has crashed."""

    run_id: str
    correlation_id: str
    parent_run_id: str | None
    started: datetime
    goal: str
    status: Status | None
    final_answer: str | None
    seconds: float | None
    usage: Usage | None


@dataclass(frozen=True)
class RunFilter:
    """Which runs to list. A field that is `None` matches every run."""

    id_prefix: str | None = None
    correlation_id: str | None = None
    parent_run_id: str | None = None
    status: Status | None = None
    since: datetime | None = None
    until: datetime | None = None
    tool: str | None = None
    text: str | None = None
    limit: int | None = None


class Store(ABC):
    """Keeps the events of many runs."""

    @abstractmethod
    def writer(self, run_id: str) -> Callable[[Event], None]:
        """A function that appends an event to the run, and returns once the event would survive a crash.

        It raises `TraceError` if it cannot, or if another writer has already used the event's sequence number.
        """

    @abstractmethod
    def events(self, run_id: str) -> list[Event]:
        """The run's events in order, or none if it is unknown."""

    @abstractmethod
    def runs(self, where: RunFilter) -> Iterator[RunSummary]:
        """The runs that match, newest first."""

    @abstractmethod
    def delete(self, run_id: str) -> None:
        """Forget a run."""

    def load(self, run_id: str) -> AgentLoopState:
        """The state of a stored run."""
        return AgentLoopState.from_events(self.events(run_id))
