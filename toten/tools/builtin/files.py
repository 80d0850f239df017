"""`read`, `write` and `edit`."""

import codecs
import mimetypes
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from toten.run.context import RunContext
from toten.run.runtime import Runtime
from toten.run.threads import in_thread
from toten.tools.builtin.replace import replace_once
from toten.tools.function import tool

PAGE_BYTES = 100_000
MAX_EDIT_BYTES = 32 * 2**20
_CHUNK_BYTES = 4 * 2**20

Position = Annotated[int, Field(ge=1)]


@dataclass(frozen=True)
class Page:
    """Part or all of a file. If the range goes on, `next_line` and `next_column` say where."""

    path: str
    text: str
    next_line: int | None = None
    next_column: int | None = None


@dataclass(frozen=True)
class Written:
    path: str
    size: int


@dataclass(frozen=True)
class Edited:
    """`text` is what now stands at `line`."""

    path: str
    line: int
    text: str


async def _reason_to_ask(path: str, ctx: RunContext) -> str | bool:
    try:
        return await ctx.runtime.protects(path) and f"A change to {path} could run code outside the runtime."
    except PermissionError:  # the tool will refuse it, so there is nothing to ask
        return False


@tool(read_only=True)
async def read(
    path: str,
    start_line: Position = 1,
    end_line: Position | None = None,
    start_column: Position = 1,
    encoding: str = "utf-8",
    *,
    ctx: RunContext,
) -> Page:
    """Read a text file in the workspace, at most 100 KB at a time. If next_line is set, there is more."""
    if end_line is not None and end_line < start_line:
        raise ValueError(f"end_line {end_line} is before start_line {start_line}")
    text = await _text_from(ctx.runtime, path, start_line, start_column, encoding)
    if end_line is not None:
        text = text[: _after_lines(text, end_line - start_line + 1)]
    page = text.encode()[:PAGE_BYTES].decode(errors="ignore")
    if len(page) == len(text):
        return Page(path, text)
    if lines := page.count("\n"):
        return Page(path, page[: page.rindex("\n") + 1], start_line + lines, 1)
    return Page(path, page, start_line, start_column + len(page))


@tool(idempotent=True, needs_approval=_reason_to_ask)
async def write(path: str, text: str, *, ctx: RunContext) -> Written:
    """Create or replace a file in the workspace, and any folders that it needs."""
    data = text.encode()
    await ctx.runtime.write(path, data)
    return Written(path, len(data))


@tool(needs_approval=_reason_to_ask)
async def edit(path: str, old: str, new: str, encoding: str = "utf-8", *, ctx: RunContext) -> Edited:
    """Replace the text `old`, which must stand exactly once in a file, with `new`."""
    data = await ctx.runtime.read(path, size=MAX_EDIT_BYTES + 1)
    if len(data) > MAX_EDIT_BYTES:
        raise ValueError(f"{path} is larger than the {MAX_EDIT_BYTES:,} bytes that can be edited; use a command")
    text = _Decoder(path, encoding).decode(data, final=True)
    start, end, new = await in_thread(lambda: replace_once(text, old, new))
    await ctx.runtime.write(path, (text[:start] + new + text[end:]).encode(encoding))
    return Edited(path, text.count("\n", 0, start) + 1, new)


async def _text_from(runtime: Runtime, path: str, line: int, column: int, encoding: str) -> str:
    """More than a page of the text from this position on, or else all of it."""
    text, lines_passed, to_skip, unfinished_line = "", 0, column - 1, False
    async for chunk in _chunks(runtime, path, encoding):
        if wanted := line - 1 - lines_passed:
            lines_passed += min(wanted, found := chunk.count("\n"))
            unfinished_line = not chunk.endswith("\n") if chunk else unfinished_line
            chunk = chunk[_after_lines(chunk, wanted) :] if found >= wanted else ""
        if "\n" in chunk[:to_skip]:
            raise ValueError(f"Line {line} of {path} ends before column {column}")
        text += chunk[to_skip:]
        to_skip = max(0, to_skip - len(chunk))
        if len(text) > PAGE_BYTES:
            break
    if line > 1 and column == 1 and not text:
        raise ValueError(f"{path} ends at line {lines_passed + unfinished_line}, before line {line}")
    return text


async def _chunks(runtime: Runtime, path: str, encoding: str) -> AsyncIterator[str]:
    decoder, offset, size = _Decoder(path, encoding), 0, PAGE_BYTES + 4096
    while True:
        data = await runtime.read(path, offset, size)
        text = decoder.decode(data, final=len(data) < size)
        yield text if offset else text.removeprefix("\ufeff")
        if len(data) < size:
            return
        offset, size = offset + size, _CHUNK_BYTES


def _after_lines(text: str, count: int) -> int:
    parts = text.split("\n", min(count, len(text) + 1))
    return len(text) - len(parts[-1]) if len(parts) > count else len(text)


class _Decoder:
    """Refuses what is not text in the encoding, since a guess would corrupt a file that is then written back."""

    def __init__(self, path: str, encoding: str) -> None:
        "".encode(encoding)  # only a text encoding passes this; zlib and its like are codecs too
        self._path, self._encoding = path, encoding
        self._decoder = codecs.getincrementaldecoder(encoding)()

    def decode(self, data: bytes, final: bool) -> str:
        try:
            if "\0" not in (text := self._decoder.decode(data, final)):
                return text
        except UnicodeError:
            if b"\0" not in data:
                cure = 'name its encoding, such as encoding="cp1252"'
                raise ValueError(f"{self._path} is not {self._encoding} text; {cure}") from None
        kind = mimetypes.guess_type(self._path)[0] or "of unknown type"
        raise ValueError(f'{self._path} is a binary file ({kind}); if it is UTF-16 text, pass encoding="utf-16"')
