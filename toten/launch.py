"""Starts a run or takes one up again, drives it through the cycle, and records how it ended."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from toten.cycle import cycle
from toten.errors import TotenError, TraceError, UsageError, describe
from toten.phases.actor import Actor
from toten.phases.critic import Critic, Ending
from toten.phases.setup import Setup
from toten.phases.task.actors import CodeActor
from toten.phases.templated import planner_for
from toten.result import AgentLoopResult
from toten.run import blocking
from toten.run.answer import AnswerStream
from toten.run.context import RunContext, call_with
from toten.run.given import WHOLE, Binding, Context, capture_context
from toten.run.identity import identity_of
from toten.run.journal import Journal, Keeper, Listener
from toten.run.nest import Nest
from toten.run.run import Run
from toten.run.runtime import Runtime
from toten.run.stops import LimitReached, Paused, Stopped
from toten.tools.gate import Lost
from toten.trace.events import RunFinished, RunResumed, RunStarted
from toten.trace.logs import bound_for_tools
from toten.trace.plain import original, plain
from toten.trace.redaction import unredacted
from toten.trace.secrets import protect_within
from toten.trace.state import AgentLoopState
from toten.trace.values import capture, fit, rebuild
from toten.types import Decision, Pending, Result, Status

MAX_GOAL_CHARS = 1_000_000

Work = Callable[[], Awaitable[Ending]]


def new_id() -> str:
    """A run's id. It is random throughout, so that a short prefix names the run."""
    return os.urandom(12).hex()


def begin(
    setup: Setup,
    goal: str,
    context: Context = None,
    *,
    deps: Any = None,
    run_id: str | None = None,
    parent: RunContext | None = None,
    labels: Mapping[str, Any] | None = None,
    untrusted: Sequence[str] = (),
) -> Run:
    """A new run, with its first event recorded. `untrusted` is the mark on whatever else its models will read."""
    if not isinstance(goal, str) or not goal.strip():
        raise UsageError("The goal is empty; say in words what you want done")
    if len(goal) > MAX_GOAL_CHARS:
        raise UsageError(f"The goal is longer than {MAX_GOAL_CHARS:,} characters; pass large text as context")
    protect_within(deps)
    entries, run_id = capture_context(context), run_id or new_id()
    json = {name: entry.json for name, entry in entries.items()}
    started = RunStarted(
        run_id=run_id,
        correlation_id=parent.correlation_id if parent else setup.correlation_id or new_id(),
        goal=capture(goal).json,
        context=json if isinstance(context, Mapping) else json.get(WHOLE),
        context_recipes={name: entry.recipe for name, entry in entries.items() if entry.recipe},
        name=setup.name,
        models=setup.models,
        tools=setup.toolset.digests,
        output_schema=setup.output.input_schema if setup.output else None,
        runtime=None if parent and not setup.runtime else identity_of(setup.runtime),
        max_iterations=setup.max_iterations,
        parent_run_id=parent.run_id if parent else None,
        parent_address=parent.address if parent else None,
        untrusted=list(untrusted),
        review_plans=setup.policy.review_plans,
        labels=dict(labels or {}),
    )
    journal = Journal.begin(started, *_outlets(setup, parent), setup.redact)
    run = _run(setup, journal, started, deps, parent)
    _bind_context(run, {name: entry.data for name, entry in entries.items()})
    run.journal.record(started)
    return run


def take_up(
    setup: Setup,
    state: AgentLoopState,
    decisions: Mapping[str, Decision] | None = None,
    *,
    deps: Any = None,
    parent: RunContext | None = None,
    context: Context = None,
) -> Run:
    """A run that carries on from a trace, which itself is left as it is. `context` is its own, if at hand."""
    protect_within(deps)
    state = unredacted(state)
    started, digests = state.started, setup.toolset.digests
    if changed := [name for name, digest in started.tools.items() if digests.get(name) != digest]:
        raise UsageError(f"Cannot resume: these tools are missing or have other schemas now: {', '.join(changed)}")
    if started.output_schema != (setup.output.input_schema if setup.output else None):
        raise UsageError("Cannot resume: pass the output_type that the run began with")
    journal = Journal.reopen(state, *_outlets(setup, parent), setup.redact)
    run = _run(setup, journal, started, deps, parent)
    run.decisions.verify(decisions or {})
    if state.status is Status.APPROVED:
        return run
    run.max_iterations = max(setup.max_iterations, len(state.iterations))
    run.journal.record(RunResumed(max_iterations=run.max_iterations))
    for address, decision in (decisions or {}).items():
        run.decisions.give(address, decision)
    at_hand = {name: entry.data for name, entry in capture_context(context).items()}
    _bind_context(run, at_hand or {name: _recorded_entry(run, name) for name in run.context})
    return run


def _outlets(setup: Setup, parent: RunContext | None) -> tuple[Keeper | None, Sequence[Listener]]:
    if parent is None:
        return setup.store, setup.listeners
    nest = Nest(parent.run.journal, parent.address, str(setup.name))
    # With no listener at all, replies need not be streamed.
    return nest, [nest.hear, *setup.listeners] if parent.run.journal.listeners else setup.listeners


def _run(setup: Setup, journal: Journal, started: RunStarted, deps: Any, parent: RunContext | None) -> Run:
    def runtime() -> Runtime:
        from toten.tools.runtimes.named import default_runtime  # most runs need none

        return setup.runtime or (parent.runtime if parent else default_runtime())

    return Run(journal, started, setup.limits, setup.policy, runtime, deps, parent.run if parent else None)


def _bind_context(run: Run, entries: dict[str, Any]) -> None:
    if entries:
        lost = next((value for value in entries.values() if isinstance(value, Lost)), None)
        run.names[WHOLE] = Binding(lost or entries)
        run.names.update((name, Binding(value)) for name, value in entries.items())


def _recorded_entry(run: Run, name: str) -> Any:
    recipe, address = run.started.context_recipes.get(name), f"{WHOLE}/{name}"
    if recipe is None or recipe.exact:
        return rebuild(run.context[name], recipe)
    if isinstance(decision := run.decisions.on(address), Result):
        return plain(decision.value)
    message = f"The context's {name} could not be stored; give it with Result(value)."
    return Lost(Pending(id=address, tool=WHOLE, arguments={}, reason="lost_value", message=message))


async def drive(setup: Setup, run: Run, work: Work | None = None) -> AgentLoopResult[Any]:
    """Run the cycle, or other `work`, to an ending. Errors and cancellation are recorded, and raised with `state`."""
    if run.state.status is Status.APPROVED:
        return _approved_before(setup, run)
    pending: list[Pending] = []
    if not run.parent:
        blocking.offer_state(lambda: run.journal.trace)
        if run.journal.listeners:
            writes_prose = setup.actor.profile.native_tools and not isinstance(setup.open_actor, CodeActor)
            AnswerStream.follow(run.journal, writes_prose)
    try:
        ending = await _within_time(setup, run, work)
    except Stopped as stop:
        ending, pending = Ending(stop.status, stop.reason), stop.pending if isinstance(stop, Paused) else []
        if isinstance(stop, LimitReached) and stop.owner is not run.meter and run.parent:
            _finish(run, ending, pending)
            raise
    except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
        with suppress(Exception):  # the store or a listener may be the very thing that failed
            _finish(run, _ending_for(error), [])
        vars(error)["state"] = run.journal.trace
        raise
    _finish(run, ending, pending)
    return AgentLoopResult(ending.status, str(run.state.final_answer), ending.output, run.journal.trace)


async def _within_time(setup: Setup, run: Run, work: Work | None) -> Ending:
    deadline = asyncio.timeout(run.limits.seconds)
    try:
        async with deadline:
            with bound_for_tools(run.state.run_id, run.state.correlation_id):
                run.instructions = await _instructions(setup, run)
                return await (work() if work else cycle(run, planner_for(setup, run), Actor(setup, run), Critic(setup)))
    except TimeoutError:
        if deadline.expired():
            raise Stopped(Status.LIMIT, f"The run reached its limit of {run.limits.seconds:g} seconds.") from None
        raise


async def _instructions(setup: Setup, run: Run) -> str:
    source = setup.instructions
    if callable(source):
        source = await call_with(RunContext(run, ""), source)
    return str(capture(source or "").json)


def _ending_for(error: BaseException) -> Ending:
    if not isinstance(error, Exception):
        return Ending(Status.CANCELLED, "The run was cancelled.")
    return Ending(Status.FAILED, str(error) if isinstance(error, TotenError) else describe(error))


def _finish(run: Run, ending: Ending, pending: list[Pending]) -> None:
    output = capture(ending.output)
    finished = RunFinished(
        status=ending.status,
        final_answer=capture(ending.final_answer).json,
        output=output.json,
        output_recipe=output.recipe,
        pending=pending,
    )
    try:
        run.journal.record(finished)
    except TotenError as error:
        error.state = run.journal.trace
        raise


def _approved_before(setup: Setup, run: Run) -> AgentLoopResult[Any]:
    finished = next(event for event in reversed(run.state.events) if isinstance(event, RunFinished))
    data = rebuild(finished.output, finished.output_recipe)
    try:
        output = fit(data, setup.output.validate) if setup.output else original(data)
    except ValueError as error:
        raise TraceError(f"The run is approved already, but its output cannot be rebuilt: {error}") from None
    return AgentLoopResult(finished.status, finished.final_answer, output, run.journal.trace)
