"""`toten trace show` and `diff`. They import what draws a run only when called, which keeps `list` quick."""

from typing import Annotated

import typer
from typer import Argument, Option

from toten.cli import options
from toten.cli.exits import Exit
from toten.cli.trace.selection import is_stored, opened
from toten.errors import UsageError
from toten.trace.stores import find_run

Prompts = Annotated[bool, Option("--prompts", help="Take in the exact prompts and replies.")]


def show(
    run: options.Run = "last",
    prompts: Prompts = False,
    whole: Annotated[bool, Option("--all", help="List every call, however many.")] = False,
    at: Annotated[str | None, Option(metavar="ADDRESS", help="Print one call, step or request in full.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Print a live run's work as it happens.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Print a run as a tree of iterations, steps and verdicts."""
    from toten.cli.display import Display
    from toten.cli.trace import tree

    with opened(store) as runs:
        state = find_run(run, runs)
        if follow and state.status is None:
            if not is_stored(state, runs):
                raise UsageError(f"Only a run in a store can be followed; give the --store that {run} belongs to")
            display = Display()
            with display.shown():
                for event in runs.follow(state.run_id):
                    display(event)
            state = runs.load(state.run_id)
    if as_json:
        from toten.cli.outcome import print_json

        print_json(state)
    elif at:
        tree.print_node(state, at)
    else:
        tree.print_run(state, prompts, whole)


def diff(
    a: Annotated[str, Argument(help=options.RUN_HELP)],
    b: Annotated[
        str | None, Argument(help="The other run. Without one, A is a fork, to set against its parent.")
    ] = None,
    prompts: Prompts = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if the runs differ.")] = False,
    store: options.Store = None,
) -> None:
    """Print what differs between two runs: setup, plans, arguments, results and verdicts."""
    from toten.cli.trace.tree import print_changes

    with opened(store) as runs:
        first = find_run(a, runs)
        if b is not None:
            before, after = first, find_run(b, runs)
        elif parent := first.started.parent_run_id:
            before, after = runs.load(parent), first
        else:
            raise UsageError(f"Run {first.run_id} is not a fork; name a second run to compare it with")
    if print_changes(before, after, prompts) and check:
        raise typer.Exit(Exit.NOT_APPROVED)
