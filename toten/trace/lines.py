"""Events as lines of JSON, in which a large value is written once.

A line that repeats a large value has `null` in its place, and lists it under `"same"` as
`[place, sequence number, place in that event]`.
"""

import hashlib
import warnings
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from functools import cache, reduce
from operator import getitem
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from toten.declared import explain
from toten.errors import TraceError
from toten.trace.atomic import replacing
from toten.trace.events import FORMAT_VERSION, Event, StoredEvent
from toten.trace.values import Place

LARGE = 1024
MAX_EVENT_BYTES = 2**31
MAX_EVENT_DEPTH = 200
_SEARCH_DEPTH = 5


class Encoder:
    """Writes the events of one run, in order."""

    def __init__(self, earlier: Iterable[Event] = ()) -> None:
        self._seen: dict[bytes | str, tuple[int, Place]] = {}
        for event in earlier:
            self.line(event)

    def line(self, event: Event) -> bytes:
        """The event as JSON, with no line end."""
        serializer, result = event.__pydantic_serializer__, vars(event).get("result")
        try:
            # A step repeats its call's result, which need not be written out just to learn that it is large.
            line = None if isinstance(result, str) and result in self._seen else serializer.to_json(event)
            if line and len(line) < LARGE:
                return line
            data = serializer.to_python(event, mode="json")
            same = list(self._share(data, (), event.sequence))
            return to_json({**data, "same": same}) if same or not line else line
        except ValueError as error:
            raise TraceError(f"A {event.type} event cannot be written as JSON: {error}") from None

    def _share(self, holder: Any, place: Place, sequence: int) -> Iterator[tuple[Place, int, Place]]:
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            if not (mark := _mark(value)):
                continue
            here = (sequence, (*place, key))
            first = self._seen.setdefault(mark, here)
            if first is not here:
                holder[key] = None
                yield here[1], *first
            elif not isinstance(value, str) and len(place) - place.count("event") < _SEARCH_DEPTH:
                yield from self._share(value, here[1], sequence)


def _mark(value: Any) -> str | bytes | None:
    """What tells a large value from any other. Text serves as it is, since the run holds it anyway."""
    if isinstance(value, str):
        return value if len(value) >= LARGE else None
    is_large = value and isinstance(value, list | dict) and len(json := to_json(value)) >= LARGE
    return hashlib.sha256(json).digest() if is_large else None


class Decoder:
    """Reads the events of one run, in order."""

    def __init__(self) -> None:
        self._large: dict[int, Any] = {}
        self._extents: dict[int, tuple[int, int, object]] = {}

    def event(self, line: bytes) -> Event:
        """The event on one line. Raises `ValueError` if there is none."""
        data = from_json(line, allow_inf_nan=False)
        if not isinstance(data, dict):
            raise ValueError("it is not a JSON object")
        if isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
            raise TraceError(f"This trace has format version {version}; upgrade toten, which reads {FORMAT_VERSION}")
        try:
            if len(line) >= LARGE or "same" in data:
                self._large[data["sequence"]] = data
            if same := data.pop("same", ()):
                self._fill_in(data, same)
            return _adapter().validate_python(data)
        except ValidationError as error:
            raise ValueError(explain(error)) from None
        except (LookupError, TypeError, RecursionError):
            raise ValueError("it is not an event of this run") from None

    def _fill_in(self, data: dict[str, Any], same: Any) -> None:
        # Every gap is found before any is filled, so that no line can reach into an earlier one and change it.
        gaps = [(reduce(getitem, outer, data), last, sequence, place) for (*outer, last), sequence, place in same]
        for holder, last, sequence, place in gaps:
            holder[last] = reduce(getitem, place, self._large[sequence])
        size, depth = self._extent(data)
        if size > MAX_EVENT_BYTES or depth > MAX_EVENT_DEPTH:
            raise ValueError("the values that it refers to are too large or nest too deeply")

    def _extent(self, value: Any) -> tuple[int, int]:
        """About how many bytes a value would take with all its references written out, and how deep it nests."""
        if not isinstance(value, dict | list):
            return len(value) if isinstance(value, str) else 1, 0
        if id(value) not in self._extents:
            size = depth = 0
            for part in value.values() if isinstance(value, dict) else value:
                part_size, part_depth = self._extent(part)
                size, depth = size + part_size + 8, max(depth, part_depth)
            self._extents[id(value)] = size, depth + 1, value  # holding the value keeps its id from being used again
        return self._extents[id(value)][:2]


@cache
def _adapter() -> TypeAdapter[Event]:
    return TypeAdapter(StoredEvent)


def refers_back(line: bytes) -> bool:
    """Whether a line may need earlier ones to be read."""
    return b'"same"' in line


def decode(lines: Iterable[bytes], name: str, start: int = 0) -> list[Event]:
    """The events on these lines, less the first `start`. An error says which line of `name` is wrong."""
    decoder = Decoder()
    events: list[Event] = []
    for number, line in enumerate(lines, 1):
        try:
            if line.strip() and (number > start or len(line) >= LARGE or refers_back(line)):
                event = decoder.event(line)
                if number > start:
                    events.append(event)
        except ValueError as error:
            raise TraceError(f"{name}, line {number}, is not a toten event: {error}") from None
    return events


def split(content: bytes, name: object) -> list[bytes]:
    """A file's lines. A last one that a crash cut short is left out, with a warning."""
    *lines, last = content.removeprefix(BOM_UTF8).split(b"\n")
    if last.strip():
        if not lines or is_whole(last):
            return [*lines, last]
        warnings.warn(f"{name} ends in half an event, which was left out", stacklevel=4)
    return lines


def is_whole(line: bytes) -> bool:
    """Whether a line with no line end is complete nonetheless."""
    try:
        from_json(line)
    except ValueError:
        return False
    return True


def read_file(path: str | PathLike[str]) -> list[Event]:
    """The events in a JSON Lines file."""
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise TraceError(f"Cannot read the trace {path}: {error.strerror}") from error
    return decode(split(content, path), str(path))


def write_file(path: str | PathLike[str], events: Iterable[Event]) -> None:
    """Replace a file with these events, all at once."""
    encoder = Encoder()
    with replacing(path, 0o600, TraceError) as file:
        file.writelines(encoder.line(event) + b"\n" for event in events)
