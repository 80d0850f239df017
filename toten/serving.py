"""A loop as an MCP server with one tool, which takes a goal."""

import asyncio
import hmac
import re
from collections.abc import Mapping
from typing import Any

import toten.tools.mcp  # noqa: F401  (names the extra if it is missing)

# isort: split
import uvicorn
from mcp import stdio_server, types
from mcp.server.lowlevel import Server
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toten import launch
from toten.errors import TotenError, UsageError
from toten.loop import AgenticLoop
from toten.result import AgentLoopResult
from toten.trace.secrets import protect_key
from toten.trace.values import capture

SHORTEST_TOKEN = 16


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", title="Arguments")

    goal: str = Field(description="What you want done, complete in itself.")
    context: str | list[str] | dict[str, Any] | None = Field(None, description="Data that it needs.")


def mcp_server(loop: AgenticLoop, *, deps: Any = None, labels: Mapping[str, Any] | None = None) -> Server[Any]:
    """The MCP SDK's server for a loop, to run on any transport or to mount in an app. `labels` go on each run."""
    tool = loop.as_tool()
    if not re.fullmatch(r"[\w.-]{1,128}", tool.name, re.ASCII):
        raise UsageError(f'"{tool.name}" cannot name an MCP tool; use letters, digits, "_", "-" and "."')
    output = loop.setup().output
    listed = types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=_Arguments.model_json_schema(),
        output_schema=_wrapped(output.output_schema) if output else None,
        annotations=types.ToolAnnotations(read_only_hint=tool.read_only),
    )

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[listed])

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        if asked.name != tool.name:
            return _said(f'There is no tool "{asked.name}"; there is {tool.name}', is_error=True)
        try:
            given, setup = _Arguments.model_validate(asked.arguments or {}), loop.setup()
            run = launch.begin(setup, given.goal, given.context, deps=deps, labels=dict(labels or {}))
            return _reply(await launch.drive(setup, run), structured=output is not None)
        except (ValidationError, TotenError) as error:
            return _said(str(error), is_error=True)

    return Server(tool.name, on_list_tools=list_tools, on_call_tool=call_tool)


def serve_mcp(loop: AgenticLoop, *, port: int | None = None, token: str | None = None, **options: Any) -> None:
    """Serve over stdio or, to callers that bear `token`, at http://127.0.0.1:PORT/mcp. `options` are `mcp_server`'s."""
    server = mcp_server(loop, **options)
    if port is None:
        return asyncio.run(_over_stdio(server))
    if len(token := (token or "").strip()) < SHORTEST_TOKEN:
        raise UsageError(
            f"Any user of this machine can reach a port, so serving on one needs a token of at least {SHORTEST_TOKEN} "
            "characters; set TOTEN_MCP_TOKEN, or pass token="
        )
    protect_key(token)
    return uvicorn.run(_for_bearers(token, server.streamable_http_app()), port=port, log_level="warning")


def _wrapped(schema: Mapping[str, Any]) -> dict[str, Any]:
    """MCP wants an object, and references point to the root."""
    inner = {key: part for key, part in schema.items() if key != "$defs"}
    outer = {"type": "object", "properties": {"output": inner}, "required": ["output"]}
    return {**outer, "$defs": schema["$defs"]} if "$defs" in schema else outer


def _reply(result: AgentLoopResult[Any], structured: bool) -> types.CallToolResult:
    about = {"toten/run_id": result.state.run_id, "toten/untrusted": result.state.untrusted}
    if not result.done:
        why = f"Run {result.state.run_id} did not finish ({result.status}). {result.final_answer}"
        return _said(why, is_error=True, _meta=about)
    content = {"output": capture(result.output).json} if structured else None
    return _said(result.final_answer, structured_content=content, _meta=about)


def _said(text: str, **more: Any) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], **more)


async def _over_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def _for_bearers(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        borne = dict(scope.get("headers", ())).get(b"authorization", b"")
        allowed = scope["type"] == "lifespan" or hmac.compare_digest(borne, f"Bearer {token}".encode())
        await (app if allowed else PlainTextResponse("Send Authorization: Bearer TOKEN", 401))(scope, receive, send)

    return guarded
