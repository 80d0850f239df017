"""`Setup`: a loop's configuration, frozen for the length of one run."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from toten.declared import Declared
from toten.errors import UsageError
from toten.models.model import Model
from toten.phases.task.actors import OpenActor, ToolActor
from toten.run.journal import Listener
from toten.run.limits import Limits
from toten.run.policy import Policy
from toten.run.runtime import Runtime
from toten.tools.toolset import Toolset
from toten.trace.redaction import Redact
from toten.trace.store import Store

Check = Callable[..., str | Awaitable[str | None] | None]
Instructions = str | Callable[..., str | Awaitable[str]]


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What `AgenticLoop` was given, with models, tools and types resolved."""

    planner: Model | None
    actor: Model
    critic: Model | None
    open_actor: OpenActor = field(default_factory=ToolActor)
    toolset: Toolset
    instructions: Instructions = ""
    output: Declared | None = None
    checks: Sequence[Check] = ()
    max_iterations: int = 6
    limits: Limits = field(default_factory=Limits)
    policy: Policy = field(default_factory=Policy)
    runtime: Runtime | None = None
    store: Store | None = None
    redact: Redact | None = None
    listeners: Sequence[Listener] = ()
    prompts: Mapping[str, str] = field(default_factory=dict)
    correlation_id: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.max_iterations, int) or self.max_iterations < 1:
            raise UsageError(f"max_iterations must be 1 or more, not {self.max_iterations!r}")
        if not isinstance(self.checks, Sequence) or not all(map(callable, self.checks)):
            raise UsageError("checks must be a list of functions")
        if not isinstance(self.limits, Limits):
            raise UsageError(f"limits must be a Limits, such as Limits(tokens=50_000), not {self.limits!r}")
        if self.runtime is not None and not isinstance(self.runtime, Runtime):
            raise UsageError(f"runtime must be a Runtime, such as ConfinedRuntime(folder), not {self.runtime!r}")
        if self.redact is not None and not callable(self.redact):
            raise UsageError(f"redact must be a function from text to text, not {self.redact!r}")
        self.require_prices(self.limits)
        given_id = self.correlation_id
        if given_id is not None and not (isinstance(given_id, str) and given_id.isprintable() and len(given_id) <= 200):
            raise UsageError("A correlation id must be one line of text, of at most 200 characters")
        if any(map(inspect.iscoroutinefunction, self.listeners)):
            raise UsageError("on_event must be a plain function; for async code, use loop.stream")
        if self.prompts and (unknown := self.prompts.keys() - shipped_prompts().keys()):
            raise UsageError(f"There is no prompt {', '.join(unknown)}; they are {', '.join(shipped_prompts())}")

    def require_prices(self, limits: Limits) -> None:
        """Refuse a limit on cost that these models' prices could not hold."""
        limits.require_prices([model for model in (self.planner, self.actor, self.critic) if model])

    def prompt(self, name: str) -> str:
        """The user's prompt of that name, or else the one that ships."""
        return self.prompts.get(name) or shipped_prompts()[name]

    @property
    def models(self) -> dict[str, Any]:
        phases = {"planner": self.planner, "actor": self.actor, "critic": self.critic}
        return {phase: model.name for phase, model in phases.items() if model}


@cache
def shipped_prompts() -> dict[str, str]:
    """The text of each file in `prompts/`, under its name."""
    folder = files("toten.phases") / "prompts"
    return {each.name.removesuffix(".md"): each.read_text(encoding="utf-8").strip() for each in folder.iterdir()}
