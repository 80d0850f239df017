"""`toten mcp`."""

import os
from typing import Annotated

from typer import Option

from toten.cli import options
from toten.cli.approval import standing
from toten.cli.loop_flags import LoopFlags, takes_loop_flags
from toten.trace.stores import default_store_path

_DESCRIPTION = "Carry out a goal: plan it, run the plan with tools, and check the answer."


@takes_loop_flags
def mcp(
    flags: LoopFlags,
    name: Annotated[str, Option(help="The name of the one tool that is served.")] = "toten",
    description: Annotated[str, Option(help="Tells the caller's model what to use it for.")] = _DESCRIPTION,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Serve HTTP on 127.0.0.1, and not stdio. Needs TOTEN_MCP_TOKEN.")
    ] = None,
    approve: options.Approve = None,
    store: options.Store = None,
) -> None:
    """Serve a loop as an MCP tool that takes a goal."""
    from toten.serving import serve_mcp

    chosen, kept_in = flags.choice(), store or default_store_path()
    loop = flags.loop(chosen, approve=standing(approve), store=kept_in, name=name, description=description)
    serve_mcp(loop, port=port, token=os.environ.get("TOTEN_MCP_TOKEN"), labels=flags.labels(chosen))
