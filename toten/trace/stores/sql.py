"""What the SQLite and PostgreSQL stores share: the table of runs, and the queries over it."""

from abc import abstractmethod
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from toten.errors import TraceError
from toten.trace.store import RunFilter, RunSummary, Store
from toten.trace.summary import UNFINISHED

LAYOUT = 1
"""The version of the tables, as opposed to that of the events in them."""

INDEXES = (
    "CREATE INDEX toten_runs_by_start ON toten_runs (started)",
    "CREATE INDEX toten_runs_by_correlation ON toten_runs (correlation_id, started)",
    "CREATE INDEX toten_runs_by_parent ON toten_runs (parent_run_id, started) WHERE parent_run_id IS NOT NULL",
    "CREATE INDEX toten_runs_by_session ON toten_runs (session_id, started) WHERE session_id IS NOT NULL",
)
FIXED = "run_id, correlation_id, parent_run_id, session_id, started"
CHANGING = "status, tools, words, summary"

_EPOCH = datetime.fromtimestamp(0, UTC)
_NO_LIMIT = 2**62


class SqlStore(Store):
    """A store whose summaries are the rows of `toten_runs`."""

    contains: str
    """The database's function for where one text is found in another."""

    @abstractmethod
    def read(self, query: str, values: Sequence[object]) -> list[Any]:
        """The first column of each row, for a query that has `?` in place of each value."""

    def runs(self, where: RunFilter | None = None) -> list[RunSummary]:
        where = where or RunFilter()
        conditions: dict[str, object] = {
            **{f"{name} = ?": value for name, value in where.exact.items()},
            "run_id >= ?": where.id_prefix,
            "run_id < ?": None if where.id_prefix is None else f"{where.id_prefix}\U0010ffff",
            "status = ?": where.status,
            "started >= ?": where.since and _microseconds(where.since),
            "started < ?": where.until and _microseconds(where.until),
            f"{self.contains}(tools, ?) > 0": None if where.tool is None else _listed([where.tool]),
            f"{self.contains}(words, ?) > 0": where.text and where.text.casefold(),
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        query = f"SELECT summary FROM toten_runs WHERE {' AND '.join(given) or 'TRUE'}"
        limit = _NO_LIMIT if where.limit is None else min(where.limit, _NO_LIMIT)
        values = [*map(storable, given.values()), limit, min(where.offset, _NO_LIMIT)]
        rows = self.read(f"{query} ORDER BY started DESC, number DESC LIMIT ? OFFSET ?", values)
        try:
            return [_adapter().validate_json(row) for row in rows]
        except ValueError:
            raise TraceError(f"The list of runs in {self} is damaged") from None

    def require_layout(self, layout: int) -> None:
        """Refuse tables that a later release made."""
        if layout > LAYOUT:
            raise TraceError(f"The store {self} has format version {layout}; upgrade toten, which reads {LAYOUT}")


def fixed(run: RunSummary) -> tuple[object, ...]:
    """The values of the `FIXED` columns."""
    ids = map(storable, (run.run_id, run.correlation_id, run.parent_run_id, run.session_id))
    return *ids, _microseconds(run.started)


def changing(run: RunSummary) -> tuple[object, ...]:
    """The values of the `CHANGING` columns."""
    summary = _adapter().dump_json(run, exclude_defaults=True)
    return str(run.status or UNFINISHED), storable(_listed(run.tools)), storable(run.words), summary


def storable(value: object) -> object:
    """A text column holds neither NUL nor half a surrogate pair, so those are spelled out."""
    return value.replace("\0", "\\0").encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _listed(names: Sequence[str]) -> str:
    return "\n".join(["", *names, ""])


def _microseconds(time: datetime) -> int:
    return ((time if time.tzinfo else time.astimezone()) - _EPOCH) // timedelta(microseconds=1)


@cache
def _adapter() -> TypeAdapter[RunSummary]:
    return TypeAdapter(RunSummary)
