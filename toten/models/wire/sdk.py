"""The openai SDK, which is slow to import, so that this module is imported at the first request."""

import asyncio
import os
from collections.abc import AsyncGenerator
from functools import lru_cache
from typing import Any

import httpx2
import openai
from openai._models import FinalRequestOptions

_KEEP_ALIVE_SECONDS = 30
_clients: dict[asyncio.AbstractEventLoop, tuple[openai.AsyncOpenAI, object]] = {}
_url = lru_cache(256)(httpx2.URL)


class _Client(openai.AsyncOpenAI):
    """Serves every server. A request brings its whole URL and all of its headers.

    So nothing that the SDK reads from the environment, such as OpenAI's key or organisation, can reach another server.
    """

    def _build_headers(self, options: FinalRequestOptions, *, retries_taken: int = 0) -> httpx2.Headers:
        headers: Any = options.headers
        return httpx2.Headers(headers)

    def _prepare_url(self, url: str) -> httpx2.URL:
        return _url(url)


async def shared_client() -> openai.AsyncOpenAI:
    """The running event loop's client. Connections belong to one loop."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        for closed in [each for each in list(_clients) if each.is_closed()]:
            _clients.pop(closed, None)
        # An event loop closes its async generators as it shuts down, and this one closes the client.
        keeper = _keep(loop)
        _clients[loop] = (await anext(keeper), keeper)
    return _clients[loop][0]


async def _keep(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[openai.AsyncOpenAI]:
    # Requests queue only where more connections would leave the process no files to open.
    most = max(os.sysconf("SC_OPEN_MAX"), 0) * 3 // 4 if hasattr(os, "sysconf") else 0
    limits = httpx2.Limits(max_connections=most, keepalive_expiry=_KEEP_ALIVE_SECONDS)
    http = openai.DefaultAioHttpClient(limits=limits)
    client = _Client(api_key="unused", base_url="http://unused.invalid", max_retries=0, http_client=http)
    client._platform = "Unknown"  # or the SDK starts a thread to find it out, for a header that is not sent
    try:
        yield client
    finally:
        _clients.pop(loop, None)
        await client.close()
