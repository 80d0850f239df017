"""Shows a batch on standard error as it goes: a bar on a terminal, and a line now and then in a pipe."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from toten.evals.batch import Tally
from toten.trace.figures import dollars

_LINE_EVERY_SECONDS = 10


@contextmanager
def showing(tally: Tally, notes: Iterable[str], visible: bool) -> Iterator[None]:
    """Show the notes, and then the tally for as long as the block lasts."""
    if not visible:
        yield
        return
    for note in notes:
        say(note)
    with _bar(tally) if sys.stderr.isatty() else _lines(tally):
        yield


def say(note: str) -> None:
    print(note, file=sys.stderr, flush=True)


def status(tally: Tally) -> str:
    """Such as `120/400 rows · 81% pass · $0.42 · 0:03:10 left`."""
    parts = [f"{tally.done:,}/{tally.total:,} rows"]
    if tally.scorable:
        parts.append(f"{tally.passed / tally.scorable:.0%} pass")
    if tally.errors:
        parts.append(f"{tally.errors:,} errored")
    if tally.spent.cost is not None:
        parts.append(dollars(tally.spent.cost))
    elif tally.spent.tokens is not None:
        parts.append(f"{tally.spent.tokens:,} tokens")
    if (ran := tally.done - tally.reused) > 0:
        left = (time.monotonic() - tally.spent.began) / ran * (tally.total - tally.done)
        parts.append(f"{timedelta(seconds=round(left))} left")
    return " · ".join(parts)


@contextmanager
def _bar(tally: Tally) -> Iterator[None]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table

    def line() -> Table:
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(tally.total, tally.done, width=24), status(tally))
        return grid

    with Live(console=Console(stderr=True), transient=True, get_renderable=line, redirect_stdout=False):
        yield


@contextmanager
def _lines(tally: Tally) -> Iterator[None]:
    over = threading.Event()

    def report() -> None:
        while not over.wait(_LINE_EVERY_SECONDS):
            say(status(tally))

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        over.set()
