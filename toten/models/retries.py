"""The one layer of transport retries, and the pace that all runs of a model keep."""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from toten.errors import ProviderError, UsageError
from toten.messages import Reply
from toten.models.failures import Transient
from toten.models.model import Delta, Request

if TYPE_CHECKING:
    from tenacity import RetryCallState

Parts = AsyncGenerator[Delta | Reply]

_ATTEMPTS_IF_UNREACHED = 3
_LONGEST_BACKOFF = 8


@dataclass(frozen=True)
class Retries:
    """How often a request is made in all, and the waits between, in seconds. Each wait is about twice the last."""

    attempts: int = 6
    first_wait: float = 0.25
    longest_wait: float = 120
    """A server that asks for a longer wait than this fails the request at once."""

    def __post_init__(self) -> None:
        if self.attempts < 1 or self.first_wait < 0 or self.longest_wait < 0:
            raise UsageError(f"Retries needs at least one attempt, and waits of zero or more, not {self!r}")

    def allow(self, wait: float, request: Request, cause: str) -> None:
        """Fail now, if the wait that a server asks for is of no use."""
        asked = f"{cause} It asks for a wait of {wait:,.0f} seconds"
        if wait > self.longest_wait:
            raise ProviderError(f"{asked}, more than Retries.longest_wait ({self.longest_wait:g}); try again later.")
        if request.deadline is not None and time.monotonic() + wait > request.deadline:
            raise ProviderError(f"{asked}, which ends after the run's time limit; try again later.")


class Pace:
    """A server's request to wait, and an optional rate limit. It serves every thread and event loop."""

    def __init__(self, requests_per_minute: float | None = None) -> None:
        if requests_per_minute is not None and not requests_per_minute > 0:
            raise UsageError(f"requests_per_minute must be above zero, not {requests_per_minute!r}")
        self.interval = 60 / requests_per_minute if requests_per_minute else 0.0
        self._held_until = self._next_turn = 0.0
        self._lock = threading.Lock()

    @property
    def held(self) -> float:
        """The seconds for which no request may start."""
        return max(self._held_until - time.monotonic(), 0.0)

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def turn(self) -> None:
        """Wait until one more request may start."""
        while True:
            with self._lock:
                start = max(now := time.monotonic(), self._held_until, self._next_turn)
                self._next_turn = start + self.interval
            await asyncio.sleep(start - now)
            if not self.held:
                return


async def retried(attempt: Callable[[], Parts], request: Request, retries: Retries, pace: Pace | None = None) -> Parts:
    """The parts of the first attempt that works. A `restart` delta voids those of an attempt that did not."""
    try:
        async with aclosing(attempt()) as parts:
            async for part in parts:
                yield part
        return
    except Transient as transient:
        failure = transient
    # Most requests work at once, and pay for none of this.
    import tenacity

    backoff = tenacity.wait_exponential(retries.first_wait, _LONGEST_BACKOFF)
    backoff_with_jitter = backoff + tenacity.wait_random(0, retries.first_wait)
    pause = 0.0

    def wait(state: "RetryCallState") -> float:
        seconds = backoff_with_jitter(state)
        if failure.throttled and pace:
            pace.hold(failure.retry_after or seconds)
        return max(seconds, failure.retry_after or 0.0)

    def is_spent(state: "RetryCallState") -> bool:
        most = min(retries.attempts, _ATTEMPTS_IF_UNREACHED) if failure.unreached else retries.attempts
        return state.attempt_number >= most

    def give_up(state: "RetryCallState") -> None:
        tried = f" Gave up after {state.attempt_number} attempts." if state.attempt_number > 1 else ""
        raise failure if request.once else ProviderError(f"{failure}{tried}")

    async def note(seconds: float) -> None:
        nonlocal pause
        pause = seconds  # The wait is announced before it is sat out, and only this generator can announce it.

    async for trial in tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception_type(Transient),
        stop=tenacity.stop_after_attempt(1) if request.once else is_spent,
        wait=wait,
        sleep=note,
        retry_error_callback=give_up,
    ):
        with trial:
            if trial.retry_state.attempt_number == 1:
                raise failure
            if failure.retry_after:
                retries.allow(failure.retry_after, request, str(failure))
            yield Delta(str(failure), "restart")
            yield Delta(f"trying again in {pause:.1f} s: {failure}", "progress")
            await asyncio.sleep(pause)
            try:
                async with aclosing(attempt()) as parts:
                    async for part in parts:
                        yield part
            except Transient as transient:
                failure = transient
                raise
