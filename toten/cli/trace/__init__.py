"""`toten trace`. Each subcommand imports what it needs, which keeps a list of runs quick."""

import os
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from toten.cli import options
from toten.cli.exits import Exit
from toten.cli.terminal import printable
from toten.errors import UsageError

if TYPE_CHECKING:
    from toten.trace.store import Store

trace = typer.Typer(no_args_is_help=True, help="List, read, compare, export, browse and delete stored runs.")

_RUN = "A run's id or a prefix of it, a correlation id, a saved file, or last."
_TIME = "a date such as 2027-01-31, a time such as 2027-01-31T09:30, or an age such as 90m, 12h, 30d or 2w."

Run = Annotated[str, Argument(help=_RUN)]
Status = Annotated[str | None, Option(help="Runs with this status, or unfinished.")]
Correlation = Annotated[str | None, Option("--correlation-id", metavar="ID", help="Runs with this correlation id.")]
Session = Annotated[str | None, Option(metavar="ID", help="The runs of this session.")]
Since = Annotated[str | None, Option(metavar="TIME", help=f"Runs that began at or after {_TIME}")]
Until = Annotated[str | None, Option("--until", "--older-than", metavar="TIME", help="Runs that began before then.")]
Tool = Annotated[str | None, Option(metavar="NAME", help="Runs that called this tool.")]
Text = Annotated[str | None, Option(help="Runs with this in their goal or answer.")]
Prompts = Annotated[bool, Option("--prompts", help="Take in the exact prompts and replies.")]


@trace.command("list")
def list_runs(
    status: Status = None,
    correlation_id: Correlation = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    tool: Tool = None,
    text: Text = None,
    limit: Annotated[int, Option("--limit", "-n", min=0, help="How many to list, or 0 for all.")] = 20,
    store: options.Store = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object for each run, one a line.")] = False,
) -> None:
    """List runs, newest first."""
    from toten.cli.trace.listing import print_json, print_table
    from toten.cli.trace.selection import run_filter

    where = run_filter(status, correlation_id, session, since, until, tool, text)
    with _opened(store) as runs:
        found = runs.runs(replace(where, limit=limit + 1 if limit else None))
    (print_json if as_json else print_table)(found[: limit or None])
    if not found:
        _say(f"No runs {'yet' if where == type(where)() else 'match'} in {runs}.")
    elif limit and found[limit:]:
        _say(f"These are the newest {limit:,}; --limit 0 lists all.")


@trace.command()
def show(
    run: Run = "last",
    prompts: Prompts = False,
    whole: Annotated[bool, Option("--all", help="List every call, however many.")] = False,
    at: Annotated[str | None, Option(metavar="ADDRESS", help="Print one call, step or request in full.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Print a live run's work as it happens.")] = False,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Print a run as a tree of iterations, steps and verdicts."""
    from toten.cli.trace import tree
    from toten.trace.stores import find_run

    with _opened(store) as runs:
        state = find_run(run, runs)
        if follow and state.status is None:
            if not runs.lines(state.run_id, len(state.events) - 1):
                raise UsageError(f"Only a run in a store can be followed; give the --store that {run} belongs to")
            tree.narrate(runs.follow(state.run_id))
            state = runs.load(state.run_id)
    if as_json:
        from toten.cli.outcome import print_json

        print_json(state)
    elif at:
        tree.print_node(state, at)
    else:
        tree.print_run(state, prompts, whole)


@trace.command()
def diff(
    a: Annotated[str, Argument(help=_RUN)],
    b: Annotated[
        str | None, Argument(help="The other run. Without one, A is a fork, to set against its parent.")
    ] = None,
    prompts: Prompts = False,
    check: Annotated[bool, Option("--check", help="Exit with 1 if the runs differ.")] = False,
    store: options.Store = None,
) -> None:
    """Print what differs between two runs: setup, plans, arguments, results and verdicts."""
    from toten.cli.trace.tree import print_changes
    from toten.trace.stores import find_run

    with _opened(store) as runs:
        first = find_run(a, runs)
        if b is not None:
            before, after = first, find_run(b, runs)
        elif parent := first.started.parent_run_id:
            before, after = runs.load(parent), first
        else:
            raise UsageError(f"Run {first.run_id} is not a fork; name a second run to compare it with")
    if print_changes(before, after, prompts) and check:
        raise typer.Exit(Exit.NOT_APPROVED)


@trace.command()
def export(
    run: Run = "last",
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one self-contained page.")] = None,
    jsonl: Annotated[Path | None, Option(metavar="FILE", help="Write the trace, which toten can load again.")] = None,
    store: options.Store = None,
) -> None:
    """Write a run as a page or as JSON Lines. With neither option, the lines go to standard output."""
    from toten.cli.trace.files import print_lines, write_page
    from toten.trace.stores import find_run

    with _opened(store) as runs:
        state = find_run(run, runs)
    for target in filter(None, (html, jsonl)):
        if any(os.path.realpath(target) == os.path.realpath(source) for source in (run, str(runs))):
            raise UsageError(f"{target} is where the run is kept; export it to another file")
    if html:
        write_page(html, state)
    if jsonl:
        state.save(jsonl)
    if html or jsonl:
        _say(f"Wrote run {state.run_id} to {' and '.join(str(each) for each in (html, jsonl) if each)}")
    else:
        print_lines(state)


@trace.command()
def view(
    run: Annotated[str | None, Argument(help=f"The run to open first. {_RUN}")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="The port on 127.0.0.1. Default: any free one.")] = 0,
    browser: Annotated[bool, Option("--open/--no-open", help="Open a browser, if this is a terminal.")] = True,
    store: options.Store = None,
) -> None:
    """Browse a store in a browser, with live runs updating, until Ctrl-C."""
    import threading
    import webbrowser

    from toten.trace.stores import default_store_path, find_run, open_store
    from toten.trace.viewer.server import Viewer

    runs, run_id = open_store(store or default_store_path()), None  # it may start before the first run does
    if run is not None:
        state = find_run(run, runs)
        run_id = state.run_id
        if not runs.lines(run_id, len(state.events) - 1):  # a saved file
            runs = open_store(":memory:")
            runs.writer(state.events)
    with runs, Viewer(runs, port) as viewer, suppress(KeyboardInterrupt):
        print(viewer.url(run_id), flush=True)
        _say(f"Serving {runs}. Ctrl-C stops.")
        if browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[viewer.url(run_id, once=True)], daemon=True).start()
        viewer.serve_forever()


@trace.command()
def prune(
    named: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Delete just these runs.")] = None,
    status: Status = None,
    correlation_id: Correlation = None,
    session: Session = None,
    since: Since = None,
    until: Until = None,
    tool: Tool = None,
    text: Text = None,
    keep: Annotated[int | None, Option(min=0, metavar="N", help="Keep the newest N of those that match.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List them, and delete nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    store: options.Store = None,
) -> None:
    """Delete runs. A filter spares paused and unfinished runs, unless --status names them, and splits no session."""
    from toten.cli.trace.listing import print_table
    from toten.cli.trace.selection import by_name, prunable, run_filter
    from toten.trace.figures import counted

    where = run_filter(status, correlation_id, session, since, until, tool, text)
    if bool(named) == (where != type(where)() or keep is not None):
        raise UsageError("Either name the runs to delete, or give a filter such as --older-than 30d or --keep 1000")
    with _opened(store) as runs:
        doomed, spared = (by_name(named, runs), 0) if named else prunable(replace(where, offset=keep or 0), runs)
        what = f"{counted(len(doomed), 'run')} from {runs}"
        if spared:
            _say(f"Keeping {counted(spared, 'run')}: paused, unfinished, or in a session that has other runs.")
        if dry_run:
            print_table(doomed)
            _say(f"Would delete {what}.")
            return
        if doomed and not yes:
            if not sys.stdin.isatty():
                raise UsageError(f"This would delete {what}. Add --yes to do it, or --dry-run to list them")
            typer.confirm(printable(f"Delete {what}?"), abort=True, err=True)
        runs.delete(*(run.run_id for run in doomed))
    _say(f"Deleted {what}.")


def _opened(store: str | None) -> "Store":
    """A mistyped store would otherwise pass for an empty one."""
    from toten.trace.stores import default_store_path, open_store

    runs = open_store(store or default_store_path())
    if store and not getattr(runs, "path", Path()).exists():
        raise UsageError(f"There is no store at {runs}")
    return runs


def _say(remark: str) -> None:
    print(printable(remark), file=sys.stderr)
