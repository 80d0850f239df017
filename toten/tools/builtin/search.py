"""`glob` and `grep`: by ripgrep where the runtime has it, and otherwise by `scan`."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from pydantic import Field

from toten.run.context import RunContext
from toten.run.runtime import Runtime, Sink
from toten.tools.builtin.deadline import allowed
from toten.tools.builtin.wildcards import Wildcards
from toten.tools.function import tool
from toten.tools.runtimes.output import Whole

SECONDS = 60
LINE_CHARACTERS = 500

_SCOPE = ["--hidden", "--no-ignore-dot", "--no-ignore-global", "--glob=!.git", "--null"]
_LINES = ["--line-number", "--with-filename", "--no-heading", "--crlf", "--max-columns-preview"]
_LINE = re.compile(rb"^([^\0\n]*+)\0(\d+):(.*)", re.MULTILINE)

Limit = Annotated[int, Field(ge=1, le=100_000)]


@dataclass(frozen=True)
class Paths:
    paths: list[str]
    truncated: bool


@dataclass(frozen=True, order=True)
class Match:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Matches:
    matches: list[Match]
    truncated: bool


@tool(read_only=True)
async def glob(pattern: str, path: str = ".", limit: Limit = 1_000, *, ctx: RunContext) -> Paths:
    """List the workspace's files that match a pattern, such as "*.py" (at any depth) or "src/**/*.{js,ts}"."""
    async with _in_time(ctx):
        scope = await _Scope.of(ctx.runtime, path, pattern)
        listing = Whole()
        if await scope.ripgrep(ctx.runtime, ["--files"], listing):
            paths = listing.decode(errors="replace").split("\0")[:-1]
        else:
            from toten.tools.builtin import scan

            paths = await scan.files(ctx.runtime, scope.start)
    paths.sort()
    found = list(islice(filter(scope.includes, (each.removeprefix("./") for each in paths)), limit + 1))
    return Paths(found[:limit], len(found) > limit)


@tool(read_only=True)
async def grep(
    pattern: str, path: str = ".", glob: str = "*", ignore_case: bool = False, limit: Limit = 200, *, ctx: RunContext
) -> Matches:
    """Find the lines that match a regular expression, in a file or a folder of the workspace."""
    async with _in_time(ctx):
        scope = await _Scope.of(ctx.runtime, path, glob)
        found = _Found(scope.includes, limit)
        options = [*_LINES, f"--max-columns={4 * LINE_CHARACTERS}", *["--ignore-case"] * ignore_case]
        if not await scope.ripgrep(ctx.runtime, [*options, f"--regexp={pattern}"], found.take):
            from toten.tools.builtin import scan

            paths = list(filter(scope.includes, await scan.files(ctx.runtime, scope.start)))
            await scan.lines(ctx.runtime, paths, pattern, ignore_case, found.add)
    return Matches(sorted(found.matches)[:limit], len(found.matches) > limit)


@asynccontextmanager
async def _in_time(ctx: RunContext) -> AsyncIterator[None]:
    deadline = asyncio.timeout(seconds := allowed(SECONDS, ctx))
    try:
        async with deadline:
            yield
    except TimeoutError as error:
        raise TimeoutError(str(error) or f"The search took over {seconds:g} s; give it a narrower path") from None


@dataclass(frozen=True)
class _Scope:
    """The files that a search covers: a file or a folder, and a pattern for the paths below it."""

    start: str
    wildcards: Wildcards

    @classmethod
    async def of(cls, runtime: Runtime, path: str, pattern: str) -> "_Scope":
        if pattern.startswith("/") or ".." in pattern.split("/"):
            raise ValueError(f'The pattern "{pattern}" must lie within its folder; give the folder as path')
        start = await runtime.locate(path)
        if start != ".":
            try:  # ripgrep would be silent about a path that is missing, and would wait on a pipe
                await runtime.read(start, size=0)
                pattern = "*"
            except IsADirectoryError:
                pass
        return cls(start, Wildcards(pattern))

    def includes(self, path: str) -> bool:
        return self.wildcards.matches(path.removeprefix(f"{self.start}/"))

    async def ripgrep(self, runtime: Runtime, options: list[str], sink: Sink) -> bool:
        # The pattern goes as ignore rules, because ripgrep's own --glob would override .gitignore.
        arguments = [*options, *_SCOPE, f"./{self.start}".removesuffix("/.")]
        return await runtime.ripgrep(arguments, sink, self.wildcards.ignore_rules(self.start))


class _Found:
    """Gathers matches until there is one more than the limit."""

    def __init__(self, includes: Callable[[str], bool], limit: int) -> None:
        self.matches: list[Match] = []
        self._includes, self._limit, self._unfinished = includes, limit, b""

    def add(self, path: str, line: int, text: str) -> bool:
        text = text.removesuffix("\r")
        self.matches.append(Match(path, line, text if len(text) <= LINE_CHARACTERS else f"{text[:LINE_CHARACTERS]}…"))
        return len(self.matches) <= self._limit

    def take(self, data: bytes) -> bool:
        if len(self.matches) > self._limit:
            return False
        whole, _, self._unfinished = (self._unfinished + data).rpartition(b"\n")
        for match in _LINE.finditer(whole):
            path = match[1].decode(errors="replace").removeprefix("./")
            if self._includes(path) and not self.add(path, int(match[2]), match[3].decode(errors="replace")):
                return False
        return True
