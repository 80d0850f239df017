"""Whether a value is the very thing that the goal asks for, by its name, its tool and its type."""

import re

from toten.phases.small import signs
from toten.phases.small.clues import Clues
from toten.phases.small.links import Links
from toten.phases.small.signs import Sign, those
from toten.phases.small.terms import NUMERIC, Terms, form_of
from toten.phases.small.values import Value
from toten.phases.small.words import GENERIC, KEYS, NAME, alike, appears, words
from toten.tools.shape import Shape

_NAMES = words("name nm title label surname display")
_BLAND = words("value result amount total")
_NAMED = {signs.IS_THE_FOCUS, signs.IS_WANTED, signs.NAMES_THE_THING, signs.NAMES_THE_SKETCHED_FIELD}
_GROUNDS = _NAMED | {
    signs.IS_SPOKEN_OF,
    signs.IS_THE_MEASURE,
    signs.IS_SKETCHED,
    signs.BY_ELIMINATION,
    signs.CALCULATED_ANSWER,
    signs.DOES_THE_ACTION,
    signs.FITS_THE_OUTPUT,
    signs.IS_ORDERED_WHOLE,
}
_FLAWS = {signs.KEY_AS_A_NUMBER, signs.GUESSED_QUANTITY, signs.ANY_ITEM, signs.NEGATIVE}


class Focus:
    """`output` is the shape that the caller wants the answer in."""

    def __init__(self, clues: Clues, links: Links, output: Shape) -> None:
        self._clues = clues
        self._links = links
        self._output = output

    def is_credible(self, value: Value) -> bool:
        """The critic's agreement means something only if the planner has grounds of its own."""
        said = {sign for sign, _ in value.signs}
        if said & (_FLAWS - {signs.ANY_ITEM} if value.looks else _FLAWS):
            return False
        if self._clues.ordered and not value.acts:
            return False
        if value.is_unseen:
            return bool(value.looks) or signs.DOES_THE_ACTION in said
        seen = value.whole_seen
        is_an_echo = value.origin == "field" and isinstance(seen, str) and appears(seen, self._clues.question.text)
        return bool(said & _GROUNDS) and not (is_an_echo or self._is_of_another_type(value, said))

    def weighed(self, value: Value) -> Value:
        question = self._clues.question
        found = self._by_name(value) | (self._by_tool(value, value.calls[-1]) if value.calls else {})
        asks_for_a_key = question.focus & KEYS or (value.is_key and question.words & KEYS and not question.mentions)
        found |= {
            signs.LEADS_ON: not (asks_for_a_key or value.is_unseen) and self._links.leads_on(value),
            signs.WHOLE_RECORD: not value.is_plain,
            signs.SEVERAL_FOR_ONE: value.over and not question.asks_for_several,
            signs.UNSEEN_ANSWER: value.is_unseen,
            signs.CALCULATED_ANSWER: value.origin == "calculated",
            signs.FITS_THE_OUTPUT: self._output.fields and self._output.fields.keys() <= value.shape.fields.keys(),
        }
        named = _NAMED if alike(question.focus - GENERIC, self._clues.vocabulary) else _NAMED | {signs.IS_SPOKEN_OF}
        found[signs.UNNAMED] = not value.is_unseen and not any(map(found.get, named))
        return value.signed(those("the answer", found))

    def _by_name(self, value: Value) -> dict[Sign, object]:
        clues, question, sketch = self._clues, self._clues.question, self._clues.sketch
        # A field that says only "id" or "value" is called by what holds it.
        name = value.name if value.name - KEYS - _BLAND else value.name | value.owner
        is_a_name = value.origin == "field" and value.name & _NAMES and not question.focus & KEYS
        thing = (question.focus | sketch.head) - _NAMES or clues.asked
        return {
            signs.IS_THE_FOCUS: alike(question.focus - GENERIC or question.focus, name),
            signs.IS_WANTED: alike(sketch.head, name),
            signs.IS_SPOKEN_OF: alike(question.words - GENERIC - question.kinds, name | value.holder),
            signs.IS_THE_MEASURE: alike(question.measures, name),
            signs.IS_WHOLLY_NAMED: name and alike(name, clues.asked) == name,
            signs.IS_SKETCHED: value.label in (sketch.answer_fields or sketch.tools[:1]),
            signs.NAMES_THE_THING: is_a_name and alike(thing, value.owner | words(" ".join(value.via))),
            signs.NAMES_THE_SKETCHED_FIELD: is_a_name and value.via & sketch.answer_fields,
            signs.NAMES_SOMEONE: is_a_name and (question.asks_for_a_person or question.says("name|called")),
        }

    def _by_tool(self, value: Value, terms: Terms) -> dict[Sign, object]:
        question, sketch = self._clues.question, self._clues.sketch
        promised = alike(question.focus | sketch.head, terms.subject | terms.described - terms.fields) - GENERIC
        is_unexplained = value.origin == "field" and not value.is_key and not alike(value.name, terms.described)
        is_whole = value.origin == "result" and not value.is_plain
        is_named = alike(terms.named | terms.described, question.words)
        return {
            signs.FROM_THE_SKETCHED_TOOL: terms.alias in sketch.tools[:1],
            signs.IS_IN_THE_FOCUS_TOOL: promised,
            # The description promises what is asked, no field is called that, and this one is left over.
            signs.BY_ELIMINATION: promised - terms.subject and is_unexplained and not alike(promised, value.beside),
            signs.IN_THE_UNIT: terms.is_conversion and value.calls[1:] and alike(question.unit, terms.gives),
            signs.DOES_THE_ACTION: terms.may_change_things and is_named,
            signs.IS_ORDERED_WHOLE: is_whole and ("?" not in question.text or "ask" in sketch.called),
        }

    def _is_of_another_type(self, value: Value, said: set[Sign]) -> bool:
        question, shown = self._clues.question, str(value.seen[0]) if value.seen else None
        if not value.is_plain:
            return not said & {signs.FITS_THE_OUTPUT, signs.IS_ORDERED_WHOLE, signs.DOES_THE_ACTION}
        if signs.DOES_THE_ACTION in said:
            return False
        if question.asks_yes_or_no:
            return "boolean" not in value.shape.kinds and not said & {signs.IS_SKETCHED}
        if question.asks_for_a_number or self._output.kinds & NUMERIC:
            is_a_reading = value.origin == "result" and re.search(r"(?<![\w-])\d", shown or "0")
            is_an_unasked_key = value.is_key and not question.words & KEYS
            return bool(value.over or is_an_unasked_key) or not (value.is_number or is_a_reading)
        if question.asks_for_a_time and shown:
            return not re.search(r"\d\d[-:/.]\d\d|^\d{1,4}\b|day$|month$", f"{shown} {form_of(shown)}")
        if question.asks_for_a_person or (question.focus & NAME and question.focus <= GENERIC | words("full")):
            return bool("string" not in value.shape.kinds or re.search(r"\d", shown or "") or value.is_key)
        return value.is_number and question.says("where") and not question.focus
