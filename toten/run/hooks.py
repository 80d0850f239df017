"""Calls the user's hooks, and holds the two that stand outside the gate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toten.errors import TotenError, UsageError, describe
from toten.messages import Message
from toten.models.model import Request
from toten.run.context import RunContext, call_with
from toten.run.conversation import OVERTAKEN
from toten.run.policy import Hook
from toten.run.run import Run
from toten.trace.events import Decided, Judge, VerdictGiven
from toten.trace.values import capture
from toten.types import Continue, Verdict


class HookFailed(TotenError):
    """A hook or an approver raised."""


async def call_hook(hook: Hook, ctx: RunContext, *arguments: Any, returns: tuple[type, ...]) -> Any:
    """What the hook returns, which is `None` or one of `returns`."""
    name = getattr(hook, "__name__", type(hook).__name__)
    try:
        answer = await call_with(ctx, hook, *arguments)
    except (Exception, SystemExit) as error:
        raise HookFailed(f"{name} raised {describe(error)}") from error
    if answer is not None and not isinstance(answer, returns):
        kinds = ", ".join(kind.__name__ for kind in returns)
        raise UsageError(f"{name} returned {type(answer).__name__}; it must return {kinds} or None")
    return answer


async def before_model(run: Run, address: str, request: Request) -> Request:
    """The request as the hooks leave it."""
    for hook in run.policy.at["before_model"]:
        own = replace(request, messages=tuple(message.model_copy() for message in request.messages))
        messages: Sequence[Any] | None = await call_hook(hook, RunContext(run, address), own, returns=(list, tuple))
        if messages is not None:
            if not messages or not all(isinstance(message, Message) for message in messages):
                raise UsageError("A before_model hook must return a list of Messages, or None")
            request = replace(request, messages=tuple(messages))
    return request


async def may_stop(run: Run, output: Any) -> bool:
    """Whether an approved answer stands. If not, the planner finds the reason in the iteration's verdict."""
    address, hooks = f"{run.iteration}/stop", run.policy.at["before_stop"]
    if run.journal.find(VerdictGiven, address):
        return False
    if hooks and not run.journal.find(Decided, address):
        for hook in hooks:
            if objection := await call_hook(hook, RunContext(run, address), output, returns=(Continue,)):
                return _go_on(run, address, objection.feedback, "hook")
        run.journal.record(Decided(address=address, decision="allow", by="hook"))
    if run.steering.unheard():
        return _go_on(run, address, OVERTAKEN, "person")
    return True


def _go_on(run: Run, address: str, feedback: str, by: Judge) -> bool:
    verdict = Verdict("revise", feedback=capture(feedback).json)
    run.journal.record(VerdictGiven(address=address, verdict=verdict, by=by))
    return False
