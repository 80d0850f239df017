"""A store of JSON Lines files, one for each run, just as `state.save` writes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from toten.errors import TraceError, UsageError
from toten.trace.events import RunStarted
from toten.trace.lines import decode, is_whole, split
from toten.trace.store import RunFilter, RunSummary, Store, Superseded
from toten.trace.summary import Summariser

try:
    import fcntl
except ImportError:
    raise UsageError('A folder store needs POSIX file locks; on Windows, use a file such as "runs.db"') from None

_REMEMBERED_RUNS = 10_000


class FolderStore(Store):
    """It has no index, so a list of runs reads the first line of every file."""

    needs_loop_thread = False

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()
        self._ends: dict[str, tuple[int, int]] = {}
        """The events and bytes in each file after the last append, which spare the next one a count."""

    def __str__(self) -> str:
        return str(self.path)

    def append(self, run_id: str, sequence: int, line: bytes, summary: RunSummary | None) -> None:
        try:
            if not sequence:
                self.path.mkdir(0o700, parents=True, exist_ok=True)
            with self._opened(run_id, os.O_RDWR | (0 if sequence else os.O_CREAT)) as file:
                known = self._ends.pop(run_id, None) == (sequence, file.seek(0, os.SEEK_END))
                if not known and _mend(file) != sequence:
                    raise Superseded(run_id)
                file.write(line + b"\n")
                if len(self._ends) > _REMEMBERED_RUNS:
                    self._ends.clear()
                self._ends[run_id] = (sequence + 1, file.tell())
        except OSError as error:
            if sequence and isinstance(error, FileNotFoundError):
                raise Superseded(run_id) from None
            raise self._failure("write to", error) from error

    def lines(self, run_id: str, start: int = 0) -> list[bytes]:
        try:
            if not os.path.isfile(self._file(run_id)):
                return []
            with self._opened(run_id, os.O_RDONLY) as file:
                content = file.read()
        except OSError as error:
            raise self._failure("read", error) from error
        return [line.strip() for line in split(content, self._file(run_id)) if line.strip()][start:]

    def runs(self, where: RunFilter | None = None) -> list[RunSummary]:
        where = where or RunFilter()
        begun = sorted(filter(where.fits_start, self._beginnings()), key=lambda run: run.started, reverse=True)
        whole = (Summariser(events).summary for run in begun if (events := self.events(run.run_id)))
        return list(islice(filter(where.fits_work, whole), where.offset, where.stop))

    def delete(self, *run_ids: str) -> None:
        try:
            for run_id in run_ids:
                self._file(run_id).unlink(missing_ok=True)
        except OSError as error:
            raise self._failure("delete from", error) from error

    def _beginnings(self) -> Iterator[RunSummary]:
        """Each run as it began. A file that is no trace, or does not bear its run's name, is someone else's."""
        for path in self.path.glob("*.jsonl"):
            try:
                with path.open("rb") as file:
                    first = file.readline()
            except FileNotFoundError:
                continue
            except OSError as error:
                raise self._failure("read", error) from error
            if b'"run_started"' in first and first.endswith(b"\n"):
                (started,) = decode(split(first, path), str(path))
                if isinstance(started, RunStarted) and self._file(started.run_id) == path:
                    yield Summariser([started]).summary

    def _file(self, run_id: str) -> Path:
        return self.path / f"{quote(run_id, safe='', errors='backslashreplace')}.jsonl"

    @contextmanager
    def _opened(self, run_id: str, flags: int) -> Iterator[BinaryIO]:
        descriptor = os.open(self._file(run_id), flags, 0o600)
        with open(descriptor, "r+b" if flags & os.O_RDWR else "rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX if flags & os.O_RDWR else fcntl.LOCK_SH)
            yield file

    def _failure(self, verb: str, error: OSError) -> TraceError:
        return TraceError(f"Cannot {verb} the store {self}: {error.strerror}")


def _mend(file: BinaryIO) -> int:
    """Make the file end in a line end, at the cost of a line that a crash cut short, and count its events."""
    file.seek(0)
    *lines, last = file.read().split(b"\n")
    if is_whole(last):
        file.write(b"\n")
        lines.append(last)
    else:
        file.truncate(file.seek(-len(last), os.SEEK_END))
    return sum(1 for line in lines if line.strip())
