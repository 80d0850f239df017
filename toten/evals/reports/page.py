"""`report.html`, and the pages of traces that its rows open. They need no server and no network."""

import heapq
import math
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from toten.errors import TraceError
from toten.evals.evaluation import Evaluation
from toten.evals.folder import Folder
from toten.evals.reports import text
from toten.evals.results import Outcome, RowResult
from toten.trace import figures, viewer
from toten.trace.atomic import replacing
from toten.trace.state import AgentLoopState
from toten.trace.values import as_text

if TYPE_CHECKING:
    from jinja2 import Environment

MOST_ROWS = 2_000
_TRACES_A_PAGE = 25
_EVENTS_A_PAGE = 20_000
_BARS = 24


def write_page(evaluation: Evaluation, folder: Folder) -> None:
    """A large batch lists only `MOST_ROWS` rows, and those that did not pass come first."""
    latencies = array("d")

    def urgency(result: RowResult) -> int:
        if result.outcome is not Outcome.ERROR:
            latencies.append(result.seconds)
        return {Outcome.PASSED: 2, Outcome.UNSCORED: 1}.get(result.outcome, 0)

    rows = heapq.nsmallest(MOST_ROWS, evaluation, key=urgency)
    links = _write_traces(evaluation, rows, folder)
    page = _templates().get_template("report.html")
    with replacing(folder.report) as file:
        values = {"title": folder.path.name, "rows": rows, "links": links, "bars_of_latency": _histogram(latencies)}
        page.stream(summary=evaluation.summary, **values).dump(file, "utf-8")


def _write_traces(evaluation: Evaluation, rows: Sequence[RowResult], folder: Folder) -> dict[str, str]:
    links: dict[str, str] = {}
    folder.traces.mkdir(0o700, exist_ok=True)
    for number, states in enumerate(_pagefuls(evaluation, rows), 1):
        links |= {state.run_id: f"{folder.traces.name}/{number}.html#{state.run_id}" for state in states}
        with replacing(folder.traces / f"{number}.html") as file:
            file.write(viewer.page(states, back=f"../{folder.report.name}").encode())
    return links


def _pagefuls(evaluation: Evaluation, rows: Sequence[RowResult]) -> Iterator[list[AgentLoopState]]:
    """The rows' traces, as many at a time as a page opens quickly."""
    states: list[AgentLoopState] = []
    for row in rows:
        with suppress(TraceError):  # a row can fail before its run begins
            states.append(evaluation.trace(row))
        if len(states) == _TRACES_A_PAGE or sum(len(state.events) for state in states) >= _EVENTS_A_PAGE:
            yield states
            states = []
    if states:
        yield states


def _histogram(values: Sequence[float]) -> list[tuple[float, float, int]]:
    """Each bar's bounds, and how many values lie between them."""
    if not values:
        return []
    import numpy

    bins = min(_BARS, 2 * math.isqrt(len(values)) + 2)
    counts, edges = numpy.histogram(values, bins, (0, max(values) or 1))
    return [(float(edges[at]), float(edges[at + 1]), int(count)) for at, count in enumerate(counts)]


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__, "pages"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    spellings = (figures.dollars, figures.seconds, figures.tokens, text.interval, text.share, as_text)
    environment.filters.update({each.__name__: each for each in (*spellings, text.some_ks, text.largest_tags)})
    environment.filters.update(count="{:,}".format, percent="{:.1%}".format)
    return environment
