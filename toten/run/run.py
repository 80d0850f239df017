"""`Run`: everything that belongs to one run and to no other."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

from toten.files import File
from toten.messages import Message
from toten.run.conversation import Steering
from toten.run.decisions import Decisions
from toten.run.given import Binding, recorded_entries
from toten.run.journal import Journal
from toten.run.limits import Limits, Meter
from toten.run.policy import Policy
from toten.trace.events import CallStarted, ModelReplied, RunStarted
from toten.trace.state import Iteration


class Run:
    """The journal, the meter, and what the phases hand to each other."""

    def __init__(
        self,
        journal: Journal,
        started: RunStarted,
        limits: Limits,
        policy: Policy,
        deps: Any = None,
        parent: "Run | None" = None,
    ) -> None:
        self.journal = journal
        self.state = journal.state
        self.started = started
        self.limits = limits
        self.deps = deps
        self.parent = parent
        self.meter: Meter = Meter(limits, parent.meter if parent else None)
        self.policy: Policy = policy.under(parent.policy) if parent else policy
        self.steering = Steering(journal)
        self.decisions = Decisions(journal)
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
        self.requests: dict[str, tuple[int, Sequence[Message]]] = {}
        """Each role's latest request, whose opening the next one need not store again."""
        self.slots = asyncio.Semaphore(limits.parallel_calls)
        self._count_earlier_work()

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

    def _count_earlier_work(self) -> None:
        for event in self.state.events:
            if isinstance(event, ModelReplied):
                self.meter.model_calls += 1
                self.meter.spend(event.reply.usage)
            elif isinstance(event, CallStarted):
                self.meter.tool_calls += 1
