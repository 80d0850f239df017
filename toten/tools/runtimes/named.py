"""The default runtime, and the one that `--runtime` and `--workspace` name."""

import os
from functools import lru_cache
from pathlib import Path

from toten.errors import UsageError
from toten.run.runtime import Runtime, Unavailable
from toten.tools.runtimes.confined import ConfinedRuntime
from toten.tools.runtimes.host import HostRuntime
from toten.tools.runtimes.memory import MemoryRuntime
from toten.tools.runtimes.ssh import SSHRuntime

_NAMES = "confined, host, host-unasked, memory, ssh://[user@]host[:port] or ssh-unasked://[user@]host[:port]"


def default_runtime(workspace: str | os.PathLike[str] | None = None) -> Runtime:
    """Confined to the workspace, or else to the current folder. Where that is unavailable, the host with approval."""
    return _safest(_folder(workspace), os.environ.get("PATH"))


def named_runtime(name: str | None, workspace: str | None) -> Runtime:
    """The runtime for the command line's two options."""
    if name is None:
        return default_runtime(workspace)
    match name.split("://", 1):
        case ["confined"]:
            return ConfinedRuntime(_folder(workspace))
        case ["host" | "host-unasked"]:
            return HostRuntime(_folder(workspace), needs_approval=name == "host")
        case ["memory"]:
            return MemoryRuntime() if workspace is None else MemoryRuntime.copy_of(_folder(workspace))
        case ["ssh" | "ssh-unasked" as scheme, address]:
            if workspace is None:
                raise UsageError(f"Name the folder to work in on {address} with --workspace")
            return SSHRuntime(f"ssh://{address}", workspace, needs_approval=scheme == "ssh")
    raise UsageError(f'There is no runtime "{name}"; choose {_NAMES}')


def _folder(workspace: str | os.PathLike[str] | None) -> Path:
    if workspace is not None:
        return Path(workspace).expanduser().absolute()
    if Path.home().resolve().is_relative_to(here := Path.cwd()):
        raise Unavailable(
            f"The current folder, {here}, holds your keys and settings, so it is not a workspace by default. "
            "Change to a project's folder, or name a workspace with --workspace or runtime="
        )
    return here


@lru_cache(maxsize=16)
def _safest(workspace: Path, _search_path: str | None) -> Runtime:
    try:
        return ConfinedRuntime(workspace)
    except Unavailable:
        return HostRuntime(workspace)
