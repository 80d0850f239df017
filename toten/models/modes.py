"""Ways to ask for a structured reply, and the memory of which one a server honours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json, to_json

from toten.messages import Message
from toten.models.model import ReplySchema
from toten.models.providers import Mode
from toten.models.structured import read_json

_MOST_REMEMBERED = 1000
_ABOUT_MODES = re.compile(r"format|schema|json|tool|function|grammar|structured|guided|requested parameters")


class Ladder:
    """Starts at the best mode, and steps down until one has worked. After that, only single schemas step down."""

    def __init__(self, modes: Sequence[Mode]) -> None:
        self.modes = modes
        self._rung = 0
        self._own_rungs: dict[bytes, int] = {}
        self._honoured: set[bytes] = set()

    def mode(self, schema: ReplySchema) -> Mode:
        own = self._own_rungs.get(to_json(schema.schema), 0) if self._own_rungs else 0
        return self.modes[max(own, self._rung)]

    def rejected(self, mode: Mode, schema: ReplySchema, said: str) -> bool:
        """Note an error of the server's, and say whether another mode may avoid it."""
        return bool(_ABOUT_MODES.search(said)) and self._step_down(mode, schema, alone="invalid schema" in said)

    def answered(self, mode: Mode, schema: ReplySchema, text: str) -> None:
        """Note a whole reply. A first one that shows no sign of its schema means that the server ignored the mode."""
        # Each schema is judged apart, since a model may guess one's fields from the prompt, and not the next one's.
        if len(self.modes) == 1 or (key := to_json(schema.schema)) in self._honoured:
            return
        if not _shows(schema, text):
            self._step_down(mode, schema, alone=False)
        elif len(self._honoured) < _MOST_REMEMBERED:
            self._honoured.add(key)

    def _step_down(self, mode: Mode, schema: ReplySchema, alone: bool) -> bool:
        below = self.modes.index(mode) + 1
        if below == len(self.modes):
            return False
        if alone or self._honoured:
            if len(self._own_rungs) >= _MOST_REMEMBERED:
                self._own_rungs.clear()
            key = to_json(schema.schema)
            self._own_rungs[key] = max(self._own_rungs.get(key, 0), below)
        else:
            self._rung = max(self._rung, below)
        return True


def _shows(schema: ReplySchema, text: str) -> bool:
    fields = schema.schema.get("properties", {}).keys()

    def validate(json: Any) -> bool:
        if not isinstance(json, dict) or (fields and not fields & json.keys()):
            raise ValueError
        return True

    try:
        return read_json(text, validate)
    except ValueError:
        return False


def ask_in(mode: Mode, schema: ReplySchema, messages: Sequence[Message]) -> tuple[Sequence[Message], dict[str, Any]]:
    """The messages, and the fields of the body, that ask for the schema in a mode."""
    if mode == "json_schema":
        return messages, {"response_format": {"type": "json_schema", "json_schema": vars(schema)}}
    asking = _instructor(mode, schema.name, to_json(schema.schema))
    if asking.system:
        first, *rest = messages
        if first.role == "system":
            messages = [first.model_copy(update={"content": f"{first.content}\n\n{asking.system}"}), *rest]
        else:
            messages = [Message(role="system", content=asking.system), *messages]
    if asking.closing:
        *rest, last = messages
        messages = [*rest, last.model_copy(update={"content": f"{last.content}\n\n{asking.closing}"})]
    return messages, asking.fields


@dataclass(frozen=True)
class _Asking:
    fields: dict[str, Any]
    system: str | None
    closing: str | None


@lru_cache(_MOST_REMEMBERED)
def _instructor(mode: Mode, name: str, schema: bytes) -> _Asking:
    """What instructor adds to a request. It never sees the real messages, so it cannot change or render them."""
    from instructor.v2.providers.openai import handlers  # slow to import, and most servers take json_schema

    class Wanted(BaseModel):
        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> dict[str, Any]:
            return {"properties": {}, **from_json(schema), "title": name}

    handler: Any = {
        "tools": handlers.OpenAIToolsHandler,
        "json": handlers.OpenAIJSONHandler,
        "prompted": handlers.OpenAIMDJSONHandler,
    }[mode]
    _, fields = handler().prepare_request(Wanted, {"messages": []})
    added = {message["role"]: message["content"].strip() for message in fields.pop("messages")}
    return _Asking(fields, added.get("system"), added.get("user"))
