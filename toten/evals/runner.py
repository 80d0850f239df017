"""`Runner`: runs or continues one row, and scores it. It knows nothing of the batch, or of how rows are shared out."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from toten import launch
from toten.errors import ProviderError, TraceError, UsageError
from toten.evals.fingerprint import Fingerprint, digest_of, fingerprint
from toten.evals.folder import Folder
from toten.evals.goals import Goal
from toten.evals.grading import Grader, message_of
from toten.evals.options import Options, Standing
from toten.evals.results import RowResult
from toten.loop import AgenticLoop
from toten.models.failures import AccessError
from toten.phases.setup import Setup
from toten.run import threads
from toten.run.limits import Limits
from toten.template import Template
from toten.tools.toolset import Tools, Toolset
from toten.trace.state import AgentLoopState
from toten.trace.store import Store
from toten.trace.stores import open_store
from toten.trace.values import capture
from toten.types import Status

Subject = AgenticLoop[Any] | Template[Any]

_UNFINISHED = (None, Status.CANCELLED, Status.FAILED, Status.PAUSED)


@dataclass(frozen=True, slots=True)
class Row:
    """One try at one goal. Its `run_id` is known beforehand, which is how a half-finished run is found again."""

    goal: Goal
    repeat: int
    run_id: str


@dataclass(frozen=True)
class Runner:
    """`fresh_tools` makes more tools for each row: a list of them, or a context manager that gives one."""

    setup: Setup
    grader: Grader
    template: Template[Any] | None = None
    fresh_tools: Callable[..., Any] | None = None
    deps: Any = None
    approve: Standing | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    raises: tuple[type[Exception], ...] = (AccessError,)
    """The errors that say nothing about the row, such as a bad key, which every row would meet."""

    @staticmethod
    def of(loop: Subject, options: Options) -> "Runner":
        """What runs one row of a batch with these options."""
        if not isinstance(loop, AgenticLoop | Template):
            raise UsageError(f"evaluate needs an AgenticLoop, or one of its templates, not {type(loop).__name__}")
        setup = loop.setup()
        setup.require_prices(Limits(cost=options.budget.cost))
        if store := options.store or setup.store or (options.out and Folder(options.out).store):
            setup = replace(setup, store=open_store(store))
        template = loop if isinstance(loop, Template) else None
        grader = Grader(options.scorer, setup.output)
        return Runner(setup, grader, template, options.fresh_tools, options.deps, options.approve, options.labels or {})

    def fingerprint(self) -> Fingerprint:
        """What must be equal for a row's run to be reused, or to be handed to another process."""
        template = self.template and capture([self.template.pinned, self.template.context]).json
        return fingerprint(self.setup, fresh_tools=self.fresh_tools, template=template)

    def holdings(self) -> str:
        """A digest of `deps`, and of the values in the lists, dicts and objects that the loop's code refers to."""
        return digest_of([self.setup, self.fresh_tools, self.deps], with_values=True)

    async def run(self, row: Row) -> RowResult:
        """The row's result, whatever goes wrong. Only the errors in `raises` are raised."""
        try:
            state = await self._finished(row)
        except self.raises:
            raise
        except Exception as error:
            by_provider, failed = isinstance(error, ProviderError), getattr(error, "state", None)
            if isinstance(failed, AgentLoopState) and failed.run_id == row.run_id and failed.status is Status.FAILED:
                return await self.grader.grade(row.goal, row.repeat, failed, by_provider)
            return self.grader.error(row.goal, row.repeat, row.run_id, message_of(error), by_provider)
        return await self.grader.grade(row.goal, row.repeat, state)

    def recall_plan(self, run_id: str) -> None:
        """Let the template go on with the plan of an earlier run, which was approved."""
        if self.template and (state := _stored(self.setup.store, run_id)):
            self.template.learn(state)

    async def _finished(self, row: Row) -> AgentLoopState:
        goal, state = row.goal, _stored(self.setup.store, row.run_id)
        if state and state.status not in _UNFINISHED:
            return state
        labels = {**self.labels, "goal_id": goal.id, "repeat": row.repeat}
        options: dict[str, Any] = {"run_id": row.run_id, "labels": labels, "deps": self.deps}
        async with self._setup_for(row) as setup:
            if state:
                running = launch.drive(setup, launch.take_up(setup, state, deps=self.deps))
            elif self.template:
                running = self.template.drive(setup, goal.values or {}, goal.context, **options)
            else:
                running = launch.drive(setup, launch.begin(setup, goal.goal, goal.context, **options))
            return (await running).state

    @asynccontextmanager
    async def _setup_for(self, row: Row) -> AsyncIterator[Setup]:
        setup = self._answering
        if self.fresh_tools is None:
            yield setup
            return
        parameters = inspect.signature(self.fresh_tools).parameters.values()
        made = await threads.call(self.fresh_tools, *[row][: sum(p.default is p.empty for p in parameters)])
        async with AsyncExitStack() as stack:
            if isinstance(made, AbstractAsyncContextManager):
                made = await stack.enter_async_context(made)
            elif isinstance(made, AbstractContextManager):
                made = stack.enter_context(made)
            tools = {**setup.toolset.by_name, **Tools(made)}
            yield replace(setup, toolset=Toolset(tools))

    @cached_property
    def _answering(self) -> Setup:
        """The setup with the standing answer, which is no part of the fingerprint, so that it can end a pause."""
        if self.approve is None:
            return self.setup
        return replace(self.setup, policy=replace(self.setup.policy, approve=lambda _: self.approve == "allow"))


async def score_again(grader: Grader, store: Store | None, goal: Goal, earlier: RowResult) -> RowResult:
    """A new result for a row from its trace, with nothing run."""
    if state := _stored(store, earlier.run_id):
        by_provider = earlier.provider_error and state.status is Status.FAILED
        return await grader.grade(goal, earlier.repeat, state, by_provider)
    if earlier.status is not Status.FAILED:
        raise TraceError(
            f"The run {earlier.run_id} of the goal {goal.id} is not in {store}; name the store that has it"
        )
    return grader.error(goal, earlier.repeat, earlier.run_id, earlier.final_answer, earlier.provider_error)


def _stored(store: Store | None, run_id: str) -> AgentLoopState | None:
    events = store.events(run_id) if store else None
    return AgentLoopState.from_events(events) if events else None
