"""Puts a whole plan before a person, before any of it runs."""

from toten.errors import UsageError
from toten.phases.planner import Planner
from toten.plan.nodes import Program
from toten.run.approvals import ask_person
from toten.run.consult import Unusable
from toten.run.decisions import digest
from toten.run.run import Run
from toten.trace.events import Asked, StepFinished
from toten.trace.values import capture
from toten.types import Deny, Edit, Pending, Plan


async def reviewed(run: Run, planner: Planner, program: Program | Unusable) -> Program | Unusable:
    """The program as the person left it. Its calls still pass the gate one by one."""
    if not (run.policy.review_plans or run.started.review_plans) or isinstance(program, Unusable):
        return program
    asked = run.journal.find(Asked, f"{run.iteration}/plan")
    pending = asked.pending if asked else _pending(run)
    decision = await ask_person(run, pending, digest(pending.arguments))
    if isinstance(decision, Deny):
        for step in run.current.steps:
            run.journal.note(StepFinished(address=step.address, name=step.name, error="Not run.", skipped=True))
        return Unusable(f"A person rejected the plan. {capture(decision.reason).json}".strip())
    if not isinstance(decision, Edit):
        return program
    try:
        if unknown := decision.arguments.keys() - pending.arguments.keys():
            raise UsageError(f"A plan has steps, answer and texts, but no {', '.join(map(str, unknown))}")
        plan = Plan.model_validate({**pending.arguments, **decision.arguments})
        return planner.accept(run, f"{pending.id}/edited", plan)
    except ValueError as error:
        return Unusable(f"A person changed the plan to {capture(decision.arguments).json}. {error}")


def _pending(run: Run) -> Pending:
    plan = run.current.plan
    return Pending(
        id=f"{run.iteration}/plan",
        tool="plan",
        arguments=plan.model_dump(mode="json", exclude={"reasoning"}) if plan else {},
        reason="plan",
        message=f"Plan {run.iteration} needs a review.",
        untrusted=run.marks.on_call(run.iteration, ()),
    )
