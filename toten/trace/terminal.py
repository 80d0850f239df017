"""Text from users, models and tools, made safe to print."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from toten.trace.preview import previews

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with escape sequences and other control characters spelled out, so that a terminal only shows them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 200) -> str:
    """The text as one printable line of bounded length."""
    line = printable(" ".join(text[: most * 4].split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"


def visible(text: str, but: str = "") -> str:
    """Stricter than `printable`: line ends, zero-width and all other invisible characters are spelled out too."""
    return "".join(char if char.isprintable() or char in but else ascii(char)[1:-1] for char in text)


def short_arguments(arguments: Mapping[str, Any]) -> str:
    """A call's arguments as they stand between its brackets, cut short."""
    shown = zip(arguments, previews(list(arguments.values()), 150), strict=True)
    return ", ".join(f"{name}={text}" for name, text in shown)


def remark(text: str) -> None:
    """Tell the person something that is no result, on standard error."""
    print(printable(text), file=sys.stderr)
