"""A store in a PostgreSQL database, which many machines can share."""

import os
import threading
from collections.abc import Sequence
from typing import Any

from toten.errors import TraceError, UsageError, missing_extra
from toten.trace.secrets import protect_key
from toten.trace.store import RunSummary, Superseded
from toten.trace.stores.sql import CHANGING, FIXED, INDEXES, LAYOUT, SqlStore, changing, fixed, storable

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError:
    raise missing_extra("postgres", "A PostgreSQL store") from None

_DEFAULTS: dict[str, Any] = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "application_name": "toten"}
_SETUP_LOCK = int.from_bytes(b"toten")
_TABLES = (
    """CREATE TABLE toten_runs (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, run_id text COLLATE "C" NOT NULL UNIQUE,
        correlation_id text NOT NULL, parent_run_id text, session_id text,
        started bigint NOT NULL, status text NOT NULL, tools text NOT NULL, words text NOT NULL, summary bytea NOT NULL
    )""",
    """CREATE TABLE toten_events (
        run bigint REFERENCES toten_runs ON DELETE CASCADE, sequence integer, line bytea NOT NULL,
        PRIMARY KEY (run, sequence))""",
    *INDEXES,
    f"CREATE TABLE toten_layout AS SELECT {LAYOUT} AS version",
)
# Each append is one statement, so a worker that freezes or dies holds no lock.
_BEGIN_RUN = f"""WITH run AS (
    INSERT INTO toten_runs ({FIXED}, {CHANGING}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number)
    INSERT INTO toten_events SELECT number, 0, ? FROM run RETURNING run"""
_OF_RUN = "FROM toten_events WHERE run = (SELECT number FROM toten_runs WHERE run_id = ?)"
_NEXT_EVENT = f"INSERT INTO toten_events SELECT run, sequence + 1, ? {_OF_RUN} AND sequence = ? RETURNING run"
_NEXT_WITH_SUMMARY = f"""WITH event AS ({_NEXT_EVENT})
    UPDATE toten_runs SET ({CHANGING}) = (?, ?, ?, ?) WHERE number = (SELECT run FROM event) RETURNING number"""


class Unreachable(TraceError):
    """There is no connection to the database, so the same request may work later."""


class PostgresStore(SqlStore):
    """Makes its three tables on first use. A connection that the server dropped is opened again."""

    contains = "strpos"

    def __init__(self, url: str) -> None:
        try:
            self._settings: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except psycopg.Error:  # its message would quote the password
            raise UsageError("A PostgreSQL URL reads postgresql://user:password@host:port/database") from None
        protect_key(self._settings.get("password"))
        self._lock = threading.Lock()
        # A connection must be neither used nor closed on the other side of a fork, so each process has its own.
        self._connections: dict[int, psycopg.Connection[Any]] = {}

    def __str__(self) -> str:
        place = ":".join(self._settings[part] for part in ("host", "port") if part in self._settings)
        return f"postgresql://{place}/{self._settings.get('dbname', '')}"

    def append(self, run_id: str, sequence: int, line: bytes, summary: RunSummary | None) -> None:
        query, values = _NEXT_EVENT, [line, run_id, sequence - 1]
        if summary and sequence:
            query, values = _NEXT_WITH_SUMMARY, [*values, *changing(summary)]
        elif summary:
            query, values = _BEGIN_RUN, [*fixed(summary), *changing(summary), line]
        # A second try finds its own line there if only the server's answer to the first was lost.
        if not self.query("write to", query, values) and self.lines(run_id, sequence) != [line]:
            raise Superseded(run_id)

    def lines(self, run_id: str, start: int = 0) -> list[bytes]:
        return self.read(f"SELECT line {_OF_RUN} AND sequence >= ? ORDER BY sequence", (storable(run_id), start))

    def read(self, query: str, values: Sequence[object]) -> list[Any]:
        return [row[0] for row in self.query("read", query, values)]

    def delete(self, *run_ids: str) -> None:
        query = "DELETE FROM toten_runs WHERE run_id = ANY(?) RETURNING number"
        self.query("delete from", query, [[storable(run_id) for run_id in run_ids]])

    def close(self) -> None:
        with self._lock:
            if db := self._connections.pop(os.getpid(), None):
                db.close()

    def query(self, verb: str, query: str, values: Sequence[object]) -> list[tuple[Any, ...]]:
        """The rows of one statement, and none where a key is taken or its run is gone. It may be sent twice."""
        with self._lock:
            while True:
                kept = self._connections.get(os.getpid())
                try:
                    cursor = (kept or self._connect()).execute(query.replace("?", "%s"), values, binary=True)
                    return cursor.fetchall() if cursor.rownumber is not None else []
                except psycopg.IntegrityError:
                    return []
                except psycopg.Error as error:
                    if not (kept and kept.closed):
                        db = self._connections.get(os.getpid())
                        kind = TraceError if db and not db.closed else Unreachable
                        raise kind(f"Cannot {verb} the store {self}: {' '.join(str(error).split())}") from None
                    del self._connections[os.getpid()]

    def _connect(self) -> psycopg.Connection[Any]:
        db = psycopg.connect(autocommit=True, **self._settings)
        try:
            if not _has_tables(db):
                db.execute("SELECT pg_advisory_lock(%s)", [_SETUP_LOCK])
                with db.transaction():
                    for statement in () if _has_tables(db) else _TABLES:
                        db.execute(statement)
                db.execute("SELECT pg_advisory_unlock(%s)", [_SETUP_LOCK])
            self.require_layout(db.execute("SELECT version FROM toten_layout").fetchall()[0][0])
        except BaseException:
            db.close()
            raise
        self._connections[os.getpid()] = db
        return db


def _has_tables(db: psycopg.Connection[Any]) -> bool:
    return db.execute("SELECT to_regclass('toten_layout')").fetchall()[0][0] is not None
