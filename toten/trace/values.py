"""A value as standard JSON for the record, with what it takes to rebuild it after a resume."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar
from uuid import UUID

from pydantic import Field, SecretBytes, SecretStr
from pydantic_core import to_json

from toten.declared import Declared, declare
from toten.errors import TraceError, describe
from toten.files import File
from toten.trace.plain import Simplifier, StandIn, in_order, is_simple, original, plain
from toten.types import Data

T = TypeVar("T")
Place = tuple[str | int, ...]

_SCALARS: dict[type, str] = {kind: kind.__name__ for kind in (datetime, date, time, timedelta, UUID, bytes)}
_SCALARS[type(Path())] = "Path"
_BY_NAME = {name: kind for kind, name in _SCALARS.items()}
_CONTAINERS: dict[str, Callable[[Any], Any]] = {"tuple": tuple, "set": set, "float": float}


class Recipe(Data):
    """How to rebuild a value that is not JSON as it stands."""

    exact: bool = Field(default=True, description="False when the JSON is only a stand-in for the value.")
    declared: bool = Field(default=False, description="True when the tool's return type rebuilds it.")
    types: list[tuple[Place, str]] = Field(default_factory=list, description="Places in the JSON, innermost first.")
    files: list[File] = Field(default_factory=list)


@dataclass(slots=True, eq=False)
class Captured:
    """One value in both forms: `data` for plans, and `json` with `recipe` for the record."""

    data: Any
    json: Any
    recipe: Recipe | None = None


NOTHING = Captured(None, None)


def capture(value: Any, declared: Declared | None = None) -> Captured:
    """Convert a value once. Later changes to the value do not reach the copy."""
    if is_simple(value):
        return Captured(value, value)
    simplifier = Simplifier()
    data = simplifier.copy(value)
    if simplifier.is_json:
        return Captured(data, data)
    recipe = Recipe()
    json = _encode(data, (), recipe)
    if not recipe.exact and declared is not None:
        recipe.exact = recipe.declared = _equal(lambda: declared.validate(_decode(json, recipe)), value)
    return Captured(data, json, recipe)


def rebuild(json: Any, recipe: Recipe | None, declared: Declared | None = None) -> Any:
    """The plain data that `capture` gave. It holds stand-ins with no original unless the recipe is exact."""
    if recipe is None:
        return json
    try:
        value = _decode(json, recipe)
        return plain(declared.validate(value) if recipe.declared and declared else value)
    except (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError) as error:
        raise TraceError(f"A value in the trace cannot be rebuilt: {describe(error)}") from None


def fit(data: Any, validate: Callable[[Any], T]) -> T:
    """Validate plain data as its original objects or, where those do not fit, as the JSON that a plan sees."""
    try:
        return validate(original(data))
    except ValueError:
        captured = capture(data)
        if captured.recipe is None or _holds_secret(data):
            raise
        return validate(captured.json)


def _holds_secret(data: Any) -> bool:
    if isinstance(data, dict | list | tuple | set):
        return any(map(_holds_secret, data.values() if isinstance(data, dict) else data))
    return isinstance(data, StandIn) and isinstance(data.original, SecretStr | SecretBytes)


def as_text(json: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return json if isinstance(json, str) else to_json(json).decode()


def _encode(data: Any, place: Place, recipe: Recipe) -> Any:
    json: Any = data
    tag = None
    if isinstance(data, dict):
        json = {_key(key): _encode(item, (*place, _key(key)), recipe) for key, item in data.items()}
        if any(type(key) is not str for key in data):
            tag = "int keys" if all(type(key) is int for key in data) else None
            recipe.exact &= tag is not None
    elif isinstance(data, list | tuple | set):
        items = in_order(data) if isinstance(data, set) else data
        json = [_encode(item, (*place, index), recipe) for index, item in enumerate(items)]
        tag = None if isinstance(data, list) else type(data).__name__
    elif isinstance(data, float):
        json = float(data) if math.isfinite(data) else to_json(float(data)).decode()
        tag = None if math.isfinite(data) else "float"
    elif isinstance(data, StandIn):
        json = str(data) if isinstance(data, str) else int(data)  # type: ignore[call-overload]
    if isinstance(data, StandIn):
        tag = _tag(data.original, json, recipe)
    if tag:
        recipe.types.append((place, tag))
    return json


def _key(key: Any) -> str:
    return str(key) if isinstance(key, str) else repr(key)


def _tag(value: Any, json: Any, recipe: Recipe) -> str | None:
    if isinstance(value, File):
        recipe.files.append(value)
        return "File"
    if isinstance(value, Decimal):
        return f"Decimal {value}"
    tag = _SCALARS.get(type(value))
    if tag and _equal(lambda: declare(type(value)).validate(json), value):
        return tag
    recipe.exact = False
    return None


def _decode(json: Any, recipe: Recipe) -> Any:
    root = [copy.deepcopy(json)]
    files = iter(recipe.files)
    for place, tag in recipe.types:
        *outer, last = (0, *place)
        holder: Any = root
        for key in outer:
            holder = holder[key]
        holder[last] = next(files) if tag == "File" else _retype(holder[last], tag)
    return root[0]


def _retype(json: Any, tag: str) -> Any:
    if tag in _CONTAINERS:
        return _CONTAINERS[tag](json)
    if tag == "int keys":
        return {int(key): item for key, item in json.items()}
    if tag.startswith("Decimal "):
        return Decimal(tag.removeprefix("Decimal "))
    return declare(_BY_NAME[tag]).validate(json)


def _equal(rebuilt: Callable[[], Any], value: Any) -> bool:
    try:
        twin = rebuilt()
        return type(twin) is type(value) and bool(twin == value)
    except Exception:  # a validator's or an __eq__'s own error
        return False
