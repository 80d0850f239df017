"""Runs one program, streams its output, and ends it at a limit."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from toten.run.runtime import Completed, Sink, Stop
from toten.tools.runtimes.output import HeadAndTail, completed

_GRACE_SECONDS = 2

# Ends all that a command started when the command ends or our standard input closes, as it does if toten is killed.
# A daemon leaves the process group, but not the limit on file locks: Linux ignores that limit, so it serves as a mark.
_SUPERVISOR = r"""
exec 3>&2 2>/dev/null 4<&0
set -m
mark=$2
(ulimit -S -x "$mark"; exec bash -c -- "$1" 2>&3 3>&- 4<&-) </dev/null &
job=$!
sweep() {
    kill -KILL -- "-$job"
    for _ in 1 2 3 4 5; do
        marked=$(grep -lE "^Max file locks +$mark " /proc/[0-9]*/limits)
        [ -n "$marked" ] || break
        marked=${marked//\/proc\//}
        kill -KILL ${marked//\/limits/}
    done
}
{ read -r _ <&4; sweep; } >/dev/null 3>&- &
watcher=$!
set +m
wait "$job"
code=$?
kill "$watcher"
sweep
exit "$code"
"""


def supervised(command: str) -> list[str]:
    """The program that runs a bash command and leaves no process behind. It must be run with a `lifeline`."""
    return ["bash", "-c", _SUPERVISOR, "toten", command, str(2**40 + secrets.randbits(60))]


async def execute(
    program: Sequence[str],
    stdout: Sink,
    stderr: Sink,
    *,
    timeout: float | None = None,
    stdin: bytes = b"",
    lifeline: bool = False,
    watch: Callable[[int], Awaitable[Stop]] | None = None,
    cwd: str | None = None,
    env: Mapping[str, str] | None = None,
) -> int | Stop:
    """The exit code, or the limit that ended the program. It has ended when this returns or is cancelled.

    With `lifeline`, standard input stays open, and closing it asks the program to end. `watch` gets the process id,
    and returns when the program passes a limit.
    """
    loop = asyncio.get_running_loop()
    transport, child = await loop.subprocess_exec(
        lambda: _Child(stdout, stderr), *program, cwd=cwd, env=env, start_new_session=True
    )
    pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    limits: list[asyncio.Future[Any]] = [child.overflowed]
    try:
        if not lifeline:
            pipe.write(stdin)
            pipe.close()
        if watch:
            limits.append(asyncio.ensure_future(watch(transport.get_pid())))
        await asyncio.wait([child.exited, *limits], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        stop: Stop | None = next((each.result() for each in limits if each.done()), None)
        ending: int | Stop = stop or (_as_a_shell_would(transport.get_returncode()) if child.exited.done() else "time")
    finally:
        for each in limits:
            each.cancel()
        pipe.close()
        try:
            if not lifeline and not child.exited.done():
                with suppress(ProcessLookupError):
                    transport.kill()
            await asyncio.wait([child.drained], timeout=_GRACE_SECONDS)
        finally:
            transport.close()
    return ending


async def run_to_end(program: Sequence[str], **options: Any) -> Completed:
    """`execute`, keeping the head and the tail of the output."""
    stdout, stderr = HeadAndTail(), HeadAndTail()
    return completed(await execute(program, stdout, stderr, **options), stdout, stderr)


def _as_a_shell_would(code: int | None) -> int:
    return 128 - code if code and code < 0 else code or 0


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        loop = asyncio.get_running_loop()
        self._sinks = {1: stdout, 2: stderr}
        self.overflowed: asyncio.Future[Stop] = loop.create_future()
        self.exited: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if not self._sinks[fd](data) and not self.overflowed.done():
            self.overflowed.set_result("output")

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)
