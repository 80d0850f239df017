"""Commands on this machine, with the user's own rights."""

import os
import re
from collections.abc import Mapping

from toten.run.runtime import Completed
from toten.tools.runtimes.folder import FolderRuntime
from toten.tools.runtimes.process import run_to_end, supervised

_SECRET = re.compile(r"(^|_)(API)?KEY(_|$)|TOKEN(_|$)|SECRET|PASSWORD|CREDENTIAL", re.IGNORECASE)


class HostRuntime(FolderRuntime):
    """Runs commands unconfined, so each needs approval unless `needs_approval` is false.

    Commands get this process's environment, less the variables whose names suggest a secret, plus `env`.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] = ".",
        *,
        needs_approval: bool = True,
        env: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(workspace)
        self.needs_approval = needs_approval
        self._env = dict(env or {})

    @property
    def identity(self) -> str:
        return f"host:{self.workspace}"

    async def run(self, command: str, *, timeout: float = 120, unlock: bool = False) -> Completed:
        env = {name: value for name, value in os.environ.items() if not _SECRET.search(name)} | self._env
        return await run_to_end(supervised(command), timeout=timeout, lifeline=True, cwd=str(self.workspace), env=env)
