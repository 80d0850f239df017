"""An open step's calls, each through the gate."""

from collections.abc import Mapping
from typing import Any

from toten.phases.task.offer import Offer
from toten.run.relay import relay
from toten.tools.effects import Repeated
from toten.tools.gate import CallFailed, Gate
from toten.tools.tool import Tool
from toten.trace.events import CallFinished
from toten.trace.values import Captured

AGAIN = "again"


class Calls:
    """The calls of one open step."""

    def __init__(self, gate: Gate, offer: Offer, address: str, sources: frozenset[str]) -> None:
        self.offer, self.toolset = offer, offer.toolset
        self.finish = "final_answer"
        """The name by which the model gives its result."""
        while self.finish in self.toolset.by_alias:
            self.finish += "_"
        self.settled = False
        """Whether the record already goes past the round that is being taken."""
        self._gate, self._address, self._sources = gate, address, sources

    def may_repeat(self, tool: Tool) -> bool:
        """Whether a call may say `again`, to repeat an earlier iteration's effect on purpose."""
        return self._gate.run.iteration > 1 and not tool.repeatable and AGAIN not in tool.inputs

    def results_were_seen(self) -> None:
        """From here on, any call may owe its arguments to any earlier call of the step."""
        self._sources |= {self._address}

    async def make(self, address: str, tool: Tool, arguments: Mapping[str, Any]) -> Captured:
        """The call's result. Raises `CallFailed` with what to tell the model."""
        # Code that its time limit stopped may get further when a resume runs it again.
        if self.settled and not self._gate.run.journal.find(CallFinished, address):
            raise CallFailed("Not run, because the code was stopped before this call.")
        named = {k if k in tool.inputs else tool.parameter_names.get(k, k): v for k, v in arguments.items()}
        again = self.may_repeat(tool) and named.pop(AGAIN, False) is True
        try:
            result = await relay(self._gate.call(address, tool, named, self._sources, again))
        except Repeated:
            hint = f" To repeat it on purpose, add the argument {AGAIN}, set to true." * self.may_repeat(tool)
            raise CallFailed(f"This call already ran in an earlier attempt, and was not run again.{hint}") from None
        if tool is self.offer.finder:
            self.offer.add(result.json)
        return result
