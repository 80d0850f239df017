"""`wikipedia`."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from toten.tools.builtin.http import request, web_url
from toten.tools.builtin.web.pages import SECONDS
from toten.tools.builtin.web.search import Limit, Query
from toten.tools.function import ToolLike, tool

# It becomes part of a host's name.
Language = Annotated[str, Field(pattern=r"^[a-z]{2,12}(-[a-z]{1,12}){0,2}$")]

_INTRODUCTIONS = {
    "action": "query",
    "format": "json",
    "formatversion": "2",
    "generator": "search",
    "prop": "extracts|info",
    "exintro": "1",
    "explaintext": "1",
    "exlimit": "max",
    "inprop": "url",
}


@dataclass(frozen=True)
class Article:
    title: str
    url: str
    summary: str


def wikipedia_tool(*, url: str = "https://{language}.wikipedia.org/w/api.php", timeout: float = SECONDS) -> ToolLike:
    """`wikipedia`, on the API of any MediaWiki site that has the TextExtracts extension."""

    @tool(read_only=True, web=True, timeout=timeout)
    async def wikipedia(query: Query, language: Language = "en", limit: Limit = 3) -> list[Article]:
        """Find Wikipedia articles, best first, each with its introduction. To read all of one, fetch its url."""
        asked = {**_INTRODUCTIONS, "gsrsearch": query, "gsrlimit": limit}
        response = await request("GET", web_url(url.replace("{language}", language)), params=asked)
        reply = response.json()
        if "error" in reply:
            raise response.failure(response.url.host, str(reply["error"].get("info")))
        pages = sorted(reply.get("query", {}).get("pages", []), key=lambda page: page["index"])
        return [Article(page["title"], page["fullurl"], page.get("extract", "").strip()) for page in pages]

    return wikipedia


wikipedia = wikipedia_tool()
