"""Searches through a runtime's own `entries` and `read`, for a runtime without ripgrep."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from functools import partial

import regex
from pathspec import GitIgnoreSpec

from toten.run.runtime import Runtime
from toten.run.threads import in_thread

MATCH_SECONDS = 2.0
_FILES_AT_ONCE = 256
_HEAD_BYTES = 2**16
_CHUNK_BYTES = 2**20

_Rules = list[tuple[str, GitIgnoreSpec]]
"""Each .gitignore that applies, outermost first, with the prefix of the paths that it governs."""
_Piece = tuple[str, int, bytes]
"""Whole lines of a file, after its path and the number of the first."""


async def files(runtime: Runtime, start: str) -> list[str]:
    """The files at or under `start` that git would not ignore."""
    rules = await _with_rules(runtime, [], "", ".git/info/exclude")
    prefix = ""
    for name in [] if start == "." else start.split("/"):
        rules = await _with_rules(runtime, rules, prefix)
        prefix += f"{name}/"
    try:
        return await _walk(runtime, prefix, rules)
    except NotADirectoryError:
        return [start]


async def _walk(runtime: Runtime, prefix: str, rules: _Rules) -> list[str]:
    await asyncio.sleep(0)  # a runtime in memory never waits, so it would keep out other runs and the timeout
    entries = await runtime.entries(prefix)
    if any(entry.name == ".gitignore" and not entry.is_folder for entry in entries):
        rules = await _with_rules(runtime, rules, prefix)
    found = []
    for entry in entries:
        path = prefix + entry.name + "/" * entry.is_folder
        if entry.name != ".git" and not _is_ignored(path, rules):
            with suppress(PermissionError, FileNotFoundError):
                found += await _walk(runtime, path, rules) if entry.is_folder else [path]
    return found


async def _with_rules(runtime: Runtime, rules: _Rules, prefix: str, name: str = ".gitignore") -> _Rules:
    try:
        text = (await runtime.read(prefix + name)).decode("utf-8-sig", errors="replace")
    except OSError:
        return rules
    return [*rules, (prefix, GitIgnoreSpec.from_lines(text.splitlines()))]


def _is_ignored(path: str, rules: _Rules) -> bool:
    verdicts = (spec.check_file(path.removeprefix(prefix)).include for prefix, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


async def lines(
    runtime: Runtime, paths: Sequence[str], pattern: str, ignore_case: bool, add: Callable[[str, int, str], bool]
) -> None:
    """Gives `add` each matching line of each text file, until it returns false."""
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ValueError(f"regex parse error: {error}") from None

    def matching(pieces: list[_Piece]) -> list[tuple[str, int, str]]:
        try:
            return [
                (path, number, line)
                for path, first, data in pieces
                for number, line in enumerate(_split(data), first)
                if compiled.search(line, timeout=MATCH_SECONDS)
            ]
        except TimeoutError:
            raise TimeoutError("The pattern backtracks too much; write it without nested repetition") from None

    async for pieces in _pieces(runtime, paths):
        if not all(add(*match) for match in await in_thread(partial(matching, pieces))):
            return


async def _pieces(runtime: Runtime, paths: Sequence[str]) -> AsyncIterator[list[_Piece]]:
    """Small files come many at a time, since going to a thread costs more than reading or searching one."""
    for start in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[start : start + _FILES_AT_ONCE]
        heads = zip(batch, await runtime.heads(batch, _HEAD_BYTES), strict=True)
        texts = [(path, 1, head) for path, head in heads if head and b"\0" not in head]
        yield [piece for piece in texts if len(piece[2]) < _HEAD_BYTES]
        for path in (path for path, _, head in texts if len(head) == _HEAD_BYTES):
            offset, first, unfinished = 0, 1, b""
            with suppress(PermissionError, FileNotFoundError):
                while (data := await runtime.read(path, offset, _CHUNK_BYTES)) and b"\0" not in data:
                    whole, end, unfinished = (unfinished + data).rpartition(b"\n")
                    yield [(path, first, whole + end)] if end else []
                    offset, first = offset + len(data), first + data.count(b"\n")
                yield [(path, first, unfinished)] if unfinished and not data else []


def _split(data: bytes) -> list[str]:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").removesuffix("\n").split("\n")
