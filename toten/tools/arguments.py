"""How a tool's arguments are validated: by Python annotations, or by a raw JSON Schema."""

import inspect
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Annotated, Any, Optional, get_args, get_origin, get_type_hints

from pydantic import Field
from pydantic.fields import FieldInfo

from toten.declared import Declared, Schema, declare, object_schema
from toten.errors import UsageError
from toten.models.strict import resolve
from toten.run.context import RunContext
from toten.trace.values import capture, fit

_Kind = inspect.Parameter


class Arguments(ABC):
    """The parameters of one tool."""

    schema: Schema
    takes_extras: bool

    @abstractmethod
    def validate(self, name: str, data: Any) -> Any:
        """One argument as the function wants it. Raises `ValueError`."""

    def validate_together(self, arguments: dict[str, Any]) -> None:  # noqa: B027
        """Hold the arguments to any rule that spans several of them."""

    def declared(self, name: str) -> Declared | None:
        """One parameter's type, if it has one besides its schema."""
        return None

    @property
    def calls_back(self) -> bool:
        """Whether validation may call the user's own functions."""
        return False


def schema_validator(schema: Schema, skip: int = 0) -> Callable[[Any], Any]:
    """A function that returns JSON which fits the schema, and raises `ValueError` on any other.

    A complaint's place leaves out its first `skip` parts.
    """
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
            place = ".".join(map(str, list(error.absolute_path)[skip:]))
            raise ValueError(f"{place}{': ' if place else ''}{error.message[-300:]}")
        return json

    return validate


class SchemaArguments(Arguments):
    """Parameters that a JSON Schema describes. The function gets plain JSON."""

    def __init__(self, schema: Schema) -> None:
        if isinstance(reference := schema.get("$ref"), str):
            schema = {**resolve(reference, schema), **{key: part for key, part in schema.items() if key != "$ref"}}
        self.schema = {"type": "object", "properties": {}, **schema}
        if not (
            self.schema["type"] == "object"
            and isinstance(self.schema["properties"], dict)
            and isinstance(self.schema.get("required", []), list | tuple)
        ):
            form = '{"type": "object", "properties": {...}, "required": [...]}'
            raise UsageError(f"A tool's parameters are a JSON Schema of the form {form}, not {schema!r:.200}")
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
        return schema_validator({key: self.schema[key] for key in kept if key in self.schema}, skip=1)

    @cached_property
    def _whole(self) -> Callable[[Any], Any]:
        return schema_validator(self.schema)


class Signature:
    """A function's parameters, with hints resolved in its own module, and the one that takes a `RunContext`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.hints: dict[str, Any] = {}
        self.unresolved: dict[str, Exception] = {}
        """Annotations that cannot be evaluated, such as those imported only for type checkers."""
        try:
            signature, self.is_known = inspect.signature(function), True
        except (TypeError, ValueError):  # many functions that are written in C
            signature, self.is_known = inspect.Signature(), False
        self.parameters = dict(signature.parameters)
        self._all_by_name = {_Kind.POSITIONAL_ONLY, _Kind.VAR_POSITIONAL}.isdisjoint(
            parameter.kind for parameter in self.parameters.values()
        )
        written = {name: parameter.annotation for name, parameter in self.parameters.items()}
        self._resolve({**written, "return": function if inspect.isclass(function) else signature.return_annotation})
        self.context = next(
            (name for name in self.parameters if _is_context(self.hints.get(name, written[name]))), None
        )

    def _resolve(self, annotations: Mapping[str, Any]) -> None:
        namespaces = _namespaces(self.function)
        for name, annotation in annotations.items():
            if annotation is not _Kind.empty:
                holder = SimpleNamespace(__annotations__={name: annotation})
                try:
                    self.hints |= get_type_hints(holder, *namespaces, include_extras=True)
                except Exception as error:  # an annotation is any expression
                    self.unresolved[name] = error

    def spread(self, arguments: Mapping[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        """Arguments by name, as those to pass by position and those to pass by keyword."""
        by_name = dict(arguments)
        if self._all_by_name:
            return [], by_name
        only_positional = (p for p in self.parameters.values() if p.kind is _Kind.POSITIONAL_ONLY)
        positional = [by_name.pop(p.name, p.default) for p in only_positional]
        rest = next((p.name for p in self.parameters.values() if p.kind is _Kind.VAR_POSITIONAL), None)
        if rest in by_name:
            before = (p for p in self.parameters.values() if p.kind is _Kind.POSITIONAL_OR_KEYWORD)
            positional += [*(by_name.pop(p.name, p.default) for p in before), *by_name.pop(str(rest))]
        return positional, by_name


def _namespaces(function: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The global and the local names that a function's annotations may use."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _namespaces(function.func)
    if not inspect.isroutine(function) and not inspect.isclass(function):
        function = inspect.unwrap(function.__call__)
    local = {each.__name__: each for each in (RunContext, *getattr(function, "__type_params__", ()))}
    if getattr(function, "__closure__", None):
        with suppress(ValueError):  # a cell that is not filled yet
            local |= inspect.getclosurevars(function).nonlocals
    module = sys.modules.get(getattr(function, "__module__", ""))
    return getattr(function, "__globals__", vars(module) if module else {}), local


def _is_context(hint: Any) -> bool:
    if isinstance(hint, str):
        return hint.partition("[")[0].endswith("RunContext")
    return (
        hint is RunContext
        or get_origin(hint) is RunContext
        or (type(None) in get_args(hint) and any(map(_is_context, get_args(hint))))
    )


def _with_description(hint: Any) -> Any:
    """Plain text in `Annotated` describes the parameter."""
    texts = [each for each in get_args(hint)[1:] if isinstance(each, str)] if get_origin(hint) is Annotated else []
    return Annotated[hint, Field(description=texts[0])] if texts else hint


def _or_none(hint: Any) -> Any:
    """A parameter whose default is `None` accepts `None`, and keeps its description."""
    if get_origin(hint) is Annotated:
        inner, *notes = get_args(hint)
        about = next((each.description for each in notes if isinstance(each, FieldInfo) and each.description), None)
        return hint if type(None) in get_args(inner) else Annotated[hint | None, Field(description=about)]
    return hint if hint is Any else Optional[hint]  # noqa: UP045  (not everything that annotates has `|`)


class TypedArguments(Arguments):
    """Parameters that annotations describe. The function gets the declared types."""

    def __init__(self, signature: Signature, descriptions: Mapping[str, str], fixed: Mapping[str, Any]) -> None:
        if not signature.is_known:
            raise UsageError(f"Cannot read the parameters of {signature.function!r}; wrap it in a function")
        self._types: dict[str, Declared] = {}
        self._extras = declare(Any)
        self._field_defaults: dict[str, FieldInfo] = {}
        self.takes_extras = False
        defaults: dict[str, Any] = {}
        for name, parameter in signature.parameters.items():
            hint, default = signature.hints.get(name, Any), parameter.default
            if name == signature.context or name in fixed:
                continue
            if error := signature.unresolved.get(name):
                owner = getattr(signature.function, "__name__", "a tool")
                raise UsageError(
                    f'Cannot resolve the type of "{name}" in {owner}: {error}. Define or import it at module level.'
                )
            hint = _with_description(hint)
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
                hint = _or_none(hint)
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
        return fit(data, self.declared(name).validate)

    def declared(self, name: str) -> Declared:
        return self._types.get(name, self._extras)

    @property
    def calls_back(self) -> bool:
        return bool(self._field_defaults) or any(each.calls_back for each in (self._extras, *self._types.values()))

    def validate_together(self, arguments: dict[str, Any]) -> None:
        for name, field in self._field_defaults.items():
            if name not in arguments:
                arguments[name] = field.get_default(call_default_factory=True)
