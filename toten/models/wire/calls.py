"""Tool calls, put together from fragments that servers number, name and repeat in many ways."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from toten.messages import ToolCall
from toten.models.wire.chat import Json, is_object, text_field
from toten.trace.values import as_text

_STANDARD = {"index", "id", "type", "function"}


@dataclass
class _Call:
    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: Json = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def is_whole(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and is_object(self.arguments)


class Calls:
    """The calls of one reply."""

    def __init__(self) -> None:
        self._calls: list[_Call] = []

    def add(self, fragment: Json, *, whole: bool = False, finished: bool = False) -> None:
        """`whole` says that this is an entire call, and `finished` that the reply has had its finish reason."""
        function = fragment.get("function") or {}
        index, given_id, name = fragment.get("index"), _text(fragment.get("id")), text_field(function, "name")
        piece = _text(function.get("arguments"))
        call = None if whole else self._continued(index, given_id, name)
        if name and not whole and (finished or given_id) and self._has(index, given_id, name, piece):
            return
        if call is None or (name and call.name and (name != call.name or (call.is_whole and (piece or not given_id)))):
            self._calls.append(call := _Call(index))
        call.id, call.name = call.id or given_id, call.name or name
        if piece:
            call.pieces.append(piece)
        call.opaque.update((key, value) for key, value in fragment.items() if value and key not in _STANDARD)

    def _continued(self, index: int | None, given_id: str, name: str) -> _Call | None:
        """The call that a fragment belongs to, if it has begun."""
        latest = self._calls[::-1]
        placed = [call for call in latest if index is None or call.index == index]
        if not given_id:
            return next(iter(placed if name else placed or latest), None)
        if same := [call for call in (placed if name else latest) if call.id == given_id]:
            return next((call for call in same if call.index == index), same[0])
        # An id may come late, and some servers make up a new one for each fragment.
        return placed[0] if placed and not (name and placed[0].name) and not placed[0].is_whole else None

    def _has(self, index: int | None, given_id: str, name: str, arguments: str) -> bool:
        return any(
            (call.index, call.id, call.name) == (index, given_id, name)
            and call.arguments == arguments
            and call.is_whole
            for call in self._calls
        )

    def finish(self, names: Mapping[str, str]) -> tuple[ToolCall, ...]:
        """The calls, each with an id of its own. `names` gives each tool's real name under its name on the wire."""
        finished: dict[str, ToolCall] = {}
        for call in self._calls:
            unique = call.id if call.id and call.id not in finished else secrets.token_hex(5)[:9]
            name, arguments = names.get(call.name, call.name), call.arguments
            finished[unique] = ToolCall(id=unique, name=name, arguments=arguments or "{}", opaque=call.opaque)
        return tuple(finished.values())


def _text(value: Any) -> str:
    return "" if value is None else as_text(value)
