"""`toten mcp`."""

import os
from typing import Annotated

from typer import Option

from toten.cli import options
from toten.cli.choose_model import choice
from toten.cli.run import make_loop
from toten.trace.stores import default_store_path

_DESCRIPTION = "Carry out a goal: plan it, run the plan with tools, and check the answer."


def mcp(
    tools: options.Tools = None,
    name: Annotated[str, Option(help="The name of the one tool that is served.")] = "toten",
    description: Annotated[str, Option(help="Tells the caller's model what to use it for.")] = _DESCRIPTION,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="Serve HTTP on 127.0.0.1, and not stdio. Needs TOTEN_MCP_TOKEN.")
    ] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    profile: options.Profile = None,
    instructions: options.Instructions = "",
    max_iterations: options.MaxIterations = 6,
    workspace: options.Workspace = None,
    runtime: options.Runtime = None,
    approve: options.Approve = None,
    trust: options.Trust = None,
    trust_effect: options.TrustEffect = None,
    store: options.Store = None,
) -> None:
    """Serve a loop as an MCP tool that takes a goal."""
    from toten.serving import serve_mcp

    chosen = choice(model, base_url, profile)
    settings = {
        "tools": tools,
        **chosen.flags,
        "instructions": instructions,
        "max_iterations": max_iterations,
        "workspace": workspace,
        "runtime": runtime,
        "approve": approve,
        "trust": trust,
        "trust_effect": trust_effect,
    }
    store_in = store or default_store_path()
    loop = make_loop(settings, None, store_in, model=chosen.model(), name=name, description=description)
    labels = {"command": {"folder": os.getcwd(), "settings": settings}}
    serve_mcp(loop, port=port, token=os.environ.get("TOTEN_MCP_TOKEN"), labels=labels)
