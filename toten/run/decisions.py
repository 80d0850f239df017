"""The decisions of people and hooks, kept in the journal."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from toten.errors import UsageError
from toten.run.journal import Journal
from toten.trace.events import Asked, CallFinished, CallStarted, Decided, SubagentEvent
from toten.trace.plain import original
from toten.trace.state import AgentLoopState
from toten.trace.values import capture, rebuild
from toten.types import Allow, Decision, Deny, Edit, Pending, Result

WITHIN = ":"
"""Joins the address of a subagent's call to an address in that subagent's run."""

_UNFIT: dict[str, tuple[type, ...]] = {"question": (Allow, Edit), "plan": (Result,)}


class Decisions:
    """A decision holds until its call next starts or finishes, so one `Allow` never covers two tries."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._given: dict[str, Decision] = {}

    def verify(self, decisions: Mapping[str, Decision]) -> None:
        """Refuse decisions that are not decisions, or are for calls that do not wait."""
        if not isinstance(decisions, Mapping):
            raise UsageError("decisions must map each pending id to a decision, as in {pending.id: Allow()}")
        waiting = _waiting(self._journal.state)
        for address, decision in decisions.items():
            if address not in waiting:
                raise UsageError(f"No call {address!r} waits for a decision; waiting: {', '.join(waiting) or 'none'}")
            verify_fit(decision, waiting[address])

    def give(
        self, address: str, decision: Decision, by: Literal["person", "hook"] = "person", about: str | None = None
    ) -> None:
        """Record a decision."""
        value = capture(next(iter(vars(decision).values()), None))
        kind: Any = type(decision).__name__.lower()
        self._journal.record(
            Decided(address=address, decision=kind, value=value.json, recipe=value.recipe, by=by, about=about)
        )
        self._given[address] = decision

    def on(self, address: str, about: str | None = None) -> Decision | None:
        """The decision that still holds for a call."""
        decided = self._journal.find(Decided, address)
        if decided is None or decided.about != about:
            return None
        later = (self._journal.find(kind, address) for kind in (Asked, CallStarted, CallFinished))
        if any(event and event.sequence > decided.sequence for event in later):
            return None
        return self._given.get(address) or _rebuild(decided)

    def ask(self, pending: Pending, about: str) -> None:
        """Record a question. A decision on the same call with other arguments ceases to hold."""
        asked = self._journal.find(Asked, pending.id)
        if asked is None or asked.about != about:
            self._journal.record(Asked(address=pending.id, pending=pending, about=about))

    def within(self, address: str, subagent: AgentLoopState) -> dict[str, Decision]:
        """The decisions for a subagent's run that have not been passed on to it."""
        latest, found = self._journal.find(SubagentEvent, address), {}
        for inner in _waiting(subagent):
            decided = self._journal.find(Decided, f"{address}{WITHIN}{inner}")
            if decided and latest and decided.sequence > latest.sequence and (decision := self.on(decided.address)):
                found[inner] = decision
        return found


def verify_fit(decision: object, reason: str) -> None:
    """Refuse what is no decision on a pending item of this kind."""
    if not isinstance(decision, Decision):
        raise UsageError(f"A decision is Allow(), Edit(...), Deny(...) or Result(...), not {decision!r}")
    if isinstance(decision, _UNFIT.get(reason, ())):
        takes = "Result(answer) or Deny()" if reason == "question" else "Allow(), Edit(...) or Deny(...)"
        raise UsageError(f"A {reason} takes {takes}, not {type(decision).__name__}")
    if isinstance(decision, Edit) and not isinstance(decision.arguments, Mapping):
        raise UsageError(f"Edit takes the arguments as a mapping, not {decision.arguments!r}")


def digest(arguments: Any) -> str:
    """Binds a decision to the JSON that it was about."""
    return hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()[:32]


def _waiting(state: AgentLoopState) -> dict[str, str]:
    return {each.id: each.reason for each in state.pending} or dict.fromkeys(_unfinished(state), "unknown_outcome")


def _unfinished(state: AgentLoopState) -> Iterator[str]:
    for call in state.calls:
        if call.outcome is None and call.subagent:
            yield from (f"{call.address}{WITHIN}{inner}" for inner in _waiting(call.subagent))
        elif call.outcome is None and not call.repeatable:
            yield call.address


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
