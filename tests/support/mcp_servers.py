"""An MCP server on the SDK. As a program it serves stdio, and `over_http` serves any on loopback."""

import asyncio
import os
import socket
import sys
import threading
from contextlib import contextmanager

import uvicorn
from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel


class Order(BaseModel):
    id: int
    total: float


def shop():
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    def order(id: int) -> Order:
        """Get an order."""
        if id < 0:
            raise ToolError("Ids are positive")
        return Order(id=id, total=id * 1.5)

    @server.tool(annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    def repeat(ctx: str, times: int = 1) -> str:
        return ctx * times

    @server.tool(structured_output=False)
    def variable(name: str) -> str:
        return os.environ.get(name, "unset")

    @server.tool(structured_output=False)
    def photo():
        return ["A photo", Image(data=b"\x89PNG....", format="png")]

    @server.tool()
    async def wait(seconds: float, context: Context) -> int:
        await context.report_progress(1, 2, "half way")
        await asyncio.sleep(seconds)
        return os.getpid()

    @server.tool()
    def crash() -> None:
        os._exit(1)

    return server


@contextmanager
def over_http(app):
    """Gives the port."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listening]], daemon=True)
        thread.start()
        yield listening.getsockname()[1]
        server.should_exit = True
        thread.join()


COMMAND = sys.executable, [__file__]

if __name__ == "__main__":
    shop().run()
