"""The actor: runs a checked plan through the gate, with no model in the way."""

from dataclasses import dataclass
from typing import Any

from toten.phases.ask import ask
from toten.phases.setup import Setup
from toten.plan import nodes as n
from toten.plan.execute import Execution, StepOutcome
from toten.plan.nodes import Program, Reach
from toten.run.consult import Unusable
from toten.run.context import RunContext
from toten.run.run import Run
from toten.run.stops import Paused, Stopped
from toten.tools.effects import Repeated
from toten.tools.function import as_tool, tool
from toten.tools.gate import Gate, Lost
from toten.tools.tool import Tool
from toten.trace.events import AnswerProposed, StepFinished
from toten.trace.values import Captured, as_text, capture
from toten.types import Status

FORMS = {"ask": Reach.READS, "give_up": Reach.EFFECTS}
"""What a plan can call besides its tools and the builtins."""


@dataclass
class Evidence:
    """What an iteration has to show. The steps and their results are in the record."""

    answer: Captured | None = None
    failure: str | None = None
    written: bool = False
    """Whether a model wrote any part of the answer."""


class Actor:
    """Acts for one run, and remembers that run's effects."""

    def __init__(self, setup: Setup, run: Run) -> None:
        self.setup = setup
        self.run = run
        self.gate = Gate(run)
        self._written: set[str] = set()

    async def act(self, program: Program | Unusable) -> Evidence:
        if isinstance(program, Unusable):
            return Evidence(failure=f"No valid plan was written. {program}")
        evidence = Evidence()

        def finished(outcome: StepOutcome) -> None:
            self._record(outcome, evidence, is_answer=outcome.statement is program.answer)

        self.gate.effects.begin_plan()
        await Execution(program, str(self.run.iteration), self.run.names, self._call, finished).run()
        try:
            self.gate.effects.close_opening()
        except Repeated as repeated:
            evidence.failure = str(repeated)
        return evidence

    async def _call(
        self, node: n.Call | n.Delegate, address: str, arguments: dict[str, Any], sources: frozenset[str]
    ) -> Captured:
        if isinstance(node, n.Call):
            return await self.gate.call(address, node.tool, arguments, sources, node.again)
        if node.form == "give_up":
            reason = as_text(capture(arguments["instruction"]).json)
            raise Stopped(Status.IMPOSSIBLE, f"The goal cannot be reached: {reason}")
        self._written.add(address)
        return await self.gate.call(address, self._ask_tool(node), arguments, sources)

    def _ask_tool(self, node: n.Delegate) -> Tool:
        async def function(ctx: RunContext, instruction: Any, inputs: Any) -> Any:
            return await ask(self.setup, node.schema, ctx, instruction, inputs)

        made = as_tool(tool(function, name="ask", read_only=True))
        made.runs_models = True
        return made

    def _record(self, outcome: StepOutcome, evidence: Evidence, is_answer: bool) -> None:
        statement, value, sources = outcome.statement, outcome.value, sorted(outcome.sources)
        if not is_answer or statement.node.reach:
            self.run.journal.note(
                StepFinished(
                    address=outcome.address,
                    name=statement.name,
                    result=value.json if value else None,
                    error=outcome.error,
                    skipped=outcome.skipped,
                    sources=sources,
                )
            )
        if outcome.error is not None and not outcome.skipped:
            failure = f"{statement.name} failed: {outcome.error[:500]}"
            # Of several failures, the same one must be named whichever came first.
            evidence.failure = min(evidence.failure or failure, failure)
        if is_answer and value:
            if isinstance(value.data, Lost):
                raise Paused([value.data.pending])
            evidence.answer = value
            evidence.written = bool(self._written) and (isinstance(value.json, str) or bool(self._written & {*sources}))
            self.run.journal.note(
                AnswerProposed(address=f"{self.run.iteration}/answer", value=value.json, sources=sources)
            )
