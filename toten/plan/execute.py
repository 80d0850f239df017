"""Runs a plan's steps: each effect alone and in the order written, and the reads between them side by side."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from toten.plan import nodes as n
from toten.plan.budget import Budget, TooMuch
from toten.plan.evaluate import FAILURES, Caller, Evaluation, side_by_side, summarise
from toten.plan.nodes import Program, Reach, Statement
from toten.plan.pure import bind
from toten.run.given import Binding
from toten.run.relay import home
from toten.tools.effects import Repeated
from toten.trace.values import Captured, capture


@dataclass(slots=True)
class StepOutcome:
    """A step's value, or why it has none."""

    statement: Statement
    address: str
    value: Captured | None = None
    sources: frozenset[str] = frozenset()
    error: str | None = None
    skipped: bool = False


class Execution:
    """One run of one program. It ends by writing its steps into `names`, and taking out those that have no value."""

    def __init__(
        self,
        program: Program,
        address: str,
        names: dict[str, Binding],
        call: Caller,
        finished: Callable[[StepOutcome], None],
        at_once: int,
    ) -> None:
        self._program, self._address, self._names = program, address, names
        self._call, self._finished, self._at_once = call, finished, at_once
        self._budget = Budget()
        self._bound: dict[int, dict[str, Binding]] = {}
        self._failed = False
        names.update((name, Binding(text)) for name, text in program.texts.items())
        self._budget.grant([binding.value for binding in names.values()])

    async def run(self) -> None:
        for stage in _stages(self._program.statements):
            if self._failed:
                for statement in stage:
                    self._skip(statement)
            elif sum(statement.node.reach > Reach.PURE for statement in stage) > 1:
                await self._together(stage)
            else:
                for statement in stage:
                    await self._step(statement)
        for statement in self._program.statements:
            for name in n.names_in(statement.target):
                self._names.pop(name, None)
            self._names.update(self._bound.get(statement.index, {}))

    async def _together(self, stage: Sequence[Statement]) -> None:
        members, ended, settled = {statement.index for statement in stage}, set[int](), set[int]()
        endings: dict[int, asyncio.Event] = defaultdict(asyncio.Event)

        async def when_ready(statement: Statement) -> None:
            try:
                awaited = statement.uses & members
                for index in awaited:
                    if index not in ended:
                        await home()
                        await endings[index].wait()
                # A step behind a paused one is neither failed nor skipped: it is still to come.
                if settled.issuperset(awaited):
                    await self._step(statement)
                    settled.add(statement.index)
            finally:
                ended.add(statement.index)
                if statement.index in endings:
                    await home()
                    endings[statement.index].set()

        await side_by_side([partial(when_ready, statement) for statement in stage], most=len(stage))

    async def _step(self, statement: Statement) -> None:
        if not statement.uses <= self._bound.keys():
            self._skip(statement)
            return
        outcome = StepOutcome(statement, f"{self._address}/{statement.index}")
        evaluation = Evaluation(statement.node, outcome.address, self._look_up, self._call, self._budget, self._at_once)
        try:
            result = await evaluation.result()
            values = bind(statement.target, result.value)
            if evaluation.captured is None:
                self._budget.weigh(result.value)  # or many names for one large value would multiply the record
        except (*FAILURES, Repeated, TooMuch) as error:
            self._failed, outcome.error = True, str(error)
        else:
            sources = summarise(result.sources, outcome.address)
            self._bound[statement.index] = {name: Binding(value, sources) for name, value in values.items()}
            outcome.value, outcome.sources = evaluation.captured or capture(result.value), result.sources
        self._finished(outcome)

    def _skip(self, statement: Statement) -> None:
        error = "Not run, because an earlier step failed."
        self._finished(StepOutcome(statement, f"{self._address}/{statement.index}", error=error, skipped=True))

    def _look_up(self, reference: n.Reference) -> Binding:
        return (self._names if reference.step is None else self._bound[reference.step])[reference.name]


def _stages(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """Each step that may have effects by itself, and the steps between two of those together."""
    stage: list[Statement] = []
    for statement in statements:
        if statement.node.reach is Reach.EFFECTS:
            yield stage
            yield [statement]
            stage = []
        else:
            stage.append(statement)
    yield stage
