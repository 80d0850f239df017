"""A file of goals, and the records that come out of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from toten.errors import UsageError

MAX_FILE_BYTES = 1 << 30
_SAVE_AS_UTF_8 = "save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16"


@dataclass(frozen=True, slots=True)
class Record:
    """One row or object, and its place for messages, such as `goals.csv, line 3`."""

    place: str
    value: Any


@dataclass(frozen=True)
class Source:
    """`needed` and `optional` are the columns by which a table's header is known. `values` may hold numbers."""

    path: Path
    needed: Sequence[str] = ()
    optional: Sequence[str] = ()
    values: Sequence[str] = ()
    encoding: str | None = None
    sheet: str | None = None

    def line(self, number: int) -> str:
        return f"{self.path}, line {number}"

    def content(self) -> bytes:
        try:
            if self.path.stat().st_size > MAX_FILE_BYTES:
                raise UsageError(f"{self.path} is larger than {MAX_FILE_BYTES >> 30} GB; split it into several batches")
            return self.path.read_bytes()
        except OSError as error:
            raise UsageError(f"Cannot read {self.path}: {error.strerror}") from None

    def text(self) -> str:
        """The file's text, with every line ending in a line feed."""
        try:
            text = self.content().decode(self.encoding or "utf-8")
        except LookupError:
            raise UsageError(f"There is no text encoding {self.encoding!r}; one example is cp1252") from None
        except UnicodeDecodeError as error:
            place = self.line(error.object.count(b"\n", 0, error.start) + 1)
            raise UsageError(f"{place}, is not {error.encoding.upper()} text; {_SAVE_AS_UTF_8}") from None
        if "\0" in text:
            place = self.line(text.partition("\0")[0].count("\n") + 1)
            raise UsageError(f"{place}, holds a zero byte; if the file is text, {_SAVE_AS_UTF_8}")
        text = re.sub(r"\r+\n|\r", "\n", text.lstrip("\ufeff"))
        fenced = re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL)  # as copied from a chat
        return fenced[1] if fenced else text


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """One spelling for `Customer Name`, ` customer-name ` and `customer_name`."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "_", name).strip("_").casefold()
