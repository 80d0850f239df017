"""`search` and `wikipedia`, against loopback servers that answer in each service's format."""

from urllib.parse import parse_qsl

import pytest

from tests.support.sites import redirect, reply, run, use
from tests.support.workspaces import Failed
from toten import UsageError
from toten.tools.builtin.web.search import search_tool
from toten.tools.builtin.web.wikipedia import wikipedia_tool

KEY, QUERY, URL = "key-0123456789abcdef", "tea & café #1", "https://tea.example/a%20b?x=1&y=2"
HIT = {"title": "Tea & cake", "url": URL, "snippet": "Green tea, list<int>"}
RESULTS_PAGE = """<div id="links" class="results">
<div class="result result--ad"><h2><a class="result__a" href="https://ads.example/">Buy</a></h2></div>
<div class="result web-result"><h2 class="result__title"><a class="result__a"
 href="//duckduckgo.com/l/?uddg=https%3A%2F%2Ftea.example%2Fa%2520b%3Fx%3D1%26y%3D2&amp;rut=1">Tea &amp; cake</a></h2>
 <a class="result__snippet">Green <b>tea</b>, list&lt;int&gt;</a></div>
<div class="result web-result"><h2><a class="result__a" href="https://plain.example/">Plain</a></h2></div></div>"""
BRAVE = {"title": "Tea &amp; cake", "url": URL, "description": "Green <strong>tea</strong>, list&lt;int&gt;"}
SEARXNG = {"results": [{"title": HIT["title"], "url": URL, "content": HIT["snippet"]}]}


def test_duckduckgo_gives_real_addresses_and_no_advertisements(web):
    server = web.site(reply(RESULTS_PAGE))
    search = search_tool("duckduckgo", url=server.url)
    assert use(search, QUERY) == [HIT, {"title": "Plain", "url": "https://plain.example/", "snippet": ""}]
    assert use(search, QUERY, limit=1) == [HIT]
    assert parse_qsl(server.visits[0].body.decode()) == [("q", QUERY)]


def test_brave(web):
    server = web.site(reply({"type": "search", "web": {"results": [BRAVE]}}))
    assert use(search_tool("brave", url=server.url, api_key=KEY), QUERY, limit=3) == [HIT]
    [visit] = server.visits
    assert (visit.query, visit.headers["X-Subscription-Token"]) == ({"q": QUERY, "count": "3"}, KEY)


def test_google(web):
    server = web.site(reply({"items": [{"title": HIT["title"], "link": URL, "snippet": HIT["snippet"]}]}))
    assert use(search_tool("google", url=server.url, api_key=KEY, engine_id="mine"), QUERY, limit=20) == [HIT]
    assert server.visits[0].query == {"q": QUERY, "num": "10", "cx": "mine", "key": KEY}


@pytest.mark.parametrize("path", ["", "/", "/search"])
def test_the_built_in_search_uses_the_engine_that_the_environment_names(path, web, monkeypatch):
    server = web.site(reply(SEARXNG))
    monkeypatch.setenv("SEARXNG_URL", server.url + path)
    assert use("search", QUERY) == [HIT]
    assert (server.visits[0].path, server.visits[0].query) == ("/search", {"q": QUERY, "format": "json"})


@pytest.mark.parametrize(("engine", "body"), [("duckduckgo", '<div id="links"></div>'), ("brave", {"type": "search"})])
def test_no_hits_are_an_empty_list(engine, body, web):
    assert use(search_tool(engine, url=web.site(reply(body)).url, api_key=KEY), QUERY) == []


@pytest.mark.parametrize(
    ("engine", "answer", "error"),
    [
        ("duckduckgo", reply("Are you a duck?", status=202), "BRAVE_API_KEY"),
        ("duckduckgo", reply("Are you a duck?"), "other than search results"),
        ("duckduckgo", redirect("/the-target-of-a-bang"), "302"),
        ("searxng", reply(status=403), "search.formats"),
        ("brave", reply({"detail": "Too fast"}, status=429), "429.*Too fast"),
    ],
)
def test_a_refusal_is_not_taken_for_no_hits(engine, answer, error, web):
    server = web.site(answer)
    with pytest.raises(Failed, match=error):
        use(search_tool(engine, url=server.url, api_key=KEY), QUERY)
    assert len(server.visits) == 1


def test_a_key_that_the_engine_quotes_back_stays_out_of_the_trace(web, tmp_path):
    search = search_tool("brave", url=web.site(reply(f"Bad key {KEY}", status=401)).url, api_key=KEY)
    run([search], 'hits = search("tea")').state.save(tmp_path / "run.jsonl")
    assert "Bad key" in (trace := (tmp_path / "run.jsonl").read_text()) and KEY not in trace


@pytest.mark.parametrize(("engine", "error"), [("bing", "duckduckgo"), ("brave", "BRAVE_API_KEY")])
def test_a_wrong_setting_is_an_error_at_once(engine, error):
    with pytest.raises(UsageError, match=error):
        search_tool(engine)


def test_wikipedia_gives_introductions_best_first(web):
    pages = [{"index": n, "title": f"Te {n}", "fullurl": f"{URL}{n}", "extract": "En drikk.\n"} for n in (2, 1)]
    server = web.site(reply({"batchcomplete": True, "query": {"pages": pages}}))
    wikipedia = wikipedia_tool(url=server.url + "/{language}/api.php")
    found = use(wikipedia, QUERY, language="no")
    assert found == [{"title": f"Te {n}", "url": f"{URL}{n}", "summary": "En drikk."} for n in (1, 2)]
    assert (server.visits[0].path, server.visits[0].query["gsrsearch"]) == ("/no/api.php", QUERY)

    server.answer = reply({"batchcomplete": True})
    assert use(wikipedia, QUERY) == []
    server.answer = reply({"error": {"code": "ratelimited", "info": "Slow down"}})
    with pytest.raises(Failed, match="Slow down"):
        use(wikipedia, QUERY)


def test_a_language_cannot_choose_another_host(web):
    server = web.site(reply({}))
    wikipedia = wikipedia_tool(url=server.url + "/{language}")
    result = run([wikipedia], 'a = "evil.example/".split()', 'x = [wikipedia("tea", each) for each in a]')
    step = result.state.iterations[0].steps[-1]
    assert "language" in step.error and not server.visits
