"""`AgentLoopState`: a run's events, folded into iterations, steps and calls."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal, cast

from pydantic import Field

from toten.errors import TraceError
from toten.messages import Message, Role
from toten.trace import events as ev
from toten.trace.lines import read_file, write_file
from toten.types import Data, Pending, Plan, Status, Usage, Verdict

MOST_ORIGINS = 8
"""How many origins a mark names. One is enough to need approval, and all of them would make a trace quadratic."""


def merged(*marks: Iterable[str]) -> list[str]:
    """The first few origins of several marks together."""
    return list(dict.fromkeys(origin for mark in marks for origin in mark))[:MOST_ORIGINS]


@dataclass(slots=True)
class Call:
    """One call of a tool. Its `outcome` is `None` while it has no recorded end."""

    address: str
    tool: str
    arguments: dict[str, Any]
    sources: list[str]
    repeatable: bool
    outcome: ev.Outcome | None = None
    result: Any = None
    error: str | None = None
    reused: bool = False
    seconds: float = 0.0
    untrusted: list[str] = field(default_factory=list)
    written: dict[str, Any] | None = None
    """The arguments as the model wrote them, if a person or a hook changed them."""
    inner: "list[Call]" = field(default_factory=list, repr=False)
    """The calls made inside this one, if it is an open step. Its step lists them too."""
    subagent: "AgentLoopState | None" = field(default=None, repr=False)
    """The run that this call started, if the tool is a subagent."""

    @property
    def within(self) -> "list[Call]":
        """The calls of this call's open step or subagent."""
        return self.subagent.calls if self.subagent else self.inner


@dataclass(slots=True)
class Step:
    """One statement of a plan. `tool` and `arguments` are those of its last call."""

    address: str
    name: str
    source: str
    status: Literal["waiting", "finished", "failed", "skipped"] = "waiting"
    tool: str | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    result: Any = None
    error: str | None = None
    reused: bool = False
    sources: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


@dataclass(slots=True)
class Iteration:
    """One pass through plan, act and critic. `problems` says why the plan could not run, if so."""

    number: int
    plan: Plan | None = None
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    answered: bool = False
    answer: Any = None
    answer_sources: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    judged_by: ev.Judge | None = None


class AgentLoopState(Data):
    """Everything that a run did. `status` is `None` while it runs, and after a crash."""

    run_id: str
    correlation_id: str
    goal: str
    context: Any = None
    status: Status | None = None
    final_answer: str | None = None
    usage: Usage = Field(default_factory=Usage.nothing)
    iterations: list[Iteration] = Field(default_factory=list)
    untrusted: list[str] = Field(default_factory=list, description="Origins of the untrusted data that the run holds.")
    events: list[ev.StoredEvent] = Field(default_factory=list, repr=False)

    @staticmethod
    def from_events(events: Iterable[ev.Event]) -> "AgentLoopState":
        """The state after these events, which start at the run's beginning."""
        return Fold.over(events).state

    @staticmethod
    def load(path: str | PathLike[str]) -> "AgentLoopState":
        """Read a trace that `save` wrote."""
        return AgentLoopState.from_events(read_file(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the trace as JSON Lines, one event a line, readable by its owner alone."""
        write_file(path, self.events)

    @property
    def started(self) -> ev.RunStarted:
        """The first event, which says how the run was set up."""
        return cast(ev.RunStarted, self.events[0])

    @property
    def calls(self) -> list[Call]:
        """Every call of the run, step by step."""
        return [call for iteration in self.iterations for step in iteration.steps for call in step.calls]

    @property
    def pending(self) -> list[Pending]:
        """The calls that a paused run waits on."""
        last = self.events[-1]
        return last.pending if isinstance(last, ev.RunFinished) else []

    @property
    def usage_by_role(self) -> dict[Role, Usage]:
        """`usage`, split by what each model was asked for. A subagent's planner counts as a planner, and so on."""
        totals: dict[Role, Usage] = {}
        for event in map(ev.innermost, self.events):
            if isinstance(event, ev.ModelReplied):
                totals[event.role] = totals.get(event.role, Usage.nothing()) + event.reply.usage
        return totals

    def prompt(self, request: ev.ModelStarted) -> list[Message]:
        """Every message that a request sent."""
        messages, wanted = list(request.messages), request.shared
        while wanted and request.follows is not None:
            earlier = self.events[request.follows] if 0 <= request.follows < request.sequence else None
            if not isinstance(earlier, ev.ModelStarted):
                raise TraceError(f"The trace is damaged: event {request.sequence} follows no request")
            request = earlier
            messages[:0] = request.messages[: max(wanted - request.shared, 0)]
            wanted = min(wanted, request.shared)
        return messages


class Fold:
    """Keeps a state up to date, one event at a time."""

    def __init__(self, started: ev.RunStarted) -> None:
        self.state = AgentLoopState(
            run_id=started.run_id, correlation_id=started.correlation_id, goal=started.goal, context=started.context
        )
        self.state.untrusted = started.untrusted
        self._running: dict[str, Call] = {}
        self._subagents: dict[str, Fold] = {}
        self._steps: dict[str, Step] = {}
        self._calls: dict[str, Call] = {}
        self._step_of: dict[str, Step] = {}

    @staticmethod
    def over(events: Iterable[ev.Event]) -> "Fold":
        """Fold a whole trace, and refuse one that has gaps or mixes runs."""
        events = list(events)
        if not events or not isinstance(events[0], ev.RunStarted):
            raise TraceError("This is not a whole trace: it does not begin with a run_started event")
        fold = Fold(events[0])
        for number, event in enumerate(events):
            if event.sequence != number or event.run_id != fold.state.run_id:
                raise TraceError(f"The trace is damaged: event {number} of run {fold.state.run_id} is missing")
            fold.add(event)
        return fold

    def add(self, event: ev.Event) -> None:
        state = self.state
        state.events.append(event)  # type: ignore[arg-type]
        match event:
            case ev.CallEvent():
                self._call(event)
            case ev.StepFinished() if step := self._steps.get(event.address):
                step.status = "skipped" if event.skipped else "failed" if event.error else "finished"
                step.result, step.error, step.sources = event.result, event.error, event.sources
            case ev.ModelStarted() if event.iteration:
                self._iteration(event)
            case ev.ModelReplied():
                state.usage += event.reply.usage
            case ev.PlanWritten():
                iteration = self._iteration(event)
                iteration.plan, iteration.problems, iteration.notes = event.plan, event.problems, event.notes
                iteration.steps = [Step(step.address, step.name, step.source) for step in event.steps]
                self._steps.update((step.address, step) for step in iteration.steps)
            case ev.AnswerProposed():
                iteration = self._iteration(event)
                iteration.answered, iteration.answer, iteration.answer_sources = True, event.value, event.sources
            case ev.VerdictGiven():
                iteration = self._iteration(event)
                iteration.verdict, iteration.judged_by = event.verdict, event.by
            case ev.RunFinished():
                state.status, state.final_answer = event.status, event.final_answer
                if event.pending:  # a subagent's question is quoted in the answer
                    state.untrusted = merged(state.untrusted, *(each.untrusted for each in event.pending))
            case ev.RunResumed():
                state.status = state.final_answer = None
            case ev.SubagentEvent():
                self._subagent(event)

    def _subagent(self, event: ev.SubagentEvent) -> None:
        if isinstance(event.event, ev.RunStarted) and event.address in self._calls:
            self._subagents[event.address] = Fold(event.event)
            self._calls[event.address].subagent = self._subagents[event.address].state
        if event.address not in self._subagents:
            raise TraceError(f"The trace is damaged: event {event.sequence} belongs to no subagent")
        self._subagents[event.address].add(event.event)
        if isinstance(inner := ev.innermost(event), ev.ModelReplied):
            self.state.usage += inner.reply.usage

    def _iteration(self, event: ev.Event) -> Iteration:
        iterations, number = self.state.iterations, event.iteration
        if number == len(iterations) + 1:
            iterations.append(Iteration(number))
        elif not number or number > len(iterations):
            raise TraceError(f"The trace is damaged: event {event.sequence} belongs to no iteration")
        return iterations[number - 1]

    def _call(self, event: ev.CallEvent) -> None:
        call = self._calls.get(event.address) or self._new_call(event)
        step = self._step_of[call.address]
        call.arguments = step.arguments = event.arguments
        step.tool, call.untrusted, call.written = event.tool, event.untrusted, event.written
        if call.untrusted:
            self.state.untrusted = merged(self.state.untrusted, call.untrusted)
        if type(event) is ev.CallFinished:
            self._running.pop(call.address, None)
            call.outcome, call.result, call.error = event.outcome, event.result, event.error
            call.seconds = event.seconds
            call.reused = step.reused = event.reused_from is not None
        else:
            self._running[call.address] = call

    def _new_call(self, event: ev.CallEvent) -> Call:
        outer = address = event.address
        step = self._steps.get("/".join(address.split("/", 2)[:2]))
        if step is None:
            raise TraceError(f"The trace is damaged: event {event.sequence} belongs to no step")
        step.calls.append(call := Call(address, event.tool, {}, event.sources, event.repeatable))
        self._calls[address], self._step_of[address] = call, step
        while self._running and (outer := outer.rpartition("/")[0]):
            if outer in self._running:
                self._running[outer].inner.append(call)
                break
        return call
