"""Any Python value as the plain data that plans work on, and back again.

A value that JSON lacks becomes a stand-in: a `str`, `float`, `dict` or `list` that remembers its original.
"""

import dataclasses
import math
import operator
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, RootModel, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from toten.files import File
from toten.trace.secrets import MASK, protect_within

MAX_DEPTH = 64
MAX_INT_BITS = 13_000  # just under the 4,300 digits that Python will print
MAX_YIELDED = 1_000_000


class StandIn:
    """Plain data that stands for another object."""

    original: Any


class TextFor(str, StandIn):
    """Stands for a date, a path, bytes, or an object with no plainer form."""


class IntFor(int, StandIn):
    """Stands for an enum member or a NumPy integer."""


class FloatFor(float, StandIn):
    """Stands for a NumPy float or a fraction."""


class RecordFor(dict[Any, Any], StandIn):
    """Stands for a model, a dataclass, a named tuple or a file."""


class ListFor(list[Any], StandIn):
    """Stands for a table or an array."""


def _in_decimals(operation: Callable[[Decimal, Decimal], Decimal]) -> Callable[..., Any]:
    def method(self: "DecimalFor", other: Any) -> Any:
        if not isinstance(other, int | float):
            return NotImplemented
        return plain(operation(self.original, Decimal(other if isinstance(other, int) else str(other))))

    return method


class DecimalFor(float, StandIn):
    """Stands for a `Decimal`, and keeps its arithmetic exact."""

    __add__ = __radd__ = _in_decimals(operator.add)
    __mul__ = __rmul__ = _in_decimals(operator.mul)
    __sub__, __rsub__ = _in_decimals(operator.sub), _in_decimals(lambda a, b: b - a)
    __truediv__, __rtruediv__ = _in_decimals(operator.truediv), _in_decimals(lambda a, b: b / a)
    __floordiv__, __mod__ = _in_decimals(operator.floordiv), _in_decimals(operator.mod)

    def __neg__(self) -> Any:
        return plain(-self.original)

    def __abs__(self) -> Any:
        return plain(abs(self.original))

    def __round__(self, digits: Any = None) -> Any:
        return plain(round(self.original, digits))

    def __repr__(self) -> str:
        return str(self.original)

    def __format__(self, spec: str) -> str:
        return format(self.original, spec)


_Kind = TypeVar("_Kind", bound=StandIn)
_STAND_INS: dict[type, Any] = {str: TextFor, int: IntFor, float: FloatFor, dict: RecordFor, list: ListFor}
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def is_simple(value: Any) -> bool:
    """Whether a value is JSON that has no parts, and so needs no copy."""
    kind = type(value)
    if kind is str:
        return value.isascii() or _is_unicode(value)
    if kind is int:
        return int.bit_length(value) <= MAX_INT_BITS
    return value is None or kind is bool or (kind is float and math.isfinite(value))


class Simplifier:
    """Copies one value as plain data. `is_json` then says whether the copy is JSON as it stands."""

    def __init__(self) -> None:
        self.is_json = True
        self._inside: set[int] = set()

    def copy(self, value: Any) -> Any:
        if is_simple(value):
            return value
        kind = type(value)
        if len(self._inside) >= MAX_DEPTH or id(value) in self._inside:
            self.is_json = False
            return _stand_in(TextFor(f"<{kind.__name__} nested too deeply>"), value)
        self._inside.add(id(value))
        try:
            if kind is dict:
                return {
                    key if type(key) is str and key.isascii() else self._key(key): (
                        item if is_simple(item) else self.copy(item)
                    )
                    for key, item in value.items()
                }
            if kind is list:
                return [item if is_simple(item) else self.copy(item) for item in value]
            self.is_json = False
            return self._other(value)
        finally:
            self._inside.discard(id(value))

    def _key(self, key: Any) -> Any:
        self.is_json &= type(key) is str
        return self._hashable(key)

    def _hashable(self, value: Any) -> Any:
        copy = self.copy(value)
        try:
            hash(copy)
        except TypeError:
            return _stand_in(TextFor(repr(copy)), value)
        return copy

    def _other(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, StandIn) or kind is float:
            return value
        if kind is tuple:
            return tuple(self.copy(item) for item in value)
        if kind is set or kind is frozenset:
            return {self._hashable(item) for item in value}
        if isinstance(value, Decimal):
            return _stand_in(DecimalFor("nan" if value.is_nan() else value), value)
        if isinstance(value, Iterator):
            return self.copy(_drain(value))
        try:
            content = _content(value)
        except Exception:  # someone else's property or __str__
            content = f"<{kind.__name__}>"
        view = self.copy(content)
        for base, stand_in in _STAND_INS.items():
            if isinstance(view, base) and not isinstance(view, bool):
                return _stand_in(stand_in(view), value)
        return view


def _stand_in(view: _Kind, original: Any) -> _Kind:
    view.original = original
    return view


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _drain(items: Iterator[Any]) -> list[Any]:
    drained = list(islice(items, MAX_YIELDED + 1))
    if len(drained) > MAX_YIELDED:
        raise ValueError(f"it yielded more than {MAX_YIELDED:,} items")
    return drained


def _content(value: Any) -> Any:
    """The next plainer form of an object."""
    match value:
        case Enum():
            return value.value
        case str():
            return value.encode(errors="backslashreplace").decode()
        case int():
            return int(value) if value.bit_length() <= MAX_INT_BITS else hex(value)
        case float():
            return float(value)
        case bytes() | bytearray():
            return value.decode(errors="backslashreplace")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return to_jsonable_python(value)
        case SecretStr() | SecretBytes():
            protect_within(value)
            return MASK
        case File():
            return {"name": value.name, "media_type": value.media_type}
        case type():
            return repr(value)
        case BaseModel():
            return _model_fields(value)
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case list() | tuple() | deque() | range() | MappingView():
            return _drain(iter(value))  # type: ignore[arg-type]
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return _table_or_text(value)


def _model_fields(model: BaseModel) -> Any:
    kind = type(model)
    if isinstance(model, RootModel):
        return model.root
    if kind.__pydantic_decorators__.field_serializers or kind.__pydantic_decorators__.model_serializers:
        return model.model_dump(by_alias=False)
    shown = [name for name, field in kind.model_fields.items() if not field.exclude]
    return {name: getattr(model, name) for name in (*shown, *kind.model_computed_fields, *(model.model_extra or ()))}


def _table_or_text(value: Any) -> Any:
    if type(value).__module__.startswith("pandas") and hasattr(value, "index"):
        if hasattr(value, "columns"):
            return (value.reset_index() if any(value.index.names) else value).to_dict("records")
        return value.tolist() if type(value.index).__name__ == "RangeIndex" else value.to_dict()
    for method in ("to_dicts", "to_pylist", "tolist"):  # Polars, Arrow, NumPy
        if hasattr(type(value), method):
            return getattr(value, method)()
    if hasattr(type(value), "keys") and hasattr(type(value), "__getitem__"):  # database rows
        return dict(value)
    if hasattr(type(value), "__float__"):
        return float(value)
    return _ADDRESS.sub("", str(value))


def plain(value: Any) -> Any:
    """A copy of any value as plain data."""
    return Simplifier().copy(value)


def original(data: Any) -> Any:
    """A copy of plain data in which each stand-in is its original again."""
    if isinstance(data, StandIn):
        return data.original
    kind = type(data)
    if kind is dict:
        return {original(key): original(item) for key, item in data.items()}
    return kind(map(original, data)) if kind in (list, tuple, set) else data


def in_order(items: Iterable[Any]) -> list[Any]:
    """A set's members in an order that is the same in every process."""
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)
