"""`toten trace list`."""

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated

from pydantic_core import to_json
from typer import Option

from toten.cli import options
from toten.cli.trace.selection import Filters, opened
from toten.trace.figures import dollars, seconds
from toten.trace.summary import UNFINISHED, RunSummary
from toten.trace.terminal import one_line, remark
from toten.types import Status

_HEADINGS = ("RUN", "STARTED", "STATUS", "TIME", "TOKENS", "COST")
_FIGURES_FROM = 3


def list_runs(
    filters: Filters,
    limit: Annotated[int, Option("--limit", "-n", min=0, help="How many to list, or 0 for all.")] = 20,
    store: options.Store = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON object for each run, one a line.")] = False,
) -> None:
    """List runs, newest first."""
    where = filters.where(limit=limit + 1 if limit else None)
    with opened(store) as runs:
        found = runs.runs(where)
    (_print_json if as_json else print_table)(found[: limit or None])
    if not found:
        remark(f"No runs {'yet' if filters == Filters() else 'match'} in {runs}.")
        if where.status == Status.FAILED:
            remark("Only a run that raised an error has failed. Try impossible, max_iterations, stalled or limit.")
    elif limit and found[limit:]:
        remark(f"These are the newest {limit:,}; --limit 0 lists all.")


def print_table(runs: Sequence[RunSummary]) -> None:
    if not runs:
        return
    rows = [_HEADINGS, *map(_cells, runs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = shutil.get_terminal_size().columns - sum(widths) - 2 * len(widths) if sys.stdout.isatty() else 200
    for row, goal in zip(rows, ["GOAL", *map(_goal, runs)], strict=True):
        cells = (
            cell.ljust(widths[at]) if at < _FIGURES_FROM else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        print(*cells, one_line(goal, max(room, 20)), sep="  ")


def _print_json(runs: Sequence[RunSummary]) -> None:
    names = [field.name for field in fields(RunSummary)]
    for run in runs:
        print(to_json({name: getattr(run, name) for name in names}, ensure_ascii=True).decode())


def _cells(run: RunSummary) -> tuple[str, ...]:
    tokens, cost = (run.usage.total_tokens, run.usage.cost) if run.usage else (None, None)
    return (
        _short(run.run_id),
        f"{run.started.astimezone():%Y-%m-%d %H:%M}",
        run.status or UNFINISHED,
        "-" if run.seconds is None else seconds(run.seconds),
        "-" if tokens is None else f"{tokens:,}",
        "-" if cost is None else dollars(cost),
    )


def _short(run_id: str) -> str:
    """A prefix names a run, and ten random digits are enough among millions."""
    return run_id[:10] if re.fullmatch(r"[0-9a-f]{24,}", run_id) else one_line(run_id)


def _goal(run: RunSummary) -> str:
    if run.parent_run_id:
        return f"[fork of {_short(run.parent_run_id)}] {run.goal}"
    return f"[session {run.session_id}] {run.goal}" if run.session_id else run.goal
