"""Searches through a runtime's own `entries` and `read`, for a runtime without ripgrep."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from toten.run.runtime import Runtime
from toten.run.threads import in_thread

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MATCH_SECONDS = 2.0
_CHUNK_BYTES = 2**20

_Rules = list[tuple[str, "GitIgnoreSpec"]]
"""Each .gitignore that applies, outermost first, with the prefix of the paths that it governs."""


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
    from pathspec import GitIgnoreSpec

    try:
        text = (await runtime.read(prefix + name)).decode("utf-8-sig", errors="replace")
    except OSError:
        return rules
    return [*rules, (prefix, GitIgnoreSpec.from_lines(text.splitlines()))]


def _is_ignored(path: str, rules: _Rules) -> bool:
    verdicts = (spec.check_file(path.removeprefix(prefix)).include for prefix, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


async def lines(
    runtime: Runtime, paths: Iterable[str], pattern: str, ignore_case: bool, add: Callable[[str, int, str], bool]
) -> None:
    """Gives `add` each matching line of each text file, until it returns false."""
    import regex

    try:
        compiled = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise ValueError(f"regex parse error: {error}") from None

    def matching(chunk: list[str]) -> list[int]:
        try:
            return [at for at, line in enumerate(chunk) if compiled.search(line, timeout=MATCH_SECONDS)]
        except TimeoutError:
            raise TimeoutError("The pattern backtracks too much; write it without nested repetition") from None

    for path in paths:
        offset, first, unfinished, more = 0, 1, b"", True
        with suppress(PermissionError, FileNotFoundError):
            while more and b"\0" not in (data := await runtime.read(path, offset, _CHUNK_BYTES)):
                more = len(data) == _CHUNK_BYTES
                *whole, unfinished = (unfinished + data).split(b"\n")
                whole += [unfinished] if unfinished and not more else []
                chunk = [line.decode("utf-8-sig", errors="replace").removesuffix("\r") for line in whole]
                for at in await in_thread(partial(matching, chunk)):
                    if not add(path, first + at, chunk[at]):
                        return
                offset, first = offset + len(data), first + len(chunk)
