"""`toten chat`."""

import asyncio
import sys
from typing import Annotated

import typer

from toten.cli import options
from toten.cli.choose_model import choice


def chat(
    session: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="Reopen this session, or begin it. Or: last.")
    ] = None,
    tools: options.Tools = None,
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
    review: Annotated[bool, typer.Option("--review", help="Ask before each plan starts.")] = False,
    store: options.Store = None,
) -> None:
    """Hold a conversation. From a pipe, each line is a message."""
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
        "review": review,
    }
    if sys.stdin.isatty() and sys.stdout.isatty():
        from toten.cli.chat.screen import Screen

        asyncio.run(Screen(settings, chosen, store, session).run())
    else:
        from toten.cli.chat.piped import Piped

        raise typer.Exit(Piped(settings, chosen, store, session).run())
