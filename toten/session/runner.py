"""Carries out a session's turns and compactions, each as a run."""

import asyncio
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from toten import launch
from toten.errors import UsageError
from toten.models.failures import ContextOverflowError
from toten.phases.setup import Setup
from toten.result import ENDED, AgentLoopResult
from toten.run.given import Binding, Context
from toten.run.run import Run
from toten.session.compaction import GOAL, models_of, summarise
from toten.session.past_turn import PastTurn
from toten.session.queue import Queue
from toten.session.settings import Settings
from toten.session.transcript import Transcript
from toten.trace.events import Event
from toten.trace.plain import plain
from toten.types import Decision, Status


class Runner:
    """The queue calls `turn`, `resume` and `compact`, one at a time."""

    def __init__(self, settings: Settings, transcript: Transcript, queue: Queue) -> None:
        self._settings, self._transcript, self._queue = settings, transcript, queue
        self._subscribers: tuple[tuple[Callable[[Any], object], type[Event]], ...] = ()
        self._running: tuple[Run, asyncio.AbstractEventLoop] | None = None
        self.steering: deque[str] = deque()
        """The messages that no run has yet."""

    @property
    def is_in_turn(self) -> bool:
        """Whether a run is under way that is no compaction."""
        return bool((running := self._running) and "turn" in running[0].started.labels)

    def deliver(self) -> None:
        """Hand steering messages to the turn under way. Between the runs of a busy session they wait for the next."""
        if (running := self._running) and running[1] is asyncio._get_running_loop() and self.is_in_turn:
            with suppress(IndexError):  # another thread has cancelled them
                while self.steering and running[0].state.status is None:
                    running[0].steering.add(self.steering.popleft())

    def subscribe(self, listener: Callable[[Any], object], kind: type[Event]) -> Callable[[], None]:
        entry = (listener, kind)
        self._subscribers += (entry,)
        if (running := self._running) and self._publish not in running[0].journal.listeners:
            running[0].journal.listeners.append(self._publish)

        def unsubscribe() -> None:
            self._subscribers = tuple(each for each in self._subscribers if each is not entry)

        return unsubscribe

    def _publish(self, event: Event) -> None:
        for listener, kind in self._subscribers:
            if isinstance(event, kind):
                listener(event)

    async def turn(self, message: str, context: Context, options: Mapping[str, Any]) -> AgentLoopResult[Any]:
        setup, transcript = self._prepared(options), self._transcript
        if compaction := self._settings.compaction:
            room = compaction.room(setup, message)
            if transcript.tokens > room or len(transcript.recent) >= (compaction.max_turns or float("inf")):
                await self._compact(setup, _beyond(transcript.recent, compaction.keep_last, room / 2))
        labels = transcript.next_labels(
            **self._settings.labels,
            turn=transcript.turns[-1].number + 1 if transcript.turns else 1,
            preview_chars=min(model.profile.preview_chars for model in models_of(setup)),
        )
        if lost := transcript.lost_names(setup.toolset):
            labels["forgets"] = lost
        return await self._drive_turn(setup, self._begin(setup, message, context, labels))

    async def resume(self, decisions: Mapping[str, Decision] | None, options: dict[str, Any]) -> AgentLoopResult[Any]:
        setup = self._prepared(options)
        if not (last := self._transcript.last):
            raise UsageError("This session has no turn to go on from; send a message first")
        if last.status in ENDED and not decisions:
            return await self.turn("Continue.", None, options)
        if last.status is Status.APPROVED:
            raise UsageError("The last turn is approved, and waits for no decision")
        if not options.get("max_iterations"):
            spent = len(last.iterations) if last.status is Status.MAX_ITERATIONS else 0
            setup = replace(setup, max_iterations=max(last.started.max_iterations, spent + setup.max_iterations))
        return await self._drive_turn(setup, launch.take_up(setup, last, decisions, deps=self._settings.deps))

    async def compact(self, keep: int) -> str | None:
        setup, transcript = self._prepared({}), self._transcript
        unfinished = bool(transcript.last and transcript.last.status not in ENDED)  # a resume needs it as it is
        return await self._compact(setup, _beyond(transcript.recent, max(keep, unfinished)))

    def _prepared(self, options: Mapping[str, Any]) -> Setup:
        setup = self._settings.setup(**options)
        if setup.store:
            self._transcript.catch_up(setup.store)
        return replace(setup, listeners=[*setup.listeners, self._publish]) if self._subscribers else setup

    def _begin(self, setup: Setup, goal: str, context: Context, labels: dict[str, Any]) -> Run:
        run_id, untrusted = self._transcript.next_id(), self._transcript.untrusted
        return launch.begin(
            setup, goal, context, deps=self._settings.deps, run_id=run_id, labels=labels, untrusted=untrusted
        )

    async def _drive_turn(self, setup: Setup, run: Run) -> AgentLoopResult[Any]:
        transcript = self._transcript
        while True:
            transcript.put(run.state)
            transcript.lend(run, setup.toolset)
            try:
                result = await self._drive(setup, run)
            except asyncio.CancelledError:
                result = AgentLoopResult(Status.CANCELLED, str(run.state.final_answer), None, run.journal.trace)
            except ContextOverflowError:
                # The estimate was too low. Each time round leaves fewer turns, down to none.
                earlier = transcript.recent[:-1]
                compaction = self._settings.compaction
                keep = min(compaction.keep_last, len(earlier) // 2) if compaction else len(earlier)
                if not await self._compact(setup, _beyond(earlier, keep)):
                    raise
                run = launch.take_up(setup, run.state, deps=self._settings.deps)
                continue
            run.names[transcript.turns[-1].answer_name] = Binding(plain(result.output))
            if result.status not in (Status.PAUSED, Status.CANCELLED) and (unheard := run.steering.unheard()):
                self._queue.add(partial(self.turn, "\n".join(each.message for each in unheard), None, {}), first=True)
            return result

    async def _compact(self, setup: Setup, turns: Sequence[PastTurn]) -> str | None:
        if not turns:
            return None
        setup = replace(setup, name="compaction", output=None)
        labels = self._transcript.next_labels(summarises=turns[-1].number)
        run = self._begin(setup, f"{GOAL} {turns[-1].number}.", None, labels)
        summariser = self._settings.compaction.summariser if self._settings.compaction else None
        work = partial(summarise, setup, run, summariser, self._transcript.history(turns))
        result = await self._drive(setup, run, work)
        return result.final_answer if result.done else None

    async def _drive(self, setup: Setup, run: Run, work: launch.Work | None = None) -> AgentLoopResult[Any]:
        self._running = run, asyncio.get_running_loop()
        try:
            self.deliver()
            return await launch.drive(setup, run, work)
        finally:
            self._running = None
            self._transcript.put(run.journal.trace, run.names)


def _beyond(turns: Sequence[PastTurn], keep: int, room: float = float("inf")) -> Sequence[PastTurn]:
    """The turns before the last `keep`, or before as many of those as fit the room."""
    start = max(len(turns) - keep, 0)
    while sum(turn.tokens for turn in turns[start:]) > room:
        start += 1
    return turns[:start]
