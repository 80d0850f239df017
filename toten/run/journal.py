"""The append-only record of one run, which also answers for whatever has already happened."""

from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from typing import TypeVar, cast

from toten.trace.events import Event, RunStarted
from toten.trace.logs import log_event
from toten.trace.state import AgentLoopState, Fold
from toten.trace.store import Store

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], object]


class Journal:
    """Stamps events, stores them, folds them into `state`, and tells the listeners."""

    def __init__(self, fold: Fold, store: Store | None, listeners: Sequence[Listener]) -> None:
        self.state: AgentLoopState = fold.state
        self.listeners = list(listeners)
        self._fold = fold
        self._write = store.writer(self.state.events).write if store else None
        self._latest: dict[tuple[type, str], Event] = {(type(old), old.address): old for old in self.state.events}

    @staticmethod
    def begin(started: RunStarted, store: Store | None, listeners: Sequence[Listener]) -> "Journal":
        """The journal of a new run. Its first event is still to be recorded."""
        return Journal(Fold(started), store, listeners)

    @staticmethod
    def reopen(state: AgentLoopState, store: Store | None, listeners: Sequence[Listener]) -> "Journal":
        """A journal that carries on from a copy of `state`."""
        return Journal(Fold.over(state.events), store, listeners)

    def find(self, kind: type[E], address: str) -> E | None:
        """The latest event of a kind at an address."""
        return cast(E | None, self._latest.get((kind, address)))

    async def once(self, kind: type[E], address: str, work: Callable[[], Awaitable[E]]) -> E:
        """The recorded outcome at an address if there is one. Otherwise do the work, and record it."""
        return self.find(kind, address) or self.record(await work())

    def note(self, event: E) -> E:
        """Record something that follows from the record, unless an earlier pass already did."""
        return self.find(type(event), event.address) or self.record(event)

    def record(self, event: E) -> E:
        """Append an event. A live event only reaches the listeners."""
        state = self.state
        vars(event).update(
            run_id=state.run_id,
            correlation_id=state.correlation_id,
            sequence=len(state.events) - (not event.stored),
            time=datetime.now(UTC),
        )
        if event.stored:
            if self._write:
                self._write(event)
            self._fold.add(event)
            self._latest[type(event), event.address] = event
            log_event(event)
        for listener in self.listeners:
            listener(event)
        return event
