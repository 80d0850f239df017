"""Calls the user's functions, sync or async, without ever blocking the event loop.

The standard executors are bounded and are joined at exit, so one hung call would starve other runs and keep the process
alive. These threads are daemons, and there is always one more.
"""

import asyncio
import contextvars
import inspect
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from toten.trace.plain import MAX_YIELDED

_IDLE_SECONDS = 30
_Job = tuple[asyncio.Future[tuple[Any, BaseException | None]], contextvars.Context, Callable[[], Any]]
_idle: list[SimpleQueue[_Job]] = []

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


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
    outcome: asyncio.Future[tuple[Any, BaseException | None]] = asyncio.get_running_loop().create_future()
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="toten-worker", daemon=True).start()
    inbox.put((outcome, contextvars.copy_context(), work))
    result, error = await outcome
    if error is not None:
        raise error
    return result


def _serve(inbox: SimpleQueue[_Job]) -> None:
    while True:
        try:
            _work(inbox, *inbox.get(timeout=_IDLE_SECONDS))
        except Empty:
            with suppress(ValueError):  # it was taken just now, and its job is on the way
                _idle.remove(inbox)
                return


def _work(
    inbox: SimpleQueue[_Job], future: asyncio.Future[Any], context: contextvars.Context, work: Callable[[], Any]
) -> None:
    outcome: tuple[Any, BaseException | None]
    try:
        outcome = context.run(work), None
    except BaseException as error:
        outcome = None, error
    _idle.append(inbox)
    with suppress(RuntimeError):  # the event loop has closed
        future.get_loop().call_soon_threadsafe(_settle, future, outcome)


def _settle(future: asyncio.Future[Any], outcome: object) -> None:
    if not future.done():
        future.set_result(outcome)
