"""One connection to an MCP server. It has a thread of its own, so that it serves any event loop and outlasts runs."""

import asyncio
import atexit
import os
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TextIO

from mcp import Client, ConnectionClosedError, SessionNotFoundError, types

from toten.errors import describe

MAX_TOOLS = 5000
_CLOSING_SECONDS = 10
_LAST_WORDS_BYTES = 1000

Transport = Callable[[TextIO], AbstractAsyncContextManager[Any]]
"""Opens the streams to a server, given a file for what it logs."""


class Link:
    """Starts to connect at once. `listed` gives the server's tools, or a `ConnectionError`."""

    def __init__(self, transport: Transport, seconds: float) -> None:
        self.listed: Future[list[types.Tool]] = Future()
        self.listed.set_running_or_notify_cancel()  # so that one caller who gives up does not cancel it for all
        self._open = True
        self._loop = asyncio.new_event_loop()
        self._holding = self._loop.create_task(self._hold(transport, seconds))
        self._thread = threading.Thread(target=self._serve, name="toten-mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def is_open(self) -> bool:
        return self._open and self._thread.is_alive()

    async def call(self, name: str, arguments: dict[str, Any], tell: Callable[[str], None]) -> types.CallToolResult:
        """Raises `ConnectionResetError` if the server is lost, and the link is then closed."""

        async def report(progress: float, total: float | None, message: str | None) -> None:
            tell(message or (f"{progress:g} of {total:g}" if total else f"{progress:g}"))

        await asyncio.wrap_future(self.listed)
        work = self._client.call_tool(name, arguments, progress_callback=report)
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
        except (ConnectionClosedError, SessionNotFoundError):
            self._stop()
        except asyncio.CancelledError:
            if self._open or (task := asyncio.current_task()) is None or task.cancelling():
                raise
        raise ConnectionResetError("the connection was lost, and the call may have arrived")

    def close(self) -> None:
        """Disconnect, and end the server's process if it was started here."""
        self._stop()
        self._thread.join(_CLOSING_SECONDS)

    def _stop(self) -> None:
        if self.is_open:
            self._open = False
            with suppress(RuntimeError):  # its loop has closed
                self._loop.call_soon_threadsafe(self._holding.cancel)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(asyncio.wait([self._holding]))
        if not self.listed.done():
            self.listed.set_exception(ConnectionError("it was closed"))
        atexit.unregister(self.close)

    async def _hold(self, transport: Transport, seconds: float) -> None:
        with tempfile.TemporaryFile("a+", errors="replace") as log:
            try:
                async with asyncio.timeout(seconds) as starting, Client(transport(log)) as self._client:
                    tools = await self._list()
                    starting.reschedule(None)
                    self.listed.set_result(tools)
                    await asyncio.Event().wait()
            except Exception as error:
                self._open = False
                if not self.listed.done():
                    cause = f"no answer in {seconds:g} s" if starting.expired() else describe(_first(error))
                    log.seek(max(log.seek(0, os.SEEK_END) - _LAST_WORDS_BYTES, 0))
                    said = log.read().strip()
                    self.listed.set_exception(ConnectionError(f"{cause}. It said:\n{said}" if said else cause))

    async def _list(self) -> list[types.Tool]:
        page = await self._client.list_tools()
        tools = list(page.tools)
        while page.next_cursor and len(tools) <= MAX_TOOLS:
            page = await self._client.list_tools(cursor=page.next_cursor)
            tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it lists more than {MAX_TOOLS} tools")
        return tools


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
