"""A Python annotation as a validator and a JSON Schema."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from types import GenericAlias
from typing import Any, Literal

from pydantic import ConfigDict, PydanticUserError, TypeAdapter, ValidationError
from pydantic._internal import _generate_schema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import SchemaError, to_json

from toten.errors import UsageError, describe

Schema = dict[str, Any]

_BUILDING = threading.RLock()
# Words of pydantic's core schemas.
_CONVERTING = {"function-before", "function-wrap", "function-plain", "validation_alias", "named-tuple", "generator"}
_RUNNING_CODE = {"function-after", "function-before", "function-wrap", "function-plain", "post_init", "custom_init"}


class Declared:
    """A type that the user wrote: of a parameter, a result or an output."""

    def __init__(self, annotation: Any) -> None:
        if isinstance(annotation, dict | list | set | tuple | int | float):
            raise UsageError(f"{annotation!r:.100} is not a type; write one such as list[int], or a pydantic model")
        # pydantic takes no config for a model or a dataclass, but it does for a tuple that holds one.
        boxed: Any = GenericAlias(tuple, (annotation,))
        try:
            with _stdlib_typed_dicts():
                self._adapter = TypeAdapter(boxed, config=ConfigDict(arbitrary_types_allowed=True))
                self._adapter.rebuild()
        except (PydanticUserError, SchemaError, NameError, TypeError) as error:
            raise UsageError(f"pydantic cannot validate the type {annotation!r}: {_gist(error)}") from error

    def validate(self, value: Any) -> Any:
        """The value as the declared type. Raises `ValueError`, with a message that a model can act on."""
        try:
            return self._adapter.validate_python((value,), by_name=True)[0]
        except ValidationError as error:
            if "strict" in self._traits:  # a plan can write a date or a model only as JSON, which strict types accept
                with suppress(ValueError):
                    return self._adapter.validate_json(to_json([value]), by_name=True)[0]
            raise ValueError(explain(error, skip=1)) from None
        except Exception as error:  # the user's own validators may raise anything
            raise ValueError(describe(error)) from error

    @property
    def converts(self) -> bool:
        """Whether the type may accept values of another shape than its schema's."""
        return not self._traits.isdisjoint(_CONVERTING)

    @property
    def runs_code(self) -> bool:
        """Whether validation calls functions, whose verdict may depend on the moment, as `FilePath`'s does."""
        return not self._traits.isdisjoint(_RUNNING_CODE)

    @property
    def calls_back(self) -> bool:
        """Whether validation calls any function of the user's, if only to make a default."""
        return self.runs_code or "default_factory" in self._traits

    @cached_property
    def _traits(self) -> frozenset[str]:
        return frozenset(_words(self._adapter.core_schema))

    @cached_property
    def input_schema(self) -> Schema:
        """What the type accepts."""
        return self._schema("validation")

    @cached_property
    def output_schema(self) -> Schema:
        """What a value of the type looks like to a plan."""
        return self._schema("serialization")

    def _schema(self, mode: Literal["validation", "serialization"]) -> Schema:
        boxed = self._adapter.json_schema(mode=mode, by_alias=mode == "validation", schema_generator=_Generator)
        return with_definitions(boxed["prefixItems"][0], boxed)


def _gist(error: Exception) -> str:
    return " ".join(str(error).partition("\n\nFor further information")[0].split())


def _words(core: Any) -> Iterator[str]:
    """The kinds of validator in a core schema, and the settings that are switched on."""
    if isinstance(core, dict):
        for key, part in core.items():
            if part is not None and part is not False and key not in ("metadata", "serialization", "python_schema"):
                yield part if key == "type" and isinstance(part, str) else key
                yield from _words(part)
    elif isinstance(core, list | tuple):
        for part in core:
            yield from _words(part)


def declare(annotation: Any) -> Declared:
    """The `Declared` for an annotation, built once."""
    try:
        # Unions compare equal in any order, but validate in the order written.
        return _declare(annotation, repr(annotation))
    except TypeError:
        return Declared(annotation)


@lru_cache(maxsize=1024)
def _declare(annotation: Any, _spelling: str) -> Declared:
    return Declared(annotation)


def object_schema(fields: Mapping[str, Declared]) -> Schema:
    """One schema for several types, whose definitions cannot clash."""
    boxes, definitions = TypeAdapter.json_schemas(
        [(name, "validation", declared._adapter) for name, declared in fields.items()], schema_generator=_Generator
    )
    properties = {name: box["prefixItems"][0] for (name, _), box in boxes.items()}
    return {"type": "object", "properties": properties, **definitions}


def with_definitions(part: Schema, whole: Schema) -> Schema:
    """A part of a schema, made to stand alone."""
    return {**part, **{key: whole[key] for key in ("$defs", "definitions") if key in whole}}


def explain(error: ValidationError, skip: int = 0) -> str:
    """pydantic's first few complaints, without its links and without the values, which may be secret."""
    found = [(".".join(map(str, each["loc"][skip:])), each["msg"]) for each in error.errors()[:5]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in found)


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {"title": schema["cls"].__name__} if "cls" in schema else {}

    def decimal_schema(self, schema: Any) -> Schema:
        bounds = {key: float(schema[key]) for key in ("ge", "gt", "le", "lt") if key in schema}
        return self.float_schema({"type": "float", **bounds})  # type: ignore[typeddict-item]

    def named_tuple_schema(self, schema: Any) -> Schema:
        properties = {field["name"]: self.generate_inner(field["schema"]) for field in schema["fields"]}
        required = [field["name"] for field in schema["fields"] if field["schema"]["type"] != "default"]
        return {"type": "object", "properties": properties, "required": required}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@contextmanager
def _stdlib_typed_dicts() -> Iterator[None]:
    """Let pydantic take `typing.TypedDict` on Python 3.11, at any depth, for the length of one build.

    It refuses only because 3.11 hides a TypedDict's bases, from which it would inherit config.
    """
    with _BUILDING:
        before = _generate_schema._SUPPORTS_TYPEDDICT
        _generate_schema._SUPPORTS_TYPEDDICT = True
        try:
            yield
        finally:
            _generate_schema._SUPPORTS_TYPEDDICT = before
