"""Numbers as people write them, and the one that a sentence gives as its answer."""

import re
import unicodedata
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"),
    *("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
)
_NUMBER = re.compile(
    r"""
    (?<![\w.]) (?<![^\W\d]-) (?<!\d[-:/,])        # not inside an id, a date or a time
    (?P<sign>[-+]|minus\ |negative\ )? [$€£¥]? (?P<inner_sign>-)?
    (?> (?P<grouped>[1-9]\d{0,2} (?P<mark>[,'’\ ]) \d{3} (?:(?P=mark)\d{3})* (?:\.\d+)? (?![\d]|,\d))
      | (?P<continental>[1-9]\d{0,2} (?: (?:[.\ ]\d{3})+ ,\d+ | (?:\.\d{3}){2,} ) | \d+,\d+ (?!\d|,\d))
      | (?P<plain>(?:\d+(?:\.\d+)?|\.\d+) (?:e[-+]?\d{1,3}(?!\d))?) )
    (?:/(?P<under>[1-9]\d{0,8}))?
    (?![-:/.]\d|\d)
    (?:\ (?P<scale>thousand|million|billion)\b)?
    (?P<percent>\ ?(?:%|percent\b))?
    """,
    re.VERBOSE | re.ASCII,
)
_SCALES = {None: 1, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_WORD = re.compile(rf"(?<![\w-])({'|'.join(_WORDS)})(?![\w-]| hundred| thousand| million)")
_DENIED = re.compile(r"(\bnot|n't|\bnever|rather than|instead of|\b(more|less|fewer) than)\W*$")
_CONCLUDED = re.compile(r"(\b(answer|result|total)( is| was| would be|:)|####|\\boxed\{)[\s*:$]*$")
_STATED = re.compile(r"(\b(is|are|was|were|equals|costs?|makes|comes to)|[=:≈]|\*\*)\s*(about |approximately )?$")
_HEDGE = re.compile(r"\bor\b|^\s*(to|and|,|, and)?\s*$")


class Number(NamedTuple):
    value: Decimal
    percent: bool = False
    start: int = 0
    end: int = 0


def fold(text: str) -> str:
    """Text with case, spacing and typographic variants taken out."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(text.translate(_TYPOGRAPHY).split())


_TYPOGRAPHY = str.maketrans("−–‘’“”⁄", "--''\"\"/")


def as_number(value: Any) -> Number | None:
    """The value as a number, if it is one and nothing more. `007` is a code, not a number."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return (
            Number(number)
            if (number := Decimal(value if isinstance(value, int) else repr(value))).is_finite()
            else None
        )
    if not isinstance(value, str):
        return None
    text = fold(value).strip("$€£¥ ").removesuffix(".")
    found = _NUMBER.fullmatch(text)
    return _number(found) if found and not re.match(r"0\d", text) else None


def stated_number(answer: Any, goal: str = "") -> Number | None:
    """The number that an answer gives. There is none where it hedges between several."""
    if (number := as_number(answer)) or not isinstance(answer, str):
        return number
    text = fold(answer)
    found = _numbers(text) or [Number(Decimal(_WORDS.index(w[0])), False, *w.span()) for w in _WORD.finditer(text)]

    def follows(pattern: re.Pattern[str], number: Number) -> bool:
        return bool(pattern.search(text[max(number.start - 30, 0) : number.start]))

    found = [number for number in found if not follows(_DENIED, number)]
    given = {number.value for number in _numbers(fold(goal))}
    new = [number for number in found if number.value not in given] or found
    ranked = [n for n in found if follows(_CONCLUDED, n)] or [n for n in new if follows(_STATED, n)] or new
    if not ranked:
        return None
    chosen = ranked[-1]
    at = found.index(chosen)
    for other in found[max(at - 1, 0) : at + 2]:
        between = text[min(other.end, chosen.end) : max(other.start, chosen.start)]
        if other.value != chosen.value and len(between) < 20 and _HEDGE.search(between):
            return None
    return chosen


def same_number(got: Number, expected: Number) -> bool:
    """Equal but for the noise of floats, or for rounding where `expected` is given to two decimals or more."""
    values = [got.value]
    if got.percent != expected.percent:
        values.append(got.value / 100 if got.percent else got.value * 100)
    places = -int(expected.value.as_tuple().exponent)
    for value in values:
        allowed = abs(expected.value) * Decimal("1e-13") if value != value.to_integral_value() else Decimal(0)
        if places >= 2 and len(expected.value.as_tuple().digits) >= 2:
            allowed = max(allowed, Decimal(5).scaleb(-places - 1))
        if abs(value - expected.value) <= allowed:
            return True
    return False


def _numbers(text: str) -> list[Number]:
    return [number for found in _NUMBER.finditer(text) if (number := _number(found))]


def _number(found: re.Match[str]) -> Number | None:
    if found["grouped"]:
        digits = found["grouped"].replace(found["mark"], "")
    else:
        digits = found["plain"] or re.sub("[. ]", "", found["continental"]).replace(",", ".")
    try:
        value = Decimal(digits)
    except InvalidOperation:
        return None
    if found["scale"] or found["under"]:
        value = (value * _SCALES[found["scale"]] / int(found["under"] or 1)).normalize()
    negative = found["inner_sign"] or found["sign"] not in (None, "+")
    return Number(value.copy_negate() if negative else value, bool(found["percent"]), *found.span())
