"""Finds the chain of look-ups that leads from something a goal names to a value that is wanted.

A field may feed a parameter when their types agree. The more their words agree too, the less the link costs, and a link
that the goal speaks of costs less than nothing.
"""

import heapq
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import count, islice

from toten.phases.small.terms import NUMERIC, Parameter, Terms
from toten.phases.small.values import Value, call, fits
from toten.phases.small.words import GENERIC, KEYS, NAME, Question, Words, words
from toten.tools.shape import NUMBER, Shape

NAMED, DESCRIBED, HINTED, GUESSED = 1.0, 1.5, 2.0, 2.5
"""What a link costs, by what speaks for it."""
SPOKEN_OF = -1.2
UNLIKELY = 3.0
MOST_CALLS = 5
_NAMES = words("name title label")
_AS_GOOD = 0.35
_MOST_TRIED = 400

Attempt = tuple[str, str]
"""A tool, and the literal or the name of the field that it was given."""


class Chains:
    """The links between one run's tools. `failed` and `worked` hold what the run has tried so far."""

    def __init__(
        self, tools: Mapping[str, Terms], question: Question, failed: Collection[Attempt], worked: Collection[Attempt]
    ) -> None:
        self.tools = tools
        self.question = question
        self.failed = failed
        self.worked = worked
        self.unexplained = question.words
        """The goal's words that the plan does not account for yet."""
        self._hops = [each for each in tools.values() if len(each.required) == 1 and not each.may_change_things]

    def to(self, terms: Terms, parameter: Parameter, starts: Collection[Value]) -> list[Value]:
        """The cheapest arguments that come from any of these literals. If several, they differ only in their fields."""
        found = [replace(each, cost=self._entry(each, terms, parameter)) for each in starts]
        found = [_typed(each, parameter) for each in found if each.cost < UNLIKELY]
        entries = [
            _look_up(hop, _typed(each, hop.required[0]), cost)
            for each in starts
            for hop in self._hops
            if (cost := self._entry(each, hop, hop.required[0])) < UNLIKELY and not hop.is_conversion
        ]
        for value in self.onward(entries):
            link = self.link(value, terms, parameter)
            # An effect is never aimed by a guess.
            if link is not None and not (terms.may_change_things and (value.is_guessed or link > DESCRIBED)):
                found.append(replace(value, cost=value.cost + link + self._bonus(value, frozenset())))
        found.sort(key=lambda each: round(each.cost, 1))
        return [each for each in found if each.calls == found[0].calls and each.cost - found[0].cost < _AS_GOOD]

    def onward(self, starts: Collection[Value]) -> Iterator[Value]:
        """The parts of these values and of all that can be looked up from them, the cheaper ones first."""
        order = count()
        waiting = sorted((each.cost, next(order), each) for each in starts)
        for _ in range(_MOST_TRIED):
            if not waiting:
                return
            for value in heapq.heappop(waiting)[2].parts():
                yield value
                for hop in self._hops if len(value.calls) < MOST_CALLS else ():
                    link, bonus = self.link(value, hop, hop.required[0]), self._bonus(value, hop.subject)
                    if link is not None and (hop not in value.calls or (bonus and link <= GUESSED)):
                        result = _look_up(
                            hop, replace(value, is_guessed=value.is_guessed or link > DESCRIBED), link + bonus
                        )
                        heapq.heappush(waiting, (result.cost, next(order), result))

    def _bonus(self, value: Value, next_subject: Words) -> float:
        before = value.whole.covers if value.whole else value.covers
        own = value.words if value.whole else frozenset()
        return SPOKEN_OF if (own | next_subject) & self.unexplained - before - GENERIC else 0.0

    def link(self, value: Value, terms: Terms, parameter: Parameter) -> float | None:
        """What it costs to pass a value to a parameter, or `None` if that makes no sense."""
        if (terms.alias, value.label) in self.failed or not fits(value.shape, parameter.shape):
            return None
        source = value.calls[-1] if value.calls else None
        if source and value.is_unseen:
            spoken = source.described & (parameter.about | parameter.described)
            return None if source is terms or parameter.is_quantity else DESCRIBED if spoken else 1 + GUESSED
        examples = [str(each) for each in value.shape.schema.get("examples", ())]
        if any(map(parameter.looks_right, examples)):
            return NAMED
        cost = _by_words(value.words, value.shape, source, parameter)
        if cost == NAMED or (cost and (parameter.shape.kinds or not value.shape.kinds & NUMERIC)):
            return cost
        if parameter.is_quantity:
            return GUESSED if terms.is_conversion and not (source and source.is_conversion) else None
        if self._feeds_another(value.words, value.shape, source) or parameter in self._fed or source is None:
            return None
        is_a_name = value.words and value.words <= _NAMES
        if (is_a_name and not parameter.is_name) or (source is terms and not value.words & self.unexplained):
            return None
        spoken = (source.described - source.subject) & (parameter.about | parameter.described)
        if any(parameter.looks_wrong(each) or self._is_anothers(each) for each in examples):
            return None
        if value.shape.kinds & NUMERIC and not (
            value.whole and parameter.shape.kinds and (spoken or value.words & KEYS)
        ):
            return None
        return (HINTED if spoken else GUESSED + 0.5) - (0.3 if value.words & KEYS else 0)

    def _is_anothers(self, text: str) -> bool:
        return any(hop.required[0].looks_right(text) for hop in self._hops)

    def _feeds_another(self, called: Words, shape: Shape, source: Terms | None) -> bool:
        return any(_by_words(called, shape, source, hop.required[0]) == NAMED for hop in self._hops)

    @cached_property
    def _fed(self) -> list[Parameter]:
        """The parameters that another tool's field is named for."""
        gives = [(each, part) for each in self.tools.values() for part in each.fields if part.path]
        return [
            parameter
            for terms in islice(self.tools.values(), _MOST_TRIED)
            for parameter in terms.required
            if any(s is not terms and _by_words(part.words, part.shape, s, parameter) == NAMED for s, part in gives)
        ]

    def _entry(self, literal: Value, terms: Terms, parameter: Parameter) -> float:
        """How unlikely it is that something the goal names is what this parameter takes."""
        text = literal.label
        if (terms.alias, text) in self.failed or (parameter.shape.kinds & NUMERIC and not fits(literal.shape, NUMBER)):
            return UNLIKELY
        if parameter.is_quantity and len(terms.required) > 1:
            return UNLIKELY
        if (terms.alias, text) in self.worked:
            return -UNLIKELY
        kind = self.question.kind_of(text)
        looks_wrong = parameter.looks_wrong(text)
        if parameter.looks_right(text) or (kind & (parameter.about | parameter.described) and not looks_wrong):
            return -1.0
        others = [hop for hop in self._hops if kind & (hop.required[0].about | hop.required[0].described)]
        if any((hop.alias, text) in self.failed for hop in others):  # the goal said what it is, and it does not exist
            return UNLIKELY
        if literal.shape.kinds and (looks_wrong or self._is_anothers(text)):
            return UNLIKELY - (0.1 if kind & parameter.about else 0)
        is_a_name = text.istitle() and not any(map(str.isdigit, text))
        suits_another = is_a_name and not parameter.is_name and any(hop.required[0].is_name for hop in self._hops)
        return 0.9 * (parameter in self._fed) + 1.6 * bool(others or suits_another)


def _look_up(hop: Terms, argument: Value, cost: float) -> Value:
    return replace(call(hop, {hop.required[0].alias: argument}), cost=argument.cost + cost).first_found()


def _typed(literal: Value, parameter: Parameter) -> Value:
    is_number = literal.label.isdecimal() and "string" not in parameter.shape.kinds and parameter.shape.kinds & NUMERIC
    return replace(literal, source=str(int(literal.label))) if is_number else literal


def _by_words(called: Words, shape: Shape, source: Terms | None, parameter: Parameter) -> float | None:
    if not fits(shape, parameter.shape):
        return None
    if (called & NAME and parameter.is_key) or (called & KEYS and parameter.own & NAME):
        return None
    meaning = (called - GENERIC) or (source.subject if source and called & parameter.own else frozenset())
    if meaning & parameter.about:
        return NAMED
    return DESCRIBED if (meaning | words(shape.description)) & (parameter.about | parameter.described) else None
