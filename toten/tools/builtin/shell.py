"""`shell`."""

from toten.run.context import RunContext
from toten.run.runtime import Completed
from toten.tools.builtin.deadline import Seconds, allowed
from toten.tools.function import tool


async def _reason_to_ask(unlock: bool, ctx: RunContext) -> str | bool:
    if ctx.runtime.needs_approval:
        return f"The command is not confined: it runs on {ctx.runtime!r}."
    return unlock and "The command may change .git, whose hooks and settings run outside the runtime."


@tool(needs_approval=_reason_to_ask)
async def shell(command: str, timeout: Seconds = 120, unlock: bool = False, *, ctx: RunContext) -> Completed:
    """Run a bash command in the workspace. Only files last to the next call. To repeat one, write again(shell(...)).

    Args:
        unlock: Lets it write under .git, as git add and git commit do. A person must approve.
    """
    return await ctx.runtime.run(command, timeout=allowed(timeout, ctx), unlock=unlock)
