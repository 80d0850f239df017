"""`Ledger`: a batch's results, written as they come, and read back one at a time so that memory stays small."""

import io
import os
import shutil
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from pydantic import ValidationError

from toten.declared import explain
from toten.errors import UsageError
from toten.evals.results import RowResult
from toten.trace.atomic import replacing

Key = tuple[str, int]
"""A goal's id, and the number of the try."""

_KEPT_IN_MEMORY = 2**22


class Ledger:
    """JSON Lines in a file or, with no path, in memory. Of several lines for one row, the last holds."""

    def __init__(self, path: Path | None = None, fresh: bool = False) -> None:
        self.path = path
        self._own: IO[bytes] = io.BytesIO()
        self._offsets: dict[Key, int] = {}
        if path and path.exists() and not fresh:
            self._index(path)

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[RowResult]:
        return map(RowResult.model_validate_json, self._lines(self._offsets))

    def __getitem__(self, key: Key) -> RowResult:
        return RowResult.model_validate_json(*self._lines([key]))

    def get(self, key: Key) -> RowResult | None:
        return self[key] if key in self._offsets else None

    def add(self, result: RowResult) -> None:
        """Append a result, which survives a crash from then on."""
        with self._open("ab") as file:
            self._offsets[result.id, result.repeat] = file.seek(0, os.SEEK_END)
            file.write(result.__pydantic_serializer__.to_json(result) + b"\n")

    def keep(self, keys: Iterable[Key]) -> None:
        """Rewrite the results, all at once, with one line for each of these rows that has one, in this order."""
        kept, offsets = [key for key in keys if key in self._offsets], {}
        if self.path is None:
            self._offsets = {key: self._offsets[key] for key in kept}
            return
        with replacing(self.path) as file:
            for key, line in zip(kept, self._lines(kept), strict=True):
                offsets[key] = file.tell()
                file.write(line.rstrip() + b"\n")
        self._offsets = offsets

    def snapshot(self) -> "Ledger":
        """The results as they stand, whatever a later batch writes to the same file."""
        if self.path is None:
            return self
        copy = Ledger()
        copy._own, copy._offsets = SpooledTemporaryFile(_KEPT_IN_MEMORY), self._offsets.copy()  # noqa: SIM115
        weakref.finalize(copy, copy._own.close)
        with self._open("rb") as file:
            shutil.copyfileobj(file, copy._own)
        return copy

    def _lines(self, keys: Iterable[Key]) -> Iterator[bytes]:
        if self._offsets:
            with self._open("rb") as file:
                for key in keys:
                    file.seek(self._offsets[key])
                    yield file.readline()

    @contextmanager
    def _open(self, mode: str) -> Iterator[IO[bytes]]:
        if self.path is None:
            yield self._own
            return
        try:
            with self.path.open(mode) as file:
                yield file
        except OSError as error:
            raise UsageError(f"Cannot use {self.path}: {error.strerror}") from error

    def _index(self, path: Path) -> None:
        with self._open("rb") as file:
            offset = file.seek(3 if file.read(3) == b"\xef\xbb\xbf" else 0)
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        result = RowResult.model_validate_json(line)
                        self._offsets[result.id, result.repeat] = offset
                except ValidationError as error:
                    if line.endswith(b"\n"):  # a last line with no end was cut short by a crash
                        raise UsageError(
                            f"{path}, line {number}, is not a result of toten's: {explain(error)}"
                        ) from None
                offset += len(line)
