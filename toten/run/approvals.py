"""Puts a call, a question or a plan before a person."""

from toten.run.context import RunContext
from toten.run.decisions import verify_fit
from toten.run.hooks import call_hook
from toten.run.relay import home
from toten.run.run import Run
from toten.run.stops import Paused
from toten.types import Allow, Decision, Deny, Edit, Pending, Result


async def ask_person(run: Run, pending: Pending, about: str) -> Decision:
    """The decision in the record, or else the approver's. With neither, the run pauses."""
    await home()
    run.decisions.ask(pending, about)
    if decision := run.decisions.on(pending.id):
        return decision
    if (approve := run.policy.approve) is None:
        raise Paused([pending])
    shown = pending.model_copy(update={"id": run.place + pending.id}, deep=True)
    returns = (Allow, Edit, Deny, Result, bool, *[str][: pending.reason == "question"])
    async with run.person:
        answer = await call_hook(approve, RunContext(run, pending.id), shown, returns=returns)
    if answer is None:
        raise Paused([pending])
    decision = Result(answer) if isinstance(answer, str) else Allow() if answer is True else answer or Deny()
    if isinstance(decision, Allow) and pending.reason == "question":  # an approver that allows everything
        decision = Deny("No one is there to answer.")
    verify_fit(decision, pending.reason)
    run.decisions.give(pending.id, decision)
    return decision
