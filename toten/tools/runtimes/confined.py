"""Real programs under bubblewrap, which see the system's software and the workspace, and nothing else."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from toten.errors import UsageError
from toten.run.runtime import Completed, Stop, Unavailable
from toten.run.threads import in_thread
from toten.tools.runtimes.folder import FolderRuntime
from toten.tools.runtimes.process import run_to_end

_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
# The rest of /etc can hold passwords and keys.
_SETTINGS = ["alternatives", "ld.so.*", "passwd", "group", "hosts", "nsswitch.conf", "localtime", "os-release"]
_SETTINGS += ["mime.types", "protocols", "services", "fonts", "java*", "ssl/certs", "ssl/openssl.cnf", "resolv.conf"]
_BESIDE_PROGRAMS = ["lib", "lib64", "libexec", "include", "pyvenv.cfg"]
_INHERITED = ["PATH", "LANG", "LC_ALL", "TZ", "VIRTUAL_ENV"]
_WATCH_SECONDS = 0.1


class ConfinedRuntime(FolderRuntime):
    """Runs commands with only the workspace writable, no network, and none of the user's files or secrets.

    `readable` shows more paths, and `env` sets more variables. `memory`, in bytes, bounds a command with all its
    `processes` together, and also each file that it writes.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] = ".",
        *,
        readable: Iterable[str | os.PathLike[str]] = (),
        env: Mapping[str, str] | None = None,
        network: bool = False,
        memory: int = 4 * 2**30,
        processes: int = 512,
    ) -> None:
        super().__init__(workspace)
        bwrap = shutil.which("bwrap", path=os.pathsep.join(self._outside_path))
        if bwrap is None:
            raise Unavailable("The confined runtime needs Linux with bubblewrap; install it, or choose another runtime")
        size = ["--size", str(memory)] if _can_size_folders(bwrap) else []
        self.memory, self.processes = memory, processes
        self._env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._env |= {"HOME": "/tmp", **(env or {})}
        self._sandbox = [bwrap, *_ISOLATION, *(["--share-net"] if network else []), "--proc", "/proc", "--dev", "/dev"]
        self._sandbox += [*size, "--tmpfs", "/tmp", *size, "--tmpfs", "/dev/shm"]
        for path in self._software():
            self._sandbox += ["--ro-bind-try", str(path), str(path)]
        for path in (Path(each).expanduser().absolute() for each in readable):
            if not path.exists():
                raise UsageError(f"Cannot make {path} readable, because it does not exist")
            self._sandbox += ["--ro-bind", str(path), str(path)]
        self._sandbox += ["--bind", str(self.workspace), str(self.workspace), "--chdir", str(self.workspace)]

    @property
    def identity(self) -> str:
        return f"confined:{self.workspace}"

    async def run(self, command: str, *, timeout: float = 120, unlock: bool = False) -> Completed:
        program = list(self._sandbox)
        for path in [] if unlock else [self.workspace / ".git", *self._own_python]:
            if path.resolve() == path:  # mounting a link would show what it leads to
                program += ["--ro-bind-try", str(path), str(path)]
        kilobytes = self.memory // 1024
        limited = f'ulimit -c 0 -d {kilobytes} -f {kilobytes} 2>/dev/null; exec bash -c -- "$0"'
        program += ["--remount-ro", "/dev", "--remount-ro", "/", "/bin/bash", "-c", limited, command]
        return await run_to_end(program, timeout=timeout, watch=self._watch, env=self._env)

    def _software(self) -> list[Path]:
        """The system's programs and those on the PATH, with what they need in order to run."""
        paths = [*map(Path, _SYSTEM), *(path for pattern in _SETTINGS for path in Path("/etc").glob(pattern))]
        paths.append(Path.home() / ".local/share/uv/python")
        for folder in map(Path, [*self._outside_path, f"{sys.prefix}/bin", f"{sys.base_prefix}/bin"]):
            if folder.name == "shims":  # pyenv and its kin keep their programs in the folder above
                paths += [folder, *(folder.parent / name for name in ["libexec", "versions", "version", "installs"])]
            elif folder.name in ("bin", "sbin"):
                paths += [folder, *(folder.parent / name for name in _BESIDE_PROGRAMS)]
        found = {path for path in paths if os.path.exists(path) and self._is_outside(path)}
        return sorted(path for path in found if found.isdisjoint(path.parents))

    async def _watch(self, pid: int) -> Stop:
        """The kernel limits each process alone, so the sum is checked from outside."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            sizes = await in_thread(lambda: list(_private_memory(pid)))
            if len(sizes) > self.processes:
                return "processes"
            if sum(sizes) > self.memory:
                return "memory"


@cache
def _can_size_folders(bwrap: str) -> bool:
    """Whether this bubblewrap has `--size`. Raises `Unavailable` if it cannot make a sandbox at all."""
    for size in (["--size", "4096"], []):
        trial = [bwrap, *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", *size, "--tmpfs", "/tmp", "/bin/bash"]
        done = subprocess.run(trial, input="", capture_output=True, text=True, env={})
        if done.returncode == 0:
            return bool(size)
    raise Unavailable(f"Commands cannot be confined here ({done.stderr.strip()}); choose another runtime")


def _private_memory(root: int) -> Iterator[int]:
    """The bytes that each descendant of a process holds, leaving out the programs and libraries that they share."""
    children = defaultdict(list)
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            children[int(file.read().rpartition(b")")[2].split()[1])].append(int(pid))
    family = children.pop(root, [])
    for member in family:
        family += children.pop(member, [])
        with suppress(OSError), open(f"/proc/{member}/status", "rb") as file:
            yield sum(int(line.split()[1]) * 1024 for line in file if line.startswith((b"RssAnon", b"RssShmem")))
