"""Carries out a run for a command, prints how it ended, and exits with the code for that."""

import sys
from collections.abc import Coroutine
from contextlib import redirect_stdout
from typing import Any, NoReturn

import typer
from pydantic_core import to_json

from toten.cli.display import Display
from toten.cli.exits import Exit, exit_for_status
from toten.cli.terminal import printable
from toten.errors import TotenError
from toten.result import AgentLoopResult
from toten.run.blocking import block_on
from toten.trace.events import RunFinished
from toten.trace.state import AgentLoopState
from toten.types import Status


def carry_out(work: Coroutine[Any, Any, AgentLoopResult[Any]], display: Display, as_json: bool) -> NoReturn:
    """Standard output gets the result and nothing else, whatever the tools print."""
    try:
        with redirect_stdout(sys.stderr), display.shown():
            result = block_on(work)
    except (TotenError, KeyboardInterrupt) as error:
        if as_json and (state := getattr(error, "state", None)):
            print_json(state)
        if isinstance(error, TotenError):
            raise
        print("Interrupted.", file=sys.stderr)
        raise typer.Exit(Exit.INTERRUPTED) from None
    if as_json:
        print_json(result.state)
    elif result.done:
        print(printable(result.final_answer))
    else:
        print(f"Not approved ({result.status}). {printable(result.final_answer)}")
    raise typer.Exit(exit_for_status(result.status))


def print_json(state: AgentLoopState) -> None:
    last = state.events[-1]
    summary = {
        "done": state.status is Status.APPROVED,
        "status": state.status,
        "final_answer": state.final_answer,
        "output": last.output if isinstance(last, RunFinished) else None,
        "pending": state.pending,
        "state": state,
    }
    print(to_json(summary, ensure_ascii=True).decode())
