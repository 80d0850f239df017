"""Finds the one place that an edit means, although the model may have got the whitespace wrong."""

import re
from collections.abc import Iterator
from itertools import accumulate, islice

_MAX_SHOWN = 2_000
_MAX_PHRASE = 500  # the search for a phrase takes its length times the file's, at worst
_TAB_WIDTH = 4

Replacement = tuple[int, int, str]
"""Where the old text starts and ends, and the new text to stand there."""


def replace_once(text: str, old: str, new: str) -> Replacement:
    """The first of three readings of `old` that matches decides. Raises `ValueError` unless it matches once."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        raise ValueError("old is empty; give the text to replace, or write the whole file")
    for reading in (_exact, _by_lines, _within_a_line):
        found = list(islice(reading(text, old, new), 6))
        if len(found) > 1:
            lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _, _ in found[:5])
            more = " and more" if len(found) > 5 else ""
            raise ValueError(f"old stands more than once, at lines {lines}{more}; include more of the text around it")
        if found:
            start, end, new = found[0]
            return start, end, new.replace("\n", _line_end(text, start))
    raise ValueError(f"old is not in the file. {_nearest(text, old)}")


def _exact(text: str, old: str, new: str) -> Iterator[Replacement]:
    for spelling in dict.fromkeys([old, old.replace("\n", "\r\n")]):
        for start in _places(text, spelling):
            if not (spelling.startswith("\n") and text.endswith("\r", 0, start)):
                yield start, start + len(spelling), new


def _by_lines(text: str, old: str, new: str) -> Iterator[Replacement]:
    """Whole lines with the same words. The new lines are indented as the file is."""
    if not old.strip():
        return
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    starts[0] = int(text.startswith("\ufeff"))
    lines[0] = lines[0].removeprefix("\ufeff")
    # The line ends around `old` stay in the file, so they come off `new` too.
    before, after = len(old) - len(old.lstrip("\n")), len(old) - len(old.rstrip("\n"))
    new = re.sub(rf"\A\n{{0,{before}}}|\n{{0,{after}}}\Z", "", new)
    squeezed, first, counted = _squeezed(lines), 0, 0
    for place in _places(squeezed, _squeezed(wanted)):
        first, counted = first + squeezed.count("\n", counted, place), place
        last = first + len(wanted) - 1
        end = starts[last] + len(lines[last].removesuffix("\r"))
        if not new and after:
            end = min(starts[last + 1], len(text))
        yield starts[first], end, _reindented(new, wanted, lines[first : last + 1])


def _within_a_line(text: str, old: str, new: str) -> Iterator[Replacement]:
    if 0 < len(old.strip()) <= _MAX_PHRASE and "\n" not in old.strip() + new.strip():
        # Spaces at its edges are not matched, but they do say that a word ends there.
        left, right = r"(?<!\w)" * old[0].isspace(), r"(?!\w)" * old[-1].isspace()
        for match in re.finditer(left + r"[ \t]++".join(map(re.escape, old.split())) + right, text):
            yield *match.span(), new.strip()


def _places(text: str, part: str) -> Iterator[int]:
    place = -1
    while (place := text.find(part, place + 1)) >= 0:
        yield place


def _squeezed(lines: list[str]) -> str:
    return "\n" + "\n".join(" ".join(line.split()) for line in lines) + "\n"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _reindented(new: str, written: list[str], real: list[str]) -> str:
    """Carries over to `new` the difference between the indentation as the model wrote it and as it really is."""
    levels: dict[str, str] = {}
    for theirs, ours in zip(written, real, strict=True):
        if theirs.strip() and levels.setdefault(_indent(theirs), _indent(ours)) != _indent(ours):
            shown = "\n".join(real)[:_MAX_SHOWN]
            raise ValueError(f"old is indented in another way than the file, which has:\n{shown}")
    widths = sorted((_width(theirs), _width(ours)) for theirs, ours in levels.items())
    (low, real_low), (high, real_high) = widths[0], widths[-1]
    scale = (real_high - real_low) / (high - low) if high > low else 1
    tabs = "\t" in ("".join(levels.values()) or "".join(map(_indent, new.split("\n"))))

    def moved(line: str) -> str:
        indent = _indent(line)
        width = max(0, round(real_low + (_width(indent) - low) * scale))
        guess = "\t" * (width // _TAB_WIDTH) + " " * (width % _TAB_WIDTH) if tabs else " " * width
        return levels.get(indent, guess) + line.removeprefix(indent)

    return "\n".join(moved(line) if line.strip() else line for line in new.split("\n"))


def _width(indent: str) -> int:
    return len(indent.expandtabs(_TAB_WIDTH))


def _line_end(text: str, place: int) -> str:
    nearest = text.find("\n", place)
    return "\r\n" if text.endswith("\r", 0, nearest if nearest >= 0 else max(text.rfind("\n"), 0)) else "\n"


def _nearest(text: str, old: str) -> str:
    """The stretch of lines that shares most with `old`, counting the first and last letters of words."""

    def pieces(line: str) -> set[str]:
        return {piece for word in re.findall(r"\w+", line.lower()) for piece in (word, word[:4], word[-4:])}

    lines, wanted, height = text.split("\n"), pieces(old), old.strip().count("\n") + 1
    scores = (len(shared := found & wanted) * len(shared) / (len(found) or 1) for found in map(pieces, lines))
    totals = [0.0, *accumulate(scores)]
    first = max(range(len(lines)), key=lambda first: totals[min(first + height, len(lines))] - totals[first])
    if not totals[-1]:
        return "Nothing in it is alike; read it again"
    return f"The nearest text is at line {first + 1}:\n" + "\n".join(lines[first : first + height])[:_MAX_SHOWN]
