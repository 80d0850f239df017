"""The literals that a plan could hold: what the goal names, and what the sketch passes."""

import re
from collections.abc import Iterator
from typing import Any

from toten.phases.notes import COUNTS
from toten.phases.small import signs
from toten.phases.small.clues import Clues
from toten.phases.small.signs import Signs, each, those
from toten.phases.small.sketch import Named
from toten.phases.small.terms import Parameter, Terms
from toten.phases.small.values import Value
from toten.phases.small.words import alike, appears, whole, words
from toten.tools.shape import shape_of

_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?")
_MOST_LITERALS = 12


def named(clues: Clues) -> Iterator[Value]:
    """What the caller has named."""
    question = clues.question
    written = (str(each) for each in clues.sketch.literals if not isinstance(each, str) or each[1:] or each.isdigit())
    sketched = (match[0] for text in written if (match := re.search(whole(text), clues.given, re.IGNORECASE)))
    texts = list(dict.fromkeys([*question.mentions, *sketched]))[:_MOST_LITERALS]
    for text in texts:
        yield from _readings(clues, text)
    for text in [name for name in question.plain_names if name not in texts][:_MOST_LITERALS]:
        found = {
            signs.PLAIN_WORD: True,
            signs.BESIDE_A_MENTION: question.mentions,
            signs.AFTER_AN_ARTICLE: question.says(rf"(?:the|an?|on|of|for|about) {text}"),
            signs.HAS_A_CAPITAL: text.istitle() and words(text),
            signs.LIKE_A_VERB: text.endswith(("ed", "ing", "ly")),
        }
        yield literal(clues, text).signed(those(text, found))
    for count in sorted(question.counts - {0, 1}):
        yield literal(clues, count, COUNTS[count]).signed(each(signs.SKETCHED_WORD, COUNTS[count]))


def _readings(clues: Clues, text: str) -> Iterator[Value]:
    """A text as it stands, as a number, and as a first and a last name once the whole has failed."""
    if any(mention == f"-{text}" for mention in clues.question.mentions):
        return
    yield literal(clues, text).signed(those(text, {signs.SKETCHED_WORD: not _mentions(clues, text)}))
    if number := _NUMBER.fullmatch(text.replace(",", "")):
        yield literal(clues, float(number[0]) if number[1] else int(number[0]), text)
    elif text.istitle() and text.count(" ") == 1 and clues.tried.led_nowhere(text):
        parts = filter(str.isalpha, text.split())
        yield from (literal(clues, part).signed(each(signs.PART_OF_A_NAME, part)) for part in parts)


def suggested(clues: Clues, terms: Terms, parameter: Parameter) -> Iterator[Value]:
    """Literals for one parameter that the caller has not spelled out: its choices, and the sketch's own words."""
    question = clues.question
    if "boolean" in parameter.shape.kinds:
        if alike(parameter.own - words("include is has with use only"), question.words):
            is_wanted = not question.says(r"no|not|non|without|exclud\w+|except|\w+n['’]t")
            yield literal(clues, is_wanted).signed(each(signs.NAMES_A_CHOICE, parameter.name))
        return
    for choice in parameter.choices or sorted(parameter.listed):
        if alike(words(str(choice)), question.words) or appears(choice, clues.given):
            yield literal(clues, choice).signed(each(signs.NAMES_A_CHOICE, str(choice)))
    for *to, value in clues.sketch.passed:
        if to != [terms.alias, parameter.alias] or isinstance(value, Named) or appears(value, clues.given):
            continue
        is_text = isinstance(value, str) and " " in value and not parameter.is_key
        if re.search(whole(str(value)), f"{terms.summary} {parameter.shape.description}") and not parameter.forms:
            yield literal(clues, value).signed(each(signs.DOCUMENTED, str(value)))
        elif is_text or isinstance(value, list) or not (parameter.is_key or re.search(r"\d", str(value))):
            is_a_message = is_text and terms.may_change_things
            yield literal(clues, value).signed(those(str(value), {signs.INVENTED: not is_a_message}))


def literal(clues: Clues, value: Any, text: str = "") -> Value:
    text = text or str(value)
    said = speaking_of(clues, text)
    return Value(repr(value), "literal", shape_of(value), (value,), text, signs=said, literals=frozenset([text]))


def speaking_of(clues: Clues, text: str) -> Signs:
    """The signs for the goal's mentions and words that a text holds, or is a part of."""
    return each(signs.USES_MENTION, *_mentions(clues, text)) | clues.covered(words(text))


def _mentions(clues: Clues, text: str) -> list[str]:
    return [each for each in clues.question.mentions if appears(text, each) or appears(each, text)]
