"""The openai SDK, which is slow to import, so that this module is imported at the first request."""

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from functools import lru_cache
from typing import Any

from toten.models.wire.collector import paused

with paused():
    import aiohttp
    import httpx2
    import openai
    from openai._base_client import AsyncAPIClient
    from openai._models import FinalRequestOptions

Response, APIStatusError, ReadTimeout = httpx2.Response, openai.APIStatusError, aiohttp.SocketTimeoutError

_CONNECT_SECONDS = 10
_KEEP_ALIVE_SECONDS = 30
_clients: dict[asyncio.AbstractEventLoop, "tuple[_Client, object]"] = {}
_url = lru_cache(256)(httpx2.URL)
_ANY_REQUEST = httpx2.Request("POST", "http://unused.invalid")
_POST = FinalRequestOptions.construct(method="post", url="", idempotency_key="unused")


class _Client(AsyncAPIClient):
    """The SDK's client less its credentials. It serves every server, and a request brings its URL and all its headers.

    So nothing that the SDK reads from the environment, such as OpenAI's key or organisation, can reach another server.
    """

    async def send(self, url: str, headers: dict[str, str], body: bytes, silence: float) -> httpx2.Response:
        """Post a body. The response is still to be read."""
        timeout = httpx2.Timeout(silence, connect=_CONNECT_SECONDS, pool=None)
        options = _POST.model_copy(update={"url": url, "headers": headers, "content": body, "timeout": timeout})
        return await self.request(httpx2.Response, options, stream=True)

    def _build_request(self, options: Any, *, retries_taken: int = 0) -> httpx2.Request:
        headers, extensions = self._client.headers.copy(), {"timeout": options.timeout.as_dict()}
        headers.update(options.headers)
        return httpx2.Request(
            "POST", _url(options.url), headers=headers, content=options.content, extensions=extensions
        )

    def _make_status_error(self, err_msg: str, *, body: object, response: httpx2.Response) -> openai.APIStatusError:
        return APIStatusError(
            err_msg, response=response, body=body.get("error", body) if isinstance(body, dict) else body
        )


def events(received: AsyncIterator[bytes]) -> AsyncIterator[httpx2.ServerSentEvent]:
    """The server-sent events in a body, whose size the caller bounds."""

    async def ended() -> AsyncIterator[bytes]:
        async for piece in received:
            yield piece
        yield b"\n\n"  # Some servers leave out the blank line that ends their last event.

    body = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=ended(), request=_ANY_REQUEST)
    return aiter(httpx2.EventSource(body, max_event_size=None))


async def shared_client() -> _Client:
    """The running event loop's client. Connections belong to one loop."""
    loop = asyncio.get_running_loop()
    if loop not in _clients:
        for closed in [each for each in list(_clients) if each.is_closed()]:
            _clients.pop(closed, None)
        # An event loop closes its async generators as it shuts down, and this one closes the client.
        keeper = _keep(loop)
        _clients[loop] = (await anext(keeper), keeper)
    return _clients[loop][0]


@lru_cache(1)
def _tls(*_settings: str | None) -> ssl.SSLContext:
    """Certificates take as long to load as ten goals take to run, and a program may start an event loop for each."""
    return httpx2.create_ssl_context()


async def _keep(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[_Client]:
    # Requests queue only where more connections would leave the process no files to open.
    most = max(os.sysconf("SC_OPEN_MAX"), 0) * 3 // 4 if hasattr(os, "sysconf") else 0
    limits = httpx2.Limits(max_connections=most, keepalive_expiry=_KEEP_ALIVE_SECONDS)
    http = openai.DefaultAioHttpClient(
        limits=limits, verify=_tls(*map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR")))
    )
    client = _Client(
        version=openai.__version__, base_url="", max_retries=0, http_client=http, _strict_response_validation=False
    )
    client._platform = "Unknown"  # or the SDK starts a thread to find it out, for a header that is not sent
    try:
        yield client
    finally:
        _clients.pop(loop, None)
        await client.close()
