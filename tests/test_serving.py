import json
import os
import socket
import subprocess
import sys
import time

import pytest
from mcp import Client
from pydantic import BaseModel

from tests.support.callers import helper
from tests.support.sites import use
from tests.support.workspaces import Failed
from toten import Plan, UsageError, Verdict, tool
from toten.serving import mcp_server, serve_mcp
from toten.tools.mcp.server import MCPServer

TOKEN = "a-token-of-some-length"


class Line(BaseModel):
    price: float


class Bill(BaseModel):
    lines: list[Line]


async def test_a_loop_is_one_tool_with_its_output_type_as_the_schema():
    loop = helper(Plan([], '{"lines": [{"price": price}]}'), output_type=Bill)
    async with Client(mcp_server(loop)) as client:
        [listed] = (await client.list_tools()).tools
        result = await client.call_tool("helper", {"goal": "Bill it", "context": {"price": 2.5}})
    assert listed.annotations.read_only_hint and listed.output_schema["required"] == ["output"]
    assert result.structured_content == {"output": {"lines": [{"price": 2.5}]}}


async def test_a_run_that_is_not_approved_is_an_error_and_the_caller_cannot_approve():
    paid = []
    loop = helper(Plan(["x = pay()"], "x"), tools=[tool(lambda: paid.append(1), name="pay", needs_approval=True)])
    async with Client(mcp_server(loop)) as client:
        for name, arguments, error in [
            ("helper", {"goal": "Pay"}, "paused"),
            ("helper", {"goal": "Pay", "approve": True}, "approve"),
            ("helper", {"goal": " "}, "goal"),
            ("other", {}, "there is helper"),
        ]:
            result = await client.call_tool(name, arguments)
            assert result.is_error and error in result.content[0].text
    assert not paid


def test_a_port_needs_a_token():
    with pytest.raises(UsageError, match="TOTEN_MCP_TOKEN"):
        serve_mcp(helper(), port=0)


@pytest.mark.slow
def test_the_command_serves_stdio_and_a_paused_run_can_be_resumed(serve, toten_command, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "from toten import tool\ndef double(n: int):\n    print('noise')\n    return 2 * n\n"
        "@tool(needs_approval=True)\ndef pay(): return 'paid'"
    )
    model = serve([Plan(["x = double(21)"], "x"), Verdict("approve"), Plan(["x = pay()"], "x"), Verdict("approve")])
    flags = ["--tools", str(tmp_path / "noisy.py"), "--model", "any", "--base-url", model.url]
    with MCPServer("inner", sys.executable, ["-m", "toten", "mcp", *flags], env=os.environ) as server:
        [served] = server.tools()
        assert use(served, "Double 21") == "42"
        with pytest.raises(Failed, match="paused") as paused:
            use(served, "Pay")
    done = toten_command("resume", str(paused.value).split()[2], "--approve", "allow", "--json")
    assert json.loads(done.stdout)["output"] == "paid", done.stderr


@pytest.mark.slow
def test_the_command_serves_http_to_those_with_the_token(serve):
    model = serve([Plan([], "6 * 7"), Verdict("approve")])
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "toten", "mcp", "--port", str(port), "--model", "any", "--base-url", model.url]
    url = f"http://127.0.0.1:{port}/mcp"
    with subprocess.Popen(command, env={**os.environ, "TOTEN_MCP_TOKEN": TOKEN}) as process:
        try:
            while process.poll() is None and not _listens(port):
                time.sleep(0.1)
            with pytest.raises(UsageError, match="401"):
                MCPServer("inner", url=url, headers={"Authorization": "Bearer wrong"}).tools()
            with MCPServer("inner", url=url, headers={"Authorization": f"Bearer {TOKEN}"}) as server:
                assert use(server.tools()[0], "What is 6 times 7?") == "42"
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
