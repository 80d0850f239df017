"""Checks the sentence into which a critic puts a short value."""

import re
from decimal import Decimal
from typing import Any

from toten.phases.notes import figures, scalars
from toten.trace.values import as_text

SHORT = 300
_TRUE = re.compile(r"\W*yes\b|.*\btrue\b", re.IGNORECASE | re.DOTALL)
_FALSE = re.compile(r"\W*no\b|.*\bfalse\b", re.IGNORECASE | re.DOTALL)


def is_faithful(wording: str, value: Any, given: str) -> bool:
    """Whether the wording holds every part of the value, and no figure from outside the value and what was given."""
    text = as_text(value)
    if len(text) > SHORT or len(wording) > 10 * SHORT:
        return False
    stated, parts = figures(wording), list(scalars(value))
    if not parts or not all(_is_stated(part, wording, stated) for part in parts):
        return False
    added = stated - figures(text) - {Decimal(str(part)) for part in parts if type(part) in (int, float)}
    return not added or added <= figures(given)


def _is_stated(part: Any, wording: str, stated: set[Decimal]) -> bool:
    if isinstance(part, bool):
        return bool(_TRUE.match(wording)) == part and bool(_FALSE.match(wording)) != part
    if isinstance(part, int | float):
        return Decimal(str(part)) in stated
    return bool(part) and re.search(rf"(?<!\w){re.escape(part.strip())}(?!\w)", wording, re.IGNORECASE) is not None
