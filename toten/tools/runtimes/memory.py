"""A workspace that exists only in this process, with bashkit's imitation of bash."""

import asyncio
import errno
import os
import posixpath
import secrets
import stat
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from toten.errors import UsageError, missing_extra
from toten.run.identity import MEMORY
from toten.run.runtime import Completed, Entry, Runtime, Stop
from toten.tools.runtimes.output import HeadAndTail, completed

_ROOT = "/workspace"
_MAX_BYTES = 256 * 2**20
_MAX_LINKS = 40
_MAX_OUTPUT_BYTES = 2**20 - 1  # bashkit silently drops what comes after 1 MiB, which would give a false tail
# Time bounds a command, as in the other runtimes. bashkit's own counts would stop an honest loop over 10,000 lines.
_NO_COUNTING: dict[str, Any] = dict.fromkeys(
    ["max_commands", "max_session_commands", "max_loop_iterations", "max_total_loop_iterations"], 2**31
)
_STOPS: dict[str, Stop] = {
    "execution timeout": "time",
    "memory": "memory",
    "execution budget exhausted: live": "memory",
}
_ERRORS = {"not found": errno.ENOENT, "is a directory": errno.EISDIR, "not a directory": errno.ENOTDIR}


class MemoryRuntime(Runtime):
    """Holds `files`, up to `memory` bytes of them, and runs commands with no real program, disk or network."""

    def __init__(self, files: Mapping[str, str | bytes] | None = None, *, memory: int = _MAX_BYTES) -> None:
        try:
            import bashkit
        except ImportError:
            raise missing_extra("code", "The memory runtime") from None
        self._bashkit = bashkit
        self._id, self._changed = secrets.token_hex(8), False
        many = 200_000
        self._files = bashkit.FileSystem(
            {"max_total_bytes": memory, "max_file_size": memory, "max_file_count": many, "max_dir_count": many}
        )
        self._files.mkdir(_ROOT, recursive=True)
        for path, content in (files or {}).items():
            try:
                self._store(path, content.encode() if isinstance(content, str) else content)
            except OSError as error:
                raise UsageError(f"The memory runtime cannot hold {error}") from None

    @classmethod
    def copy_of(cls, folder: str | os.PathLike[str], *, memory: int = _MAX_BYTES) -> Self:
        """Starts with a folder's files, less `.git` and symbolic links. Nothing is ever written back."""
        if not os.path.isdir(folder := os.path.expanduser(folder)):
            raise UsageError(f"The workspace {folder} is not a folder")
        copy, room = cls(memory=memory), memory
        for parent, folders, names in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            for path in (Path(parent, name) for name in names):
                if stat.S_ISREG((found := path.lstat()).st_mode):
                    if (room := room - found.st_size) < 0:
                        raise UsageError(f"{folder} is larger than the memory runtime's {memory:,} bytes")
                    try:
                        copy._store(inner := path.relative_to(folder).as_posix(), path.read_bytes())
                    except OSError as error:
                        raise UsageError(f"Cannot copy {folder} into the memory runtime: {error}") from None
                    copy._files.chmod(f"{_ROOT}/{inner}", found.st_mode & 0o777)
        return copy

    @property
    def identity(self) -> str:
        return f"{MEMORY}:{self._id}" if self._changed else MEMORY

    async def run(self, command: str, *, timeout: float = 120, unlock: bool = False) -> Completed:
        self._changed = True  # any command may write
        shell = self._bashkit.Bash(cwd=_ROOT, timeout_seconds=timeout, **_NO_COUNTING)
        shell.mount("/", self._files)
        stdout, stderr = HeadAndTail(most=_MAX_OUTPUT_BYTES), HeadAndTail(most=_MAX_OUTPUT_BYTES)
        stops: list[Stop] = []

        def sink(output: HeadAndTail) -> Callable[[bytes], Awaitable[None]]:
            async def take(data: bytes) -> None:
                if not output(data):
                    stops.append("output")
                    shell.cancel()

            return take

        try:
            result = await shell.execute(command, stdout=sink(stdout), stderr=sink(stderr), capture=0)
        except asyncio.CancelledError:
            shell.cancel()
            raise
        if result.error and not stops:
            stderr(result.error.encode())
            stops += [stop for words, stop in _STOPS.items() if f"limit exceeded: {words}" in result.error]
        return completed(stops[0] if stops else result.exit_code, stdout, stderr)

    async def _resolve(self, path: str) -> tuple[str, str]:
        real, links, remaining = _ROOT, 0, [path]
        while remaining:
            part = remaining.pop()
            if "/" in part:
                real = "/" if part.startswith("/") else real
                remaining += reversed(part.split("/"))
                continue
            real = posixpath.normpath(posixpath.join(real, part))
            with suppress(RuntimeError):  # it is no link
                remaining.append(self._files.read_link(real))
                real, links = posixpath.dirname(real), links + 1
            if links > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
        return _ROOT, real

    async def _read(self, path: str, offset: int, size: int | None) -> bytes:
        with _as_os_error(path):
            return self._files.read_file(f"{_ROOT}/{path}")[offset : None if size is None else offset + size]

    async def _write(self, path: str, data: bytes) -> None:
        self._store(path, data)
        self._changed = True

    async def _entries(self, path: str) -> list[Entry]:
        with _as_os_error(path):
            kinds = {each["name"]: each["metadata"]["file_type"] for each in self._files.read_dir(f"{_ROOT}/{path}")}
        return [Entry(name, kind == "directory") for name, kind in kinds.items() if kind in ("file", "directory")]

    def _store(self, path: str, data: bytes) -> None:
        real = f"{_ROOT}/{path}"
        with _as_os_error(path):
            mode = self._files.stat(real)["mode"] if self._files.exists(real) else None
            if mode is not None and not mode & 0o222:
                raise PermissionError(f"{path} is read-only")
            self._files.mkdir(posixpath.dirname(real), recursive=True)
            self._files.write_file(real, data)
            if mode is not None:
                self._files.chmod(real, mode)


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        code = next((code for words, code in _ERRORS.items() if words in str(error).lower()), None)
        raise (OSError(code, os.strerror(code), path) if code else OSError(f"{path}: {error}")) from None
