"""`Session`: a conversation in which each turn is a run."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, Protocol, TypedDict, TypeVar, Unpack

from toten import launch
from toten.errors import UsageError
from toten.messages import Message
from toten.models.failures import ContextOverflowError
from toten.models.model import Model
from toten.models.named import ModelLike, as_model
from toten.models.thinking import Thinking
from toten.phases.critic import Ending
from toten.phases.setup import Instructions, Setup
from toten.result import AgentLoopResult, Output
from toten.run.blocking import block_on
from toten.run.conversation import EARLIER_TURNS
from toten.run.given import Binding, Context
from toten.run.journal import Listener
from toten.run.limits import Limits
from toten.run.run import Run
from toten.session.compaction import GOAL, Compaction, models_of, summarise
from toten.session.exchange import Exchange
from toten.session.queue import Queue, Turn
from toten.session.transcript import Transcript
from toten.tools.toolset import Tools
from toten.trace.events import Event, ModelStarted, RunFinished
from toten.trace.plain import plain
from toten.trace.state import AgentLoopState
from toten.types import Decision, Pending, Status, Usage

E = TypeVar("E", bound=Event)
T = TypeVar("T")
_Work = Callable[[], Coroutine[Any, Any, AgentLoopResult[Any]]]

MAX_ID_CHARS = 200
_ENDED = (Status.APPROVED, Status.IMPOSSIBLE, Status.REFUSED, Status.STALLED)
"""The outcomes that a resume would only repeat."""


class Loop(Protocol):
    """What a session needs of `AgenticLoop`."""

    model: Model
    tools: Tools

    def setup(self, output_type: Any = None, **changes: Any) -> Setup: ...


class TurnOptions(TypedDict, total=False):
    """What one turn may set for itself."""

    output_type: Any
    max_iterations: int | None
    limits: Limits | None
    correlation_id: str | None


class Session(Generic[Output]):
    """Made by `loop.session()`. Any thread may use it. A change of its settings reaches the turns that begin later."""

    def __init__(
        self,
        loop: Loop,
        id: str | None = None,
        *,
        deps: Any = None,
        compaction: Compaction | None = Compaction(),  # noqa: B008 (it is frozen)
        labels: Mapping[str, Any] | None = None,
    ) -> None:
        if id is not None and not (isinstance(id, str) and id.isprintable() and 0 < len(id) <= MAX_ID_CHARS):
            raise UsageError(f"A session's id must be one line of text, of at most {MAX_ID_CHARS} characters")
        if not isinstance(compaction, Compaction | None):
            raise UsageError(f"compaction must be None or such as Compaction(keep_last=2), not {compaction!r}")
        setup = loop.setup()
        self.id = id or launch.new_id()
        self.deps = deps
        self.compaction = compaction
        self.instructions: Instructions = setup.instructions
        self.labels = dict(labels or {})
        """Recorded at the start of each run."""
        self._loop, self._model = loop, loop.model
        self._thinking: Thinking | None = None
        self._tools: Tools | None = None
        self._transcript = Transcript(self.id)
        self._queue = Queue(holds=lambda: bool(self.pending), between=self._deliver)
        self._subscribers: tuple[tuple[Callable[[Any], object], type[Event]], ...] = ()
        self._steering: deque[str] = deque()
        self._running: tuple[Run, asyncio.AbstractEventLoop] | None = None
        if id and setup.store:
            self._transcript.catch_up(setup.store)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, turns={len(self._transcript.turns)})"

    # Settings

    @property
    def model(self) -> Model:
        """The model of every phase that the loop gave no model of its own. Assign a name or a `Model`."""
        return self._model

    @model.setter
    def model(self, model: ModelLike) -> None:
        self._model = as_model(model)

    @property
    def thinking(self) -> Thinking | None:
        """How hard the models think. `None` leaves each as it was made."""
        return self._thinking

    @thinking.setter
    def thinking(self, level: Thinking | None) -> None:
        if level is not None:
            self._model.with_thinking(level)  # refuses a wrong level now, and not in the next turn
        self._thinking = level

    @property
    def tools(self) -> Tools:
        """This session's own copy of the loop's tools. Change it, or assign a list."""
        if self._tools is None:
            self._tools = Tools(self._loop.tools)
        return self._tools

    @tools.setter
    def tools(self, tools: Any) -> None:
        self._tools = Tools(tools)

    def _setup(self, listeners: Sequence[Listener] = (), **options: Any) -> Setup:
        setup = self._loop.setup(**options)

        def chosen(model: Any) -> Any:
            model = self._model if model is self._loop.model else model
            return model.with_thinking(self._thinking) if model and self._thinking is not None else model

        return replace(
            setup,
            planner=chosen(setup.planner),
            actor=chosen(setup.actor),
            critic=chosen(setup.critic),
            toolset=setup.toolset if self._tools is None else self._tools.snapshot,
            instructions=self.instructions,
            listeners=[*setup.listeners, *listeners],
        )

    # What has happened

    @property
    def turns(self) -> list[AgentLoopState]:
        """The record of every turn, oldest first."""
        return [turn.state for turn in self._transcript.turns]

    @property
    def runs(self) -> list[AgentLoopState]:
        """The turns, and the compactions between them."""
        return list(self._transcript.runs)

    @property
    def usage(self) -> Usage:
        """The total over turns, their subagents, and compactions."""
        return sum((run.usage for run in self.runs), Usage.nothing())

    @property
    def pending(self) -> list[Pending]:
        """What a paused turn waits on."""
        last = self._transcript.last
        return last.pending if last else []

    @property
    def busy(self) -> bool:
        """Whether a turn or a compaction is under way."""
        return self._queue.active is not None

    @property
    def history(self) -> list[Message]:
        """A copy of what the next turn's models will be shown of the conversation."""
        ended = self._transcript.recent[: -1 if self._steerable() else None]
        return [message.model_copy(deep=True) for message in self._transcript.history(ended)]

    def messages_of(self, request: ModelStarted) -> list[Message]:
        """Every message that a request of this session sent, with the history as it stood then."""
        then = Transcript(self.id, (run for run in self._transcript.runs if run.started.time <= request.time))
        if not (own := next((run for run in then.runs if run.run_id == request.run_id), None)):
            raise UsageError("This request is not one of this session's")
        history = then.history(then.recent[:-1])
        return [each for sent in own.prompt(request) for each in (history if sent == EARLIER_TURNS else [sent])]

    def subscribe(self, listener: Callable[[E], object], kind: type[E] = Event) -> Callable[[], None]:  # type: ignore[assignment]
        """Call `listener` with each event of one kind, or with all. Returns the function that unsubscribes it."""
        if not callable(listener) or asyncio.iscoroutinefunction(listener):
            raise UsageError("A listener must be a plain function; for async code, use session.stream")
        if not (isinstance(kind, type) and issubclass(kind, Event)):
            raise UsageError(f"The kind must be a class from toten.events, such as StepFinished, not {kind!r}")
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

    # Talking

    def prompt(self, message: str, context: Context = None, **options: Unpack[TurnOptions]) -> AgentLoopResult[Output]:
        """Send a message, and wait for its turn to end."""
        return self._block(lambda: self.aprompt(message, context, **options))

    async def aprompt(
        self, message: str, context: Context = None, **options: Unpack[TurnOptions]
    ) -> AgentLoopResult[Output]:
        """Send a message, and wait for its turn to end."""
        return await self._queue.run(self._turn_for(message, context, options))

    def send(
        self, message: str, context: Context = None, **options: Unpack[TurnOptions]
    ) -> Turn[AgentLoopResult[Output]]:
        """Send a message, and return at once. Its turn begins when those before it have ended."""
        return _on_a_loop(partial(self._queue.add, self._turn_for(message, context, options)))

    def follow_up(
        self, message: str, context: Context = None, **options: Unpack[TurnOptions]
    ) -> Turn[AgentLoopResult[Output]]:
        """Like `send`, but a turn that is paused must be decided and end first."""
        return _on_a_loop(partial(self._queue.add, self._turn_for(message, context, options), follows_up=True))

    def steer(self, message: str) -> None:
        """Be heard before the next model call or step. With no turn under way, the message begins one."""
        self._steering.append(_checked(message))
        self._queue.tell(self._deliver)

    async def stream(
        self, message: str, context: Context = None, **options: Unpack[TurnOptions]
    ) -> AsyncIterator[Event]:
        """One turn's events as they happen. The last has the `result`, and leaving early cancels the turn."""
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        work = self._turn_for(message, context, {**options, "listeners": [events.put_nowait]})
        running = asyncio.create_task(self._queue.run(work))
        running.add_done_callback(lambda _: events.put_nowait(None))
        finished: Event | None = None
        try:
            while event := await events.get():
                if isinstance(event, RunFinished):
                    finished = event  # it may not be the last: a turn that overflows is resumed
                else:
                    yield event
            if finished:
                yield finished.model_copy(update={"result": await running})
            await running
        finally:
            running.cancel()
            await asyncio.wait([running])

    def resume(
        self, decisions: Mapping[str, Decision] | None = None, **options: Unpack[TurnOptions]
    ) -> AgentLoopResult[Output]:
        """Go on with no new message: take up the last turn if it is unfinished, and otherwise ask for more."""
        return self._block(lambda: self.aresume(decisions, **options))

    async def aresume(
        self, decisions: Mapping[str, Decision] | None = None, **options: Unpack[TurnOptions]
    ) -> AgentLoopResult[Output]:
        """Go on with no new message: take up the last turn if it is unfinished, and otherwise ask for more."""
        return await self._queue.run(partial(self._resume, decisions, dict(options)), first=True)

    def compact(self, keep_last: int | None = None) -> str | None:
        """Summarise all but the last turns now. Returns the summary, or `None` if none was made."""
        return self._block(lambda: self.acompact(keep_last))

    async def acompact(self, keep_last: int | None = None) -> str | None:
        """Summarise all but the last turns now. Returns the summary, or `None` if none was made."""
        settings = self.compaction or Compaction()
        keep = (
            settings.keep_last
            if keep_last is None
            else replace(settings, keep_last=keep_last, max_turns=None).keep_last
        )
        return await self._queue.run(lambda: self._compact_now(keep))

    def cancel(self) -> None:
        """Stop the turn that is under way, and take back every message that waits."""
        self._steering.clear()
        self._queue.cancel()

    def wait_for_idle(self, timeout: float | None = None) -> None:
        """Wait until no turn is under way. Raises the error of a sent turn whose result nobody has asked for."""
        self._block(lambda: self.await_idle(timeout))

    async def await_idle(self, timeout: float | None = None) -> None:
        """Wait until no turn is under way. Raises the error of a sent turn whose result nobody has asked for."""
        await asyncio.wait_for(self._queue.idle(), timeout)

    def _block(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        self._queue.may_block()
        return block_on(work())

    def _steerable(self) -> bool:
        return bool(self._running and "turn" in self._running[0].started.labels)

    def _deliver(self) -> None:
        """Hand steering messages to the turn. Between the runs of a busy session they wait for the next."""
        with suppress(IndexError):
            while self._steering:
                running = self._running
                if running and running[1] is asyncio._get_running_loop() and self._steerable():
                    if running[0].state.status is not None:
                        return
                    running[0].steering.add(self._steering.popleft())
                elif self.busy:
                    return
                else:
                    self.send(self._steering.popleft())

    # The work, which the queue does one piece at a time

    def _turn_for(self, message: str, context: Context, options: Mapping[str, Any]) -> _Work:
        return partial(self._turn, _checked(message), context, options)

    async def _turn(self, message: str, context: Context, options: Mapping[str, Any]) -> AgentLoopResult[Any]:
        setup, transcript = self._prepared(options), self._transcript
        if settings := self.compaction:
            room = settings.room(setup, message)
            if transcript.tokens > room or len(transcript.recent) >= (settings.max_turns or float("inf")):
                await self._compact(setup, _beyond(transcript.recent, settings.keep_last, room / 2))
        labels = transcript.next_labels(
            **self.labels,
            turn=transcript.turns[-1].number + 1 if transcript.turns else 1,
            preview_chars=min(model.profile.preview_chars for model in models_of(setup)),
        )
        if lost := transcript.lost_names(setup.toolset):
            labels["forgets"] = lost
        return await self._drive_turn(setup, self._begin(setup, message, context, labels))

    async def _resume(self, decisions: Mapping[str, Decision] | None, options: dict[str, Any]) -> AgentLoopResult[Any]:
        setup = self._prepared(options)
        if not (last := self._transcript.last):
            raise UsageError("This session has no turn to go on from; send a message first")
        if last.status in _ENDED and not decisions:
            return await self._turn("Continue.", None, options)
        if last.status is Status.APPROVED:
            raise UsageError("The last turn is approved, and waits for no decision")
        if not options.get("max_iterations"):
            spent = len(last.iterations) if last.status is Status.MAX_ITERATIONS else 0
            setup = replace(setup, max_iterations=max(last.started.max_iterations, spent + setup.max_iterations))
        return await self._drive_turn(setup, launch.take_up(setup, last, decisions, deps=self.deps))

    async def _compact_now(self, keep: int) -> str | None:
        setup, transcript = self._prepared({}), self._transcript
        unfinished = bool(transcript.last and transcript.last.status not in _ENDED)  # a resume needs it as it is
        return await self._compact(setup, _beyond(transcript.recent, max(keep, unfinished)))

    def _prepared(self, options: Mapping[str, Any]) -> Setup:
        setup = self._setup(**options)
        if setup.store:
            self._transcript.catch_up(setup.store)
        return replace(setup, listeners=[*setup.listeners, self._publish]) if self._subscribers else setup

    def _begin(self, setup: Setup, goal: str, context: Context, labels: dict[str, Any]) -> Run:
        run_id, untrusted = self._transcript.next_id(), self._transcript.untrusted
        return launch.begin(setup, goal, context, deps=self.deps, run_id=run_id, labels=labels, untrusted=untrusted)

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
                keep = min(self.compaction.keep_last, len(earlier) // 2) if self.compaction else len(earlier)
                if not await self._compact(setup, _beyond(earlier, keep)):
                    raise
                run = launch.take_up(setup, run.state, deps=self.deps)
                continue
            run.names[transcript.turns[-1].answer_name] = Binding(plain(result.output))
            if result.status not in (Status.PAUSED, Status.CANCELLED) and (unheard := run.steering.unheard()):
                self._queue.add(self._turn_for("\n".join(each.message for each in unheard), None, {}), first=True)
            return result

    async def _compact(self, setup: Setup, turns: Sequence[Exchange]) -> str | None:
        if not turns:
            return None
        setup = replace(setup, name="compaction", output=None)
        labels = self._transcript.next_labels(summarises=turns[-1].number)
        run = self._begin(setup, f"{GOAL} {turns[-1].number}.", None, labels)
        summariser = self.compaction.summariser if self.compaction else None
        work = partial(summarise, setup, run, summariser, self._transcript.history(turns))
        result = await self._drive(setup, run, work)
        return result.final_answer if result.done else None

    async def _drive(
        self, setup: Setup, run: Run, work: Callable[[], Awaitable[Ending]] | None = None
    ) -> AgentLoopResult[Any]:
        self._running = run, asyncio.get_running_loop()
        try:
            self._deliver()
            return await launch.drive(setup, run, work)
        finally:
            self._running = None
            self._transcript.put(run.journal.trace, run.names)


def _checked(message: str) -> str:
    if not isinstance(message, str) or not message.strip():
        raise UsageError("The message is empty; to go on with no new message, use session.resume()")
    if len(message) > launch.MAX_GOAL_CHARS:
        raise UsageError(f"The message is longer than {launch.MAX_GOAL_CHARS:,} characters; pass large text as context")
    return message


def _beyond(turns: Sequence[Exchange], keep: int, room: float = float("inf")) -> Sequence[Exchange]:
    """The turns before the last `keep`, or before as many of those as fit the room."""
    start = max(len(turns) - keep, 0)
    while sum(turn.tokens for turn in turns[start:]) > room:
        start += 1
    return turns[:start]


def _on_a_loop(act: Callable[[], T]) -> T:
    """Call on the caller's event loop or, for sync code, on the one that sync callers share."""

    async def there() -> T:
        return act()

    return act() if asyncio._get_running_loop() else block_on(there())
