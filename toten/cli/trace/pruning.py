"""`toten trace prune`."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer
from typer import Argument, Option

from toten.cli import options
from toten.cli.trace.listing import print_table
from toten.cli.trace.selection import Filters, opened
from toten.errors import UsageError
from toten.trace.figures import counted
from toten.trace.store import RunFilter, RunSummary, Store
from toten.trace.stores import find_run
from toten.trace.terminal import printable, remark
from toten.types import Status

_MAY_GO_ON = (None, Status.PAUSED)


def prune(
    filters: Filters,
    named: Annotated[list[str] | None, Argument(metavar="[RUN]...", help="Delete just these runs.")] = None,
    keep: Annotated[int | None, Option(min=0, metavar="N", help="Keep the newest N of those that match.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List them, and delete nothing.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    store: options.Store = None,
) -> None:
    """Delete runs. A filter spares paused and unfinished runs, unless --status names them, and splits no session."""
    where = filters.where(offset=keep or 0)
    if bool(named) == (filters != Filters() or keep is not None):
        raise UsageError("Either name the runs to delete, or give a filter such as --older-than 30d or --keep 1000")
    with opened(store) as runs:
        doomed, spared = (_by_name(named, runs), 0) if named else _prunable(where, runs)
        what = f"{counted(len(doomed), 'run')} from {runs}"
        if spared:
            remark(f"Keeping {counted(spared, 'run')}: paused, unfinished, or in a session that has other runs.")
        if dry_run:
            print_table(doomed)
            remark(f"Would delete {what}.")
            return
        if doomed and not yes:
            if not sys.stdin.isatty():
                raise UsageError(f"This would delete {what}. Add --yes to do it, or --dry-run to list them")
            typer.confirm(printable(f"Delete {what}?"), abort=True, err=True)
        runs.delete(*(run.run_id for run in doomed))
    remark(f"Deleted {what}.")


def _by_name(names: Iterable[str], store: Store) -> list[RunSummary]:
    found = {}
    for name in names:
        run_id = find_run(name, store).run_id
        if not (stored := [run for run in store.runs(RunFilter(id_prefix=run_id)) if run.run_id == run_id]):
            raise UsageError(f"The run in {name} is not in {store}")
        found[run_id] = stored[0]
    return list(found.values())


def _prunable(where: RunFilter, store: Store) -> tuple[list[RunSummary], int]:
    """The runs that match and that nothing still needs, and how many others match."""
    matching = store.runs(where)
    over = {run.run_id: run for run in matching if where.status or run.status not in _MAY_GO_ON}
    sessions = {run.session_id for run in over.values() if run.session_id}
    # A session's later turns are built on the earlier ones.
    runs = store.runs() if sessions else []
    needed = {run.session_id for run in runs if run.session_id and not run.parent_run_id and run.run_id not in over}
    doomed = [run for run in over.values() if run.parent_run_id or run.session_id not in needed]
    return doomed, len(matching) - len(doomed)
