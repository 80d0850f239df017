"""How a tool's arguments are validated: by Python annotations, or by a raw JSON Schema."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic.fields import FieldInfo

from toten.declared import Declared, Schema, declare, object_schema, with_definitions
from toten.errors import UsageError
from toten.run.context import RunContext
from toten.trace.values import capture, fit

_Kind = inspect.Parameter


class Arguments(ABC):
    """The parameters of one tool."""

    schema: Schema
    takes_extras: bool
    coerces: bool
    """Whether validation may turn one kind of value into another, such as `"5"` into `5`."""

    @abstractmethod
    def validate(self, name: str, data: Any) -> Any:
        """One argument as the function wants it. Raises `ValueError`."""

    def validate_together(self, arguments: dict[str, Any]) -> None:  # noqa: B027
        """Hold the arguments to any rule that spans several of them."""

    def part(self, name: str) -> Schema:
        """One parameter's schema, standing alone."""
        part = self.schema.get("properties", {}).get(name)
        return with_definitions(part, self.schema) if isinstance(part, dict) else {}


def schema_validator(schema: Schema) -> Callable[[Any], Any]:
    """A function that returns JSON which fits the schema, and raises `ValueError` on any other."""
    from jsonschema import Draft202012Validator, exceptions, validators  # slow to import, and most tools are typed
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # With an empty registry, a `$ref` to a URL is never fetched.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())

    def validate(json: Any) -> Any:
        try:
            error = exceptions.best_match(validator.iter_errors(json))
        except (Unresolvable, exceptions.UnknownType) as broken:
            raise UsageError(f"A JSON Schema cannot be used: {str(broken).splitlines()[0]}") from None
        if error:
            place = ".".join(map(str, error.absolute_path))
            raise ValueError(f"{place}{': ' if place else ''}{error.message[-300:]}")
        return json

    return validate


class SchemaArguments(Arguments):
    """Parameters that a JSON Schema describes. The function gets plain JSON."""

    coerces = False

    def __init__(self, schema: Schema) -> None:
        self.schema = {"type": "object", "properties": {}, **schema}
        self.takes_extras = bool(schema.get("additionalProperties") or schema.get("patternProperties")) or (
            "properties" not in schema and schema.get("additionalProperties") is not False
        )

    def validate(self, name: str, data: Any) -> Any:
        json = capture(data).json
        self._any_subset({name: json})
        return json

    def validate_together(self, arguments: dict[str, Any]) -> None:
        if self.schema.keys() - {"type", "properties", "required", "description", "title", "$defs"}:
            self._whole(arguments)

    @cached_property
    def _any_subset(self) -> Callable[[Any], Any]:
        kept = ("properties", "$defs", "definitions", "$schema")
        return schema_validator({key: self.schema[key] for key in kept if key in self.schema})

    @cached_property
    def _whole(self) -> Callable[[Any], Any]:
        return schema_validator(self.schema)


class Signature:
    """A function's parameters, with hints resolved in its own module, and the one that takes a `RunContext`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        try:
            self.parameters = dict(inspect.signature(function).parameters)
        except (TypeError, ValueError) as error:
            raise UsageError(f"Cannot read the parameters of {function!r}; wrap it in a function") from error
        self.hints = _hints(function)
        self.context = next((name for name in self.parameters if _is_context(self.hints.get(name))), None)

    def spread(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Arguments by name, as those to pass by position and those to pass by keyword."""
        by_name = dict(arguments)
        only_positional = (p for p in self.parameters.values() if p.kind is _Kind.POSITIONAL_ONLY)
        positional = [by_name.pop(p.name, p.default) for p in only_positional]
        rest = next((p.name for p in self.parameters.values() if p.kind is _Kind.VAR_POSITIONAL), None)
        if rest in by_name:
            before = (p for p in self.parameters.values() if p.kind is _Kind.POSITIONAL_OR_KEYWORD)
            positional += [*(by_name.pop(p.name, p.default) for p in before), *by_name.pop(str(rest))]
        return positional, by_name


def _hints(function: Any) -> dict[str, Any]:
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _hints(function.func)
    if inspect.isclass(function):
        return {**_hints(function.__init__), "return": function}
    target = function if inspect.isroutine(function) else function.__call__
    try:
        closure = inspect.getclosurevars(target).nonlocals if getattr(target, "__closure__", None) else {}
    except ValueError:  # a cell that is not filled yet
        closure = {}
    try:
        return get_type_hints(target, localns={"RunContext": RunContext, **closure}, include_extras=True)
    except NameError as error:
        raise UsageError(
            f"Cannot resolve the annotations of {target.__qualname__}: {error}. Define or import it at module level."
        ) from error


def _is_context(hint: Any) -> bool:
    return (
        hint is RunContext
        or get_origin(hint) is RunContext
        or (type(None) in get_args(hint) and any(map(_is_context, get_args(hint))))
    )


class TypedArguments(Arguments):
    """Parameters that annotations describe. The function gets the declared types."""

    coerces = True

    def __init__(self, signature: Signature, descriptions: Mapping[str, str], fixed: Mapping[str, Any]) -> None:
        self._types: dict[str, Declared] = {}
        self._extras = declare(Any)
        self._field_defaults: dict[str, FieldInfo] = {}
        self.takes_extras = False
        defaults: dict[str, Any] = {}
        for name, parameter in signature.parameters.items():
            hint, default = signature.hints.get(name, Any), parameter.default
            if name == signature.context or name in fixed:
                continue
            if parameter.kind is _Kind.VAR_KEYWORD:
                self.takes_extras, self._extras = True, declare(hint)
                continue
            if parameter.kind is _Kind.VAR_POSITIONAL:
                hint, default = list[hint], []  # type: ignore[valid-type]
            elif isinstance(default, FieldInfo):
                hint = Annotated[hint, default]
                if not default.is_required():
                    self._field_defaults[name] = default
                default = _Kind.empty if default.is_required() else default.get_default(call_default_factory=True)
            elif default is None:
                hint = hint | None if hint is not Any else hint
            self._types[name] = declare(hint)
            if default is not _Kind.empty:
                defaults[name] = default
        self.schema = self._describe(descriptions, defaults)

    def _describe(self, descriptions: Mapping[str, str], defaults: Mapping[str, Any]) -> Schema:
        schema = object_schema(self._types)
        for name, part in schema["properties"].items():
            if descriptions.get(name):
                part.setdefault("description", descriptions[name])
            if name in defaults and not getattr(self._field_defaults.get(name), "default_factory", None):
                part["default"] = capture(defaults[name]).json
        required = [name for name in self._types if name not in defaults]
        return {**schema, "required": required, "additionalProperties": self.takes_extras}

    def validate(self, name: str, data: Any) -> Any:
        return fit(data, self._types.get(name, self._extras).validate)

    def validate_together(self, arguments: dict[str, Any]) -> None:
        for name, field in self._field_defaults.items():
            if name not in arguments:
                arguments[name] = field.get_default(call_default_factory=True)
