"""What a session may set apart from its loop."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

from toten.errors import UsageError
from toten.models.model import Model
from toten.models.named import ModelLike, as_model
from toten.models.thinking import Thinking
from toten.phases.setup import Instructions, Setup
from toten.run.journal import Listener
from toten.session.compaction import Compaction
from toten.tools.toolset import Tools


class Loop(Protocol):
    """What a session needs of `AgenticLoop`."""

    model: Model
    tools: Tools

    def setup(self, output_type: Any = None, **changes: Any) -> Setup: ...


class Settings:
    """A change reaches the turns that begin later, and leaves the loop as it is."""

    def __init__(self, loop: Loop, deps: Any, compaction: Compaction | None, labels: Mapping[str, Any] | None) -> None:
        if not isinstance(compaction, Compaction | None):
            raise UsageError(f"compaction must be None or such as Compaction(keep_last=2), not {compaction!r}")
        self.deps = deps
        self.compaction = compaction
        self.instructions: Instructions = loop.setup().instructions
        self.labels = dict(labels or {})
        """Recorded at the start of each turn."""
        self._loop, self._model = loop, loop.model
        self._thinking: Thinking | None = None
        self._tools: Tools | None = None

    @property
    def model(self) -> Model:
        """The model of every phase that the loop gave no model of its own. Assign a name or a `Model`."""
        return self._model

    @model.setter
    def model(self, model: ModelLike) -> None:
        self._model = as_model(model)

    @property
    def thinking(self) -> Thinking | None:
        """How hard the models think. `None` leaves each as it was made."""
        return self._thinking

    @thinking.setter
    def thinking(self, level: Thinking | None) -> None:
        if level is not None:
            self._model.with_thinking(level)  # refuses a wrong level now, and not in the next turn
        self._thinking = level

    @property
    def tools(self) -> Tools:
        """This session's own copy of the loop's tools. Change it, or assign a list."""
        if self._tools is None:
            self._tools = Tools(self._loop.tools)
        return self._tools

    @tools.setter
    def tools(self, tools: Any) -> None:
        self._tools = Tools(tools)

    def setup(self, listeners: Sequence[Listener] = (), **options: Any) -> Setup:
        """The loop's configuration with these settings, and with one turn's own."""
        setup = self._loop.setup(**options)

        def chosen(model: Any) -> Any:
            model = self._model if model is self._loop.model else model
            return model.with_thinking(self._thinking) if model and self._thinking is not None else model

        return replace(
            setup,
            planner=chosen(setup.planner),
            actor=chosen(setup.actor),
            critic=chosen(setup.critic),
            toolset=setup.toolset if self._tools is None else self._tools.snapshot,
            instructions=self.instructions,
            listeners=[*setup.listeners, *listeners],
        )
