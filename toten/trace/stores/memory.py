"""A store that lasts as long as the process."""

import threading

from toten.trace.store import RunFilter, RunSummary, Store, Superseded


class MemoryStore(Store):
    """Holds the same lines as any other store, so a run resumes from it just as it would from disk."""

    needs_loop_thread = False

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lines: dict[str, list[bytes]] = {}
        self._summaries: dict[str, RunSummary] = {}

    def __str__(self) -> str:
        return "memory"

    def append(self, run_id: str, sequence: int, line: bytes, summary: RunSummary | None) -> None:
        with self._lock:
            if len(self._lines.get(run_id, ())) != sequence:
                raise Superseded(run_id)
            self._lines.setdefault(run_id, []).append(line)
            if summary:
                self._summaries[run_id] = summary

    def lines(self, run_id: str, start: int = 0) -> list[bytes]:
        return self._lines.get(run_id, [])[start:]

    def runs(self, where: RunFilter | None = None) -> list[RunSummary]:
        where = where or RunFilter()
        with self._lock:
            found = [run for run in self._summaries.values() if where.fits_start(run) and where.fits_work(run)]
        return sorted(found, key=lambda run: run.started)[::-1][where.offset : where.stop]

    def delete(self, *run_ids: str) -> None:
        with self._lock:
            for run_id in run_ids:
                self._lines.pop(run_id, None)
                self._summaries.pop(run_id, None)
