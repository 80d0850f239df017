"""The append-only record of one run, which also answers for whatever has already happened."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from operator import is_
from typing import Any, Protocol, TypeVar

from toten.errors import TraceError
from toten.trace.events import CallStarted, Event, RunStarted, innermost
from toten.trace.logs import log_event, logs_events
from toten.trace.redaction import Redact, RedactedState, Redaction, must_be_redone, require_resumable, unredacted
from toten.trace.state import AgentLoopState, Fold

E = TypeVar("E", bound=Event)
Listener = Callable[[Event], object]


class Keeper(Protocol):
    """Where a journal's events go: a store or, for a subagent, the journal of the run above."""

    @property
    def needs_loop_thread(self) -> bool:
        """Whether events must come from the event loop's thread."""

    def writer(self, earlier: Sequence[Event], /) -> Listener:
        """A function that keeps each further event of a run that has these so far."""


class Auditor(Protocol):
    """Holds a run to its record, and raises where they part."""

    def looked_up(self, event: Event) -> None:
        """The run has come to a recorded event."""

    def rechecks(self, event: Event) -> bool:
        """Whether the work behind a recorded outcome is to be done again."""

    def compare(self, recorded: Event | None, now: Event) -> None:
        """The run has produced an event, in place of a recorded one or of none."""


@cache
def _every_field(kind: type[Event]) -> set[str]:
    """Recorded events share this, as a set of its own is half of an event's memory. Nothing can be added to it."""
    return set(kind.model_fields)


class Journal:
    """Stamps events, stores them, folds them into `state`, and tells the listeners."""

    def __init__(self, fold: Fold, store: Keeper | None, listeners: Sequence[Listener], redact: Redact | None) -> None:
        self.state: AgentLoopState = fold.state
        self.listeners = list(listeners)
        self.auditor: Auditor | None = None
        self._fold = fold
        self._store, self._redacts, self._redaction = store, redact is not None, Redaction(redact)
        earlier = self.state.events
        self._shown: list[Event] = list(map(self._redaction.shown, earlier))
        self._write = store.writer(self._shown) if store else None
        self._latest: dict[type, dict[str, Any]] = defaultdict(dict)
        for old in earlier:
            if not (old.redacted and must_be_redone(old)):
                self._latest[type(old)][old.address] = old

    @staticmethod
    def begin(
        started: RunStarted, store: Keeper | None, listeners: Sequence[Listener], redact: Redact | None = None
    ) -> "Journal":
        """The journal of a new run. Its first event is still to be recorded."""
        return Journal(Fold(started), store, listeners, redact)

    @staticmethod
    def reopen(
        state: AgentLoopState, store: Keeper | None, listeners: Sequence[Listener], redact: Redact | None = None
    ) -> "Journal":
        """A journal that carries on from a copy of `state`. The store gets any of its events that it lacks."""
        require_resumable(state := unredacted(state))
        return Journal(Fold.over(state.events), store, listeners, redact)

    @property
    def trace(self) -> AgentLoopState:
        """The state as callers get it, with secrets left out."""
        if all(map(is_, self._shown, self.state.events)):
            return self.state
        return RedactedState.of(self.state, self._shown)

    @property
    def calls_back(self) -> bool:
        """Whether recording an event may run the user's code: a listener, `redact`, a store or a log handler."""
        return bool(self.listeners or self._redacts or (self._store and self._store.needs_loop_thread)) or logs_events()

    def find(self, kind: type[E], address: str) -> E | None:
        """The latest event of a kind at an address."""
        found: E | None = self._latest[kind].get(address)
        if found and self.auditor:
            self.auditor.looked_up(found)
        return found

    async def once(self, kind: type[E], address: str, work: Callable[[], Awaitable[E]]) -> E:
        """The recorded outcome at an address if there is one. Otherwise do the work, and record it."""
        found = self.find(kind, address)
        if found and self.auditor and self.auditor.rechecks(found):
            self.auditor.compare(found, await work())
        return found or self.record(await work())

    def note(self, event: E) -> E:
        """Record something that follows from the record, unless an earlier pass already did."""
        found = self.find(type(event), event.address)
        if found and self.auditor:
            self.auditor.compare(found, event)
        return found or self.record(event)

    def record(self, event: E) -> E:
        """Append an event. A live event only reaches the listeners."""
        state, fields = self.state, vars(event)
        fields["run_id"], fields["correlation_id"] = state.run_id, state.correlation_id
        fields["sequence"], fields["time"] = len(state.events) - (not event.stored), datetime.now(UTC)
        object.__setattr__(event, "__pydantic_fields_set__", _every_field(type(event)))
        if self.auditor:
            self.auditor.compare(None, event)
        shown = self._redaction.shown(event)
        if self._write and event.stored:
            try:
                self._write(shown)
            except TraceError:
                # The call will not be made. Anything else has happened, so the state that the error carries keeps it.
                if not isinstance(innermost(event), CallStarted):
                    self._take(event, shown)
                raise
        self._take(event, shown)
        return event

    def _take(self, event: Event, shown: Event) -> None:
        if event.stored:
            self._fold.add(event)
            self._shown.append(shown)
            self._latest[type(event)][event.address] = event
            log_event(shown)
        for listener in self.listeners:
            listener(shown)
