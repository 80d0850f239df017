import asyncio
import json
import os
import sys

import pytest

from tests.support.mcp_servers import COMMAND, over_http, shop
from tests.support.sites import run, use
from tests.support.workspaces import Failed
from toten import AgenticLoop, File, Limits, Plan, Status, Trust, UsageError, Verdict
from toten.testing import ScriptedModel
from toten.tools.mcp.config import mcp_servers, mcp_tools
from toten.tools.mcp.server import MCPServer

TIME = {"command": sys.executable, "args": ["-m", "mcp_server_time", "--local-timezone", "UTC"]}
CONVERT = 'there = time_convert_time(source_timezone="UTC", time="12:00", target_timezone="Asia/Kolkata")'


@pytest.fixture(scope="module")
def url():
    with over_http(shop().streamable_http_app()) as port:
        yield f"http://127.0.0.1:{port}/mcp"


@pytest.fixture(scope="module", params=["http", pytest.param("stdio", marks=pytest.mark.slow)])
def tools(request, url):
    with MCPServer("shop", url=url) if request.param == "http" else MCPServer("shop", *COMMAND) as server:
        yield {each.name: each for each in server.tools()}


def saved(folder, **servers):
    (path := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return path


def test_an_output_schema_lets_the_checker_catch_a_wrong_field_before_any_call(tools):
    model = ScriptedModel([Plan(["o = shop_order(2)"], "o.price"), Plan(["o = shop_order(2)"], "o.total")])
    result = AgenticLoop(model, tools, critic=None).run("What does order 2 cost?")
    assert (result.output, len(result.state.calls), len(result.state.iterations)) == (3, 1, 1)
    assert "price" in model.requests[1].messages[-1].content
    assert result.state.untrusted[0].startswith("shop through shop_order")


def test_text_stays_text_at_any_size_and_an_image_is_a_file(tools):
    assert use(tools["shop_repeat"], ctx='é{"a": 1}') == 'é{"a": 1}'
    assert use(tools["shop_repeat"], "ab", times=10**6) == "ab" * 10**6
    caption, image = run(tools, "x = shop_photo()").output
    assert caption == "A photo" and isinstance(image, File) and image.media_type == "image/png"


def test_a_servers_error_goes_to_the_planner(tools):
    with pytest.raises(Failed, match="Ids are positive"):
        use(tools["shop_order"], -1)


def test_progress_is_reported_and_a_call_that_times_out_leaves_the_server_usable(tools):
    events = []
    run(tools, "x = shop_wait(0.1)", on_event=events.append)
    assert [event.message for event in events if event.type == "progress"] == ["half way"]
    [call] = run(tools, "x = shop_wait(60)", limits=Limits(tool_timeout=0.1)).state.calls
    assert call.outcome == "unknown" and use(tools["shop_order"], 2)["total"] == 3


def test_one_connection_serves_many_event_loops(tools):
    loop = AgenticLoop(ScriptedModel(lambda _: Plan(["o = shop_order(2)"], "o.total")), tools, critic=None)
    assert [asyncio.run(loop.arun("Go")).output for _ in range(2)] == [3, 3]


@pytest.mark.parametrize(
    ("options", "trust", "second", "asks"),
    [
        ({}, None, "shop_order(first.id)", True),
        ({"read_only": ["order"]}, None, "shop_order(first.id)", False),
        ({"trust_hints": True}, None, "shop_order(first.id)", False),
        ({"trust_hints": True}, None, "shop_repeat(str(first.id))", True),  # it may reach the open world
        ({}, Trust(sources=["shop"]), "shop_order(first.id)", False),
    ],
)
def test_a_servers_claim_to_be_read_only_counts_only_if_the_user_says_so(options, trust, second, asks, url):
    with MCPServer("shop", url=url, **options) as server:
        result = run(server.tools(), "first = shop_order(1)", f"second = {second}", trust=trust)
    assert result.status is (Status.PAUSED if asks else Status.APPROVED)


def test_a_file_picks_tools_and_fills_in_variables(url, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP", url)
    entry = {"type": "http", "url": "${SHOP}", "only": ["order"], "readOnly": ["order"], "prefix": ""}
    path = saved(tmp_path, shop=entry, off={"command": "${UNSET}", "disabled": True})
    assert [(each.name, each.read_only) for each in mcp_tools(path)] == [("order", True)]
    mcp_servers(path)[0].close()
    with pytest.raises(UsageError, match=r'no tool "ordr"; it has order'):
        mcp_tools(saved(tmp_path, shop={"url": url, "only": ["ordr"]}))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"mcpServers": {\n"a": {},}}', "not valid JSON.*line 2"),
        ('{"mcpServers": {"a": {}, "a": {}}}', '"a" is given twice'),
        ("[]", "must have the form"),
        ('{"mcpServers": {}}', "no MCP server"),
        ('{"mcpServers": {"a": {}}}', "either a command or a url"),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', "at a.args"),
        ('{"mcpServers": {"a": {"command": "x", "type": "sse"}}}', "at a.type"),
        ('{"mcpServers": {"a": {"command": "x", "env": {"K": "${NOT_SET}"}}}}', "a.env.K: set NOT_SET"),
    ],
)
def test_a_wrong_file_says_where(text, error, tmp_path):
    (tmp_path / "mcp.json").write_text(text)
    with pytest.raises(UsageError, match=error):
        mcp_servers(tmp_path / "mcp.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_may_be_saved_as_windows_saves_it(encoding, tmp_path):
    (tmp_path / "mcp.json").write_text(json.dumps({"servers": {"tíme": TIME}}, ensure_ascii=False), encoding)
    assert [each.name for each in mcp_servers(tmp_path / "mcp.json")] == ["tíme"]


@pytest.mark.parametrize(
    ("server", "error"),
    [
        (MCPServer("a", "/no/such/program"), "No such file"),
        (MCPServer("a", sys.executable, ["-c", "raise SystemExit('Set a token')"]), "It said:\nSet a token"),
        (MCPServer("a", sys.executable, ["-c", "import sys; sys.stdin.read()"], start_timeout=0.2), "no answer in 0.2"),
    ],
)
def test_a_server_that_does_not_start_says_why(server, error):
    with pytest.raises(UsageError, match=f'(?s)MCP server "a".*{error}'):
        server.tools()


@pytest.mark.slow
def test_a_program_inherits_no_secrets_is_started_again_after_a_crash_and_ends_on_close(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-servers")
    with MCPServer("shop", *COMMAND, env={"COLOUR": "red"}, prefix="") as server:
        tools = {each.name: each for each in server.tools()}
        assert [use(tools["variable"], name) for name in ("OPENAI_API_KEY", "COLOUR")] == ["unset", "red"]
        with pytest.raises(Failed, match="may have arrived"):
            use(tools["crash"])
        pid = use(tools["wait"], 0)["result"]
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.slow
def test_the_command_line_uses_a_published_server(toten_command, serve, tmp_path):
    model = serve([Plan([CONVERT], "there.target.datetime[11:]"), Verdict("approve")])
    options = ["--tools", f"clock,{saved(tmp_path, time=TIME)}", "--model", "any", "--base-url", model.url]
    done = toten_command("run", "What is noon UTC in Kolkata?", *options)
    assert (done.returncode, done.stdout.strip()) == (0, "17:30:00+05:30"), done.stderr
    assert "Traceback" not in done.stderr
