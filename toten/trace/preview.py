"""Large values cut down for a prompt or a screen, so that their shape shows and every cut is named."""

from collections.abc import Sequence
from typing import Any

from pydantic_core import to_json

_SMALLEST = 60


class _Writer:
    def __init__(self) -> None:
        self.cut = False

    def write(self, value: Any, room: int) -> str:
        if isinstance(value, str):
            room = max(room, _SMALLEST)
            if len(value) <= room:
                return to_json(value).decode()
            self.cut = True
            head, tail = to_json(value[: room * 3 // 4]).decode(), to_json(value[-(room // 4) :]).decode()
            return f"{head} …[{len(value) - room:,} characters omitted]… {tail}"
        if isinstance(value, list):
            return f"[{self._entries(value, room)}]"
        if isinstance(value, dict):
            return f"{{{self._entries(value, room)}}}"
        return repr(value)

    def _entries(self, entries: list[Any] | dict[str, Any], room: int) -> str:
        shown: list[str] = []
        for entry in entries:
            left = len(entries) - len(shown)
            if room <= 0:
                self.cut = True
                shown.append(f"…[{left:,} of {len(entries):,} omitted]")
                break
            # One long entry must not hide the ones after it.
            share = room - min(room // 2, (left - 1) * _SMALLEST)
            if isinstance(entries, dict):
                shown.append(f"{self.write(entry, _SMALLEST * 2)}: {self.write(entries[entry], share)}")
            else:
                shown.append(self.write(entry, share))
            room -= len(shown[-1]) + 2
        return ", ".join(shown)


def preview(json: Any, room: int) -> str:
    """A JSON value in about `room` characters."""
    return _Writer().write(json, room)


def is_whole(json: Any, room: int) -> bool:
    """Whether a preview of that size shows all of the value."""
    writer = _Writer()
    writer.write(json, room)
    return not writer.cut


def previews(values: Sequence[Any], room: int) -> list[str]:
    """Several values in about `room` characters together. What small ones leave goes to large ones."""
    shown: list[str] = []
    large: list[int] = []
    writer, share = _Writer(), max(room // max(len(values), 1), _SMALLEST)
    for index, value in enumerate(values):
        writer.cut = False
        shown.append(writer.write(value, share))
        if writer.cut:
            large.append(index)
    spare = room - sum(map(len, shown))
    if spare > 0:
        for index in large:
            shown[index] = preview(values[index], len(shown[index]) + spare // len(large))
    return shown
