"""The English words of goals and schemas, in a form that can be compared."""

import re
from functools import lru_cache

Words = frozenset[str]

_WORD = re.compile(r"\b[a-z][A-Z][a-z]?\b|[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|er|ly|[seyi]){1,3}$")
_TOKEN = re.compile(r"[#@]?\w(?:[\w.@/:+-]*\w)?|['’]s\b|[^\w\s]")
_QUOTED = re.compile(r"(?<!\w)[\"“'‘]([^\"”\n]{1,200}?)[\"”'’](?!\w)")
_READ_CHARS = 4000


def stems(text: str) -> list[str]:
    """Each word of a text or an identifier, without its ending."""
    return [_ENDING.sub("", word.casefold()) for word in _WORD.findall(text)]


_FILLER = frozenset(
    stems(
        "a an the of in on at for to and or by from with as is are was were be been it its s that this their there "
        "what which who whom whose when where how many much do does did has have had me my i you your please tell"
    )
)
_VAGUE = _FILLER.union(
    stems(
        "get find fetch look lookup up search list read show describe give return convert check query load retrieve "
        "info information detail data record entry given current one two per about"
    )
)
KEYS = frozenset(stems("id no num nr number code key ref reference identifier"))
"""Words that mark an identifier, and do not say of what."""
NAME = frozenset(stems("name"))
GENERIC = KEYS | NAME


@lru_cache(maxsize=4096)
def words(text: str) -> Words:
    """The words that carry meaning."""
    return frozenset(stems(text)) - _VAGUE


class Question:
    """A goal, read for the things that it names. `vocabulary` holds the words of the tools' schemas."""

    def __init__(self, goal: str, vocabulary: Words) -> None:
        self.text = goal[:_READ_CHARS]
        self._tokens: list[str] = _TOKEN.findall(self.text)
        self._vocabulary = vocabulary
        self.mentions = list(dict.fromkeys([*_QUOTED.findall(self.text), *self._names(vocabulary)]))
        """Names, ids and figures."""
        plain = re.sub("|".join(map(_whole, self.mentions)) or "$", " ", self.text)
        self.words = words(plain) | (NAME if self.says("who") and not words(plain) & KEYS else frozenset())

    @property
    def plain_names(self) -> list[str]:
        """Words in small letters that stand beside a word of the tools, as in "the billing service"."""
        unknown = [each for each in self._tokens if set(stems(each)) - _FILLER - self._vocabulary]
        return [each for each in unknown if self.kind_of(each) & self._vocabulary]

    @property
    def asks_for_a_number(self) -> bool:
        return re.match(r"\W*how (many|much|old|long|far|heavy|tall)\b", self.text, re.IGNORECASE) is not None

    @property
    def asks_for_a_thing(self) -> bool:
        return self.says("who|which|name of")

    def says(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", self.text, re.IGNORECASE) is not None

    def kind_of(self, mention: str) -> Words:
        """The words beside a mention that say what it is, as in "order 7", "the ship named X" or "the Quay branch"."""
        tokens, own = [token.casefold() for token in self._tokens], _TOKEN.findall(mention.casefold())
        at = next((at for at in range(len(tokens)) if own and tokens[at : at + len(own)] == own), None)
        if at is None:
            return frozenset()
        before = [token for token in tokens[max(at - 4, 0) : at] if token not in ("with", "called", "#", '"', "'")]
        while before and (said := words(before[-1])) and said <= GENERIC:
            before.pop()
        after = tokens[at + len(own) : at + len(own) + 1] if before[-1:] == ["the"] else []
        return words(" ".join([*before[-1:], *after]))

    def _names(self, vocabulary: Words) -> list[str]:
        found: list[str] = []
        joins = False
        for at, token in enumerate(self._tokens):
            opens = at == 0 or self._tokens[at - 1] in ".?!:"
            owns = self._tokens[at + 1 : at + 2] in (["'s"], ["’s"])
            before_a_name = "".join(self._tokens[at + 1 : at + 2]).istitle()
            leads = before_a_name and not "".join(self._tokens[at + 2 : at + 3] or ".").startswith((*".?!,",))
            is_name = token[0].isupper() and (owns or leads or not opens) and not words(token) <= vocabulary | GENERIC
            is_id = any(map(str.isdigit, token))
            if is_name and joins and not is_id:
                found[-1] += f" {token}"
            elif is_name or is_id:
                found.append(token)
            joins = before_a_name if token.isdecimal() else is_name and not is_id  # a house number
        return found


def appears(value: object, text: str) -> bool:
    """Whether a value stands in a text as a whole word, and not as a part of an id."""
    spelled = f"{value:g}" if isinstance(value, float) else str(value)
    return bool(spelled) and re.search(_whole(spelled), text, re.IGNORECASE) is not None


def _whole(text: str) -> str:
    return rf"(?<!\w)(?<!\w-){re.escape(text)}(?!-?\w)"
