"""Fields of a request that a model turns out not to take, learned from its errors."""

import re
from typing import Any

from toten.models.failures import UNSUPPORTED

_RENAMED = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_OPTIONAL = ("temperature", "top_p", "stream_options", "stream", "include", "reasoning_effort", "reasoning", "thinking")


class Quirks:
    """Each is learned once, and then mends every request."""

    def __init__(self) -> None:
        self._renamed: dict[str, str] = {}
        self._dropped: list[tuple[str, Any]] = []

    def mend(self, body: dict[str, Any]) -> dict[str, Any]:
        if not (self._renamed or self._dropped):
            return body
        mended = {
            self._renamed.get(key, key): value for key, value in body.items() if (key, value) not in self._dropped
        }
        if not mended.get("stream"):
            mended.pop("stream_options", None)
        return mended

    def learn(self, sent: dict[str, Any], said: str) -> str | None:
        """What will change, if the server's error blames a field that the request can do without."""
        if not UNSUPPORTED.search(said):
            return None
        blamed = [key for key in (*_RENAMED, *_OPTIONAL) if key in sent and re.search(rf"\b{key}\b", said)]
        for key in blamed:
            if key in _OPTIONAL:
                # By its value: a model that lacks one level of effort may have the others.
                if (key, sent[key]) not in self._dropped:
                    self._dropped.append((key, sent[key]))
                return f"does not take {key}={sent[key]!r}, so it is left out"
            if key not in self._renamed.values():
                self._renamed[key] = _RENAMED[key]
                return f"does not take {key}, so it is sent as {_RENAMED[key]}"
        return None
