"""The planner: asks for a plan, and has it mended until the checker passes it."""

from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

from toten.messages import Message
from toten.models.model import Model
from toten.models.structured import Form, model_form
from toten.phases import briefing
from toten.phases.actor import FORMS
from toten.phases.notes import unsourced
from toten.phases.setup import Setup
from toten.phases.shortlist import shortlist
from toten.plan.check import check
from toten.plan.expressions import Vocabulary
from toten.plan.nodes import PlanError, Program, Reach
from toten.run.consult import Unusable, obtain
from toten.run.run import Run
from toten.tools.shape import Shape
from toten.trace.events import PlanWritten, StepOutline
from toten.trace.preview import preview
from toten.trace.state import Iteration
from toten.types import Plan, Text

if TYPE_CHECKING:
    from toten.phases.small.sketcher import Sketcher


class Planner:
    """Writes each iteration's plan."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.shortlist = shortlist(setup.toolset)
        tools = self.shortlist.tools
        if setup.planner is None:  # the engine's own plan means the open step, and not a tool of that name
            tools = {name: tool for name, tool in tools.items() if name != "task"}
        self.vocabulary = Vocabulary(tools, FORMS)

    async def plan(self, run: Run) -> Program | Unusable:
        """A checked program, or why there is none after two repairs."""
        address, form, tries = f"{run.iteration}/plan", model_form(Plan), count(1)
        if (model := self.setup.planner) is None:
            goal, result = (f"{name}_" if name in run.context else name for name in ("goal", "result"))
            whole_goal = Plan([f"{result} = task({goal})"], result, texts=[Text(name=goal, text=run.state.goal)])
            return self.accept(run, f"{address}/1", whole_goal)
        if model.profile.plan_as == "sketch":
            sketched = await self._sketcher.plan(run)
            try:
                return self.accept(run, f"{address}/1", sketched)
            except ValueError as error:
                return Unusable(str(error))

        def read(text: str) -> Program:
            at = f"{address}/{next(tries)}"
            return self.accept(run, at, form.read(text))

        try:
            checked = Form(read, form.schema, form.grammar)
            return await obtain(run, address, "planner", model, partial(self._messages, run, model), checked)
        except Unusable as unusable:
            return unusable

    @cached_property
    def _sketcher(self) -> "Sketcher":
        from toten.phases.small.sketcher import Sketcher

        return Sketcher(self.setup)

    def accept(self, run: Run, address: str, plan: Plan) -> Program:
        """Check a plan and record the outcome. Raises `ValueError` with what the model must mend."""
        try:
            program = check(plan, self.vocabulary, run.names, self.setup.output)
        except PlanError as error:
            run.journal.note(PlanWritten(address=address, plan=plan, problems=error.problems))
            problems = "\n".join(f"- {problem}" for problem in error.problems)
            raise ValueError(f"The plan did not run. Write it again, with these problems mended:\n{problems}") from None
        steps = [
            StepOutline(address=f"{run.iteration}/{each.index}", name=each.name, source=each.source)
            for each in program.statements
            if each is not program.answer or each.node.reach > Reach.PURE
        ]
        run.journal.note(PlanWritten(address=address, plan=plan, steps=steps, notes=unsourced(run, program)))
        return program

    def _messages(self, run: Run, model: Model, room: int) -> list[Message]:
        setup, shown = self.setup, self.shortlist.shown(run, model.profile, room)
        system = briefing.sections(
            setup.prompt("planner"),
            briefing.titled("Tools", shown.constant),
            setup.prompt("planner_in_conversation") if briefing.is_conversation(run) else None,
            briefing.titled("Instructions", run.instructions),
        )
        request = briefing.sections(
            briefing.titled("Likely tools", shown.relevant),
            briefing.context(run, room),
            f"Goal: {run.state.goal}",
            f"The answer must be: {Shape(setup.output.input_schema).spell(documented=True)}" if setup.output else None,
            *self._earlier(run, room),
        )
        return [
            Message(role="system", content=system),
            *run.history,
            Message(role="user", content=request, files=tuple(run.files)),
        ]

    def _earlier(self, run: Run, room: int) -> list[str]:
        if not (earlier := run.earlier):
            return []
        # The latest iteration matters most, and gets half of the room.
        shares = [*[room // 2 // max(len(earlier) - 1, 1)] * (len(earlier) - 1), room // 2 if earlier[1:] else room]
        closing = (
            "Write the next plan. Finished steps keep their names, so use their results instead of calling again. "
            "To repeat an effect on purpose, write again(call)."
        )
        return [*map(_account, earlier, shares), closing]


def _account(iteration: Iteration, room: int) -> str:
    lines = [f"Plan {iteration.number}:", briefing.evidence(iteration.steps, room)]
    if iteration.answered and iteration.plan:
        lines.append(f"answer: {str(iteration.plan.answer)[:500]} → {preview(iteration.answer, room // 4)}")
    if verdict := iteration.verdict:
        lines.append(f"Not approved: {(verdict.feedback or verdict.reasoning)[: max(room, 2000)]}")
    return "\n".join(filter(None, lines))
