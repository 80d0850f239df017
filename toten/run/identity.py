"""Holds a run to the runtime that it began on, and a conversation to the files that it changed in memory."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from toten.run.runtime import Runtime, Unavailable
from toten.trace.events import CallFinished, RunStarted
from toten.trace.state import AgentLoopState

MEMORY = "memory"
"""The identity of a memory runtime that can be made again. Once its files change, a colon and its own id follow."""


def identity_of(runtime: Runtime | None) -> str:
    """What a run records as it begins. Most never make the default runtime, so its folder stands for it."""
    with suppress(FileNotFoundError):  # the current folder was deleted
        return runtime.identity if runtime else os.getcwd()
    return ""


def require_same_runtime(now: str, started: RunStarted, records: Iterable[AgentLoopState], resumed: bool) -> None:
    """Called as a run first needs its runtime. `records` are the outermost run's, then earlier turns', newest first."""
    if (began := started.runtime) is None:  # it is the parent's
        return
    owner = started.name if started.parent_address else None
    latest = next(filter(None, (set(_identities(each, None, owner)) for each in records)), set[str]())
    if any(each.startswith(f"{MEMORY}:") for each in {began, *latest} - {now}):
        raise Unavailable(
            "Earlier work changed files in a memory runtime that this loop does not have, so those files are gone. "
            "Begin a new run or session; for files that outlast a process, choose another runtime"
        )
    # A folder stands for either runtime that can be the default.
    is_same = now in (began, f"confined:{began}", f"host:{began}") or began == MEMORY == now.partition(":")[0]
    if resumed and not is_same:
        raise Unavailable(
            f"This run began in {began}, and cannot go on in {now}. "
            "Resume it with its own runtime: give --runtime and --workspace, or runtime="
        )


def _identities(state: AgentLoopState, owner: str | None, wanted: str | None) -> Iterator[str]:
    """What the calls found of one owner's runtime. That is a subagent with its own, or `None` for the outermost run."""
    if owner == wanted:
        yield from (event.runtime for event in state.events if isinstance(event, CallFinished) and event.runtime)
    for inner in (call.subagent for call in state.calls if call.subagent):
        yield from _identities(inner, owner if inner.started.runtime is None else inner.started.name, wanted)
