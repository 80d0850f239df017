"""`Board`: the batches under way, their rows and the workers, in tables beside the traces.

Each change is one statement, which can be sent twice, so a process that freezes or dies holds no lock. All times are
the database's, so the machines' clocks need not agree.
"""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from toten.errors import UsageError
from toten.evals.budget import Spent
from toten.evals.cluster.assignment import Assignment, Terms
from toten.evals.fingerprint import Fingerprint, digest
from toten.evals.results import RowResult
from toten.trace.store import Store
from toten.trace.stores.postgres import PostgresStore
from toten.types import Status

ANNOUNCE_SECONDS = 2
"""How often a worker says that it is there."""

_BYTES_IN_A_STATEMENT = 2**20
_RESULTS_IN_A_STATEMENT = 500
_TABLES = """DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('toten_board'));
    IF EXISTS (SELECT FROM pg_tables WHERE tablename = 'toten_board' AND schemaname = current_schema()) THEN
        RETURN;
    END IF;
    CREATE TABLE toten_batches (
        id text PRIMARY KEY, terms bytea NOT NULL, size integer NOT NULL, began timestamptz NOT NULL DEFAULT now(),
        cost float8, tokens bigint, approved_run text, stopped text);
    CREATE TABLE toten_rows (
        batch text, position integer, assignment bytea NOT NULL, PRIMARY KEY (batch, position),
        holder text, held_until timestamptz NOT NULL DEFAULT '-infinity', tries integer NOT NULL DEFAULT 0,
        result bytea, collected boolean NOT NULL DEFAULT false);
    CREATE INDEX toten_rows_to_collect ON toten_rows (batch) WHERE result IS NOT NULL AND NOT collected;
    CREATE TABLE toten_workers (name text PRIMARY KEY, traits text NOT NULL, seen timestamptz NOT NULL);
    CREATE TABLE toten_board AS SELECT gen_random_uuid()::text AS id;
END $$"""
_ROW = "batch = ? AND position = ? AND result IS NULL"
_UNTIL = "held_until = now() + make_interval(secs => ?)"
_LONG_AGO = f"now() - interval '{5 * ANNOUNCE_SECONDS} seconds'"


@dataclass(frozen=True)
class Posted:
    """A batch as it stands."""

    terms: Terms
    size: int
    spent: Spent
    approved_run: str | None
    stopped: str | None


@dataclass(frozen=True)
class Lease:
    """One try's hold on a row. Only the latest holder can give the row its result."""

    batch: str
    position: int
    holder: str
    seconds: float


class Board:
    """`id` tells this database from any other, under whatever address it is reached."""

    def __init__(self, store: Store | None) -> None:
        if not isinstance(store, PostgresStore):
            raise UsageError("Workers share their traces through PostgreSQL; give --store postgresql://HOST/DATABASE")
        self._store = store
        self._ask(_TABLES)
        self.id: str = self._ask("SELECT id FROM toten_board")[0][0]

    def queue(self, traits: Fingerprint) -> str:
        """The task queue of the workers that have these traits, and this database."""
        return f"toten-{digest(self.id, traits)}"

    def post(self, batch: str, terms: Terms, rows: Iterable[Assignment], spent: Spent, approved: str | None) -> None:
        """The batch itself is written last, so that one which is there has all its rows."""
        size = 0
        for lines in _bundled(rows):
            self._ask(
                """INSERT INTO toten_rows (batch, position, assignment) SELECT ?, ? + number - 1, line
                FROM unnest(?::bytea[]) WITH ORDINALITY AS given (line, number) ON CONFLICT DO NOTHING""",
                *(batch, size, lines),
            )
            size += len(lines)
        self._ask(
            "INSERT INTO toten_batches (id, terms, size, cost, tokens, approved_run) VALUES (?, ?, ?, ?, ?, ?)",
            *(batch, terms.model_dump_json().encode(), size, spent.cost, spent.tokens, approved),
        )

    def find(self, batch: str) -> Posted | None:
        columns = "terms, size, cost, tokens, extract(epoch FROM now() - began)::float8, approved_run, stopped"
        for terms, size, cost, tokens, age, *rest in self._ask(
            f"SELECT {columns} FROM toten_batches WHERE id = ?", batch
        ):
            return Posted(Terms.model_validate_json(terms), size, Spent(cost, tokens, time.monotonic() - age), *rest)
        return None

    def batches(self) -> dict[str, Fingerprint]:
        """The traits of each batch that has not been stopped."""
        found = self._ask("SELECT id, terms FROM toten_batches WHERE stopped IS NULL")
        return {batch: json.loads(terms)["traits"] for batch, terms in found}

    def stop(self, batch: str, reason: str) -> None:
        """Let no further row begin."""
        self._ask("UPDATE toten_batches SET stopped = ? WHERE id = ? AND stopped IS NULL", reason, batch)

    def remove(self, batch: str) -> None:
        self._ask("DELETE FROM toten_batches WHERE id = ?", batch)
        self._ask("DELETE FROM toten_rows WHERE batch = ?", batch)

    def claim(self, lease: Lease) -> tuple[Assignment, int] | None:
        """The row, and which try at it this is, unless it has a result or a holder, or its batch has stopped."""
        for line, tries in self._ask(
            f"""UPDATE toten_rows SET holder = ?, {_UNTIL}, tries = tries + 1
            WHERE {_ROW} AND (held_until < now() OR holder = ?)
            AND EXISTS (SELECT FROM toten_batches WHERE id = batch AND stopped IS NULL)
            RETURNING assignment, tries""",
            *(lease.holder, lease.seconds, lease.batch, lease.position, lease.holder),
        ):
            return Assignment.model_validate_json(line), tries
        return None

    def renew(self, lease: Lease) -> None:
        query = f"UPDATE toten_rows SET {_UNTIL} WHERE {_ROW} AND holder = ?"
        self._ask(query, lease.seconds, lease.batch, lease.position, lease.holder)

    def release(self, lease: Lease) -> None:
        """Give a row back. The try does not count, since it is not the row that failed."""
        query = f"UPDATE toten_rows SET holder = NULL, held_until = '-infinity', tries = tries - 1 WHERE {_ROW}"
        self._ask(f"{query} AND holder = ?", lease.batch, lease.position, lease.holder)

    def settle(self, lease: Lease, result: RowResult, spent: Spent) -> bool:
        """Give a row its result, and add to what the batch has spent. False unless the lease is still the latest."""
        approved = result.run_id if result.status is Status.APPROVED else None
        settled = self._ask(
            f"""WITH settled AS (UPDATE toten_rows SET result = ? WHERE {_ROW} AND holder = ? RETURNING batch)
            UPDATE toten_batches SET cost = cost + ?, tokens = tokens + ?, approved_run = coalesce(approved_run, ?)
            WHERE id = (SELECT batch FROM settled) RETURNING 1""",
            *(result.model_dump_json().encode(), lease.batch, lease.position, lease.holder),
            *(spent.cost, spent.tokens, approved),
        )
        return bool(settled)

    def is_open(self, lease: Lease) -> bool:
        """Whether the row still needs a result."""
        return bool(self._ask(f"SELECT 1 FROM toten_rows WHERE {_ROW}", lease.batch, lease.position))

    def is_busy(self, batch: str) -> bool:
        """Whether a worker is at any of the batch's rows."""
        query = "SELECT 1 FROM toten_rows WHERE batch = ? AND result IS NULL AND held_until > now() LIMIT 1"
        return bool(self._ask(query, batch))

    def results(self, batch: str) -> Iterator[RowResult]:
        """The results that have not been collected. One counts as collected only after the caller has had it."""
        query = "SELECT position, result FROM toten_rows WHERE batch = ? AND result IS NOT NULL AND NOT collected"
        while found := self._ask(f"{query} LIMIT {_RESULTS_IN_A_STATEMENT}", batch):
            yield from (RowResult.model_validate_json(result) for _, result in found)
            positions = [position for position, _ in found]
            self._ask("UPDATE toten_rows SET collected = true WHERE batch = ? AND position = ANY(?)", batch, positions)

    def rewind(self, batch: str) -> None:
        """Have `results` give all of them again."""
        self._ask("UPDATE toten_rows SET collected = false WHERE batch = ? AND collected", batch)

    def announce(self, name: str, traits: Fingerprint) -> None:
        query = "INSERT INTO toten_workers VALUES (?, ?, now()) ON CONFLICT (name) DO UPDATE SET (traits, seen) = "
        self._ask(f"{query} (excluded.traits, now())", name, json.dumps(traits))

    def leave(self, name: str) -> None:
        self._ask(f"DELETE FROM toten_workers WHERE name = ? OR seen < {_LONG_AGO}", name)

    def workers(self) -> dict[str, Fingerprint]:
        """The traits of each worker that has been heard from lately."""
        found = self._ask(f"SELECT name, traits FROM toten_workers WHERE seen > {_LONG_AGO} ORDER BY name")
        return {name: json.loads(traits) for name, traits in found}

    def _ask(self, query: str, *values: object) -> list[tuple[Any, ...]]:
        return self._store.query("use", query, values)


def _bundled(rows: Iterable[Assignment]) -> Iterator[list[bytes]]:
    bundle: list[bytes] = []
    size = 0
    for row in rows:
        bundle.append(row.model_dump_json().encode())
        if (size := size + len(bundle[-1])) >= _BYTES_IN_A_STATEMENT:
            yield bundle
            bundle, size = [], 0
    yield bundle
