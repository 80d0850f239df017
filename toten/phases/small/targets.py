"""Which part of a result, or of what can be looked up from it, the goal is after."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from toten.phases.small.chains import GUESSED, Chains
from toten.phases.small.idioms import Unmendable
from toten.phases.small.terms import NUMERIC, Field
from toten.phases.small.values import CALCULATED, Value, fits
from toten.phases.small.words import GENERIC, Words, words
from toten.tools.shape import ANY, NUMBER, TEXT, Shape

_NEAR = 1.5
_PLACES = {"first": 0, "last": -1}
_CUES = {
    "statistics.mean": "average|mean",
    "max": "highest|largest|greatest|maximum|best|most|top",
    "min": "lowest|smallest|minimum|cheapest|least|fewest",
    "sum": "total|sum|combined|altogether|how m(any|uch)(?!.* each)",
    "len": "how many|number of|count",
}


class Targets:
    """`asked` holds the words of the goal, and of what the model said that it wanted."""

    def __init__(self, chains: Chains, asked: Words, one_of: Callable[[list[Value]], Value]) -> None:
        self._chains = chains
        self._question = chains.question
        self._asked = asked
        self._one_of = one_of

    def field(self, value: Value, name: str, as_number: bool) -> Value:
        """A field that the sketch reads, whether or not it is there."""
        if (
            value.shape.kinds == {"array"}
            and name in ("length", "count", "size")
            and name not in value.shape.item.fields
        ):
            return self.aggregate("len", value)
        value = value.first_found()
        if name in value.shape.fields:
            return value.part(Field((name,), value.shape.fields[name], words(name)))
        if value.is_unseen:
            return value.parts()[0]
        if value.shape.is_open:
            return value.part(Field((name,), ANY, words(name)))
        if not value.shape.may_be("object", "array") and words(name) & value.words:
            return value
        wish = (words(name) - GENERIC) or words(name)
        if found := self._nearest(value, wish) or (value.whole and self._nearest(value.whole, wish)):
            return found
        if value.calls and value.shape.fields and wish <= value.calls[-1].described:  # it is there under another name
            return self._one_of((_numbers(value) if as_number else []) or value.parts())
        asked = self._asked - value.covers - GENERIC
        beneath = [each for each in value.parts() if each.covers & wish - value.covers and each.words & asked]
        if beneath:
            return beneath[0]
        # It may be the model's own word for something that the goal calls otherwise.
        if value.shape.fields and not wish & self._asked and (found := self._nearest(value, asked)):
            return found
        raise Unmendable(f"No function gives {name}.")

    def number(self, value: Value, beside: Iterable[Value]) -> Value:
        """The number that the goal speaks of, where the sketch calculates with a record or an id."""
        if value.is_unseen:
            return value.parts()[0]
        if fits(value.shape, NUMBER) or not value.calls:
            return value
        if len(numbers := _numbers(value)) == 1:
            return numbers[0]
        wish = self._asked.difference(GENERIC, *(each.covers for each in beside))
        return self._nearest(value, wish, NUMBER) or self._nearest(value.whole or value, wish, NUMBER) or value

    def aggregate(self, function: str, value: Value) -> Value:
        """The count, sum, mean, largest or smallest of a list. A goal that asks who or which gets the item itself."""
        if value.is_unseen:
            return value.parts()[0]
        if function != "len" and value.calls and value.whole is not CALCULATED and not value.unseen:
            named = [each for each in _numbers(value) if each.words & self._asked - GENERIC]
            value = next(iter(named), None) or self._nearest(value, self._asked - GENERIC, NUMBER) or value
            value = next(iter(_numbers(value)), value)
        if value.over is None and not value.shape.may_be("array"):
            return value
        if function in ("max", "min") and value.item and value.item.fields and self._question.asks_for_a_thing:
            return value.best(function)
        items = value.listed if value.source == "item" or function == "len" else value.expression
        return replace(value, source=f"{function}({items})", over=None, shape=NUMBER, whole=CALCULATED)

    def answer(self, value: Value) -> Value:
        """The answer, taken on to what the goal asks for if it stops short of that."""
        if not value.calls or value.unseen:
            return value
        changes, wish = value.calls[-1].may_change_things, self._asked - value.covers
        if value.is_unseen:
            return value if changes else value.parts()[0]
        if value.shape.kinds - {"null"} in ({"object"}, {"array"}):
            value = self._within(value, wish, 0 if changes else _NEAR)
        elif not changes and value.whole is not CALCULATED:
            value = self._further(value, wish)
        if (
            value.over
            and value.whole is not CALCULATED
            and (place := _PLACES.keys() & (self._chains.unexplained - value.covers))
        ):
            return replace(value, source=f"{value.expression}[{_PLACES[min(place)]}]", over=None, whole=CALCULATED)
        if value.over or value.shape.kinds == {"array"}:
            is_numbers = len(_numbers(value)) == len(value.parts())
            for function, cue in _CUES.items():
                if self._question.says(cue) and (function == "len") != is_numbers:
                    return self.aggregate(function, value)
        return value

    def _within(self, value: Value, wish: Words, reach: float) -> Value:
        """The part of a record, or of each record in a list, that is asked for."""
        if value.shape.kinds == {"array"} and self._question.says(_CUES["len"]):
            return next((each for each in _numbers(value) if each.whole and each.words & wish - GENERIC), value)
        value = value.first_found()
        if value.shape.item.fields and self._question.asks_for_a_thing:
            best = next((function for function in ("max", "min") if self._question.says(_CUES[function])), None)
            value = self.aggregate(best, value) if best else value
        parts = [each for each in value.parts() if each.whole and each.words & wish]
        if len(parts) > 1 and self._question.says("and"):
            return replace(parts[0], source=f"({', '.join(each.source for each in parts)})", whole=CALCULATED)
        kind = TEXT if self._question.says("who") else ANY
        first_text = (each for each in value.parts() if kind is TEXT and fits(each.shape, TEXT))
        return self._nearest(value, wish or self._asked, kind, reach) or next(first_text, value)

    def _further(self, value: Value, wish: Words) -> Value:
        if value.whole and not value.words & self._asked:
            siblings = [each for each in value.whole.parts() if each.words & wish - GENERIC]
            value = next(iter(siblings), value)
            wish -= value.covers
        onward = [each for each in self._chains.onward([value]) if len(each.calls) > len(value.calls)]
        is_id = bool(value.words & self._asked) and self._question.says("name of|called")
        unseen = [each for each in onward if each.unseen and (each.calls[-1].subject & wish or is_id)]
        found = self._nearest(value, wish, reach=GUESSED)
        if found and found in onward and not found.unseen:
            return found
        return next((each for each in unseen if len(each.calls) == len(value.calls) + 1), value)

    def _nearest(self, start: Value, wish: Words, kind: Shape = ANY, reach: float = _NEAR) -> Value | None:
        """The value that is called by the most of these words, in a result or a short chain away from it."""
        found = [
            (each.cost - len(each.words & wish) - 0.3 * len(each.words & self._asked), at, each)
            for at, each in enumerate(self._chains.onward([start]))
            if each.words & wish and each.cost - start.cost <= reach and fits(each.shape, kind)
        ]
        return min(found)[2] if found else None


def _numbers(value: Value) -> list[Value]:
    return [each for each in value.parts() if each.shape.kinds & NUMERIC]
