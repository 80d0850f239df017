"""When a run lets its event loop do other work, since calls that return at once never yield to it."""

import asyncio
import time
from collections.abc import Callable

from toten.run.relay import STRETCH_SECONDS, home, pause

_IDLE_ROUND_SECONDS = 0.000_2
_latest_urgent = object()
"""Replaced at each urgent request in this process. A run that has not heard the latest gives way."""


def call_urgently(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """From any thread, have the event loop call back before a run on it starts another call."""
    global _latest_urgent
    loop.call_soon_threadsafe(callback)
    _latest_urgent = object()


class Pace:
    """One run's share of its event loop."""

    def __init__(self) -> None:
        self.is_alone = False
        """Whether the event loop had no other work just now. If it had, it does better at that than at standing by."""
        self._stretch_ends, self._heard = 0.0, _latest_urgent

    def is_due(self, is_timed: bool) -> bool:
        """Whether to give way before the next call. With `is_timed`, the end of a stretch is reason enough."""
        return self._heard is not _latest_urgent or (is_timed and time.perf_counter() > self._stretch_ends)

    async def give_way(self) -> None:
        """Let in other tasks, a cancellation or a watcher's reaction."""
        await home()
        urgent, began = _latest_urgent, time.perf_counter()
        await pause()
        now = time.perf_counter()
        self._stretch_ends, self._heard = now + STRETCH_SECONDS, urgent
        self.is_alone = now - began < _IDLE_ROUND_SECONDS
