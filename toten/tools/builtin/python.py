"""`python`, on pydantic-monty."""

from importlib.util import find_spec
from typing import Any

from toten.errors import missing_extra
from toten.run.context import RunContext
from toten.tools.builtin.deadline import Seconds, allowed
from toten.tools.builtin.evaluated import MEMORY_BYTES, SECONDS, CodeFailed, Evaluated
from toten.tools.function import tool
from toten.tools.monty import Sandbox
from toten.tools.runtimes.output import HeadAndTail
from toten.trace.values import capture

if find_spec("pydantic_monty") is None:
    raise missing_extra("code", "The python tool")


@tool(read_only=True)
async def python(
    code: str, variables: dict[str, Any] | None = None, timeout: Seconds = SECONDS, *, ctx: RunContext
) -> Evaluated:
    """Run Python with no files, network or third-party packages. The value is that of its last expression."""
    names = capture(variables or {}).json
    async with Sandbox(names=names, seconds=allowed(timeout, ctx), memory=MEMORY_BYTES) as sandbox:
        ran = await sandbox.run(code)
    printed = HeadAndTail()
    printed(ran.printed.encode())
    if ran.error is not None:
        raise CodeFailed(ran.error, str(printed))
    return Evaluated(ran.value, str(printed))
