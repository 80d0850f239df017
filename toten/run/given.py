"""The caller's context, as names that a plan can use and as the record holds it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toten.errors import UsageError
from toten.files import File
from toten.trace.values import Captured, capture

Context = str | File | Sequence[str | File] | Mapping[str, Any] | None

WHOLE = "context"


@dataclass(slots=True)
class Binding:
    """The value of a name in a plan, and the calls that it came from."""

    value: Any
    sources: frozenset[str] = frozenset()
    opaque: bool = False
    """Whether the checker must not look at the value."""


def capture_context(context: Context) -> dict[str, Captured]:
    """A mapping's entries under their keys, and any other context under the name `context`."""
    if context is None:
        return {}
    if isinstance(context, Mapping):
        if not all(isinstance(key, str) for key in context):
            raise UsageError("The keys of a context must be strings")
        return {key: capture(value) for key, value in context.items()}
    if not isinstance(context, str | File | list | tuple):
        raise UsageError(f"The context must be a string, a list or a mapping, not {type(context).__name__}")
    return {WHOLE: capture(list(context) if isinstance(context, tuple) else context)}


def recorded_entries(context: Any, recipes: Mapping[str, Any]) -> dict[str, Any]:
    """The entries that `capture_context` made, from the JSON in a record."""
    if context is None:
        return {}
    lone_file = WHOLE in recipes and isinstance(context, dict) and WHOLE not in context
    return context if isinstance(context, dict) and not lone_file else {WHOLE: context}
