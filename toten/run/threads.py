"""Calls the user's functions, sync or async, so that none can hold up the event loop.

The standard executors are bounded and are joined at exit, so one hung call would starve other runs and keep the process
alive. These threads are daemons, and there is always one more.
"""

import asyncio
import contextvars
import inspect
import os
import threading
import time
from _thread import LockType
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from types import GeneratorType
from typing import Any, cast
from weakref import WeakValueDictionary

from toten.trace.plain import MAX_YIELDED

_IDLE_SECONDS = 30
_QUICK_SECONDS = 0.000_1


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Await an async function, or run a sync one in a thread with the caller's context variables."""
    return await Function(function).start(args, kwargs)


async def in_thread(work: Callable[[], Any]) -> Any:
    """Run blocking work. Cancelling the wait abandons the thread."""
    return await Job(work).ending()


class Function:
    """One of the user's functions, and whether it returned at once the last time."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self.was_quick = False

    def start(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Awaitable[Any]:
        """An awaitable of the result."""
        if self._is_async:
            return cast(Awaitable[Any], self.function(*args, **kwargs))
        return Job(partial(self.run, args, kwargs)).settled()

    def run(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Call a sync function in this thread."""
        self.was_quick, began = False, time.perf_counter()
        result = self.function(*args, **kwargs)
        if type(result) is GeneratorType:  # its body runs only as it is read, and that belongs in the thread too
            result = iter(list(islice(result, MAX_YIELDED + 1)))
        self.was_quick = time.perf_counter() - began < _QUICK_SECONDS
        return result


class Job:
    """Work that begins in a thread at once. At its end the thread releases `ended`, and then wakes any `waiter`."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._work, self._context = work, contextvars.copy_context()
        self._result: Any = None
        self._error: BaseException | None = None
        self.waiter: asyncio.Future[None] | None = None
        self.ended = threading.Lock()
        self.ended.acquire()
        _pool.submit(self)

    def do(self) -> None:
        try:
            self._result = self._context.run(self._work)
        except BaseException as error:
            self._error = error

    def wait(self, seconds: float) -> None:
        """Block until the work has ended, or for so long."""
        if self.ended.acquire(timeout=seconds):
            self.ended.release()

    async def ending(self) -> Any:
        self.waiter = asyncio.get_running_loop().create_future()
        # Even a job that has ended waits for what its thread asked of the event loop, such as to report progress.
        await (self.waiter if self.ended.locked() else asyncio.sleep(0))
        if self._error is not None:
            raise self._error
        return self._result

    async def settled(self) -> Any:
        """The result, awaited in its turn if it is an awaitable."""
        result = await self.ending()
        return await result if inspect.isawaitable(result) else result


class _Batch(list[asyncio.Future[None]]):
    """Waiters to be woken on one event loop. Only that loop holds them, so they go if it closes first."""


class _Pool:
    """While any job waits, one thread is on its way to it.

    Waking a thread costs more than most tools do. So a burst of quick jobs falls to one thread, and slow ones get a
    thread each, because every thread calls the next before it begins.
    """

    def __init__(self) -> None:
        self._jobs: deque[Job] = deque()
        self._idle: list[LockType] = []
        """Each idle thread waits for its lock to be released."""
        self._on_its_way = threading.Lock()
        self._batches: WeakValueDictionary[asyncio.AbstractEventLoop, _Batch] = WeakValueDictionary()
        self._delivering = threading.Lock()

    def submit(self, job: Job) -> None:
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
        try:
            self._idle.pop().release()
        except IndexError:
            self._hire()

    def _hire(self) -> None:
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
            job = self._jobs.popleft()
        except IndexError:
            self._idle.append(bell)
            return False
        if self._jobs:
            with suppress(RuntimeError):  # then they wait for a thread to come free
                self._summon()
        job.do()
        if not (more := bool(self._jobs)):
            self._idle.append(bell)
        job.ended.release()
        if job.waiter:
            self._wake(job.waiter)
        return more

    def _wake(self, waiter: asyncio.Future[None]) -> None:
        """Wake the event loop once for all the jobs that have ended by the time that it looks."""
        loop = waiter.get_loop()
        with self._delivering:
            if (batch := self._batches.get(loop)) is not None:
                batch.append(waiter)
                return
            batch = self._batches[loop] = _Batch([waiter])
        with suppress(RuntimeError):  # the event loop has closed
            loop.call_soon_threadsafe(self._deliver, loop, batch)

    def _deliver(self, loop: asyncio.AbstractEventLoop, batch: _Batch) -> None:
        with self._delivering:
            del self._batches[loop]
        for waiter in batch:
            if not waiter.done():
                waiter.set_result(None)


_pool = _Pool()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Pool.__init__(_pool))
