"""The result that an open step must give."""

from contextlib import suppress
from functools import cached_property
from typing import Any

from pydantic_core import from_json

from toten.declared import Schema
from toten.models.structured import TEXT, schema_form
from toten.phases.ask import is_text
from toten.phases.task.rounds import Finished
from toten.tools.arguments import schema_validator
from toten.tools.shape import Shape
from toten.trace.values import as_text, capture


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
