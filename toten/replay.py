"""Replay and fork. Both are the one cycle run again over a record, with an auditor that forbids new work."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from toten import launch
from toten.errors import TraceError, UsageError
from toten.phases.setup import Setup
from toten.phases.templated import LABEL as TEMPLATE
from toten.result import AgentLoopResult
from toten.run.conversation import OVERTAKEN
from toten.run.given import Context
from toten.run.stops import Stopped
from toten.session import recall
from toten.trace import events as ev
from toten.trace.preview import preview
from toten.trace.redaction import unredacted
from toten.trace.state import AgentLoopState
from toten.trace.values import Recipe
from toten.types import Status

FORKED_AT = "forked_at"
"""The label under which a fork names the first iteration that is its own."""

_CUT_SHORT = (None, Status.CANCELLED, Status.FAILED, Status.LIMIT, Status.PAUSED)
_ENDS = "The record ends here."
_SHOWN_CHARS = 300


class Divergence(TraceError):
    """A run parts from its record. `address` is the first place where it does."""

    def __init__(self, address: str, recorded: object, now: object) -> None:
        self.address, self.recorded, self.now = address, str(recorded), str(now)
        super().__init__(self.address, self.recorded, self.now)

    def __str__(self) -> str:
        return f"The run parts from its record at {self.address}.\n  recorded: {self.recorded}\n  now:      {self.now}"


async def replay(setup: Setup, state: AgentLoopState, deps: Any = None) -> AgentLoopResult[Any]:
    """Check the plans, work out the steps and run the checks again, over the recorded replies and results."""
    shown, state = state, unredacted(state)
    started = state.started.model_copy(update={"tools": {}, "output_schema": _output_schema(setup)})
    events = [started, *state.events[1 : -1 if state.status else None]]
    # A record that was cut short does not say how its last iteration would have gone on.
    whole = len(state.iterations) - 1 if state.status in _CUT_SHORT else None
    auditor = _Auditor(events, whole, judges=True)
    result = await _audit(setup, events, auditor, deps)
    if state.status in _CUT_SHORT:
        return AgentLoopResult(state.status or Status.CANCELLED, state.final_answer or _ENDS, None, shown)
    if (recorded := _gist(state.events[-1])) != (now := _gist(unredacted(result.state).events[-1])):
        raise Divergence("the end", recorded, now)
    return replace(result, state=shown)


async def fork(
    setup: Setup, state: AgentLoopState, iteration: int | None = None, context: Context = None, deps: Any = None
) -> AgentLoopResult[Any]:
    """A new run that has the record's iterations before this one, and does its own work from there."""
    state = unredacted(state)
    last = max(len(state.iterations), 1)
    latest = last + (state.status is Status.MAX_ITERATIONS)
    iteration = last if iteration is None else iteration
    if not isinstance(iteration, int) or not 1 <= iteration <= latest:
        raise UsageError(f"This run can be forked at an iteration from 1 to {latest}, not {iteration!r}")
    setup = replace(setup, max_iterations=max(setup.max_iterations, iteration))
    fresh = launch.begin(_offline(setup), state.goal, context, deps=deps, untrusted=state.started.untrusted)
    events = _forked(state, iteration, fresh.started, keeps_context=context is None)
    if iteration > 1:
        try:
            await _audit(setup, events, _Auditor(events, iteration - 1, judges=False), deps)
        except Divergence as divergence:
            raise UsageError(f"Cannot keep the iterations before {iteration}; fork earlier. {divergence}") from None
    run = launch.take_up(setup, AgentLoopState.from_events(events), deps=deps)
    recall(setup, run)
    run.names.update(fresh.names)  # a new context as it was given, and not as a record can hold it
    return await launch.drive(setup, run)


def _forked(state: AgentLoopState, iteration: int, fresh: ev.RunStarted, keeps_context: bool) -> list[ev.Event]:
    parent = state.started
    # No command set the fork's loop up, and a template's plan belongs to the first iteration.
    dropped = ("command", TEMPLATE) if iteration == 1 else ("command",)
    labels = {name: value for name, value in parent.labels.items() if name not in dropped}
    changes: dict[str, Any] = {"parent_run_id": state.run_id, "labels": labels | {FORKED_AT: iteration}}
    changes["redacted"] = parent.redacted
    if keeps_context:
        changes |= {"context": parent.context, "context_recipes": parent.context_recipes}
    stamp = {"run_id": fresh.run_id, "correlation_id": fresh.correlation_id, "time": fresh.time}
    kept = [*takewhile(lambda event: (event.iteration or 0) < iteration, state.events[1:] if iteration > 1 else ())]
    # What the user said to steer the run is part of its goal, whenever it came.
    kept += [event for event in state.events[len(kept) + 1 :] if isinstance(event, ev.Steered)]
    copies = (event.model_copy(update=stamp | {"sequence": number}) for number, event in enumerate(kept, 1))
    return [fresh.model_copy(update=changes), *copies]


def _offline(setup: Setup) -> Setup:
    return replace(setup, store=None, listeners=(), policy=replace(setup.policy, approve=None))


def _output_schema(setup: Setup) -> dict[str, Any] | None:
    return setup.output.input_schema if setup.output else None


async def _audit(setup: Setup, events: Sequence[ev.Event], auditor: "_Auditor", deps: Any) -> AgentLoopResult[Any]:
    state = AgentLoopState.from_events(map(_at_face_value, events))
    resumed = (event.max_iterations for event in events if isinstance(event, ev.RunStarted | ev.RunResumed))
    offline = replace(_offline(setup), max_iterations=[*resumed][-1])
    run = launch.take_up(offline, state, deps=deps)
    recall(offline, run, setup.store)
    run.journal.auditor = auditor
    try:
        result = await launch.drive(offline, run)
    except TraceError as error:
        raise auditor.explain(error) from None
    auditor.conclude()
    return result


def _at_face_value(event: ev.Event) -> ev.Event:
    """With no tool to reach, a stand-in for a value serves as the value."""

    def exact(recipe: Recipe) -> Recipe:
        return recipe.model_copy(update={"exact": True})

    changes: dict[str, Any] = {"redacted": None} if event.redacted and not isinstance(event, ev.CallFinished) else {}
    if isinstance(event, ev.RunStarted):
        changes["context_recipes"] = {name: exact(recipe) for name, recipe in event.context_recipes.items()}
    elif (recipe := vars(event).get("recipe")) and not recipe.exact:
        changes["recipe"] = exact(recipe)
    return event.model_copy(update=changes) if changes else event


class _Auditor:
    """Holds a run to a record, of which the first `whole` iterations are complete, or all if that is `None`."""

    def __init__(self, events: Sequence[ev.Event], whole: int | None, judges: bool) -> None:
        self._whole, self._judges = whole, judges
        self._calls = {event.address: event for event in events if isinstance(event, ev.CallFinished)}
        self._reached: set[str] = set()
        self._failure: TraceError | None = None
        self._latest = "1"

    def looked_up(self, event: ev.Event) -> None:
        if isinstance(event, ev.CallFinished):
            self._reached.add(event.address)
            self._latest = event.address

    def rechecks(self, event: ev.Event) -> bool:
        return self._judges and isinstance(event, ev.VerdictGiven) and not _is_overtaken(event)

    def compare(self, recorded: ev.Event | None, now: ev.Event) -> None:
        if not now.stored or isinstance(now, ev.RunFinished) or (isinstance(now, ev.Decided) and now.by == "hook"):
            return
        if recorded and _is_overtaken(now):
            return
        if recorded is None and not self._is_whole(now):
            raise Stopped(Status.CANCELLED, _ENDS)
        if recorded is None and isinstance(now, ev.CallEvent):
            recorded = self._calls.get(now.address)
        if recorded is None or _gist(recorded) != _gist(now):
            before = _gist(recorded) if recorded else "nothing"
            self._failure = self._failure or Divergence(now.address, before, _gist(now))
            raise self._failure

    def conclude(self) -> None:
        """Raise the first divergence, which may be a recorded call that the run never came to."""
        if self._failure:
            raise self._failure
        for address, call in self._calls.items():
            if self._is_whole(call) and self._reached.isdisjoint(_lineage(address)):
                raise Divergence(address, _gist(call), "nothing")

    def explain(self, error: TraceError) -> TraceError:
        """The divergence behind an error. The gate refuses an effect with new arguments before the auditor sees it."""
        if self._failure:
            return self._failure
        call = self._calls.get(self._latest)
        now = str(error).removeprefix("Cannot resume: ")
        return Divergence(call.address, _gist(call), now) if call else error

    def _is_whole(self, event: ev.Event) -> bool:
        return self._whole is None or (event.iteration or 0) <= self._whole


def _is_overtaken(event: ev.Event) -> bool:
    """Such a verdict follows from when a steering message came, which a replay cannot bring about again."""
    return isinstance(event, ev.VerdictGiven) and event.by == "engine" and event.verdict.feedback == OVERTAKEN


def _lineage(address: str) -> Iterator[str]:
    """An address and those above it. A call that is answered from the record covers the calls that it made."""
    while address:
        yield address
        address = address.rpartition("/")[0]


@dataclass
class _Gist:
    """What must stay the same in an event. The engine's own wording, in `remark`, is free to change."""

    what: str
    value: Any = None
    remark: str | None = field(default=None, compare=False)

    def __str__(self) -> str:
        value = None if self.value is None else preview(self.value, _SHOWN_CHARS)
        return ": ".join(filter(None, [self.what, value, (self.remark or "")[:_SHOWN_CHARS]]))


def _gist(event: ev.Event) -> _Gist:
    match event:
        case ev.PlanWritten():
            return _Gist(f"the plan {'is refused' if event.problems else 'passes'}", remark=" ".join(event.problems))
        case ev.CallFinished() if event.outcome == "refused" or event.reused_from:
            return _Gist(f"{event.tool} is {'reused' if event.reused_from else 'refused'}", remark=event.error)
        case ev.CallFinished():
            return _Gist(f"{event.tool} was called", event.arguments)
        case ev.CallStarted():
            return _Gist(f"{event.tool} would be called", event.arguments)
        case ev.StepFinished() if event.error:
            return _Gist(f"step {event.name} {'is skipped' if event.skipped else 'fails'}", remark=event.error)
        case ev.StepFinished():
            return _Gist(f"step {event.name}", event.result)
        case ev.AnswerProposed():
            return _Gist("the answer", event.value)
        case ev.VerdictGiven():
            return _Gist(f"{event.verdict.decision}, by the {event.by}", remark=event.verdict.feedback)
        case ev.ModelStarted():
            return _Gist(f"the {event.role} would be asked")
        case ev.Asked():
            return _Gist("a person is asked", remark=event.pending.message)
        case ev.RunFinished() if event.status is Status.APPROVED:
            return _Gist("approved", {"final_answer": event.final_answer, "output": event.output})
        case ev.RunFinished():
            return _Gist(event.status, remark=event.final_answer)
    return _Gist(event.type)
