"""`RunContext`: what the user's own code can know of the run that calls it."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, cast

from typing_extensions import TypeVar

from toten.run import threads
from toten.run.run import Run
from toten.run.runtime import Runtime
from toten.trace.events import Progress
from toten.trace.state import AgentLoopState
from toten.trace.values import capture

Deps = TypeVar("Deps", default=Any, covariant=True)


class RunContext(Generic[Deps]):
    """Given to a tool, check or `instructions` function that has a parameter of this type."""

    def __init__(self, run: Run, address: str) -> None:
        self.run = run
        self.address = address
        self.sources: list[str] = []
        """What `mark_untrusted` was given."""
        self._loop = asyncio.get_running_loop()

    @property
    def deps(self) -> Deps:
        """The caller's `deps`, which never enter a schema, a prompt or a trace."""
        return cast(Deps, self.run.deps)

    @property
    def runtime(self) -> Runtime:
        """Where files are kept and commands run: the loop's runtime, or else the default one."""
        return self.run.runtime

    @property
    def goal(self) -> str:
        return self.run.state.goal

    @property
    def run_id(self) -> str:
        return self.run.state.run_id

    @property
    def correlation_id(self) -> str:
        return self.run.state.correlation_id

    @property
    def iteration(self) -> int:
        """The current iteration, counted from 1."""
        return self.run.iteration

    @property
    def state(self) -> AgentLoopState:
        """The trace so far."""
        return self.run.state

    @property
    def call_key(self) -> str:
        """Unique to this call and the same after a resume, so it serves as an idempotency key."""
        return f"{self.run.root.state.run_id}/{self.run.place}{self.address}"

    def mark_untrusted(self, source: str) -> None:
        """Say that this call's result holds text from a source that may be a stranger's: a URL, or any name."""
        self.sources.append(capture(str(source)).json)

    def progress(self, message: str, **metadata: Any) -> None:
        """Tell whoever watches the run how the work is going. Safe from any thread."""
        event = Progress(address=self.address, message=capture(message).json, metadata=capture(metadata).json)
        if asyncio._get_running_loop() is self._loop:
            self._report(event)
        else:
            with suppress(RuntimeError):  # an abandoned call can outlive its event loop
                self._loop.call_soon_threadsafe(self._report, event)

    def _report(self, event: Progress) -> None:
        if self.run.state.status is None:
            self.run.journal.record(event)


async def call_with(ctx: RunContext, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a hook, a check or an `instructions` function. It gets the context last, if it has room for it."""
    return await threads.call(function, *arguments, *[ctx][: _room(function) > len(arguments)])


def _room(function: Callable[..., Any]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a builtin such as `print`
        return 0
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and (p.default is p.empty or p.name == "ctx") for p in parameters)
