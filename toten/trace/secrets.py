"""The secrets that this process knows of, so that a trace can leave them out wherever they turn up."""

import dataclasses
import os
import weakref
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic_core import to_json

MASK = "**********"
SHORTEST_SECRET = 6
SHORTEST_KEY = 12
"""A shorter key with no digit is a placeholder such as "not-needed", and masking it would garble ordinary text."""
_SEARCH_DEPTH, _SEARCH_WIDTH = 3, 100

_known: dict[object, dict[str, bytes]] = {}
"""The spellings of each secret."""


def protect_key(key: str | None) -> None:
    """Mask a key or a password in every trace from now on."""
    if key and (len(key) >= SHORTEST_KEY or any(map(str.isdigit, key))):
        _protect(key, key)


def protect_within(value: Any, depth: int = _SEARCH_DEPTH) -> None:
    """Mask a `SecretStr`, or those among an object's fields, for as long as it exists."""
    if isinstance(value, SecretStr | SecretBytes):
        if id(value) not in _known:
            secret = value.get_secret_value()
            _protect(id(value), secret if isinstance(secret, str) else secret.decode(errors="backslashreplace"))
            weakref.finalize(value, _known.pop, id(value), None)
    elif depth and value is not None:
        for part in _parts(value):
            protect_within(part, depth - 1)


def short_lived() -> dict[str, bytes]:
    """The spellings that will be forgotten along with the objects that hold them."""
    return {text: json for key, each in tuple(_known.items()) if isinstance(key, int) for text, json in each.items()}


def protect_while(owner: object, spellings: dict[str, bytes]) -> None:
    """Mask these spellings for as long as `owner` exists."""
    if spellings and id(owner) not in _known:
        _known[id(owner)] = spellings
        weakref.finalize(owner, _known.pop, id(owner), None)


def known() -> dict[str, bytes]:
    """Every spelling of every secret, with bytes that any event's JSON holds if the event holds that spelling."""
    _protect_environment()
    spellings: dict[str, bytes] = {}
    for each in tuple(_known.values()):  # the copy is one step, which no other thread can disturb
        spellings |= each
    return spellings


def _protect(owner: object, text: str) -> None:
    text = text.strip().encode(errors="backslashreplace").decode()
    if len(text) >= SHORTEST_SECRET:
        # Prompts and errors quote a value, and a preview may cut it.
        middle = len(text) // 2
        parts = [text, text[:middle], text[middle:]] if middle >= SHORTEST_KEY else [text]
        spellings = {each for part in parts for each in (part, _in_json(part), repr(part)[1:-1], quote(part, safe=""))}
        # Whatever holds the whole holds its half, so one search serves for both.
        signs = {each: min(filter(each.__contains__, spellings), key=len) for each in spellings}
        _known[owner] = {each: _in_json(sign).encode() for each, sign in signs.items()}


def _in_json(text: str) -> str:
    return to_json(text).decode()[1:-1]


def _parts(value: Any) -> list[Any]:
    if isinstance(value, BaseModel) or not isinstance(value, Mapping | list | tuple):
        slots = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
        value = [getattr(value, field.name, None) for field in slots] or getattr(value, "__dict__", [])
    # Any other mapping may be a client, whose values cost a request.
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return list(islice(parts, _SEARCH_WIDTH))


@cache
def _protect_environment() -> None:
    for name, value in list(os.environ.items()):
        if name.endswith("_API_KEY"):
            protect_key(value)
