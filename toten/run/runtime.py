"""`Runtime`: a workspace of files, and a place where commands run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal

from toten.errors import UsageError

Stop = Literal["time", "memory", "output", "processes"]
Sink = Callable[[bytes], bool]
"""Takes a program's output piece by piece, and returns whether it wants more."""


class Unavailable(UsageError):
    """The runtime cannot be used at all. No other plan would mend that, so it ends the run."""


@dataclass(frozen=True)
class Completed:
    """How a command ended. If it reached a limit, `stopped` names that, and there is no `exit_code`."""

    exit_code: int | None
    stdout: str
    stderr: str
    stopped: Stop | None = None


@dataclass(frozen=True)
class Entry:
    """A file or a folder, within a folder."""

    name: str
    is_folder: bool


class Runtime(ABC):
    """What the file and shell tools work through, and what a tool finds at `ctx.runtime`.

    A path is relative to the workspace, or absolute and inside it. Any other raises `PermissionError`.
    The private methods, which a new runtime supplies, get paths that `locate` has passed.
    """

    needs_approval = False
    """Whether each call of the `shell` tool waits for a person."""

    @property
    def identity(self) -> str:
        """Which files and machine this is, in any process. A run goes on only in a runtime with the same identity."""
        return type(self).__name__

    @abstractmethod
    async def run(self, command: str, *, timeout: float = 120, unlock: bool = False) -> Completed:
        """Run a bash command in the workspace. Nothing that it starts outlives it.

        `unlock` lets it write to protected paths, in a runtime that can keep commands from them.
        """

    async def locate(self, path: str) -> str:
        """Where a path leads once symbolic links are followed, relative to the workspace. It need not exist."""
        root, real = await self._resolve(path or ".")
        if not PurePosixPath(real).is_relative_to(root):
            raise PermissionError(f"{path} is outside the workspace, which is {root}")
        return str(PurePosixPath(real).relative_to(root))

    async def protects(self, path: str) -> bool:
        """Whether a person must approve a change to this path, because it could run code outside the runtime."""
        return any(".git" in each.casefold().split("/") for each in (path, await self.locate(path)))

    async def read(self, path: str, offset: int = 0, size: int | None = None) -> bytes:
        """A file's bytes: all of them, or at most `size` from `offset`."""
        return await self._read(await self.locate(path), offset, size)

    async def heads(self, paths: Sequence[str], size: int) -> list[bytes]:
        """The first bytes of many files that `entries` gave. One that has gone, or may not be read, gives none."""
        found = [b""] * len(paths)
        for at, path in enumerate(paths):
            with suppress(PermissionError, FileNotFoundError):
                found[at] = await self.read(path, size=size)
        return found

    async def write(self, path: str, data: bytes) -> None:
        """Replace a file in one step, keeping its mode. Missing folders are made."""
        await self._write(await self.locate(path), data)

    async def entries(self, path: str = ".") -> list[Entry]:
        """A folder's files and folders, by name. Symbolic links and special files are left out."""
        return sorted(await self._entries(await self.locate(path)), key=lambda entry: entry.name)

    async def ripgrep(self, arguments: Sequence[str], sink: Sink, ignore: str = "") -> bool:
        """Run ripgrep in the workspace, or return false if this runtime has none. Raises `ValueError` if it objects.

        `ignore` holds more ignore rules, which yield to those of the workspace.
        """
        return False

    @abstractmethod
    async def _resolve(self, path: str) -> tuple[str, str]:
        """The real, absolute paths of the workspace and of `path`."""

    @abstractmethod
    async def _read(self, path: str, offset: int, size: int | None) -> bytes: ...

    @abstractmethod
    async def _write(self, path: str, data: bytes) -> None: ...

    @abstractmethod
    async def _entries(self, path: str) -> list[Entry]: ...
