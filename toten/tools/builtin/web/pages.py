"""`fetch` and `post`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from toten.run.context import RunContext
from toten.run.threads import in_thread
from toten.tools.builtin.http import RequestFailed, Response, web_url
from toten.tools.builtin.web.guard import Guard
from toten.tools.builtin.web.reading import Document, Unreadable, read
from toten.tools.function import ToolLike, tool
from toten.trace.values import capture

SECONDS = 15
PAGE_BYTES = 50_000
MAX_REDIRECTS = 10
_KEPT_DOCUMENTS = 8
_ACCEPT = {"Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}


@dataclass(frozen=True)
class WebPage:
    """If there is more, `next_offset` says where. `truncated` means that the end was too far to download."""

    url: str
    title: str
    text: str
    next_offset: int | None = None
    truncated: bool = False


@dataclass(frozen=True)
class Posted:
    status: int
    text: str
    location: str | None = None
    truncated: bool = False


def fetch_tool(*, allow: Iterable[str] | None = None, timeout: float = SECONDS) -> ToolLike:
    """`fetch`, which also reaches the private hosts and networks in `allow`."""
    guard = None if allow is None else Guard(allow)
    # The later parts of a long page come from the same download as its first.
    long_ones: dict[tuple[str, str], tuple[Document, list[str]]] = {}

    @tool(read_only=True, web=True, leaks="url", timeout=timeout)
    async def fetch(url: str, offset: Annotated[int, Field(ge=0)] = 0, *, ctx: RunContext) -> WebPage:
        """Read a web page, PDF or text file as Markdown, 50 KB at a time. If next_offset is set, there is more."""
        if offset and (kept := long_ones.get((ctx.run_id, url))):
            document, sources = kept
            for source in sources:
                ctx.mark_untrusted(source)
        else:
            document = await _document(await _follow(guard or Guard(None), url, ctx))
        if offset > len(document.text):
            raise ValueError(f"offset {offset} is past the end of the page, which has {len(document.text)} characters")
        end = offset + len(text := _part(document.text, offset))
        if more := end < len(document.text):
            long_ones[ctx.run_id, url] = document, list(ctx.sources)
            for oldest in list(long_ones)[:-_KEPT_DOCUMENTS]:
                long_ones.pop(oldest, None)
        return WebPage(document.url, document.title, text, end if more else None, document.truncated)

    return fetch


def post_tool(*, allow: Iterable[str] | None = None, timeout: float = SECONDS) -> ToolLike:
    """`post`, which also reaches the private hosts and networks in `allow`."""
    guard = None if allow is None else Guard(allow)

    @tool(untrusted=True, leaks="url", timeout=timeout)
    async def post(url: str, body: Any = None, headers: dict[str, str] | None = None) -> Posted:
        """Send a POST request. A body that is text goes as it is, and any other as JSON."""
        content = {"data" if isinstance(body, str) else "json": capture(body).json}
        response = await (guard or Guard(None)).request("POST", web_url(url), headers=headers, **content)
        if response.status >= 400 or response.status in (301, 302, 307, 308):
            moved = response.location and f"it has moved to {response.location}, and the body was not sent on"
            raise response.failure(url, moved or await _text(response))
        whole = await _text(response)
        text = _part(whole, 0)
        return Posted(response.status, text, response.headers.get("Location"), len(text) < len(whole))

    return post


async def _follow(guard: Guard, address: str, ctx: RunContext) -> Response:
    for _ in range(MAX_REDIRECTS + 1):
        response = await guard.request("GET", web_url(address), headers=_ACCEPT)
        if not response.location:
            return response
        ctx.mark_untrusted(address := str(response.location))
    raise RequestFailed(f"Gave up after {MAX_REDIRECTS} redirects, at {address[:300]}")


async def _document(response: Response) -> Document:
    if response.status >= 300:
        raise response.failure(response.url, await _text(response))
    document: Document = await in_thread(lambda: read(response))
    return document


async def _text(response: Response) -> str:
    """What a reply says, where its status matters more than whether it can be read."""
    try:
        return str((await in_thread(lambda: read(response))).text)
    except Unreadable as error:
        return f"[{error}]"


def _part(text: str, offset: int) -> str:
    """It ends at a line or a word where it can, since half of a link leads nowhere."""
    part = text[offset : offset + PAGE_BYTES].encode(errors="replace")[:PAGE_BYTES].decode(errors="ignore")
    if offset + len(part) == len(text):
        return part
    cuts = (part.rfind(gap, len(part) // 2) + 1 for gap in "\n ")
    return part[: next(filter(None, cuts), len(part))]


fetch = fetch_tool()
post = post_tool()
