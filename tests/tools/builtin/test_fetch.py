"""`fetch` and `post`. The `web` fixture fakes the resolver, and lets sockets reach only the test's own servers."""

import gzip
import itertools
import json
import threading
from ipaddress import ip_address

import pytest

from tests.support.sites import redirect, reply, run, use
from tests.support.workspaces import Failed
from toten import UsageError
from toten.tools.builtin.web.guard import is_public
from toten.tools.builtin.web.pages import fetch_tool, post_tool

SITE = "http://site.example"
fetch, post = fetch_tool(allow=["site.example"]), post_tool(allow=["site.example"])
PRIVATE = [
    *["10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1", "192.0.0.99"],
    *["::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::a00:1"],
]


@pytest.fixture
def site(web):
    return lambda answer: web.site(answer, "site.example")


@pytest.mark.parametrize("address", PRIVATE)
def test_an_address_that_is_not_public_is_refused_by_number_by_name_and_after_a_redirect(address, web, site):
    web.names["inner.example"] = [(address, 80)]
    literal = f"http://[{address}]/" if ":" in address else f"http://{address}/"
    site(redirect(literal))
    for url in (literal, "http://inner.example/", SITE):
        with pytest.raises(Failed, match="not a public address"):
            use(fetch, url)


@pytest.mark.parametrize("tool", ["fetch", "post"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "127.1", "0x7f.0.0.1", "a@127.0.0.1"])
def test_by_default_loopback_is_refused_however_it_is_spelled(tool, host, web):
    server = web.site(reply("secret"), "localhost", "0x7f.0.0.1")
    with pytest.raises(Failed, match=r"not a public address|not a canonical"):
        use(tool, f"http://{host}:{server.port}/")
    assert not server.visits


def test_public_addresses_pass():
    assert all(is_public(ip_address(each)) for each in ["93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e"])


def test_a_name_that_changes_its_address_is_checked_where_it_really_leads(web):
    server = web.site(redirect("/again"))
    answers = iter([("127.0.0.1", server.port), ("10.0.0.1", 80)])
    web.names["site.example"] = lambda: [next(answers)]
    with pytest.raises(Failed, match=r"10\.0\.0\.1, which is not a public"):
        use(fetch_tool(allow=["127.0.0.0/8"]), SITE)
    assert len(server.visits) == 1


def test_of_several_addresses_only_an_allowed_one_is_tried(web):
    server = web.site(reply("hello"))
    web.names["site.example"] = [("10.0.0.1", 80), ("fd00::1", 80), ("127.0.0.1", server.port)]
    assert use(fetch_tool(allow=["127.0.0.1"]), SITE)["text"] == "hello"


def test_allowing_one_port_allows_no_other(web, monkeypatch):
    other = web.site(reply("secret"))
    allowed = web.site(lambda visit: redirect(other.url) if visit.path == "/on" else reply("hello"))
    monkeypatch.setenv("TOTEN_WEB_ALLOW", f"wiki.example, 127.0.0.1:{allowed.port}")
    assert use("fetch", allowed.url)["text"] == "hello"
    with pytest.raises(Failed, match="TOTEN_WEB_ALLOW"):
        use("fetch", f"{allowed.url}/on")
    assert not other.visits


def test_a_proxy_in_the_environment_cannot_carry_a_request_past_the_guard(web, site, monkeypatch):
    proxy = web.site(reply("proxied"))
    monkeypatch.setenv("http_proxy", proxy.url)
    site(reply("direct"))
    assert use(fetch, SITE)["text"] == "direct"


@pytest.mark.parametrize("allow", ["localhost", ["http://localhost"], ["*.example"], ["10.0.0.0/99"], [""]])
def test_an_entry_that_would_allow_nothing_is_an_error(allow):
    with pytest.raises(UsageError, match="allow"):
        fetch_tool(allow=allow)


@pytest.mark.parametrize("url", ["file:///notes.txt", "ftp://site.example/a", "site.example/a"])
def test_only_web_addresses_are_fetched(url, site):
    with pytest.raises(Failed, match="must begin with https://"):
        use(fetch, url)


def test_html_becomes_markdown_with_whole_links(site):
    html = """<title>Tea &amp; cake</title><style>a {}</style><script>track()</script><h1>Menu</h1>
    <form><p>See <a href="../prices?a=1&amp;b=2">prices</a>.</p></form><p hidden>Unseen</p>
    <img src="data:image/png;base64,AAAA"><table><tr><th>Tea<th>Price<tr><td>Green<td>3</table>"""
    site(lambda visit: reply(html) if visit.path == "/en/menu/" else redirect("/en/menu/", 301))
    page = use(fetch, SITE)
    assert (page["url"], page["title"], page["next_offset"]) == (f"{SITE}/en/menu/", "Tea & cake", None)
    assert page["text"].split("\n\n") == [
        "# Menu",
        f"See [prices]({SITE}/en/prices?a=1&b=2).",
        "| Tea | Price |\n| --- | --- |\n| Green | 3 |",
    ]


@pytest.mark.parametrize(
    "answer",
    [
        reply("<p>café".encode("cp1252"), "text/html; charset=windows-1252"),
        reply('<meta charset="windows-1252"><p>café'.encode("cp1252"), "text/html"),
        reply("<p>café", "text/html"),
        reply("<p>café", "text/html; charset=nonsense"),
        reply("<html><p>café", "application/octet-stream"),
        reply("\ufeffcafé", "text/plain"),
        reply("café".encode("utf-16"), "text/plain; charset=utf-16"),
        reply(gzip.compress("café".encode()), "text/plain", Content_Encoding="gzip"),
    ],
)
def test_text_arrives_in_any_encoding(answer, site):
    site(answer)
    assert use(fetch, SITE)["text"] == "café"


@pytest.mark.parametrize(("given", "sent"), [("/a%2Fb?s=x%3Ay%7E", "/a%2Fb?s=x%3Ay%7E"), ("/é b#c", "/%C3%A9%20b")])
def test_a_url_is_encoded_only_if_it_must_be(given, sent, site):
    server = site(
        lambda visit: redirect(given.replace("é", "%C3%A9").replace(" ", "%20")) if visit.path == "/" else reply()
    )
    use(fetch, SITE + given), use(fetch, SITE)
    assert [visit.target for visit in server.visits] == [sent, "/", sent]


def test_a_pdf_gives_its_text(site):
    stream = b"BT /F1 12 Tf 10 10 Td (Annual report) Tj ET"
    font = b"/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    parts = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R%s>>" % font,
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(stream), stream),
    ]
    objects = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(parts, 1))
    site(reply(b"%PDF-1.4\n" + objects + b"trailer\n<</Root 1 0 R>>\nstartxref\n1\n%%EOF", "application/pdf"))
    assert use(fetch, SITE)["text"] == "Annual report"


def test_a_long_page_comes_in_parts_from_one_download(site):
    text = "".join(f"línea {number}\n" for number in range(10_000))
    server = site(reply(text, "text/plain"))
    later = [f'{name} = fetch("{SITE}", {before}.next_offset)' for before, name in ["ab", "bc"]]
    parts = run([fetch], f'a = fetch("{SITE}")', *later, "parts = [a, b, c]").output
    assert "".join(part.text for part in parts) == text
    assert all(len(part.text.encode()) <= 50_000 and part.text.endswith("\n") for part in parts)
    assert (parts[-1].next_offset, len(server.visits)) == (None, 1)


@pytest.mark.parametrize("packed", [False, True])
def test_an_endless_or_inflating_download_is_cut(packed, site):
    endless = reply(itertools.repeat(b"word " * 2**16), "text/plain")
    site(reply(gzip.compress(b"word " * 2**23, 1), "text/plain", Content_Encoding="gzip") if packed else endless)
    page = use(fetch, SITE)
    assert page["truncated"] and page["next_offset"] == 50_000


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (reply("<h1>No such tea</h1>", status=404), "404 Not Found: # No such tea"),
        (reply(b"\x89PNG\0\0", "image/png"), "not text: it is image/png"),
        (reply(b"%PDF-1.4 torn", "application/pdf"), "PDF that cannot be read"),
        (reply("half", Content_Length="99"), "broke off"),
        (redirect("/"), "10 redirects"),
        (redirect("file:///notes.txt"), "not a web address"),
    ],
)
def test_a_failure_says_why(answer, error, site):
    site(answer)
    with pytest.raises(Failed, match=error):
        use(fetch, SITE)


def test_a_slow_read_is_an_error_and_a_slow_post_has_an_unknown_outcome(site):
    over = threading.Event()
    site(lambda _: over.wait(30) and reply())
    for make, name, outcome in [(fetch_tool, "fetch", "error"), (post_tool, "post", "unknown")]:
        [call] = run([make(allow=["site.example"], timeout=0.1)], f'x = {name}("{SITE}")').state.calls
        assert call.outcome == outcome and "timed out" in call.error
    over.set()


def test_post_sends_json_or_text(site):
    server = site(reply({"id": 7}, status=201, Location="/7"))
    posted = use(post, SITE, {"name": "Zoë"})
    use(post, SITE, "a=1", headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert posted == {"status": 201, "text": '{"id": 7}', "location": "/7", "truncated": False}
    first, second = server.visits
    assert (first.headers["Content-Type"], json.loads(first.body)) == ("application/json", {"name": "Zoë"})
    assert (second.headers["Content-Type"], second.body) == ("application/x-www-form-urlencoded", b"a=1")


def test_post_does_not_send_its_body_on_to_where_a_redirect_leads(site):
    server = site(redirect("/elsewhere", 307))
    with pytest.raises(Failed, match=f"moved to {SITE}/elsewhere"):
        use(post, SITE, "secret")
    assert len(server.visits) == 1


def test_a_post_that_worked_is_not_failed_by_a_reply_that_is_not_text(site):
    site(reply(b"\0\0", "image/png"))
    assert use(post, SITE)["status"] == 200
