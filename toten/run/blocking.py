"""Runs async code for a sync caller, who may be inside a running event loop, as in a notebook.

All sync callers share one event loop on a background thread, so HTTP connections last from one run to the next.
"""

import asyncio
import atexit
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from toten.run.pace import call_urgently

T = TypeVar("T")

_GRACE_SECONDS = 0.4  # Ctrl-C must stop the process within a second
_starting = threading.Lock()
# Code on one of these loops that calls sync code must be served by the next, or it would wait on itself.
_loops: list[asyncio.AbstractEventLoop] = []
_cancelling: dict[Future[Any], asyncio.AbstractEventLoop] = {}
"""Interrupted work that has not ended. A tool may be blocking its loop, so the exit does not wait for that one too."""
_depth = ContextVar("depth", default=0)
"""Which loop serves the code that called this thread. Those before it may be waiting for this very thread."""
_caller: "ContextVar[weakref.ref[_Caller]]" = ContextVar("caller")
"""Weak, since every timer and connection that a run opens keeps its context variables, long after the run."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_loops.clear)


class _Caller:
    """One who waits in `block_on`."""

    def __init__(self) -> None:
        self.tasks: list[asyncio.Task[None]] = []
        """Its task, once the event loop has made it."""
        self.state: Callable[[], object] | None = None


def offer_state(state: Callable[[], object]) -> None:
    """Say how to get the state of the run in hand, which Ctrl-C gets even while a tool blocks the event loop."""
    if (known := _caller.get(None)) and (caller := known()) and asyncio.current_task() in caller.tasks:
        caller.state = state


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """The coroutine's result. Ctrl-C cancels it, lets it record that, and is raised with the run's `state`."""
    loop, depth = _background_loop()
    outcome: Future[T] = Future()
    caller = _Caller()
    known, tasks = weakref.ref(caller), caller.tasks

    async def settle() -> None:
        _depth.set(depth)
        _caller.set(known)
        try:
            outcome.set_result(await work)
        except BaseException as error:
            outcome.set_exception(error)

    try:
        loop.call_soon_threadsafe(lambda: tasks.append(loop.create_task(settle())))
        return outcome.result()
    except BaseException as interrupt:
        if not outcome.done():
            call_urgently(loop, lambda: [task.cancel() for task in tasks])
            _cancelling[outcome] = loop
            outcome.add_done_callback(_cancelling.pop)
            ended = outcome.exception() if wait([outcome], _GRACE_SECONDS).done else None
            vars(interrupt)["state"] = getattr(ended, "state", None) or (caller.state() if caller.state else None)
        raise


def _background_loop() -> tuple[asyncio.AbstractEventLoop, int]:
    running = asyncio._get_running_loop()
    with _starting:
        depth = _loops.index(running) + 1 if running in _loops else _depth.get()
        while depth >= len(_loops):
            _loops.append(asyncio.new_event_loop())
            threading.Thread(target=_serve, args=[_loops[-1]], name="toten-loop", daemon=True).start()
        return _loops[depth], depth


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these out of the loop as well as into the task, and every other run still needs the loop.
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()


@atexit.register
def _close_connections() -> None:
    for loop in set(_loops).difference(_cancelling.copy().values()):
        with suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(loop.shutdown_asyncgens(), loop).result(_GRACE_SECONDS / 2)
