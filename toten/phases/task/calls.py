"""An open step's two ways out: calls through the gate, and its result."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from toten.declared import Schema
from toten.models.structured import TEXT, schema_form
from toten.phases.ask import is_text
from toten.phases.task.offer import Offer
from toten.phases.task.turns import Finished
from toten.tools.arguments import schema_validator
from toten.tools.effects import Repeated
from toten.tools.gate import CallFailed, Gate
from toten.tools.shape import Shape
from toten.tools.tool import Tool
from toten.trace.events import CallFinished
from toten.trace.values import Captured, as_text, capture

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
        """Whether the record already goes past the turn that is being taken."""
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
            result = await self._gate.call(address, tool, named, self._sources, again)
        except Repeated:
            hint = f" To repeat it on purpose, add the argument {AGAIN}, set to true." * self.may_repeat(tool)
            raise CallFailed(f"This call already ran in an earlier attempt, and was not run again.{hint}") from None
        if tool is self.offer.finder:
            self.offer.add(result.json)
        return result


class Wanted:
    """The result that the step's consumer needs. An empty schema takes anything."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.shape = Shape(schema)
        self.is_typed = bool(schema) and not is_text(schema)

    def from_value(self, value: Any) -> Finished:
        """The result that the model gave as a value. Raises `ValueError`, with what to mend."""
        if not self.is_typed:
            return Finished(as_text(capture(value).json) if self.schema else value)
        try:
            return Finished(self._validate(decoded(capture(value).json, self.shape)))
        except ValueError as error:
            raise ValueError(f"The result must be {self.shape.spell(documented=True)}: {error}") from None

    def from_text(self, text: str, finish: str) -> Finished:
        """The result that the model gave as a plain reply. Raises `ValueError`, with what to mend."""
        if not self.is_typed:
            return Finished(TEXT.read(text))
        with suppress(ValueError):
            return Finished(schema_form(self.schema, self._validate).read(text))
        raise ValueError(f"Give the result by calling {finish}. It must be {self.shape.spell(documented=True)}.")

    @cached_property
    def _validate(self) -> Any:
        return schema_validator(self.schema)


def decoded(value: Any, shape: Shape) -> Any:
    """The value, with JSON text read again wherever an object or a list is wanted and text is not."""
    if isinstance(value, str) and not shape.may_be("string") and shape.may_be("array", "object"):
        with suppress(ValueError):
            inner = from_json(value, allow_inf_nan=False)
            value = inner if isinstance(inner, list | dict) else value
    if isinstance(value, list) and shape.item.kinds:
        return [decoded(item, shape.item) for item in value]
    if isinstance(value, dict) and shape.fields:
        return {k: decoded(v, shape.fields[k]) if k in shape.fields else v for k, v in value.items()}
    return value
