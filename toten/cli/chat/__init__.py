"""`toten chat`."""

import asyncio
import sys
from typing import Annotated

import typer

from toten.cli import options
from toten.cli.loop_flags import LoopFlags, takes_loop_flags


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
    chosen, settings = flags.settle(approve=approve, review=review)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from toten.cli.chat.screen import Screen

        asyncio.run(Screen(settings, chosen, store, session).run())
    else:
        from toten.cli.chat.piped import Piped

        raise typer.Exit(Piped(settings, chosen, store, session).run())
