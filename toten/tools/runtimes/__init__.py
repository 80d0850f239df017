"""The places where files live and commands run: in memory, confined, on the host, or on another machine."""

from toten.run.runtime import Completed, Entry, Runtime
from toten.tools.runtimes.confined import ConfinedRuntime
from toten.tools.runtimes.host import HostRuntime
from toten.tools.runtimes.memory import MemoryRuntime
from toten.tools.runtimes.ssh import SSHRuntime

__all__ = ["Completed", "ConfinedRuntime", "Entry", "HostRuntime", "MemoryRuntime", "Runtime", "SSHRuntime"]
