"""The form that a reply must take, and how to read it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from toten.declared import Schema, explain, with_definitions
from toten.models.model import ReplySchema
from toten.models.strict import reply_schema, resolve

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_THOUGHT = re.compile(r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.DOTALL)
# Some chat templates open the reasoning block themselves. No JSON string can hold the line break before this tag.
_THOUGHT_END = re.compile(r"^[ \t]*</think>", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```[\w-]*[ \t]*\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Form(Generic[T]):
    """`read` turns a reply's text into a value, or raises `ValueError` with what the model should mend."""

    read: Callable[[str], T]
    schema: ReplySchema | None = None
    grammar: str | None = None


def without_thoughts(text: str) -> str:
    """The text after any leading reasoning blocks."""
    start = 0
    while thought := _THOUGHT.match(text, start):
        start = thought.end()
    return text[start:].lstrip() if start else text


def _read_text(text: str) -> str:
    if not (answer := without_thoughts(text)).strip():
        raise ValueError("The reply was empty.")
    return answer


TEXT = Form(_read_text)


@cache
def model_form(kind: type[M]) -> Form[M]:
    """Replies that are one pydantic model."""

    def validate(json: Any) -> M:
        try:
            return kind.model_validate(json)
        except ValidationError as error:
            raise ValueError(explain(error)) from None

    return Form(lambda text: read_json(text, validate), reply_schema(kind.__name__, kind.model_json_schema()))


def schema_form(schema: Schema, validate: Callable[[Any], object]) -> Form[Any]:
    """Replies that are JSON of any schema. Servers want an object, so other values travel as `{"value": ...}`."""
    top = resolve(schema["$ref"], schema) if "$ref" in schema else schema
    boxed = top.get("type") != "object"
    if boxed:
        inner = {key: part for key, part in schema.items() if key not in ("$defs", "definitions")}
        top = {"type": "object", "properties": {"value": inner}, "required": ["value"]}

    def unbox(json: Any) -> Any:
        value = json["value"] if boxed and isinstance(json, dict) and json.keys() == {"value"} else json
        validate(value)
        return value

    wire = reply_schema(top.get("title", "Answer"), with_definitions(top, schema))
    return Form(lambda text: read_json(text, unbox), wire)


def read_json(text: str, validate: Callable[[Any], T]) -> T:
    """The JSON in a reply. Where there are several candidates, the last valid one is the model's last word."""
    complaint = None
    for candidate in _candidates(_THOUGHT_END.split(without_thoughts(text))[-1]):
        try:
            json = from_json(candidate, allow_inf_nan=False)
        except (ValueError, TypeError):
            continue
        try:
            return validate(json)
        except ValueError as error:
            complaint = complaint or f"The JSON does not fit the schema: {error}"
    raise ValueError(complaint or "The reply was not valid JSON.")


def _candidates(text: str) -> Iterator[str]:
    yield text
    yield from reversed(_FENCE.split(text)[1:])
    yield text[text.find("{") : text.rfind("}") + 1]
