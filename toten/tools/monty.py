"""A Python sandbox: pydantic-monty's interpreter in a process of its own, with no files, network or environment."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self

from toten.errors import missing_extra

if TYPE_CHECKING:
    from pydantic_monty import AsyncFunctionSnapshot, AsyncMontySession, AsyncSnapshot

MAX_PRINTED_CHARS = 10_000_000
MAX_HOST_CALLS = 1_000_000
_RESTARTED = "The sandbox was restarted, so variables are lost."

HostFunction = Callable[..., Awaitable[Any]]
Observe = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Takes a reading that differs each time, such as the clock's, so that the caller can record and repeat it."""


class CodeError(Exception):
    """Raised by a host function, this is a `RuntimeError` in the code. Any other exception leaves the sandbox."""


@dataclass(frozen=True, slots=True)
class Ran:
    """What a piece of code printed, and either the value of its last expression or its traceback."""

    printed: str
    value: Any = None
    error: str | None = None


def clock() -> float:
    """Seconds since 1970."""
    return time.time()


def entropy() -> str:
    """A seed for random numbers."""
    return os.urandom(32).hex()


async def _unrecorded(reading: Callable[[], Any]) -> Any:
    return reading()


class Sandbox:
    """Runs pieces of code that share their variables. Close it, or use it in `async with`.

    `functions` are async here and plain functions in the code. `names` are the variables that the code starts with.
    `seconds` bounds each piece's computing time, and `memory` is in bytes.
    """

    def __init__(
        self,
        functions: Mapping[str, HostFunction] | None = None,
        names: Mapping[str, Any] | None = None,
        *,
        seconds: float = 30,
        memory: int = 512 * 2**20,
        observe: Observe = _unrecorded,
    ) -> None:
        try:
            import pydantic_monty
        except ImportError:
            raise missing_extra("code", "Running Python in a sandbox") from None
        self._monty = pydantic_monty
        self._functions, self._names, self._observe = functions or {}, names or {}, observe
        self._seconds, self._memory = seconds, int(memory)
        self._exits = AsyncExitStack()
        self._session: AsyncMontySession | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """End the process. The next piece of code starts a new one, without the variables."""
        self._session = None
        await self._exits.aclose()

    async def run(self, code: str) -> Ran:
        """Run one piece of code. Its errors, and the limits that it reaches, are in the result."""
        monty = self._monty
        printed = _Printed()
        try:
            # Bound up front, a function takes the place of a builtin of the same name.
            fresh = None if self._session else {**self._names, **{name: _stub(name) for name in self._functions}}
            session = self._session or await self._start()
            async with printed.flood:
                state = await session.feed_start(code, inputs=fresh, print_callback=printed.add)
                while not isinstance(state, monty.MontyComplete):
                    state = await self._answer(state)
            return Ran(printed.output, state.output)
        except monty.MontyError as error:
            text = error.display() if isinstance(error, monty.MontyRuntimeError | monty.MontySyntaxError) else None
            if text and not isinstance(error.exception(), TimeoutError | MemoryError):
                if fresh is not None and isinstance(error, monty.MontySyntaxError):
                    await self.aclose()  # nothing was bound
                return Ran(printed.output, error=text)
            await self.aclose()  # a limit can stop the interpreter halfway through changing a value
            return Ran(printed.output, error=f"{text or error}\n{_RESTARTED}")
        except BaseException as error:
            await self.aclose()
            if isinstance(error, TimeoutError) and printed.flood.expired():
                return Ran(printed.output, error=f"The code was stopped for too much output.\n{_RESTARTED}")
            raise

    async def _start(self) -> "AsyncMontySession":
        pool = await self._exits.enter_async_context(self._monty.AsyncMonty(max_processes=1))
        checkout = pool.checkout(
            limits={
                "max_feed_duration_secs": self._seconds,
                "max_memory": self._memory,
                "max_suspensions": MAX_HOST_CALLS,
                "max_total_sleep_secs": self._seconds,
            },
            os_policy={"datetime": "call_host", "random_start": "call_host", "sleep_system_max": float("inf")},
        )
        self._session = await self._exits.enter_async_context(checkout)
        return self._session

    async def _answer(self, state: Any) -> "AsyncSnapshot":
        if isinstance(state, self._monty.AsyncFunctionSnapshot):
            if state.is_os_function:
                return await self._answer_system(state)
            if function := self._functions.get(state.function_name):
                try:
                    return await state.resume({"return_value": await function(*state.args, **state.kwargs)})
                except CodeError as error:
                    return await state.resume({"exception": RuntimeError(str(error))})
            known = f"; the functions given are {', '.join([*self._functions][:50])}" if self._functions else ""
            return await state.resume({"exception": NameError(f"name '{state.function_name}' is not defined{known}")})
        following: AsyncSnapshot = await state.resume_auto()
        return following

    async def _answer_system(self, call: "AsyncFunctionSnapshot") -> "AsyncSnapshot":
        value: Any = None
        match call.function_name, call.args:
            case "time.time", _:
                value = await self._observe(clock)
            case "datetime.now", [zone]:
                now = datetime.fromtimestamp(await self._observe(clock), zone or UTC)
                value = now if zone else now.replace(tzinfo=None)
            case "date.today", _:
                value = datetime.fromtimestamp(await self._observe(clock), UTC).date()
            case "os.urandom", [int(size)] if 0 <= size <= 2**20:
                value = random.Random(await self._observe(entropy)).randbytes(size)
            case "system.sleep", [seconds]:  # which the pool has already held to its limit
                await asyncio.sleep(seconds)
            case _:
                return await call.resume_not_handled()
        return await call.resume({"return_value": value})


class _Printed:
    """What one piece of code prints. `flood` expires when that is too much, which stops the code at once."""

    def __init__(self) -> None:
        self.flood = asyncio.timeout(None)
        self._loop = asyncio.get_running_loop()
        self._pieces: list[str] = []
        self._size = 0

    @property
    def output(self) -> str:
        return "".join(self._pieces)

    def add(self, _stream: str, text: str) -> None:
        if self._size <= MAX_PRINTED_CHARS:
            self._pieces.append(text[:MAX_PRINTED_CHARS])
            self._size += len(text)
            if self._size > MAX_PRINTED_CHARS:
                self._loop.call_soon_threadsafe(self._expire)

    def _expire(self) -> None:
        with suppress(RuntimeError):  # the code has ended by itself
            self.flood.reschedule(0)


def _stub(name: str) -> Callable[[], None]:
    """The sandbox knows a host function by its name alone, and hands each call of it to `_answer`."""

    def stub() -> None: ...

    stub.__name__ = name
    return stub
