"""One HTTP request, with a bounded reply. Redirects are the caller's to follow."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
from pydantic_core import from_json
from yarl import URL

MAX_DOWNLOAD_BYTES = 20 * 2**20
_AGENT = "Mozilla/5.0 (compatible; toten/0.1)"


class RequestFailed(Exception):
    """A server could not be reached, or did not give what was asked for."""


@dataclass(frozen=True)
class Response:
    url: URL
    status: int
    reason: str
    headers: Mapping[str, str]
    media_type: str
    body: bytes
    truncated: bool

    @property
    def location(self) -> URL | None:
        """Where a redirect leads."""
        target = self.headers.get("Location") if self.status in (301, 302, 303, 307, 308) else None
        return self.url.join(URL(target, encoded=_is_encoded(target))) if target else None

    def json(self) -> Any:
        """The body of a successful reply in JSON. Raises `RequestFailed` for any other."""
        if self.status == 200 and self.media_type == "application/json":
            with suppress(ValueError):
                return from_json(self.body)
        raise self.failure(self.url.host)

    def failure(self, who: object, said: str | None = None) -> RequestFailed:
        said = " ".join((self.body[:2000].decode(errors="replace") if said is None else said[:2000]).split())
        return RequestFailed(f"{who} answered {self.status} {self.reason}{said and ': '}{said[:500]}")


def _is_encoded(url: str) -> bool:
    """Whether a URL can be sent as it is. Encoding it afresh would break a signed one."""
    return url.isascii() and url.isprintable() and " " not in url


def web_url(text: str) -> URL:
    """An http or https URL. Raises `ValueError` on anything else."""
    url = URL(text := text.strip(), encoded=_is_encoded(text))
    if url.scheme not in ("http", "https") or not url.raw_host or url.port == 0:
        raise ValueError(f"{text[:200]!r} is not a web address; it must begin with https:// or http://")
    return url


async def request(method: str, url: URL, connector: aiohttp.BaseConnector | None = None, **content: Any) -> Response:
    """Without a connector, the environment's proxy is used. The time limit is the calling tool's."""
    unlimited = aiohttp.ClientTimeout()
    session = aiohttp.ClientSession(
        connector=connector, headers={"User-Agent": _AGENT}, timeout=unlimited, trust_env=connector is None
    )
    try:
        async with session, session.request(method, url, allow_redirects=False, **content) as reply:
            body = bytearray()
            while len(body) <= MAX_DOWNLOAD_BYTES and (piece := await reply.content.read(2**18)):
                body += piece
            kept, truncated = bytes(body[:MAX_DOWNLOAD_BYTES]), len(body) > MAX_DOWNLOAD_BYTES
            return Response(url, reply.status, reply.reason or "", reply.headers, reply.content_type, kept, truncated)
    except aiohttp.ClientConnectorError as error:
        raise RequestFailed(f"Cannot reach {url.host}: {error.os_error}") from None
    except aiohttp.InvalidURL as error:
        raise RequestFailed(f"Cannot use the address {error}") from None
    except aiohttp.ClientError as error:
        broke = f"The reply from {url.host} broke off ({type(error).__name__})"
        raise ConnectionResetError(f"{broke}, and the request may have arrived") from None
