"""`MCPServer`: a server to use, and its tools as toten's."""

import re
import threading
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from os import PathLike
from typing import Any, Self, TextIO
from urllib.parse import parse_qsl, urlsplit

import httpx2
from mcp import StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from toten.errors import UsageError
from toten.run.context import RunContext
from toten.tools.mcp.link import Link
from toten.tools.mcp.results import UNSTRUCTURED, value_of
from toten.tools.tool import Tool
from toten.trace.secrets import protect_key

MAX_EVENT_BYTES = 64 * 2**20
_SECRET = re.compile("key|auth|token|secret|cookie|password", re.IGNORECASE)


class MCPServer:
    """A program that speaks MCP over stdio, or a `url` that speaks it over streamable HTTP.

    Every tool is taken to have effects, whatever the server says, unless `read_only` names it or `trust_hints` is set.
    `only` picks tools. Both use the server's own names, which plans spell with `prefix`, by default `name` and `_`.
    """

    def __init__(
        self,
        name: str,
        command: str | None = None,
        args: Sequence[str] = (),
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | PathLike[str] | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        only: Collection[str] | None = None,
        read_only: Collection[str] = (),
        trust_hints: bool = False,
        prefix: str | None = None,
        start_timeout: float = 60,
    ) -> None:
        if not name.strip() or bool(command) == bool(url):
            raise UsageError(f'The MCP server "{name}" needs a name, and either a command or a url')
        if url and not url.lower().startswith(("http://", "https://")):
            raise UsageError(f'The url of the MCP server "{name}" must begin with https:// or http://')
        for option, value in {"args": args, "only": only, "read_only": read_only}.items():
            if isinstance(value, str | bool):
                raise UsageError(f'{option} of the MCP server "{name}" must be a list of strings, not {value!r}')
        self.name = name
        self._program = command and StdioServerParameters(
            command=command, args=list(args), env=dict(env or {}), cwd=None if cwd is None else str(cwd)
        )
        self._url, self._headers = url or "", dict(headers or {})
        self._only, self._read_only, self._trust_hints = only, read_only, trust_hints
        self._prefix = f"{name}_" if prefix is None else prefix
        self._start_timeout = start_timeout
        self._link: Link | None = None
        self._lock = threading.Lock()
        address = urlsplit(self._url)
        protect_key(address.password)
        for key, secret in [*self._headers.items(), *(env or {}).items(), *parse_qsl(address.query)]:
            protect_key(secret.removeprefix("Bearer ") if _SECRET.search(key) else None)

    def __repr__(self) -> str:
        return f"MCPServer({self.name!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def start(self) -> Link:
        """Begin to connect, unless that is done. A server that was lost is connected to afresh."""
        with self._lock:
            if self._link is None or not self._link.is_open:
                self._link = Link(self._transport, self._start_timeout)
            return self._link

    def close(self) -> None:
        """Disconnect, and end the server's process. This also happens at exit."""
        if self._link:
            self._link.close()

    def tools(self) -> list[Tool]:
        """Connect, and give the server's tools."""
        try:
            listed = {each.name: each for each in self.start().listed.result()}
        except ConnectionError as error:
            raise UsageError(f'Cannot connect to the MCP server "{self.name}": {error}') from None
        if unknown := [name for name in (*(self._only or ()), *self._read_only) if name not in listed]:
            raise UsageError(f'The MCP server "{self.name}" has no tool "{unknown[0]}"; it has {", ".join(listed)}')
        return [self._tool(each) for name, each in listed.items() if self._only is None or name in self._only]

    def _tool(self, listed: types.Tool) -> Tool:
        # A name that no schema would give to a parameter of its own.
        async def call(toten_context_: RunContext, **arguments: Any) -> Any:
            try:
                result = await self.start().call(listed.name, arguments, toten_context_.progress)
            except ConnectionError as error:
                raise type(error)(f'The MCP server "{self.name}" failed: {error}') from None
            return value_of(result, structured=listed.output_schema is not None)

        hints = (self._trust_hints and listed.annotations) or types.ToolAnnotations()
        vouched = listed.name in self._read_only
        try:
            return Tool(
                self._prefix + listed.name,
                listed.description or listed.title or "",
                {key: part for key, part in listed.input_schema.items() if part is not None},
                call,
                UNSTRUCTURED if listed.output_schema is None else listed.output_schema,
                read_only=vouched or bool(hints.read_only_hint),
                idempotent=bool(hints.idempotent_hint),
                leaks=not vouched and hints.open_world_hint is not False,
                untrusted=self.name,
            )
        except UsageError as error:
            raise UsageError(f'Cannot use {listed.name} of "{self.name}"; leave it out with only. {error}') from None

    @asynccontextmanager
    async def _transport(self, log: TextIO) -> AsyncIterator[Any]:
        if self._program:
            async with stdio_client(self._program, log) as streams:
                yield streams
            return

        async def note_failure(response: httpx2.Response) -> None:
            if response.is_error:  # the SDK's own error leaves the status out
                print(f"HTTP {response.status_code} {response.reason_phrase}", file=log)

        patient = httpx2.Timeout(None, connect=30)  # how long a call may take is the gate's to say
        async with (
            httpx2.AsyncClient(
                headers=self._headers, timeout=patient, event_hooks={"response": [note_failure]}
            ) as http,
            streamable_http_client(
                self._url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams
