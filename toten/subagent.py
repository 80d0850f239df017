"""A loop as a tool. Its run is kept inside its parent's record, under the call that started it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field

from toten import launch
from toten.errors import UsageError
from toten.files import File
from toten.phases.setup import Setup
from toten.result import AgentLoopResult
from toten.run.context import RunContext
from toten.run.decisions import WITHIN, digest
from toten.run.given import WHOLE, Context
from toten.run.run import Run
from toten.run.stops import Paused
from toten.tools.arguments import Signature, TypedArguments
from toten.tools.gate import CallFailed
from toten.tools.tool import NeedsApproval, Tool
from toten.trace import events as ev
from toten.trace.plain import plain
from toten.trace.preview import preview
from toten.trace.state import AgentLoopState, Call
from toten.trace.values import capture
from toten.types import Pending, Status

MAX_DEPTH = 5

_PARAMETERS = {
    "goal": "What you want done, complete in itself: it sees nothing else of your work.",
    "context": "Data that it needs.",
}


def subagent(
    setup: Callable[[], Setup], name: str, description: str, needs_approval: NeedsApproval, untrusted: bool
) -> Tool:
    """The tool that runs a goal with this configuration. It is read-only if all of its own tools are."""
    read_only = _only_reads(setup())

    async def function(ctx: RunContext, goal: Annotated[str, Field(pattern=r"\S")], context: Any = None) -> Any:
        own = setup()
        if read_only and not _only_reads(own):
            raise UsageError(f"{name} has gained tools with effects since it became a tool; add it to its parent again")
        result = await _run(own, ctx, goal, _as_context(context))
        if result.status is Status.PAUSED:
            inside = f"{ctx.address}{WITHIN}"
            raise Paused([each.model_copy(update={"id": inside + each.id}) for each in result.pending])
        if not result.done:
            raise CallFailed(f"{name} did not finish ({result.status}). {result.final_answer}{_work_done(result)}")
        return result.output

    arguments = TypedArguments(Signature(function), _PARAMETERS, {})
    made = Tool(
        name,
        description,
        arguments,
        function,
        setup().output,
        read_only=read_only,
        needs_approval=needs_approval,
        untrusted=untrusted,
    )
    made.runs_models = made.is_subagent = True
    return made


def _as_context(value: Any) -> Context:
    """Whatever a plan reads as a record, such as a dataclass, is spread into names."""
    if isinstance(value, str | list | None):
        return value
    record = None if isinstance(value, File) else plain(value)
    return dict(record) if isinstance(record, dict) and all(isinstance(key, str) for key in record) else {WHOLE: value}


def _only_reads(setup: Setup) -> bool:
    return all(each.read_only for each in setup.toolset.by_name.values())


async def _run(setup: Setup, ctx: RunContext, goal: str, context: Context) -> AgentLoopResult[Any]:
    parent, call = ctx.run, ctx.run.call_at(ctx.address)
    if parent.place.count(WITHIN) >= MAX_DEPTH:
        raise CallFailed(f"Subagents nest at most {MAX_DEPTH} deep. Do this without delegating it.")

    setup.require_prices(parent.root.limits)
    setup = replace(setup, name=call.tool)
    return await launch.drive(setup, _begin_or_take_up(setup, ctx, call, goal, context))


def _begin_or_take_up(setup: Setup, ctx: RunContext, call: Call, goal: str, context: Context) -> Run:
    labels, earlier = {"given": digest(capture([goal, context]).json)}, call.subagent
    # A run that may have had effects is never begun afresh, even if a read has since given it another goal.
    if earlier and ((same := earlier.started.labels == labels) or not call.repeatable) and _can_go_on(earlier, call):
        decisions = ctx.run.decisions.within(ctx.address, earlier)
        return launch.take_up(setup, earlier, decisions, deps=ctx.deps, parent=ctx, context=context if same else None)
    try:
        return launch.begin(setup, goal, context, deps=ctx.deps, parent=ctx, untrusted=call.untrusted, labels=labels)
    except UsageError as error:  # the goal and the context are a model's, so they are the model's to mend
        raise CallFailed(str(error)) from None


def _can_go_on(earlier: AgentLoopState, call: Call) -> bool:
    """False if the run is approved but its output could not be stored, and it is safe to run afresh."""
    last = earlier.events[-1]
    if not (isinstance(last, ev.RunFinished) and last.output_recipe and not last.output_recipe.exact):
        return True
    if call.repeatable:
        return False
    message = f"{call.tool} finished, but its result could not be stored; give it with Result(value)."
    lost = Pending(id=call.address, tool=call.tool, arguments=call.arguments, reason="lost_value", message=message)
    raise Paused([lost])


def _work_done(result: AgentLoopResult[Any]) -> str:
    """What the parent must know before it tries again."""
    effects = [call for call in result.state.calls if call.outcome == "ok" and not call.repeatable]
    done = ", ".join(f"{call.tool}({preview(call.arguments, 120)})" for call in effects[-10:])
    draft = "" if result.draft is None else f" Its last answer, not approved: {preview(result.draft, 500)}"
    return (f" It had already run: {done}." if done else "") + draft
