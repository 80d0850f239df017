"""Calls the user's functions, sync or async, without ever blocking the event loop.

The standard executors are bounded and are joined at exit, so one hung call would starve other runs and keep the process
alive. These threads are daemons, and there is always one more.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from _thread import LockType
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from toten.trace.plain import MAX_YIELDED

_IDLE_SECONDS = 30
_Outcome = tuple[Any, BaseException | None]
_Job = tuple[asyncio.Future[_Outcome], contextvars.Context, Callable[[], Any]]


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a sync one in a thread with the caller's context variables."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await in_thread(lambda: _to_its_end(function(*args, **kwargs)))
    return await result if inspect.isawaitable(result) else result


def _to_its_end(result: Any) -> Any:
    """A generator's body runs only as it is read, and that belongs in the thread too."""
    return iter(list(islice(result, MAX_YIELDED + 1))) if inspect.isgenerator(result) else result


async def in_thread(work: Callable[[], Any]) -> Any:
    """Run blocking work. Cancelling the wait abandons the thread."""
    outcome: asyncio.Future[_Outcome] = asyncio.get_running_loop().create_future()
    _pool.submit((outcome, contextvars.copy_context(), work))
    result, error = await outcome
    if error is not None:
        raise error
    return result


class _Batch(list[tuple[asyncio.Future[_Outcome], _Outcome]]):
    """Outcomes on their way to one event loop. Only that loop holds them, so they go if it closes first."""


class _Pool:
    """While any job waits, one thread is on its way to it.

    Waking a thread costs more than most tools do. So a burst of quick jobs falls to one thread, and slow ones get a
    thread each, because every thread calls the next before it begins.
    """

    def __init__(self) -> None:
        self._jobs: deque[_Job] = deque()
        self._idle: list[LockType] = []
        """Each idle thread waits for its lock to be released."""
        self._on_its_way = threading.Lock()
        self._batches: WeakValueDictionary[asyncio.AbstractEventLoop, _Batch] = WeakValueDictionary()
        self._delivering = threading.Lock()

    def submit(self, job: _Job) -> None:
        self._jobs.append(job)
        try:
            self._summon()
        except RuntimeError:  # the system allows no more threads
            with suppress(ValueError):  # one has come free, and has taken the job
                self._jobs.remove(job)
                raise

    def _summon(self) -> None:
        if not self._on_its_way.acquire(blocking=False):
            return
        if self._idle:
            with suppress(IndexError):  # it has just retired
                self._idle.pop().release()
                return
        try:
            threading.Thread(target=self._serve, name="toten-worker", daemon=True).start()
        except RuntimeError:
            self._on_its_way.release()
            raise

    def _serve(self) -> None:
        bell = threading.Lock()
        bell.acquire()
        while True:
            self._on_its_way.release()
            while self._work(bell):
                pass
            if not bell.acquire(timeout=_IDLE_SECONDS):
                with suppress(ValueError):  # it was summoned just now
                    self._idle.remove(bell)
                    return
                bell.acquire()

    def _work(self, bell: LockType) -> bool:
        """Do the next job, if any. Unless there is another, the thread counts as idle before its caller can go on."""
        try:
            future, context, work = self._jobs.popleft()
        except IndexError:
            self._idle.append(bell)
            return False
        if self._jobs:
            with suppress(RuntimeError):  # then they wait for a thread to come free
                self._summon()
        outcome: _Outcome
        try:
            outcome = context.run(work), None
        except BaseException as error:
            outcome = None, error
        if not (more := bool(self._jobs)):
            self._idle.append(bell)
        self._send(future, outcome)
        return more

    def _send(self, future: asyncio.Future[_Outcome], outcome: _Outcome) -> None:
        """Wake the event loop once for all the outcomes that are ready by the time that it looks."""
        loop = future.get_loop()
        with self._delivering:
            if (batch := self._batches.get(loop)) is not None:
                batch.append((future, outcome))
                return
            batch = self._batches[loop] = _Batch([(future, outcome)])
        with suppress(RuntimeError):  # the event loop has closed
            loop.call_soon_threadsafe(self._deliver, loop, batch)

    def _deliver(self, loop: asyncio.AbstractEventLoop, batch: _Batch) -> None:
        with self._delivering:
            del self._batches[loop]
        for future, outcome in batch:
            if not future.done():
                future.set_result(outcome)


_pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))
