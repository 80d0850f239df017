"""`toten chat`."""

import asyncio
import sys
from typing import Annotated, Any

import typer

from toten.cli import options
from toten.cli.approval import standing
from toten.cli.loop_flags import LoopFlags, takes_loop_flags
from toten.trace.stores import default_store_path


@takes_loop_flags
def chat(
    flags: LoopFlags,
    session: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="Reopen this session, or begin it. Or: last.")
    ] = None,
    approve: options.Approve = None,
    review: options.Review = False,
    store: options.Store = None,
) -> None:
    """Hold a conversation. From a pipe, each line is a message."""
    more: dict[str, Any] = {
        "approve": standing(approve),
        "store": store or default_store_path(),
        "review_plans": review,
    }
    if sys.stdin.isatty() and sys.stdout.isatty():
        from toten.cli.chat.screen import Screen

        asyncio.run(Screen(flags, session, **more).run())
    else:
        from toten.cli.chat.piped import Piped

        raise typer.Exit(Piped(flags, session, **more).run())
