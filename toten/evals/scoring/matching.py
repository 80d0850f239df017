"""Whether an answer says what was expected, as a careful person would judge it."""

import re
from typing import Any

from toten.evals.scoring.numbers import as_number, fold, same_number, stated_number
from toten.models.structured import read_json
from toten.trace.values import as_text

_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_DOUBT_BEFORE = re.compile(r"(\b(not|never|no|neither|nor|or|than|instead of|cannot|whether)|n't)\b[^.,;:!?]*$")
_DOUBT_AFTER = re.compile(r"\W*(or\b|(is|was|are|were)( not\b|n't))|\?")
_CONCLUSION = re.compile(r"(^|\b(is|was|are|were|answer|option)|[:=])[\s*\"'(]*(the )?$")


def matches(answer: Any, expected: Any, goal: str = "") -> bool:
    """Both are JSON values. What the goal itself mentions counts for less, since answers repeat it."""
    if isinstance(answer, list | dict) and isinstance(expected, str):
        expected = parsed(expected)
    if isinstance(expected, list | dict):
        return _same_structure(parsed(answer) if isinstance(answer, str) else answer, expected)
    if isinstance(answer, list | dict):
        items = list(answer.values()) if isinstance(answer, dict) else answer
        if len(items) == 1:
            return matches(items[0], expected, goal)
        return isinstance(answer, list) and _same_structure(answer, re.split(r"[,;]", as_text(expected)))
    if answer is None or expected is None:
        return answer is expected
    text, wanted = fold(as_text(answer)), _bare(as_text(expected))
    if number := as_number(expected):
        got = stated_number(answer, goal)
        return got is not None and same_number(got, number)
    if _bare(text) == wanted:
        return True
    if wanted in _TRUTH:
        return _truth(text) is _TRUTH[wanted]
    if (got := as_number(answer)) and (measure := re.fullmatch(r"(\S*\d) ?[^\W\d]*°?[^\W\d]+", wanted)):
        return (number := as_number(measure[1])) is not None and same_number(got, number)  # 377 for "377 euros"
    return _asserts(text, wanted, fold(goal))


def parsed(text: str) -> Any:
    """The JSON that a text holds, or else the text."""
    try:
        return read_json(text, lambda json: json)
    except ValueError:
        return text


def _same_structure(answer: Any, expected: Any) -> bool:
    if isinstance(expected, dict):
        return (
            isinstance(answer, dict)
            and answer.keys() == expected.keys()
            and all(matches(answer[key], part) for key, part in expected.items())
        )
    items = re.split(r",\s*(?:and )?|;|\n| and ", answer) if isinstance(answer, str) else answer
    return isinstance(items, list) and len(items) == len(expected) and all(map(matches, items, expected))


def _bare(text: str) -> str:
    text = fold(text)
    return re.sub(r"^(the|an?) ", "", text.lstrip("\"'`*_ ").rstrip("\"'`*_.! ")) or text


def _truth(text: str) -> bool | None:
    words = "|".join(_TRUTH)
    said = re.search(rf"^\W*({words})(?=\s*([^\w\s/]|$))|\banswer( is|:)\W*({words})\b(?! or|/)", text)
    return _TRUTH[said[1] or said[4]] if said else None


def _asserts(text: str, wanted: str, goal: str) -> bool:
    """Whether the text has the wanted words, and neither denies them nor offers them as one choice of several."""
    phrase = re.compile(rf"(?<!\w)(?<!\w-){re.escape(wanted)}(?![\w+#]|[-.]\w)", re.ASCII if wanted >= "\u2e80" else 0)
    is_cheap = (len(wanted) < 2 and wanted.isascii()) or phrase.search(goal)
    for found in phrase.finditer(text):
        before, after = text[max(found.start() - 60, 0) : found.start()], text[found.end() : found.end() + 20]
        if _DOUBT_BEFORE.search(before) or _DOUBT_AFTER.match(after):
            continue
        if not is_cheap or (_CONCLUSION.search(before) and re.match(r"$|\s*[^\w\s]| (is|was|has) ", after)):
            return True
    return False
