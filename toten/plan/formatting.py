"""Python's three ways to format text, with no way into attributes and no unbounded widths."""

import re
import string
from collections.abc import Mapping, Sequence
from typing import Any

from toten.plan.budget import TooMuch
from toten.trace.plain import in_order

MAX_WIDTH = 10_000
_MAX_FORMATTED = 50_000_000
_HOLDERS = (set, dict, list, tuple)
_PERCENT_SPEC = re.compile(r"%(\([^)]*\))?([^a-zA-Z%]*)[a-zA-Z%]")


def _check_widths(spec: str) -> None:
    if "*" in spec[1:] or any(len(digits) > 20 or int(digits) > MAX_WIDTH for digits in re.findall(r"\d+", spec)):
        raise TooMuch(f"a format's width or precision can be at most {MAX_WIDTH:,}")


class _OrderedSet(set[Any]):
    def __repr__(self) -> str:
        return "{" + repr(in_order(self))[1:-1] + "}" if self else "set()"


def steady(value: Any) -> Any:
    """A value whose text is the same in every process, which a set's is not."""
    if not isinstance(value, _HOLDERS):
        return value
    if isinstance(value, dict):
        return {key: steady(item) for key, item in value.items()}
    return (
        _OrderedSet(value) if isinstance(value, set) else (tuple if type(value) is tuple else list)(map(steady, value))
    )


def text_of(value: Any = "") -> str:
    return str(steady(value))


def format_value(value: Any, spec: str = "", /) -> str:
    if not spec:
        return text_of(value)
    _check_widths(spec)
    return format(value, spec)


def percent(template: str, values: Any) -> str:
    size = 0
    for key, spec in _PERCENT_SPEC.findall(template):
        _check_widths(f"%{spec}")
        size += (MAX_WIDTH if spec else 0) + (len(str(values.get(key[1:-1]))) if isinstance(values, dict) else 0)
        _check_size(size)
    if re.search(r"%\([^)]*\(", template):
        raise ValueError("a format's key cannot hold brackets")
    return str(template % steady(values))


def _check_size(size: int) -> None:
    if size > _MAX_FORMATTED:
        raise TooMuch("the formatted text would be too long")


class _Formatter(string.Formatter):
    size = 0

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        first, *path = re.split(r"[.\[]", field_name.replace("]", ""))
        value = args[int(first)] if first.isdigit() else kwargs[first]
        for key in path:
            value = value[int(key) if key.isdigit() else key]
        return steady(value), first

    def format_field(self, value: Any, format_spec: str) -> str:
        text = format_value(value, format_spec)
        self.size += len(text)
        _check_size(self.size)
        return text


def format_template(template: str, /, *args: Any, **kwargs: Any) -> str:
    return _Formatter().vformat(template, args, kwargs)
