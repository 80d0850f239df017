"""Keeps a run in its tool's thread from one quick call to the next, while the event loop stands by.

The way to a thread and back costs as much as all the rest of a quick call. So the thread that makes such a call, an
errand, goes on with the run's coroutine until that asks to go `home`. The loop is blocked meanwhile, so the run's code
still never runs beside other tasks. The coroutine is suspended during each call: if one turns out slow, the loop takes
the coroutine back and waits for that call as for any other, under its timeout.
"""

import threading
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, TypeVar

from toten.run.threads import Job

T = TypeVar("T")

STRETCH_SECONDS = 0.002
"""How long a run may go on with errands before it gives the event loop a turn."""
_PATIENCE_SECONDS = STRETCH_SECONDS + 0.000_5


class _Here(threading.local):
    is_away = False


_here = _Here()
_PAUSE = object()


@dataclass(slots=True)
class Errand:
    """Within `relay`, await this for a quick function's result or, if it was slow or raised, an awaitable of that.

    The code that follows may be running in the function's thread.
    """

    work: Callable[[], Any]

    def __await__(self) -> Generator["Errand", Any, Any]:
        return (yield self)


@types.coroutine
def home() -> Generator[None, None, None]:
    """Go on in the event loop's thread, as asyncio and the user's callbacks need. No other task runs first."""
    if _here.is_away:
        yield


@types.coroutine
def pause() -> Generator[object, None, None]:
    """Within `relay`, and at home, let the event loop go round once. This does not count as waiting."""
    yield _PAUSE


@types.coroutine
def relay(work: Awaitable[T], waits: Callable[[], object] = lambda: None) -> Generator[Any, None, T]:
    """Await work that may go on errands. `waits` is called whenever the work has to wait for something."""
    steps = _ending_at_home(work)
    resume: Callable[[Any], Any] = steps.send
    given: Any = None
    while True:
        try:
            wanted = resume(given)
        except StopIteration as end:
            result: T = end.value
            return result
        resume = steps.send
        try:
            if isinstance(wanted, Errand):
                given = _Loan(steps, wanted).stand_by()
            elif wanted is _PAUSE:
                given = yield
            else:
                waits()
                given = yield wanted
        except BaseException as error:  # such as the task's cancellation
            resume, given = steps.throw, error


async def _ending_at_home(work: Awaitable[T]) -> T:
    try:
        return await work
    finally:
        await home()


class _Loan:
    """Lends the coroutine to a thread. Whoever holds the baton may advance it, and the loop takes it for good."""

    def __init__(self, steps: Coroutine[Any, Any, Any], errand: Errand) -> None:
        self._steps, self._baton = steps, threading.RLock()
        self._errand: Errand | None = errand
        """Where the coroutine is suspended. `None` is at `home`."""

    def stand_by(self) -> Awaitable[Any] | None:
        """Block until the coroutine is back. If that is at an errand, give it an awaitable of that errand's result."""
        try:
            job = Job(self._run_errands)
            job.wait(_PATIENCE_SECONDS)
        finally:
            self._take_back()
        return job.settled() if self._errand else None

    def _take_back(self) -> None:
        try:
            self._baton.acquire()
        except BaseException:  # not even Ctrl-C may be thrown into a coroutine that a thread is advancing
            self._take_back()
            raise

    def _run_errands(self) -> Any:
        while self._errand:
            result = copy_context().run(self._errand.work)
            if not self._baton.acquire(blocking=False):
                return result
            _here.is_away = True
            try:
                self._errand = self._steps.send(result)
            finally:
                _here.is_away = False
                self._baton.release()
        return None
