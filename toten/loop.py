"""`AgenticLoop`, the public face."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, Generic, TypedDict, TypeVar, Unpack, overload

from typing_extensions import TypeForm

from toten import launch, replay
from toten.declared import declare
from toten.errors import UsageError
from toten.models.model import Model
from toten.models.named import ModelLike, as_model
from toten.phases.setup import Check, Instructions, Setup
from toten.phases.task.actors import OpenActor, ToolActor
from toten.result import AgentLoopResult, Output
from toten.run.blocking import block_on
from toten.run.given import Context
from toten.run.journal import Listener
from toten.run.limits import Limits
from toten.run.policy import Approver, Hooks, Policy, Trust
from toten.run.runtime import Runtime
from toten.run.streaming import streamed
from toten.session import Compaction, Session, recall
from toten.subagent import subagent
from toten.template import Template
from toten.tools.function import ToolLike
from toten.tools.tool import NeedsApproval, Tool
from toten.tools.toolset import Tools
from toten.trace.events import Event
from toten.trace.redaction import Redact
from toten.trace.store import Store
from toten.trace.stores import RunLike, StoreLike, find_run, open_store
from toten.types import Decision

T = TypeVar("T")

_COMPACTION = Compaction()


class _Default(Enum):
    MODEL = "the loop's model"


class RunOptions(TypedDict, total=False):
    """What one run may set for itself."""

    deps: Any
    max_iterations: int | None
    limits: Limits | None
    correlation_id: str | None


class ForkOptions(RunOptions, total=False):
    """What a fork may set for itself."""

    output_type: Any


class ResumeOptions(TypedDict, total=False):
    """What a resumed run may set for itself."""

    decisions: Mapping[str, Decision] | None
    deps: Any
    max_iterations: int | None
    limits: Limits | None
    output_type: Any


class AgenticLoop(Generic[Output]):
    """Runs goals through Plan → Act → Critic. It holds configuration only, so it serves many runs and threads."""

    def __init__(
        self,
        model: ModelLike,
        tools: Iterable[ToolLike | str] | Mapping[str, ToolLike] = (),
        *,
        instructions: Instructions = "",
        output_type: TypeForm[Output] | None = None,
        planner: ModelLike | _Default | None = _Default.MODEL,
        actor: ModelLike | OpenActor | _Default = _Default.MODEL,
        critic: ModelLike | _Default | None = _Default.MODEL,
        checks: Sequence[Check] = (),
        max_iterations: int = 6,
        limits: Limits | None = None,
        hooks: Hooks | Sequence[Hooks] = (),
        approve: Approver | None = None,
        trust: Trust | None = None,
        review_plans: bool = False,
        runtime: Runtime | None = None,
        store: StoreLike | None = None,
        redact: Redact | None = None,
        on_event: Listener | None = None,
        prompts: Mapping[str, str] | None = None,
        correlation_id: str | None = None,
        name: str | None = None,
        description: str | None = None,
    ) -> None:
        self.model = as_model(model)
        self.tools = Tools(tools)
        self.name = name
        self.description = description
        open_actor = actor if isinstance(actor, OpenActor) else ToolActor(None if actor is _Default.MODEL else actor)
        self._setup = Setup(
            planner=self._model_for(planner),
            actor=self.model if open_actor.model is None else as_model(open_actor.model),
            open_actor=open_actor,
            critic=self._model_for(critic),
            toolset=self.tools.snapshot,
            instructions=instructions,
            output=None if output_type is None else declare(output_type),
            checks=checks,
            max_iterations=max_iterations,
            limits=limits or Limits(),
            policy=Policy(
                hooks=[hooks] if isinstance(hooks, Hooks) else hooks,
                approve=approve,
                trust=trust or Trust(),
                review_plans=review_plans,
            ),
            runtime=runtime,
            store=None if store is None else open_store(store),
            redact=redact,
            listeners=[on_event] if on_event else [],
            prompts=dict(prompts or {}),
            correlation_id=correlation_id,
            name=name,
        )

    def _model_for(self, role: ModelLike | _Default | None) -> Model | None:
        return self.model if role is _Default.MODEL else None if role is None else as_model(role)

    @property
    def store(self) -> Store | None:
        """Where this loop's runs are kept."""
        return self._setup.store

    def setup(self, output_type: Any = None, **changes: Any) -> Setup:
        """The configuration as it stands now, with one run's own settings. Those that are `None` change nothing."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if output_type is not None:
            changes["output"] = declare(output_type)
        if self.tools.snapshot is not self._setup.toolset:
            changes["toolset"] = self.tools.snapshot
        return replace(self._setup, **changes) if changes else self._setup

    @overload
    def run(self, goal: str, context: Context = None, **options: Unpack[RunOptions]) -> AgentLoopResult[Output]: ...
    @overload
    def run(
        self, goal: str, context: Context = None, *, output_type: TypeForm[T], **options: Unpack[RunOptions]
    ) -> AgentLoopResult[T]: ...
    def run(self, goal: str, context: Context = None, **options: Any) -> AgentLoopResult[Any]:
        """Run a goal to its end. This works inside a running event loop too."""
        result: AgentLoopResult[Any] = block_on(self.arun(goal, context, **options))
        return result

    @overload
    async def arun(
        self, goal: str, context: Context = None, **options: Unpack[RunOptions]
    ) -> AgentLoopResult[Output]: ...
    @overload
    async def arun(
        self, goal: str, context: Context = None, *, output_type: TypeForm[T], **options: Unpack[RunOptions]
    ) -> AgentLoopResult[T]: ...
    async def arun(self, goal: str, context: Context = None, *, deps: Any = None, **options: Any) -> Any:
        """Run a goal to its end."""
        setup = self.setup(**options)
        return await launch.drive(setup, launch.begin(setup, goal, context, deps=deps))

    def stream(
        self, goal: str, context: Context = None, *, output_type: Any = None, **options: Unpack[RunOptions]
    ) -> AsyncIterator[Event]:
        """The run's events as they happen. The last has the `result`, and leaving early cancels the run."""
        deps = options.pop("deps", None)

        async def start(hear: Listener) -> AgentLoopResult[Any]:
            setup = self.setup(output_type, listeners=[*self._setup.listeners, hear], **options)
            return await launch.drive(setup, launch.begin(setup, goal, context, deps=deps))

        return streamed(start)

    def resume(self, run: RunLike, **options: Unpack[ResumeOptions]) -> AgentLoopResult[Output]:
        """Carry on from a state, or from a run in the store. Finished work is not done again."""
        return block_on(self.aresume(run, **options))

    async def aresume(self, run: RunLike, **options: Unpack[ResumeOptions]) -> AgentLoopResult[Output]:
        """Carry on from a state, or from a run in the store. Finished work is not done again."""
        decisions, deps = options.pop("decisions", None), options.pop("deps", None)
        state = find_run(run, self.store)
        options["max_iterations"] = options.get("max_iterations") or max(
            state.started.max_iterations, self._setup.max_iterations
        )
        setup = self.setup(**options)
        resumed = launch.take_up(setup, state, decisions, deps=deps)
        recall(setup, resumed)
        return await launch.drive(setup, resumed)

    def replay(self, run: RunLike, *, deps: Any = None, output_type: Any = None) -> AgentLoopResult[Output]:
        """Run a trace again with no model and no tools. Raises `Divergence` where this loop parts from it."""
        return block_on(replay.replay(self.setup(output_type), find_run(run, self.store), deps))

    def fork(
        self, run: RunLike, iteration: int | None = None, context: Context = None, **options: Unpack[ForkOptions]
    ) -> AgentLoopResult[Output]:
        """A new run that keeps the iterations before this one (by default the last), and goes on with this loop."""
        return block_on(self.afork(run, iteration, context, **options))

    async def afork(
        self, run: RunLike, iteration: int | None = None, context: Context = None, **options: Unpack[ForkOptions]
    ) -> AgentLoopResult[Output]:
        """A new run that keeps the iterations before this one (by default the last), and goes on with this loop."""
        deps = options.pop("deps", None)
        return await replay.fork(self.setup(**options), find_run(run, self.store), iteration, context, deps)

    def session(
        self, id: str | None = None, *, deps: Any = None, compaction: Compaction | None = _COMPACTION
    ) -> Session[Output]:
        """A conversation. With a store, an `id` that it holds reopens that session."""
        return Session(self, id, deps=deps, compaction=compaction)

    def template(self, goal: str, context: Context = None) -> Template[Output]:
        """A goal with `{names}` in it, which is planned once and run for many values."""
        return Template(self.setup, goal, context)

    def as_tool(self, *, needs_approval: NeedsApproval = False, untrusted: bool = False) -> Tool:
        """This loop as a subagent: a tool that takes a goal. A list of tools may also hold the loop itself."""
        if not self.name or not self.description:
            raise UsageError("A loop needs a name and a description to be a tool; pass name= and description=")
        return subagent(self.setup, self.name, self.description, needs_approval, untrusted)
