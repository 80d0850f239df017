"""A workspace that is a folder on this machine."""

import os
import secrets
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from toten.errors import UsageError
from toten.run.runtime import Entry, Runtime, Sink
from toten.run.threads import in_thread
from toten.tools.runtimes import ripgrep
from toten.tools.runtimes.output import HeadAndTail
from toten.tools.runtimes.process import execute


class FolderRuntime(Runtime):
    """The files of the confined runtime and of the host."""

    def __init__(self, workspace: str | os.PathLike[str]) -> None:
        if os.name != "posix":
            raise UsageError("A workspace on disk needs Linux, macOS or WSL; here, use the memory runtime")
        self.workspace = Path(workspace).expanduser().resolve()
        if not self.workspace.is_dir():
            raise UsageError(f"The workspace {workspace} is not a folder")
        # toten imports from its environment as it runs, so a change there would be run outside the runtime.
        python = Path(sys.prefix).resolve()
        self._own_python = [python] if self.workspace in python.parents else []
        # For the same reason, no program that toten starts for itself comes from the workspace.
        self._outside_path = [each for each in os.get_exec_path() if self._is_outside(Path(each))]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.workspace)!r})"

    def _is_outside(self, path: Path) -> bool:
        way = [path, *path.parents]
        return path.is_absolute() and not any(each.resolve().is_relative_to(self.workspace) for each in way)

    async def protects(self, path: str) -> bool:
        real = self.workspace / await self.locate(path)
        return any(map(real.is_relative_to, self._own_python)) or await super().protects(path)

    async def heads(self, paths: Sequence[str], size: int) -> list[bytes]:
        def head(path: str) -> bytes:
            with suppress(OSError):  # no link is followed, so only ".." could lead outside
                return b"" if ".." in path.split("/") else self._read_now(path, 0, size)
            return b""

        found: list[bytes] = await in_thread(lambda: list(map(head, paths)))
        return found

    async def ripgrep(self, arguments: Sequence[str], sink: Sink, ignore: str = "") -> bool:
        stderr, env = HeadAndTail(), {"PATH": os.pathsep.join(self._outside_path) or os.defpath}
        ending = await execute(ripgrep.program(arguments, ignore), sink, stderr, cwd=str(self.workspace), env=env)
        return ripgrep.ran(ending, stderr)

    async def _resolve(self, path: str) -> tuple[str, str]:
        return str(self.workspace), os.path.realpath(self.workspace / path)

    async def _read(self, path: str, offset: int, size: int | None) -> bytes:
        data: bytes = await in_thread(lambda: self._read_now(path, offset, size))
        return data

    def _read_now(self, path: str, offset: int, size: int | None) -> bytes:
        with self._parent(path) as (folder, name):
            _require_file(path, os.stat(name, dir_fd=folder).st_mode)
            with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
                file.seek(offset)
                return file.read(size)

    async def _write(self, path: str, data: bytes) -> None:
        def write() -> None:
            with self._parent(path, make=True) as (folder, name):
                old = None
                with suppress(FileNotFoundError):
                    old = os.stat(name, dir_fd=folder, follow_symlinks=False)
                    _require_file(path, old.st_mode)
                    if not old.st_mode & 0o222:
                        raise PermissionError(f"{path} is read-only")
                _replace(folder, name, data, old)

        await in_thread(write)

    async def _entries(self, path: str) -> list[Entry]:
        def entries() -> list[Entry]:
            with self._parent(f"{path}/.") as (folder, _), os.scandir(folder) as found:
                real = [each for each in found if not each.is_symlink()]
                return [Entry(each.name, each.is_dir()) for each in real if each.is_dir() or each.is_file()]

        listed: list[Entry] = await in_thread(entries)
        return listed

    @contextmanager
    def _parent(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        """The open folder that holds a located path, and its name there. A link put in since then is not followed."""
        *parents, name = path.split("/")
        folder = os.open(self.workspace, os.O_DIRECTORY)
        try:
            for parent in parents:
                if make:
                    with suppress(FileExistsError):
                        os.mkdir(parent, dir_fd=folder)
                outer, folder = folder, os.open(parent, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
                os.close(outer)
            yield folder, name
        except OSError as error:
            raise (OSError(error.errno, error.strerror, path.removesuffix("/.")) if error.errno else error) from None
        finally:
            os.close(folder)


def _require_file(path: str, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise IsADirectoryError(f"{path} is a folder")
    if not stat.S_ISREG(mode):
        raise OSError(f"{path} is not a regular file")


def _replace(folder: int, name: str, data: bytes, old: os.stat_result | None) -> None:
    draft = f".toten-{secrets.token_hex(8)}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
            if old:
                with suppress(PermissionError):
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), old.st_mode & 0o777)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
