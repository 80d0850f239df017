"""Which of the values that the tools could give is the one that the goal asks for."""

import re
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

from toten.phases.small import signs
from toten.phases.small.search import Search
from toten.phases.small.signs import Signs, each, those
from toten.phases.small.terms import Terms, form_of, vocabulary
from toten.phases.small.tried import found_nothing
from toten.phases.small.values import Value, best, made_of
from toten.phases.small.words import GENERIC, KEYS, NAME, Words, alike, appears, words
from toten.tools.shape import LIST, Shape

_NAMES = words("name nm title label surname display")
_MOST_PAIRED = 8
_MOST_WEIGHED = 300


class Answers:
    """`rejected` holds the answers that have been turned down, as expressions and as values."""

    def __init__(self, search: Search, output: Shape, rejected: Collection[Any], picked: Words) -> None:
        self._search = search
        self._clues = search.clues
        self._output = output
        self._rejected = rejected
        self._picked = picked
        self._known = vocabulary(search.clues.tools)

    def ranked(self) -> list[Value]:
        """The likeliest first. One of them has no source, and stands for having no answer."""
        values = [each for each in self._search.values() if each.calls or each.origin == "calculated"]
        distinct = {each.expression: each for each in reversed(best(values, _MOST_WEIGHED))}
        answers = [each.signed(self._signs(each)) for each in reversed(distinct.values())]
        answers = [each for each in (*answers, *self._pairs(answers)) if not self._is_rejected(each)]
        return best([*answers, Value("", "literal", signs=self._against_all())], len(answers) + 1)

    def _is_rejected(self, value: Value) -> bool:
        seen = value.seen and (list(value.seen) if value.over else value.seen[0])
        return value.seen is not None and seen in self._rejected

    def _pairs(self, answers: list[Value]) -> Iterator[Value]:
        """Two things that are asked for at once."""
        clues = self._clues
        if clues.question.says("and"):
            for first, second in combinations(best(answers, _MOST_PAIRED), 2):
                source = f"({first.expression}, {second.expression})"
                said = each(signs.PAIR, source) | clues.calls_for(",")
                yield made_of([first, second], Value(source, "calculated", LIST, signs=said))

    def _signs(self, value: Value) -> Signs:
        clues, question, sketch = self._clues, self._clues.question, self._clues.sketch
        last = value.calls[-1] if value.calls else None
        name = self._called(value)
        is_a_name = value.origin == "field" and bool(value.name & _NAMES)
        thing = (question.focus | sketch.head) - _NAMES or clues.asked
        asks_for_a_key = question.focus & KEYS or (value.name & KEYS and question.words & KEYS and not question.mentions)
        found = {
            signs.IS_THE_FOCUS: alike(question.focus - GENERIC or question.focus, name),
            signs.IS_WANTED: alike(sketch.head, name),
            signs.IS_SPOKEN_OF: alike(question.words, name),
            signs.IS_THE_MEASURE: alike(question.measures, name),
            signs.IS_WHOLLY_NAMED: name and alike(name, clues.asked) == name,
            signs.IS_SKETCHED: value.label in sketch.answer_fields or (value.origin == "result" and not sketch.answer_fields and [value.label] == sketch.tools[:1]),
            signs.FROM_THE_SKETCHED_TOOL: last and [last.alias] == sketch.tools[:1],
            signs.NAMES_THE_THING: is_a_name and alike(thing, value.owner | words(' '.join(value.via))) and not alike(question.focus, name),
            signs.NAMES_THE_SKETCHED_FIELD: is_a_name and value.via & sketch.answer_fields,
            signs.IS_IN_THE_FOCUS_TOOL: last and alike(question.focus | sketch.head, last.subject | last.described - last.fields),
            signs.MISSES_THE_FOCUS: not value.is_unseen and alike(question.focus - GENERIC, self._known) and not alike(question.focus, name | value.owner),
            signs.BY_ELIMINATION: last and self._is_left_over(value, last),
            signs.NEEDS_A_LOOK: value.looks,
            signs.NAMES_SOMEONE: is_a_name and (question.asks_for_a_person or question.says("name|called")),
            signs.LEADS_ON: not asks_for_a_key and value.is_plain and not value.is_unseen and self._search.links.leads_on(value),
            signs.WRONG_TYPE: not value.is_unseen and self._is_of_another_type(value),
            signs.ECHOES_THE_GOAL: value.is_plain and value.seen and isinstance(value.seen[0], str) and appears(value.seen[0], question.text),
            signs.PICKED_BY_THE_CRITIC: value.name and value.name == self._picked,
            signs.WHOLE_RECORD: not value.is_plain,
            signs.SEVERAL_FOR_ONE: value.over and (question.asks_for_a_number or not question.asks_for_several),
            signs.UNSEEN_ANSWER: value.is_unseen,
            signs.CALCULATED_ANSWER: value.origin == "calculated",
            signs.DOES_THE_ACTION: last and last.may_change_things and alike(last.named | last.described, question.words),
            signs.FITS_THE_OUTPUT: self._output.fields and self._output.fields.keys() <= value.shape.fields.keys(),
        }
        covered = {word for sign, word in value.signs if sign is signs.WORD_ANYWHERE}
        hoped = question.words - GENERIC - covered - self._known if value.looks and (signs.UNSEEN in dict(value.signs) or '[0]' in value.source) else ()
        return those("the answer", found) | each(signs.MAY_HOLD_A_WORD, *hoped)

    def _is_left_over(self, value: Value, terms: Terms) -> bool:
        """Whether a description promises what is asked, and this is a field that it does not otherwise explain."""
        promised = alike(self._clues.question.focus | self._clues.sketch.head, terms.described) - GENERIC
        is_open = value.origin == "field" and not value.name & KEYS and not alike(value.name, terms.described)
        return bool(promised and is_open and not alike(promised, value.beside))

    def _called(self, value: Value) -> Words:
        """A field that says only "id" or "value" is called by what holds it."""
        if value.origin == "field" and not value.name - KEYS - words("value result amount total"):
            return value.name | value.owner
        return value.name

    def _is_of_another_type(self, value: Value) -> bool:
        question = self._clues.question
        if question.asks_yes_or_no:
            return "boolean" not in value.shape.kinds
        if question.asks_for_a_number or self._output.kinds & {"integer", "number"}:
            return not (value.is_number or (value.origin == 'result' and value.is_plain and re.search(r'\b\d', str(value.seen))))
        if question.asks_for_a_time and value.seen:
            return not re.search(r"\d\d[-:/.]\d\d|^\d{1,4}\b|day$|month$", f"{value.seen[0]} {form_of(str(value.seen[0]))}")
        if question.asks_for_a_person or question.focus & NAME and question.focus <= GENERIC | words('full'):
            is_id = value.seen and any(map(str.isdigit, str(value.seen[0])))
            return bool("string" not in value.shape.kinds or is_id or value.name & KEYS)
        return "boolean" in value.shape.kinds or (value.is_number and question.says("where") and not question.focus)

    def _against_all(self) -> Signs:
        clues = self._clues
        wished = [words(name) - GENERIC for name in clues.sketch.answer_fields]
        found = {
            signs.NO_ANSWER: True,
            signs.NO_SUCH_FIELD: any(alike(each, clues.question.words) and not alike(each, self._known) for each in wished),
            signs.NO_SUCH_THING: self._search.has_missed,
            signs.NOTHING_WORKED: self._search.has_missed and all(found_nothing(call) or call.result == [] for call in clues.tried.calls),
            signs.ONE_WAS_REJECTED: self._rejected,
        }
        return (
            those("the answer", found)
            | each(signs.USES_MENTION, *clues.question.mentions)
            | each(signs.NO_ANSWER_PER_WORD, *clues.question.words - GENERIC)
        )
