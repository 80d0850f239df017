"""A session as a fold over its runs, which are its only record.

A run's labels place it: `session` and `place` for every run, `turn` for a turn, and `summarises` (the last turn that
it covers) for a compaction.
"""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import chain, islice
from typing import Any

from toten.errors import UsageError
from toten.launch import new_id
from toten.messages import Message
from toten.phases.setup import Setup
from toten.run.given import Binding
from toten.run.run import Run
from toten.session.compaction import tokens_in
from toten.session.past_turn import LOST, UNSET, PastTurn
from toten.tools.gate import Lost
from toten.tools.toolset import Toolset
from toten.trace.plain import plain
from toten.trace.redaction import unredacted
from toten.trace.state import AgentLoopState, merged
from toten.trace.store import RunFilter, Store
from toten.types import Pending, Result, Status


class Transcript:
    """The latest turn can still be resumed, so its names join the others only when the next turn begins."""

    def __init__(self, session_id: str, runs: Iterable[AgentLoopState] = ()) -> None:
        self.id = session_id
        self.runs: list[AgentLoopState] = []
        self.turns: list[PastTurn] = []
        self.recent: list[PastTurn] = []
        """The turns that no summary covers."""
        self.summary: tuple[Message, ...] = ()
        self._names: dict[str, Binding] = {}
        self._lost: set[str] = set()
        self._folded = 0
        for state in runs:
            self.put(state)

    @property
    def last(self) -> AgentLoopState | None:
        """The latest turn."""
        return self.turns[-1].state if self.turns else None

    @property
    def untrusted(self) -> list[str]:
        """Where untrusted data came from. Each run begins with the marks of the last, so a summary keeps them too."""
        return merged(*(state.untrusted for state in (self.last, *self.runs[-1:]) if state))

    def put(self, state: AgentLoopState, live: Mapping[str, Binding] | None = None) -> None:
        """Add a run, or replace the latest turn or compaction with a later state of it."""
        places = range(len(self.runs) - 1, -1, -1) if self._holds(state) else ()
        if (at := next((at for at in places if self.runs[at].run_id == state.run_id), None)) is None:
            self.runs.append(state)
        else:
            self.runs[at] = state
        labels = state.started.labels
        if "turn" in labels:
            if at is not None:
                self._drop_last()
            self.turns.append(PastTurn(state, live))
            self.recent.append(self.turns[-1])
        elif state.status is Status.APPROVED:
            self.recent = [turn for turn in self.recent if turn.number > labels["summarises"]]
            said = f"Summary of the conversation so far:\n{unredacted(state).final_answer}"
            self.summary = (Message(role="user", content=said), Message(role="assistant", content="Understood."))

    def _drop_last(self) -> None:
        if self.recent[-1:] == [self.turns.pop()]:
            self.recent.pop()
        if self._folded > len(self.turns):  # a next turn was prepared, and never began
            self._names, self._lost, self._folded = {}, set(), 0

    def _holds(self, state: AgentLoopState) -> bool:
        return any(each and each.run_id == state.run_id for each in (self.last, *self.runs[-1:]))

    def catch_up(self, store: Store) -> None:
        """Take in what other processes have added to the session."""
        if not self.runs:
            for state in _stored_runs(store, self.id):
                self.put(state)
            return
        for known in (self.last, self.runs[-1]):
            if known and known.status is not Status.APPROVED and store.lines(known.run_id, len(known.events)):
                self.put(store.load(known.run_id))
        while events := store.events(self.next_id()):
            self.put(AgentLoopState.from_events(events))

    def next_id(self) -> str:
        """It follows from the last, so a store refuses the second of two processes that add a run at once."""
        return hashlib.sha256(self.runs[-1].run_id.encode()).hexdigest()[:24] if self.runs else new_id()

    def next_labels(self, **labels: Any) -> dict[str, Any]:
        """The labels of the next run."""
        place = self.runs[-1].started.labels["place"] + 1 if self.runs else 1
        return {"session": self.id, "place": place, **labels}

    def history(self, turns: Iterable[PastTurn]) -> tuple[Message, ...]:
        """What a model is shown of the summary and these turns."""
        return (*self.summary, *chain.from_iterable([turn.messages for turn in turns]))

    @property
    def tokens(self) -> int:
        """The estimated size of the history."""
        return tokens_in(self.summary) + sum(turn.tokens for turn in self.recent)

    def lost_names(self, toolset: Toolset) -> list[str]:
        """The names that a new turn must do without."""
        self._fold(toolset, len(self.turns))
        return sorted(self._lost)

    def lend(self, run: Run, toolset: Toolset) -> None:
        """Give the latest turn's run the history and the names of the turns before it."""
        self._fold(toolset, len(self.turns) - 1)
        self._forget(run.started.labels.get("forgets", ()))
        run.history, run.session_runs = self.history(self.recent[:-1]), self.runs
        run.marks.vouch(event for turn in islice(self.turns, len(self.turns) - 1) for event in turn.record.events)
        lost = {name: Binding(_lost_value(run, name)) for name in self._lost}
        run.names = {**self._names, **lost, **run.names}

    def _fold(self, toolset: Toolset, count: int) -> None:
        for turn in self.turns[self._folded : count]:
            self._forget(turn.state.started.labels.get("forgets", ()))
            for name, value in turn.names(toolset):
                self._forget([name])
                if value is LOST or isinstance(value, Lost):
                    self._lost.add(name)
                elif value is not UNSET:
                    self._names[name] = Binding(value)
        self._folded = max(self._folded, count)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._names.pop(name, None)
            self._lost.discard(name)


def _lost_value(run: Run, name: str) -> Any:
    """A turn that began with a value must retrace its plan, so here the run pauses if it needs that value."""
    address = f"earlier/{name}"
    if isinstance(decision := run.decisions.on(address), Result):
        return plain(decision.value)
    message = f"An earlier turn's {name} could not be stored; give it with Result(value)."
    return Lost(Pending(id=address, tool="earlier", arguments={}, reason="lost_value", message=message))


def _stored_runs(store: Store, session_id: str) -> list[AgentLoopState]:
    """A session's runs in order. A fork of a turn has that turn's labels, and is no part of the session."""
    states = (store.load(summary.run_id) for summary in store.runs(RunFilter(session_id=session_id)))
    own = [state for state in states if state.started.parent_run_id is None]
    return sorted(own, key=lambda state: (state.started.labels["place"], state.started.time))


def recall(setup: Setup, run: Run, store: Store | None = None) -> None:
    """If a run that is taken up again is a session's turn, give it what the turns before it left."""
    labels, store = run.started.labels, store or setup.store
    if "session" not in labels or run.state.status is Status.APPROVED:
        return
    if "turn" not in labels:
        raise UsageError("This run is a session's compaction, which cannot be resumed; compact the session again")
    if store is None and labels["turn"] > 1:
        raise UsageError("This run is a turn of a session; use session.resume(), or a loop with the session's store")
    transcript = Transcript(labels["session"])
    for state in _stored_runs(store, transcript.id) if store else ():
        theirs = state.started.labels
        if theirs.get("turn", theirs.get("summarises")) < labels["turn"]:
            transcript.put(state)
    transcript.put(run.state)
    transcript.lend(run, setup.toolset)
