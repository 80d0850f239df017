"""Runs as rows."""

import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import fields

from pydantic_core import to_json

from toten.cli.terminal import one_line
from toten.trace.figures import dollars, seconds
from toten.trace.summary import UNFINISHED, RunSummary

_HEADINGS = ("RUN", "STARTED", "STATUS", "TIME", "TOKENS", "COST")
_FIGURES_FROM = 3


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


def print_json(runs: Sequence[RunSummary]) -> None:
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
