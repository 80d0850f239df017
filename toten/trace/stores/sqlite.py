"""A store in one SQLite file."""

import os
import sqlite3
import threading
import time
import weakref
from _thread import LockType
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toten.errors import TraceError
from toten.trace.store import RunSummary, Superseded
from toten.trace.stores.sql import CHANGING, FIXED, INDEXES, LAYOUT, SqlStore, changing, fixed, storable

BUSY_SECONDS = 30
_APPLICATION_ID = int.from_bytes(b"totn")
_DELETED_AT_ONCE = 500

# An event's key is its run's number in the high 32 bits and its sequence number in the low ones. That keeps a run
# together, and lets an append touch one page and no index. A run's number is never used again.
_TABLES = (
    """CREATE TABLE toten_runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, run_id TEXT NOT NULL UNIQUE, correlation_id TEXT NOT NULL,
        parent_run_id TEXT, session_id TEXT, started INTEGER NOT NULL,
        status TEXT NOT NULL, tools TEXT NOT NULL, words TEXT NOT NULL, summary BLOB NOT NULL)""",
    "CREATE TABLE toten_events (key INTEGER PRIMARY KEY, line BLOB NOT NULL)",
    *INDEXES,
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {LAYOUT}",
)
_FIRST_KEY = "(SELECT number << 32 FROM toten_runs WHERE run_id = ?1)"
_OF_RUN = f"key BETWEEN {_FIRST_KEY} + ?2 AND {_FIRST_KEY} + 0xFFFFFFFF"
_BEGIN_RUN = f"INSERT INTO toten_runs ({FIXED}, {CHANGING}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
_FIRST_EVENT = f"INSERT INTO toten_events VALUES ({_FIRST_KEY}, ?2)"
# With no event before it there is no line, which NOT NULL refuses just as the key refuses a second writer.
_NEXT_EVENT = f"""INSERT INTO toten_events VALUES (
    {_FIRST_KEY} + ?2, (SELECT ?3 FROM toten_events WHERE key = {_FIRST_KEY} + ?2 - 1))"""
_UPDATE_RUN = f"UPDATE toten_runs SET ({CHANGING}) = (?, ?, ?, ?) WHERE run_id = ?"


class SqliteStore(SqlStore):
    """Serves the processes of one machine. With `fsync`, each event survives a power cut too, at a disk's pace."""

    needs_loop_thread = False
    contains = "instr"

    def __init__(self, path: str | os.PathLike[str], *, fsync: bool = False) -> None:
        self.path = Path(path).expanduser().absolute()
        self._fsync = fsync
        self._lock = threading.Lock()
        # A connection must be neither used nor closed on the other side of a fork, so each process has its own.
        self._connections: dict[int, sqlite3.Connection] = {}
        weakref.finalize(self, _close, self._connections, self._lock)

    def __str__(self) -> str:
        return str(self.path)

    def append(self, run_id: str, sequence: int, line: bytes, summary: RunSummary | None) -> None:
        try:
            with self._lock:
                db = self._connections.get(os.getpid()) or self._connect()
                if summary is None:
                    db.execute(_NEXT_EVENT, (run_id, sequence, line))
                    return
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    if sequence:
                        db.execute(_NEXT_EVENT, (run_id, sequence, line))
                        db.execute(_UPDATE_RUN, (*changing(summary), run_id))
                    else:
                        db.execute(_BEGIN_RUN, (*fixed(summary), *changing(summary)))
                        db.execute(_FIRST_EVENT, (run_id, line))
        except sqlite3.IntegrityError:
            raise Superseded(run_id) from None
        except (sqlite3.Error, OSError) as error:
            raise self._failure("write to", error) from error

    def lines(self, run_id: str, start: int = 0) -> list[bytes]:
        return self.read(f"SELECT CAST(line AS BLOB) FROM toten_events WHERE {_OF_RUN}", (storable(run_id), start))

    def read(self, query: str, values: Sequence[object]) -> list[Any]:
        try:
            with self._lock:
                db = self._existing()
                return [row[0] for row in db.execute(query, values)] if db else []
        except (sqlite3.Error, OSError) as error:
            raise self._failure("read", error) from error

    def delete(self, *run_ids: str) -> None:
        try:
            # In portions, so that live runs can write in between.
            for at in range(0, len(run_ids), _DELETED_AT_ONCE):
                self._delete([storable(run_id) for run_id in run_ids[at : at + _DELETED_AT_ONCE]])
            self._shrink()
        except (sqlite3.Error, OSError) as error:
            raise self._failure("delete from", error) from error

    def close(self) -> None:
        _close(self._connections, self._lock)

    def _delete(self, run_ids: Sequence[object]) -> None:
        with self._lock:
            if db := self._existing():
                with db:
                    db.execute("BEGIN IMMEDIATE")
                    db.executemany(f"DELETE FROM toten_events WHERE {_OF_RUN}", [(each, 0) for each in run_ids])
                    db.executemany("DELETE FROM toten_runs WHERE run_id = ?", [(each,) for each in run_ids])

    def _shrink(self) -> None:
        with self._lock, suppress(sqlite3.OperationalError):  # a busy or full disk; the free pages get used anyway
            if db := self._existing():
                if _pragma(db, "freelist_count") * 2 > _pragma(db, "page_count"):
                    db.execute("VACUUM")
                db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _existing(self) -> sqlite3.Connection | None:
        return self._connections.get(os.getpid()) or (self._connect() if self.path.exists() else None)

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
        # Reading a write-ahead log needs a file beside it. Where none can be made, nobody can be writing either.
        frozen = not os.access(self.path.parent, os.W_OK) and not Path(f"{self.path}-wal").exists()
        address = self.path.as_uri() + ("?immutable=1" if frozen else "")
        db = sqlite3.connect(address, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        try:
            self._prepare(db)
        except BaseException:
            db.close()
            raise
        self._connections[os.getpid()] = db
        return db

    def _prepare(self, db: sqlite3.Connection) -> None:
        db.execute(f"PRAGMA synchronous = {'FULL' if self._fsync else 'NORMAL'}")
        db.execute("PRAGMA secure_delete = ON")
        if not self._has_tables(db):
            _use_write_ahead_log(db)
            with db:
                db.execute("BEGIN IMMEDIATE")
                for statement in () if self._has_tables(db) else _TABLES:
                    db.execute(statement)
        self.require_layout(_pragma(db, "user_version"))

    def _has_tables(self, db: sqlite3.Connection) -> bool:
        owner, tables = db.execute(
            "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
        ).fetchone()
        if tables and owner != _APPLICATION_ID:
            raise TraceError(f"{self} is another program's database; give the store a file of its own")
        return bool(tables)

    def _failure(self, verb: str, error: Exception) -> TraceError:
        return TraceError(f"Cannot {verb} the store {self}: {getattr(error, 'strerror', None) or error}")


def _close(connections: dict[int, sqlite3.Connection], lock: LockType) -> None:
    with lock:
        if db := connections.pop(os.getpid(), None):
            db.close()


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """SQLite does not wait for its turn at this, so processes that make a store together must."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)
