"""`Session`: a conversation in which each turn is a run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypedDict, TypeVar, Unpack

from toten import launch
from toten.errors import UsageError
from toten.messages import Message
from toten.result import AgentLoopResult, Output
from toten.run.blocking import block_on
from toten.run.conversation import EARLIER_TURNS
from toten.run.given import Context
from toten.run.limits import Limits
from toten.run.streaming import streamed
from toten.session.compaction import Compaction
from toten.session.queue import Queue, Turn
from toten.session.runner import Runner
from toten.session.settings import Loop, Settings
from toten.session.transcript import Transcript
from toten.trace.events import Event, ModelStarted
from toten.trace.state import AgentLoopState
from toten.types import Decision, Pending, Usage

E = TypeVar("E", bound=Event)
T = TypeVar("T")
_Work = Callable[[], Coroutine[Any, Any, AgentLoopResult[Any]]]

MAX_ID_CHARS = 200


class TurnOptions(TypedDict, total=False):
    """What one turn may set for itself."""

    output_type: Any
    max_iterations: int | None
    limits: Limits | None
    correlation_id: str | None


class Session(Settings, Generic[Output]):
    """Made by `loop.session()`. Any thread may use it."""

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
        super().__init__(loop, deps, compaction, labels)
        self.id = id or launch.new_id()
        self._transcript = Transcript(self.id)
        self._queue = Queue(holds=lambda: bool(self.pending), between=self._deliver)
        self._runner = Runner(self, self._transcript, self._queue)
        if id and (store := loop.setup().store):
            self._transcript.catch_up(store)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, turns={len(self._transcript.turns)})"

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
        ended = self._transcript.recent[: -1 if self._runner.is_in_turn else None]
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
        return self._runner.subscribe(listener, kind)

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
        self._runner.steering.append(_checked(message))
        self._queue.tell(self._deliver)

    def stream(self, message: str, context: Context = None, **options: Unpack[TurnOptions]) -> AsyncIterator[Event]:
        """One turn's events as they happen. The last has the `result`, and leaving early cancels the turn."""
        return streamed(
            lambda hear: self._queue.run(self._turn_for(message, context, {**options, "listeners": [hear]}))
        )

    def resume(
        self, decisions: Mapping[str, Decision] | None = None, **options: Unpack[TurnOptions]
    ) -> AgentLoopResult[Output]:
        """Go on with no new message: take up the last turn if it is unfinished, and otherwise ask for more."""
        return self._block(lambda: self.aresume(decisions, **options))

    async def aresume(
        self, decisions: Mapping[str, Decision] | None = None, **options: Unpack[TurnOptions]
    ) -> AgentLoopResult[Output]:
        """Go on with no new message: take up the last turn if it is unfinished, and otherwise ask for more."""
        return await self._queue.run(partial(self._runner.resume, decisions, dict(options)), first=True)

    def compact(self, keep_last: int | None = None) -> str | None:
        """Summarise all but the last turns now. Returns the summary, or `None` if none was made."""
        return self._block(lambda: self.acompact(keep_last))

    async def acompact(self, keep_last: int | None = None) -> str | None:
        """Summarise all but the last turns now. Returns the summary, or `None` if none was made."""
        settings = self.compaction or Compaction()
        if keep_last is not None:
            settings = replace(settings, keep_last=keep_last, max_turns=None)
        return await self._queue.run(partial(self._runner.compact, settings.keep_last))

    def cancel(self) -> None:
        """Stop the turn that is under way, and take back every message that waits."""
        self._runner.steering.clear()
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

    def _deliver(self) -> None:
        """Steering messages go to the turn under way or, once the session is idle, begin one."""
        self._runner.deliver()
        with suppress(IndexError):
            while not self.busy and self._runner.steering:
                self.send(self._runner.steering.popleft())

    def _turn_for(self, message: str, context: Context, options: Mapping[str, Any]) -> _Work:
        return partial(self._runner.turn, _checked(message), context, options)


def _checked(message: str) -> str:
    if not isinstance(message, str) or not message.strip():
        raise UsageError("The message is empty; to go on with no new message, use session.resume()")
    if len(message) > launch.MAX_GOAL_CHARS:
        raise UsageError(f"The message is longer than {launch.MAX_GOAL_CHARS:,} characters; pass large text as context")
    return message


def _on_a_loop(act: Callable[[], T]) -> T:
    """Call on the caller's event loop or, for sync code, on the one that sync callers share."""

    async def there() -> T:
        return act()

    return act() if asyncio._get_running_loop() else block_on(there())
