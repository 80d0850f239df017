"""Files and commands on another machine, through the user's own `ssh`."""

import errno
import os
import posixpath
import shlex
import shutil
import subprocess
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from toten.errors import UsageError
from toten.run.runtime import Completed, Entry, Runtime, Sink, Stop, Unavailable
from toten.tools.runtimes import ripgrep
from toten.tools.runtimes.output import HeadAndTail, Whole, completed
from toten.tools.runtimes.process import execute, supervised

_SSH_FAILED, _NO_WORKSPACE = 255, 254
_OPTIONS = {
    "BatchMode": "yes",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "ClearAllForwardings": "yes",
    "ConnectTimeout": "15",
    "ServerAliveInterval": "15",
    "LogLevel": "ERROR",
    "ControlMaster": "auto",
    "ControlPersist": "60",
}

# A script reports a known failure by exiting with 100 plus its errno.
_NO_FOLDER = f'[ ! -d "$1" ] || exit {100 + errno.EISDIR}; '
_EXISTS = f'[ -e "$1" ] || exit {100 + errno.ENOENT}; '
_RESOLVE = 'realpath -zm -- . "$1"'
_READ = f"""{_EXISTS}{_NO_FOLDER}[ -f "$1" ] || exit {100 + errno.EINVAL}; [ -r "$1" ] || exit {100 + errno.EACCES}
tail -c "+$2" -- "$1" | head -c "$3" """
_ENTRIES = f"""{_EXISTS}[ -d "$1" ] || exit {100 + errno.ENOTDIR}
find "$1" -mindepth 1 -maxdepth 1 '(' -type f -o -type d ')' -printf '%y%f\\0'"""
# The size is checked because a lost connection looks like the end of the data.
_WRITE = f"""{_NO_FOLDER}[ ! -e "$1" ] || [ -n "$(find "$1" -perm /222)" ] || exit {100 + errno.EACCES}
set -e; mkdir -p -- "${{1%/*}}"; draft=$(mktemp -- "${{1%/*}}/.toten-XXXXXXXX")
trap 'rm -f -- "$draft"' EXIT; cat >"$draft"; [ "$(wc -c <"$draft")" -eq "$2" ]
if [ -e "$1" ]; then chmod --reference="$1" -- "$draft"; else chmod =rw -- "$draft"; fi; mv -fT -- "$draft" "$1" """


class SSHRuntime(Runtime):
    """A workspace on a machine with bash and GNU coreutils. Each command needs approval unless that is turned off.

    `destination` is whatever `ssh` takes, such as `user@host`, `ssh://host:2222` or a name from `~/.ssh/config`, and
    `options` are its `-o` options. The host's key must be known already. Calls share one connection.
    """

    def __init__(
        self,
        destination: str,
        workspace: str,
        *,
        needs_approval: bool = True,
        options: Mapping[str, object] | None = None,
    ) -> None:
        if shutil.which("ssh") is None:
            raise UsageError("The SSH runtime needs the ssh program; install OpenSSH's client")
        self.destination, self.workspace, self.needs_approval = destination, workspace, needs_approval
        sockets = tempfile.mkdtemp(prefix="toten-", dir="/tmp")  # a socket's path must be short
        settings = [*(options or {}).items(), *_OPTIONS.items(), ("ControlPath", f"{sockets}/ssh")]  # the first wins
        self._ssh = ["ssh", "-T", *(f"-o{name}={value}" for name, value in settings)]
        self._disconnect = weakref.finalize(self, _disconnect, [*self._ssh, "-O", "exit", "--", destination], sockets)

    def __repr__(self) -> str:
        return f"SSHRuntime({self.destination!r}, {self.workspace!r})"

    @property
    def identity(self) -> str:
        return f"ssh://{self.destination.removeprefix('ssh://')}:{posixpath.normpath(self.workspace)}"

    def close(self) -> None:
        """End the shared connection now, rather than when this process exits."""
        self._disconnect()

    async def run(self, command: str, *, timeout: float = 120, unlock: bool = False) -> Completed:
        stdout, stderr = HeadAndTail(), HeadAndTail()
        ending = await self._execute(supervised(command), stdout, stderr, timeout=timeout, lifeline=True)
        if ending in (_SSH_FAILED, _NO_WORKSPACE):  # the command may have chosen that code itself
            await self._script("true", ".")
        return completed(ending, stdout, stderr)

    async def ripgrep(self, arguments: Sequence[str], sink: Sink, ignore: str = "") -> bool:
        stderr = HeadAndTail()
        ending = await self._execute(ripgrep.program(arguments, ignore), sink, stderr)
        self._require_connection(ending, stderr)
        return ripgrep.ran(ending, stderr)

    async def _resolve(self, path: str) -> tuple[str, str]:
        root, real, _ = os.fsdecode(await self._script(_RESOLVE, path)).split("\0")
        return root, real

    async def _read(self, path: str, offset: int, size: int | None) -> bytes:
        return await self._script(_READ, f"./{path}", offset + 1, "-0" if size is None else size)

    async def _write(self, path: str, data: bytes) -> None:
        await self._script(_WRITE, f"./{path}", len(data), stdin=data)

    async def _entries(self, path: str) -> list[Entry]:
        found = os.fsdecode(await self._script(_ENTRIES, f"./{path}")).split("\0")
        return [Entry(each[1:], each[0] == "d") for each in found if each]

    async def _script(self, script: str, path: str, *more: object, stdin: bytes = b"") -> bytes:
        data, stderr = Whole(), HeadAndTail()
        ending = await self._execute(["sh", "-c", script, "sh", path, *map(str, more)], data, stderr, stdin=stdin)
        self._require_connection(ending, stderr)
        if isinstance(ending, int) and 100 < ending < 126:
            raise OSError(ending - 100, os.strerror(ending - 100), path.removeprefix("./"))
        if ending:
            raise OSError(f"{path.removeprefix('./')}: {str(stderr).strip()}")
        return bytes(data)

    async def _execute(self, program: Sequence[str], stdout: Sink, stderr: Sink, **options: Any) -> int | Stop:
        folder = "." if self.workspace == "~" else self.workspace.removeprefix("~/")  # a session starts at home
        line = f"cd -- {shlex.quote(folder)} || exit {_NO_WORKSPACE}; exec {shlex.join(program)}"
        return await execute([*self._ssh, "--", self.destination, line], stdout, stderr, **options)

    def _require_connection(self, ending: int | Stop, stderr: HeadAndTail) -> None:
        if ending == _SSH_FAILED:
            raise Unavailable(f"Cannot connect to {self.destination} without a prompt: {str(stderr).strip()}")
        if ending == _NO_WORKSPACE:
            raise Unavailable(f"The workspace {self.workspace} is not a folder on {self.destination}")


def _disconnect(program: list[str], sockets: str) -> None:
    if os.path.exists(f"{sockets}/ssh"):
        subprocess.run(program, capture_output=True)
    shutil.rmtree(sockets, ignore_errors=True)
