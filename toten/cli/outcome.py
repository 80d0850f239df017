"""Carries out a run for a command, prints how it ended, and exits with the code for that."""

import shlex
import sys
from collections.abc import Coroutine
from contextlib import redirect_stdout
from typing import Any, NoReturn

import typer
from pydantic_core import to_json

from toten.cli.approval import what_waits
from toten.cli.display import Display
from toten.cli.exits import Exit, exit_for_status
from toten.errors import TotenError
from toten.result import ENDED, AgentLoopResult
from toten.run.blocking import block_on
from toten.trace.events import RunFinished
from toten.trace.state import AgentLoopState
from toten.trace.terminal import printable, remark
from toten.types import Status


def carry_out(
    work: Coroutine[Any, Any, AgentLoopResult[Any]],
    display: Display,
    as_json: bool,
    store: str | None = None,
    dry_run: bool = False,
) -> NoReturn:
    """Standard output gets the result and nothing else, whatever the tools print. `store` is the flag's value."""
    try:
        with redirect_stdout(sys.stderr), display.shown():
            result = block_on(work)
    except (TotenError, KeyboardInterrupt) as error:
        if state := getattr(error, "state", None):
            _say_how_to_resume(state, store)
            if as_json:
                print_json(state)
        if isinstance(error, TotenError):
            raise
        remark("Interrupted.")
        raise typer.Exit(Exit.INTERRUPTED) from None
    plan = result.state.iterations[-1].plan if dry_run and result.status is Status.PAUSED else None
    if as_json:
        print_json(result.state)
    elif plan:
        texts = [f"{each.name} = {each.text!r}" for each in plan.texts]
        print(printable("\n".join([*texts, *plan.steps, f"answer: {plan.answer or 'none yet'}"])))
    elif result.done:
        print(printable(result.final_answer))
    else:
        print(f"Not approved ({result.status}). {printable(result.final_answer)}")
        for pending in result.pending:
            print(f"[{printable(pending.id)}] {what_waits(pending)}")
    _say_how_to_resume(result.state, store)
    raise typer.Exit(0 if plan else exit_for_status(result.status))


def _say_how_to_resume(state: AgentLoopState, store: str | None) -> None:
    if state.status not in ENDED:
        # A URL may hold a password.
        where = "" if store is None else " --store URL" if "://" in store else f" --store {shlex.quote(store)}"
        remark(f"Continue it with: toten resume {state.run_id}{where}")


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
