"""`Run`: everything that belongs to one run and to no other."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from toten.files import File
from toten.messages import Message
from toten.run.conversation import Steering
from toten.run.decisions import WITHIN, Decisions
from toten.run.given import Binding, recorded_entries
from toten.run.identity import require_same_runtime
from toten.run.journal import Journal
from toten.run.limits import Limits, Meter
from toten.run.marks import Marks
from toten.run.policy import Policy
from toten.run.runtime import Runtime
from toten.trace.events import CallStarted, ModelReplied, RunStarted, innermost
from toten.trace.state import AgentLoopState, Call, Iteration


class Run:
    """The journal, the meter, and what the phases hand to each other."""

    def __init__(
        self,
        journal: Journal,
        started: RunStarted,
        limits: Limits,
        policy: Policy,
        runtime: Callable[[], Runtime],
        deps: Any = None,
        parent: "Run | None" = None,
    ) -> None:
        self.journal = journal
        self.state = journal.state
        self.started = started
        self.limits = limits
        self.deps = deps
        self.parent = parent
        self.place: str = f"{parent.place}{started.parent_address}{WITHIN}" if parent else ""
        """What an address in this run begins with, as the outermost run knows it."""
        self.marks: Marks = Marks(journal, started, parent.marks if parent else None)
        self.meter: Meter = Meter(limits, parent.meter if parent else None)
        self.policy: Policy = policy.under(parent.policy) if parent else policy
        self.steering = Steering(journal)
        self.decisions = Decisions(journal)
        self.effects: Any = None
        """The gate's memory of effects, which the gates of subagents consult."""
        self.max_iterations = started.max_iterations
        self.iteration = 0
        self.instructions = ""
        self.context = recorded_entries(started.context, started.context_recipes)
        self.names: dict[str, Binding] = {}
        """What the next plan can refer to."""
        self.files: list[File] = [file for recipe in started.context_recipes.values() for file in recipe.files]
        """Images and PDFs from the context and from results."""
        self.history: Sequence[Message] = ()
        """The conversation before this goal."""
        self.session_runs: Sequence[AgentLoopState] = ()
        """The records of that conversation."""
        self.requests: dict[str, tuple[int, Sequence[Message]]] = {}
        """Each role's latest request, whose opening the next one need not store again."""
        self.slots = asyncio.Semaphore(limits.parallel_calls)
        self._runtime, self._resumed = runtime, bool(self.state.events)
        if self._resumed:
            self._count_earlier_work()

    @property
    def root(self) -> "Run":
        """The outermost run."""
        return self.parent.root if self.parent else self

    @cached_property
    def runtime(self) -> Runtime:
        runtime, root = self._runtime(), self.root
        if not self.journal.auditor:  # a replay makes no call
            records = chain([root.state], reversed(root.session_runs))
            require_same_runtime(runtime.identity, self.started, records, self._resumed)
        return runtime

    @property
    def runtime_identity(self) -> str | None:
        """`None` until the run has used its runtime."""
        return self.runtime.identity if "runtime" in vars(self) else None

    @cached_property
    def person(self) -> asyncio.Lock:
        """Held while a person is asked, so that questions come one at a time."""
        return self.parent.person if self.parent else asyncio.Lock()

    def iterations(self) -> Iterator[int]:
        """Count the iterations that the run may take."""
        while self.iteration < self.max_iterations:
            self.iteration += 1
            yield self.iteration

    @property
    def earlier(self) -> list[Iteration]:
        """The iterations before the current one. After a resume, the state may already hold later ones."""
        return self.state.iterations[: self.iteration - 1]

    @property
    def current(self) -> Iteration:
        """The record of the current iteration."""
        return self.state.iterations[self.iteration - 1]

    def call_at(self, address: str) -> Call:
        """The record of a call in the current iteration."""
        step = next(step for step in self.current.steps if f"{address}/".startswith(f"{step.address}/"))
        return next(call for call in reversed(step.calls) if call.address == address)

    def _count_earlier_work(self) -> None:
        """On this run's meter alone, since a parent counts its subagents' work from its own record."""
        earlier, calls = Meter(self.limits), set()
        for event in map(innermost, self.state.events):
            if isinstance(event, ModelReplied):
                earlier.spend(event.reply.usage)
                self.meter.model_calls += 1
            elif isinstance(event, CallStarted):
                calls.add((event.run_id, event.address))
        self.meter.tokens, self.meter.cost, self.meter.tool_calls = earlier.tokens, earlier.cost, len(calls)
