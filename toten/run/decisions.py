"""People's decisions on pending calls, kept in the journal."""

from collections.abc import Mapping
from typing import Any

from toten.errors import UsageError
from toten.run.journal import Journal
from toten.trace.events import CallFinished, CallStarted, Decided
from toten.trace.plain import original
from toten.trace.values import capture, rebuild
from toten.types import Allow, Decision, Deny, Edit, Result


class Decisions:
    """A decision holds until its call next starts or finishes, so one `Allow` never covers two tries."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._given: dict[str, Decision] = {}

    def verify(self, decisions: Mapping[str, Decision]) -> None:
        """Refuse decisions that are not decisions, or are for calls that do not wait."""
        state = self._journal.state
        waiting = [pending.id for pending in state.pending] or [
            call.address for call in state.calls if call.outcome is None and not call.repeatable
        ]
        for address, decision in decisions.items():
            if address not in waiting:
                raise UsageError(f"No call {address!r} waits for a decision; waiting: {', '.join(waiting) or 'none'}")
            if not isinstance(decision, Decision):
                raise UsageError(f"A decision is Allow(), Edit(...), Deny(...) or Result(...), not {decision!r}")

    def give(self, address: str, decision: Decision) -> None:
        """Record a decision."""
        value = capture(next(iter(vars(decision).values()), None))
        kind: Any = type(decision).__name__.lower()
        self._journal.record(Decided(address=address, decision=kind, value=value.json, recipe=value.recipe))
        self._given[address] = decision

    def on(self, address: str) -> Decision | None:
        """The decision that still holds for a call."""
        decided = self._journal.find(Decided, address)
        if decided is None:
            return None
        used = (self._journal.find(CallStarted, address), self._journal.find(CallFinished, address))
        if any(event and event.sequence > decided.sequence for event in used):
            return None
        return self._given.get(address) or _rebuild(decided)


def _rebuild(decided: Decided) -> Decision | None:
    if decided.recipe and not decided.recipe.exact:
        return None
    value = original(rebuild(decided.value, decided.recipe))
    match decided.decision:
        case "allow":
            return Allow()
        case "edit":
            return Edit(value)
        case "deny":
            return Deny(value)
        case "result":
            return Result(value)
