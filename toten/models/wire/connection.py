"""One server: where it is, its key, and a request's way there and back."""

import asyncio
import inspect
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import SplitResult, quote, urlsplit

from pydantic_core import from_json, to_json

from toten.errors import ProviderError, UsageError, describe
from toten.models.failures import Embedded, Transient, failure
from toten.models.model import Delta
from toten.models.wire.chat import Json
from toten.models.wire.reader import Reader
from toten.trace.secrets import protect_key

if TYPE_CHECKING:
    from openai import AsyncOpenAI

Key = str | Callable[[], str | Awaitable[str]]

MAX_REPLY_BYTES = 256 * 2**20
_DRAIN_SECONDS = 0.2
_SHORTEST_SECRET = 8
_HEADERS = {"Content-Type": "application/json", "User-Agent": "toten"}
_SECRET_HEADER = re.compile("key|auth|token|secret|cookie", re.IGNORECASE)


class Silent(Transient):
    """The server sent nothing for the whole timeout."""


class Connection:
    """Posts through the shared client or, if one is given, through the user's own."""

    def __init__(
        self, base_url: str, key: Key | None, headers: Mapping[str, str], timeout: float, client: "AsyncOpenAI | None"
    ) -> None:
        if not timeout > 0:
            raise UsageError(f"timeout must be a number of seconds above zero, not {timeout!r}")
        url = _split(base_url)
        self.address = address_of(base_url)
        self._url = f"{url.scheme}://{url.netloc}{url.path}", f"?{url.query}" if url.query else ""
        self._key = _clean(key) if isinstance(key, str) else key
        self._headers = dict(headers) if client else {**_HEADERS, **headers}
        self._secrets = {*headers.values(), url.password or "", url.query, client.api_key if client else ""}
        for secret in (None if callable(key) else key, url.password, client.api_key if client else None):
            protect_key(secret)
        for name, value in headers.items():
            protect_key(value.removeprefix("Bearer ") if _SECRET_HEADER.search(name) else None)
        self._timeout = timeout
        self._client = client.with_options(max_retries=0) if client else None
        self._answered = False

    async def exchange(self, path: str, body: Json, reader: Reader, correlation_id: str) -> AsyncGenerator[Delta]:
        """Send a request, and have the reader read all of its reply. Raises the failure that anything else means."""
        key = await self._current_key()
        try:
            response = await self._post(path, body, key, correlation_id)
            try:
                async for delta in self._read(response, reader):
                    yield delta
            finally:
                await response.aclose()
            return
        except Embedded as embedded:
            error = failure(self.address, embedded.status, embedded.error)
        except ProviderError as failed:
            error = failed
        # Servers quote keys back. Raised out here, the error also has no cause that could hold one.
        text = str(error)
        for secret in (key, *self._secrets):
            text = text.replace(secret, "[key]") if len(secret) >= _SHORTEST_SECRET else text
        error.args, error.__context__ = (text,), None
        raise error

    async def _current_key(self) -> str:
        if not callable(self._key):
            return self._key or ""
        made = self._key()
        protect_key(key := _clean(await made if inspect.isawaitable(made) else made))
        return key

    async def _post(self, path: str, body: Json, key: str, correlation_id: str) -> Any:
        from toten.models.wire import sdk

        headers = {**self._headers, "X-Correlation-ID": quote(correlation_id)}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        if self._client:
            # Azure's client finds the deployment in the body, so a user's client gets one that it can read.
            posted = self._client.post(path, cast_to=sdk.Response, body=body, options={"headers": headers}, stream=True)
        else:
            posted = (await sdk.shared_client()).send(path.join(self._url), headers, to_json(body), self._timeout)
        began = time.monotonic()
        try:
            response = await posted
        except sdk.APIStatusError as error:
            self._answered = True
            said = error.response.text if error.body is None else error.body
            raise failure(self.address, error.status_code, said, error.response.headers) from None
        except Exception as error:  # The SDK lets some of its transport's errors through as they are.
            raise self._broken(error, began) from None
        self._answered = True
        return response

    async def _read(self, response: Any, reader: Reader) -> AsyncIterator[Delta]:
        try:
            if "event-stream" in response.headers.get("content-type", ""):
                from toten.models.wire import sdk

                async for event in (events := sdk.events(self._received(response))):
                    if (data := event.data.strip()) == "[DONE]":
                        await _drain(events)
                        return
                    for delta in reader.chunk(from_json(data)) if data else ():
                        yield delta
                if not reader.complete:
                    raise Transient(f"{self.address} ended its stream in the middle of the reply.")
            else:
                for delta in reader.whole(from_json(b"".join([each async for each in self._received(response)]))):
                    yield delta
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise Transient(
                f"{self.address} sent a reply that is not in OpenAI's protocol ({describe(error)[:200]})."
            ) from None

    async def _received(self, response: Any) -> AsyncIterator[bytes]:
        size, heard = 0, time.monotonic()
        try:
            async for piece in response.aiter_bytes():
                if (size := size + len(piece)) > MAX_REPLY_BYTES:
                    break
                yield piece
                heard = time.monotonic()
        except Exception as error:
            raise self._broken(error, heard) from None
        if size > MAX_REPLY_BYTES:
            raise ProviderError(f"{self.address} sent a reply of over {MAX_REPLY_BYTES >> 20} MB; set max_tokens.")

    def _broken(self, error: BaseException, since: float) -> Transient:
        from toten.models.wire import sdk

        while error.__cause__:
            error = error.__cause__
        # The transport's clock may have started well before `since`, if the event loop was busy.
        if isinstance(error, sdk.ReadTimeout) or time.monotonic() - since >= self._timeout:
            return Silent(f"{self.address} sent nothing for {self._timeout:g} seconds; raise the model's timeout.")
        if self._answered:
            return Transient(f"The connection to {self.address} broke ({describe(error)}).")
        unreached = Transient(f"Cannot reach {self.address} ({describe(error)}); check that the server is running.")
        unreached.unreached = True
        return unreached


def address_of(base_url: str) -> str:
    """A base URL without its password or query, which makes it safe to show."""
    url = _split(base_url)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"


def _split(base_url: str) -> SplitResult:
    with suppress(ValueError):
        url = urlsplit(base_url.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url._replace(path=url.path.rstrip("/").removesuffix("/chat/completions"))
    raise UsageError("A base URL must be a whole address, such as http://localhost:8000/v1")


def _clean(key: str) -> str:
    if not ((key := key.strip()).isascii() and key.isprintable()):
        raise UsageError("The API key holds a line break or a character outside ASCII; copy it again")
    return key


async def _drain(events: AsyncIterator[object]) -> None:
    """Read a finished stream to its end, so that its connection can serve again. Some servers never end it."""
    with suppress(TimeoutError, Transient):
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in events:
                pass
