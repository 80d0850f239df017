"""Keeps a subagent's record inside its parent's."""

from collections.abc import Sequence
from dataclasses import dataclass

from toten.run.journal import Journal, Listener
from toten.trace.events import Event, LiveSubagentEvent, SubagentEvent


@dataclass(frozen=True)
class Nest:
    """Stands as the store of the run that the call at `address` started."""

    parent: Journal
    address: str
    name: str

    @property
    def needs_loop_thread(self) -> bool:
        return self.parent.calls_back

    def writer(self, earlier: Sequence[Event]) -> Listener:
        return lambda event: self._pass_up(SubagentEvent, event)

    def hear(self, event: Event) -> None:
        """Pass on what is never stored."""
        if not event.stored:
            self._pass_up(LiveSubagentEvent, event)

    def _pass_up(self, kind: type[SubagentEvent], event: Event) -> None:
        self.parent.record(kind(address=self.address, name=self.name, event=event))  # type: ignore[arg-type]
