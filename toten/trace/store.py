"""Where runs are kept as they happen."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

from toten.errors import TraceError
from toten.trace.events import Event, RunFinished
from toten.trace.lines import Encoder, decode, refers_back
from toten.trace.state import AgentLoopState
from toten.trace.summary import RunFilter, RunSummary, Summariser

__all__ = ["RunFilter", "RunSummary", "Store", "Superseded", "Writer"]


class Superseded(TraceError):
    """The run has another owner now, or was deleted."""

    def __init__(self, run_id: str) -> None:
        super().__init__(run_id)

    def __str__(self) -> str:
        return (
            f"Run {self.args[0]} has gone on under another owner, or was deleted, so this process has stopped. "
            "To take the run over, resume it by its id."
        )


class Store(ABC):
    """Keeps the events of many runs, for many threads and processes. A subclass writes the four abstract methods."""

    needs_loop_thread = True
    """False lets a run append from its tool's thread, which suits a store that is local and never waits for long."""

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        cls.needs_loop_thread = vars(cls).get("needs_loop_thread", True)  # a parent cannot speak for a subclass's code

    @abstractmethod
    def append(self, run_id: str, sequence: int, line: bytes, summary: RunSummary | None) -> None:
        """Add one event and, if given, replace the run's summary. Return once both would survive a killed process.

        Raise `Superseded` unless the run has exactly `sequence` events so far, and `TraceError` for any other failure.
        """

    @abstractmethod
    def lines(self, run_id: str, start: int = 0) -> list[bytes]:
        """The lines that were appended, from a sequence number on."""

    @abstractmethod
    def runs(self, where: RunFilter | None = None) -> list[RunSummary]:
        """The runs that match, newest first."""

    @abstractmethod
    def delete(self, *run_ids: str) -> None:
        """Forget these runs."""

    def close(self) -> None:  # noqa: B027
        """Let go of files and connections. The store opens them again if it is used again."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def events(self, run_id: str, start: int = 0) -> list[Event]:
        """The run's events from a sequence number on, or none if the run is unknown."""
        lines, name = self.lines(run_id, start), f"Run {run_id} in {self}"
        if start and any(map(refers_back, lines)):
            return decode(self.lines(run_id), name, start)
        return decode(lines, name)

    def load(self, run_id: str) -> AgentLoopState:
        """The state of a stored run."""
        if not (events := self.events(run_id)):
            raise TraceError(f"There is no run {run_id} in {self}")
        return AgentLoopState.from_events(events)

    def follow(self, run_id: str, start: int = 0, every: float = 0.1) -> Iterator[Event]:
        """The run's events so far, and then each new one, until the run has finished."""
        while True:
            # The last event that was given is read again, to tell a quiet run from one that has ended or is gone.
            known = min(start, 1)
            if not (events := self.events(run_id, start - known)):
                raise TraceError(f"There is no run {run_id} in {self}")
            yield from events[known:]
            if isinstance(events[-1], RunFinished):
                return
            start = events[-1].sequence + 1
            time.sleep(every)

    def prune(self, where: RunFilter) -> list[str]:
        """Delete the runs that match, and return their ids."""
        doomed = [run.run_id for run in self.runs(where)]
        self.delete(*doomed)
        return doomed

    def writer(self, earlier: Sequence[Event] = ()) -> "Writer":
        """The writer for a new run, or for one that has these events so far. Any that the store lacks are added."""
        stored = self.events(earlier[0].run_id) if earlier else []
        if len(stored) > len(earlier) or (stored and stored[-1].time != earlier[len(stored) - 1].time):
            raise Superseded(stored[0].run_id)
        writer = Writer(self, stored)
        for event in earlier[len(stored) :]:
            writer(event)
        return writer


class Writer:
    """Appends the events of one run. Once it has failed it always fails, so that the stored run has no gap."""

    def __init__(self, store: Store, stored: Sequence[Event]) -> None:
        self._store = store
        self._encoder = Encoder(stored)
        self._summariser = Summariser(stored)
        self._failure: TraceError | None = None

    def __call__(self, event: Event) -> None:
        """Return once the event would survive a killed process."""
        if self._failure:
            raise self._failure
        summary = self._summariser.summary if self._summariser.add(event) else None
        try:
            self._store.append(event.run_id, event.sequence, self._encoder.line(event), summary)
        except TraceError as error:
            self._failure = error
            raise
