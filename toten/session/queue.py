"""A session's turns, one at a time and in the order sent, from any thread or event loop."""

import asyncio
import contextvars
import threading
from collections import deque
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

from toten.errors import TotenError, UsageError
from toten.run.pace import call_urgently

T = TypeVar("T")


class Turn(Generic[T]):
    """A turn that has been sent. Await it, or call `result()`. It runs on the event loop that sent it."""

    def __init__(self, queue: "Queue", work: Callable[[], Coroutine[Any, Any, T]], follows_up: bool) -> None:
        self._queue, self._work, self._follows_up = queue, work, follows_up
        self._loop, self._context = asyncio.get_running_loop(), contextvars.copy_context()
        self._task: asyncio.Task[T] | None = None
        self._outcome: Future[T] = Future()
        self._outcome.set_running_or_notify_cancel()  # so that a waiter who gives up does not cancel it
        self._cancelled = self._seen = False

    def done(self) -> bool:
        """Whether the turn has ended, in whatever way."""
        return self._outcome.done()

    def result(self, timeout: float | None = None) -> T:
        """Wait for the turn to end. Raises what the turn raised."""
        if not self.done() and asyncio._get_running_loop() is self._loop:
            raise UsageError("The turn runs on this event loop, so waiting would block it; use await")
        self._outcome.exception(timeout)
        self._seen = True
        return self._outcome.result()

    def __await__(self) -> Generator[Any, None, T]:
        yield from self._ended().__await__()
        return self.result()

    def cancel(self) -> None:
        """Stop the turn, or take it back if it has not begun."""
        self._cancelled = True
        if not self._queue.withdraw(self) and not self.done():
            self._soon(lambda: self._task and self._task.cancel())

    async def _ended(self) -> None:
        if not self.done():
            waiter = asyncio.wrap_future(self._outcome)
            waiter.add_done_callback(asyncio.Future.exception)  # `result` raises it
            await asyncio.wait([waiter])

    def _soon(self, callback: Callable[[], object]) -> None:
        if asyncio._get_running_loop() is self._loop:
            callback()
        else:
            call_urgently(self._loop, callback)

    def _begin(self) -> None:
        self._task = self._loop.create_task(self._work(), context=self._context)
        self._task.add_done_callback(self._queue.finished)
        if self._cancelled:
            self._task.cancel()

    def _settle(self) -> None:
        if self._task is None or self._task.cancelled():
            self._seen = True
            self._outcome.set_exception(TotenError("The turn was cancelled before it began"))
        elif error := self._task.exception():
            self._outcome.set_exception(error)
        else:
            self._outcome.set_result(self._task.result())


class Queue:
    """Follow-ups stay in the queue while `holds()`, unless a turn that does not wait stands behind them."""

    def __init__(self, holds: Callable[[], bool], between: Callable[[], None]) -> None:
        self._holds, self._between = holds, between
        self._lock = threading.Lock()
        self._waiting: deque[Turn[Any]] = deque()
        self._failed: deque[Turn[Any]] = deque()
        self.active: Turn[Any] | None = None

    def add(
        self, work: Callable[[], Coroutine[Any, Any, T]], *, follows_up: bool = False, first: bool = False
    ) -> Turn[T]:
        """Queue work for the running event loop."""
        turn = Turn(self, work, follows_up)
        with self._lock:
            (self._waiting.appendleft if first else self._waiting.append)(turn)
        self._advance()
        return turn

    async def run(self, work: Callable[[], Coroutine[Any, Any, T]], *, first: bool = False) -> T:
        """Queue work and wait for it. Cancelling the wait cancels the work, and carries the run's `state`."""
        if self.active and self.active is _WITHIN.get(None):
            raise UsageError("A turn cannot wait for another turn of its own session; use follow_up")
        turn = self.add(work, first=first)
        try:
            return await turn
        except asyncio.CancelledError as error:
            turn.cancel()
            await turn._ended()
            vars(error)["state"] = getattr(turn._outcome.exception() or turn.result(), "state", None)
            raise

    def tell(self, callback: Callable[[], object]) -> None:
        """Call back on the active turn's event loop, or at once if there is none."""
        turn = self.active
        turn._soon(callback) if turn else callback()

    def withdraw(self, turn: Turn[Any]) -> bool:
        """Take back a turn, and say whether it was still waiting."""
        with self._lock:
            if turn not in self._waiting:
                return False
            self._waiting.remove(turn)
        turn._settle()
        return True

    def cancel(self) -> None:
        """Take back the waiting turns, and stop the active one."""
        for turn in [*self._waiting, self.active]:
            if turn:
                turn.cancel()

    async def idle(self) -> None:
        """Wait until no turn is active. Raises the error of a turn whose result nobody has asked for."""
        while turn := self.active:
            await turn._ended()
        while self._failed:
            if not (turn := self._failed.popleft())._seen:
                turn.result()

    def may_block(self) -> None:
        """Refuse to block the event loop that the active turn needs."""
        if (turn := self.active) and turn._loop is asyncio._get_running_loop():
            raise UsageError(
                "A turn runs on this event loop, so waiting would block it; use the async form, with await"
            )

    def finished(self, task: asyncio.Task[Any]) -> None:
        turn = self.active
        assert turn is not None
        if task.cancelling() and not turn._cancelled:  # its event loop is shutting down
            for waiting in list(self._waiting):
                if waiting._loop is turn._loop:
                    waiting.cancel()
        elif not task.cancelled() and task.exception():
            self._failed.append(turn)
        self._advance(after=turn)
        self._between()
        turn._settle()

    def _advance(self, after: Turn[Any] | None = None) -> None:
        with self._lock:
            if self.active is not after:
                return
            goes = self._waiting and not (self._holds() and all(turn._follows_up for turn in self._waiting))
            turn = self.active = self._waiting.popleft() if goes else None
        if turn is None:
            return
        if turn._loop.is_closed():
            turn._settle()
            self._advance(after=turn)
        else:
            turn._context.run(_WITHIN.set, turn)
            turn._soon(turn._begin)


_WITHIN: contextvars.ContextVar[Turn[Any]] = contextvars.ContextVar("toten_turn")
