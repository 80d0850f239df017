"""The English words of goals and schemas, in a form that can be compared."""

import re
from functools import lru_cache

Words = frozenset[str]
NO_WORDS: Words = frozenset()

_WORD = re.compile(r"\b[a-z][A-Z][a-z]?\b|[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|er|ly|ies|es|[sey]){1,2}$")
_UNITS = {"kilo": "kg", "kilogram": "kg", "milligram": "mg", "kilometr": "km", "kilomet": "km", "centimetr": "cm"}
_UNITS |= {"centimet": "cm", "dollar": "usd", "minut": "min", "hr": "hour", "hrs": "hour", "qty": "quantit"}


def stems(text: str) -> list[str]:
    """Each word of a text or an identifier, without its ending."""
    found = (_ENDING.sub("", word.casefold()) for word in _WORD.findall(text))
    return [_UNITS.get(stem, stem) for stem in found]


FILLER = frozenset(
    stems(
        "a an the of in on at for to and or by from with as is are was were be been it its s that this their there "
        "what which who whom whose when where how many much do does did has have had me my i you your please tell "
        "we our us he she his her him they them will would can could should if so any all now right under into"
    )
)
_VAGUE = FILLER.union(
    stems(
        "get find fetch look lookup up search list read show describe give return convert check query load retrieve "
        "info information detail data record entry given current one two per about need want know"
    )
)
KEYS = frozenset(stems("id no num nr number code key ref reference identifier"))
"""Words that mark an identifier, and do not say of what."""
NAME = frozenset(stems("name"))
GENERIC = KEYS | NAME
MONEY = frozenset(stems("price cost fee total amount eur usd gbp"))


@lru_cache(maxsize=4096)
def words(text: str) -> Words:
    """The words that carry meaning."""
    return frozenset(stems(text)) - _VAGUE


@lru_cache(maxsize=16384)
def alike(some: Words, others: Words) -> Words:
    """Those of `some` that are among the `others`, perhaps in another form or abbreviated."""
    return frozenset(word for word in some if word in others or any(_are_forms(word, other) for other in others))


def _are_forms(one: str, other: str) -> bool:
    if one[:1] != other[:1] or not (one + other).isalpha():
        return False
    short, long = sorted((one, other), key=len)
    if long.startswith(short):
        return len(short) > 2 and short not in GENERIC
    is_skeleton = len(short) > 1 and not re.search("[aeiou]", short[1:])  # as "amt" is of "amount"
    return long[:6] == short[:6] or (is_skeleton and re.match(".*".join(short), long) is not None)


def appears(value: object, text: str) -> bool:
    """Whether a value stands in a text as a whole word, and not as a part of an id."""
    spelled = f"{value:g}" if isinstance(value, float) else str(value)
    return 0 < len(spelled) <= len(text) and re.search(whole(spelled), text, re.IGNORECASE) is not None


def is_year(text: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", text) is not None


def whole(text: str) -> str:
    """A pattern for a text as a whole word."""
    return rf"(?<!\w)(?<!\w-){re.escape(text)}(?!-?\w)"
