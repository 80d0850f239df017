"""The actor: runs a checked plan through the gate, with no model in the way."""

from collections.abc import Awaitable, Callable
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from toten.phases.ask import ask
from toten.phases.setup import Setup
from toten.phases.task.step import OpenStep
from toten.plan import nodes as n
from toten.plan.execute import Execution, StepOutcome
from toten.plan.nodes import Program, Reach
from toten.run.consult import Unusable
from toten.run.context import RunContext
from toten.run.relay import relay
from toten.run.run import Run
from toten.run.stops import Paused, Stopped
from toten.tools.effects import Repeated
from toten.tools.function import as_tool, tool
from toten.tools.gate import Gate, Lost
from toten.tools.tool import Tool
from toten.trace.events import AnswerProposed, StepFinished
from toten.trace.values import Captured, as_text, capture
from toten.types import Status

FORMS = {"ask": Reach.READS, "task": Reach.EFFECTS, "give_up": Reach.EFFECTS}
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
        run = self.run
        execution = Execution(program, str(run.iteration), run.names, self._call, finished, run.limits.parallel_calls)
        await relay(execution.run())
        try:
            self.gate.effects.close_opening()
        except Repeated as repeated:
            evidence.failure = str(repeated)
        return evidence

    def _call(
        self, node: n.Call | n.Delegate, address: str, arguments: dict[str, Any], sources: frozenset[str]
    ) -> Awaitable[Captured]:
        if isinstance(node, n.Call):
            return self.gate.call(address, node.tool, arguments, sources, node.again)
        if node.form == "give_up":
            reason = as_text(capture(arguments["instruction"]).json)
            raise Stopped(Status.IMPOSSIBLE, f"The goal cannot be reached: {reason}")
        self._written.add(address)
        if node.form == "ask":
            return self.gate.call(address, _form("ask", partial(ask, self.setup, node.schema)), arguments, sources)
        self.gate.effects.end_opening()
        # With no plan and no output type, nothing needs the result to be text.
        schema = node.schema if self.setup.planner or self.setup.output else {}
        step = OpenStep(self.setup, self.gate, address, sources, schema)
        return self.gate.call(address, _form("task", lambda _, *given: step.result(*given)), arguments, sources)

    def _record(self, outcome: StepOutcome, evidence: Evidence, is_answer: bool) -> None:
        statement, value, sources = outcome.statement, outcome.value, sorted(outcome.sources)
        if not is_answer or statement.node.reach:
            self.run.journal.note(
                StepFinished(
                    address=outcome.address,
                    name=statement.name,
                    result=value.json if value else None,
                    recipe=value.recipe if value else None,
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


def _form(name: str, work: Callable[[RunContext, Any, Any], Awaitable[Any]]) -> Tool:
    """`ask` or `task` as a tool, so that it passes the gate. Its schemas are built once, and not for each call."""

    async def function(ctx: RunContext, instruction: Any, inputs: Any) -> Any:
        return await work(ctx, instruction, inputs)

    made = copy(_pattern(name))
    made.function = function
    return made


@cache
def _pattern(name: str) -> Tool:
    def signature(ctx: RunContext, instruction: Any, inputs: Any) -> Any: ...

    # A task is safe to enter again, since each call inside it answers for itself.
    made = as_tool(tool(signature, name=name, read_only=name == "ask", idempotent=True))
    made.runs_models = True
    made.validate({"instruction": "", "inputs": []})  # fills the cached properties that copies share
    return made
