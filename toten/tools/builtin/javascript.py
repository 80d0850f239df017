"""`javascript`, on QuickJS."""

import json
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toten.errors import missing_extra
from toten.run.context import RunContext
from toten.tools.builtin.deadline import Seconds, allowed
from toten.tools.builtin.evaluated import MEMORY_BYTES, SECONDS, CodeFailed, Evaluated
from toten.tools.function import tool
from toten.tools.runtimes.output import MAX_BYTES, HeadAndTail
from toten.tools.runtimes.process import execute
from toten.trace.values import capture

_MAX_PRINTED_BYTES = 2**20
_WORKER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("quickjs_worker.py"))]

if (_engine := find_spec("_quickjs")) is None or _engine.origin is None:
    raise missing_extra("code", "The javascript tool")
_PACKAGES = str(Path(_engine.origin).parent)


@tool(read_only=True)
async def javascript(
    code: str, variables: dict[str, Any] | None = None, timeout: Seconds = SECONDS, *, ctx: RunContext
) -> Evaluated:
    """Run JavaScript with no files, network or modules. The value is that of its last expression."""
    seconds = allowed(timeout, ctx)
    job = {"code": code, "variables": json.dumps(capture(variables or {}).json), "seconds": seconds}
    stdin = json.dumps(job | {"memory": MEMORY_BYTES, "packages": _PACKAGES}).encode()
    answer, printed = HeadAndTail(kept=2 * MAX_BYTES), HeadAndTail(most=_MAX_PRINTED_BYTES)
    match await execute(_WORKER, answer, printed, stdin=stdin, timeout=seconds):
        case 0:
            outcome = json.loads(str(answer))
        case "time":
            outcome = {"error": f"The code was stopped at the time limit of {seconds:g} s"}
        case "output":
            outcome = {"error": "The code was stopped for too much output"}
        case ending:
            outcome = {"error": f"The interpreter ended with code {ending}"}
    if "error" in outcome:
        raise CodeFailed(outcome["error"], str(printed))
    return Evaluated(outcome.get("value"), str(printed))
