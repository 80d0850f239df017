"""`search`, and the engines behind it."""

import html
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import from_json
from selectolax.lexbor import LexborHTMLParser
from yarl import URL

from toten.errors import UsageError
from toten.tools.builtin.http import RequestFailed, request, web_url
from toten.tools.builtin.web.pages import SECONDS
from toten.tools.function import ToolLike, tool
from toten.trace.secrets import protect_key

Query = Annotated[str, Field(pattern=r"\S", max_length=2000)]
Limit = Annotated[int, Field(ge=1, le=20)]

_EMPHASIS = re.compile(r"</?(?:b|em|strong)>")


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str


@dataclass(frozen=True)
class _Engine:
    """`needs` names the variable behind each setting. `ask` makes a request's content of them, a query and a limit."""

    url: str
    ask: Callable[..., dict[str, Any]]
    hits: Callable[[bytes], Iterator[Hit]]
    needs: Mapping[str, str] = field(default_factory=dict)
    method: str = "GET"


def _listed(place: str, url: str, snippet: str) -> Callable[[bytes], Iterator[Hit]]:
    def hits(body: bytes) -> Iterator[Hit]:
        found = from_json(body)
        for key in place.split("."):
            found = found.get(key) or {}
        return (Hit(_plain(each.get("title")), each.get(url) or "", _plain(each.get(snippet))) for each in found)

    return hits


def _plain(text: str | None) -> str:
    return " ".join(html.unescape(_EMPHASIS.sub("", text or "")).split())


def _on_results_page(body: bytes) -> Iterator[Hit]:
    page = LexborHTMLParser(body)
    if not page.css_first("#links, .no-results"):
        raise ValueError("no list of results")
    for result in page.css(".result:not(.result--ad)"):
        if link := result.css_first("a.result__a"):
            target, snippet = link.attributes.get("href") or "", result.css_first(".result__snippet")
            url = URL(target).query.get("uddg", target)  # links may pass through the engine's own redirect
            yield Hit(" ".join(link.text().split()), url, " ".join(snippet.text().split()) if snippet else "")


# With no engine named, the first whose variables are all set is used.
ENGINES = {
    "searxng": _Engine(
        "",
        lambda query, limit, url: {"params": {"q": query, "format": "json"}},
        _listed("results", "url", "content"),
        {"url": "SEARXNG_URL"},
    ),
    "brave": _Engine(
        "https://api.search.brave.com/res/v1/web/search",
        lambda query, limit, api_key: {
            "params": {"q": query, "count": limit},
            "headers": {"X-Subscription-Token": api_key, "Accept": "application/json"},
        },
        _listed("web.results", "url", "description"),
        {"api_key": "BRAVE_API_KEY"},
    ),
    "google": _Engine(
        "https://www.googleapis.com/customsearch/v1",
        lambda query, limit, api_key, engine_id: {
            "params": {"q": query, "num": min(limit, 10), "cx": engine_id, "key": api_key}
        },
        _listed("items", "link", "snippet"),
        {"api_key": "GOOGLE_API_KEY", "engine_id": "GOOGLE_CSE_ID"},
    ),
    "duckduckgo": _Engine(
        "https://html.duckduckgo.com/html/",
        lambda query, limit: {"data": {"q": query}},
        _on_results_page,
        method="POST",
    ),
}


def search_tool(
    engine: str | None = None,
    *,
    url: str | None = None,
    api_key: str | None = None,
    engine_id: str | None = None,
    timeout: float = SECONDS,
) -> ToolLike:
    """`search`, on `duckduckgo`, `brave`, `google` or `searxng`. What is not given comes from the environment."""
    given = {"url": url, "api_key": api_key, "engine_id": engine_id}
    if engine is not None or any(given.values()):
        _settings(engine or "", given)

    @tool(read_only=True, web=True, timeout=timeout)
    async def search(query: Query, limit: Limit = 8) -> list[Hit]:
        """Search the web. To read a hit, fetch its url."""
        name = engine or next(name for name, row in ENGINES.items() if all(map(os.environ.get, row.needs.values())))
        row, settings = ENGINES[name], _settings(name, given)
        address = web_url(url or settings.get("url") or row.url)
        if name == "searxng" and address.name != "search":
            address /= "search"
        # A redirect is never followed: a "!bang" in the query would send it on to a site of the model's choosing.
        response = await request(row.method, address, **row.ask(query, limit, **settings))
        if response.status != 200:
            raise response.failure(name, _ADVICE.get((name, response.status)))
        try:
            return list(islice((hit for hit in row.hits(response.body) if hit.url.startswith("http")), limit))
        except (ValueError, AttributeError, TypeError):
            raise RequestFailed(f"{name} sent something other than search results; it may be refusing robots") from None

    return search


_ADVICE = {
    ("duckduckgo", 202): "it is refusing robots for now. Wait, or set BRAVE_API_KEY or SEARXNG_URL",
    ("searxng", 403): "add json to search.formats in its settings.yml",
}


def _settings(name: str, given: Mapping[str, str | None]) -> dict[str, str]:
    if name not in ENGINES:
        raise UsageError(f'There is no search engine "{name}"; name one of {", ".join(ENGINES)}')
    settings = {}
    for setting, variable in ENGINES[name].needs.items():
        settings[setting] = (given[setting] or os.environ.get(variable, "")).strip()
        if not settings[setting]:
            raise UsageError(f"Searching with {name} needs {setting}=, or {variable} in the environment")
    protect_key(settings.get("api_key"))
    return settings


search = search_tool()
