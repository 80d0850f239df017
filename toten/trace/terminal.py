"""Text from users, models and tools, made safe to print."""

import re

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with escape sequences and other control characters spelled out, so that a terminal only shows them."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def one_line(text: str, most: int = 200) -> str:
    """The text as one printable line of bounded length."""
    line = printable(" ".join(text[: most * 4].split()))
    return line if len(line) <= most else f"{line[: most - 1]}…"
