"""Finds the chain of look-ups that leads from something a goal names to a value that is wanted.

A field may feed a parameter when their types agree. The more their words agree too, the less the link costs, and a link
that the goal speaks of costs less than nothing.
"""

import heapq
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from keyword import iskeyword

from toten.phases.small.terms import EACH, NUMERIC, Field, Parameter, Terms, fields
from toten.phases.small.words import GENERIC, KEYS, NAME, Question, Words, words
from toten.tools.shape import ANY, Shape

NAMED, DESCRIBED, HINTED, GUESSED = 1.0, 1.5, 2.0, 2.5
"""What a link costs, by what speaks for it."""
SPOKEN_OF = -1.2
UNLIKELY = 3.0
MOST_CALLS = 5
_MOST_TRIED = 400

Attempt = tuple[str, str]
"""A tool, and the literal or the name of the field that it was given."""


@dataclass(frozen=True)
class Value:
    """An expression. With `over`, it is about one `item` of that list, and stands for all of them."""

    source: str
    shape: Shape = ANY
    words: Words = frozenset()
    """What the value is called."""
    label: str = ""
    over: str | None = None
    calls: tuple[Terms, ...] = ()
    covers: Words = frozenset()
    """The words of every tool and field on the way."""
    cost: float = 0.0
    unseen: str | None = None
    """The first call on the way whose result must be looked at before the chain can be written."""
    whole: "Value | None" = field(default=None, repr=False)
    """The result that this is a part of."""

    @property
    def expression(self) -> str:
        return self.source if self.over is None else f"[{self.source} for item in {self.over}]"

    def part(self, part: Field) -> "Value":
        source, over = self.source, self.over
        for name in part.path:
            if name == EACH:
                source, over = ("item", source) if over is None else (f"{source}[0]", over)
            else:
                source += f".{name}" if name.isidentifier() and not iskeyword(name) else f"[{name!r}]"
        names = [name for name in part.path if name != EACH]
        covers = self.covers | part.words | words(" ".join(names))
        whole = (self.whole or self) if names else self.whole
        label = names[-1] if names else self.label
        return replace(
            self, source=source, over=over, shape=part.shape, words=part.words, label=label, covers=covers, whole=whole
        )

    def parts(self) -> list["Value"]:
        """The innermost values. A result that has not been seen stands in for all of its own."""
        if self.calls and self.calls[-1].is_unseen and self.whole is None:
            return [replace(self, shape=ANY, words=self.calls[-1].described, unseen=self.unseen or self.expression)]
        return [self.part(each) for each in fields(self.shape, self.words)]


def call(terms: Terms, arguments: Mapping[str, Value]) -> Value:
    """A tool's result."""
    given = list(arguments.values())
    over = None if terms.may_change_things else next((each.over for each in given if each.over), None)
    spelled = (f"{alias}={each.source if each.over == over else each.expression}" for alias, each in arguments.items())
    return Value(
        f"{terms.alias}({', '.join(spelled)})",
        terms.output,
        terms.gives,
        terms.alias,
        over,
        (*max((each.calls for each in given), key=len, default=()), terms),
        terms.subject.union(*(each.covers for each in given), *(terms.parameters[a].about for a in arguments)),
        sum(each.cost for each in given),
        next((each.unseen for each in given if each.unseen), None),
    )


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
        found = [
            replace(each, cost=cost) for each in starts if (cost := self._entry(each, terms, parameter)) < UNLIKELY
        ]
        entries = [
            replace(call(hop, {hop.required[0].alias: each}), cost=cost)
            for each in starts
            for hop in self._hops
            if (cost := self._entry(each, hop, hop.required[0])) < UNLIKELY and not hop.is_conversion
        ]
        for value in self.onward(entries):
            if (link := self.link(value, terms, parameter)) is not None:
                found.append(replace(value, cost=value.cost + link + self._bonus(value, frozenset())))
        best = min(found, key=lambda each: round(each.cost, 1), default=None)
        return [each for each in found if best and each.calls == best.calls and abs(each.cost - best.cost) < 0.05]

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
                        result = replace(call(hop, {hop.required[0].alias: value}), cost=value.cost + link + bonus)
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
        if source and source.is_unseen and value.whole is None:
            spoken = source.described & (parameter.about | parameter.described)
            return None if source is terms or parameter.is_quantity else DESCRIBED if spoken else 1 + GUESSED
        if cost := _by_words(value.words, value.shape, source, parameter):
            return cost
        if parameter.is_quantity:
            return GUESSED if terms.is_conversion and not (source and source.is_conversion) else None
        if self._feeds_another(value.words, value.shape, source) or parameter in self._fed or source is None:
            return None
        if (value.words <= NAME and not parameter.is_name) or (source is terms and not value.words & self.unexplained):
            return None
        spoken = (source.described - source.subject) & (parameter.about | parameter.described)
        return (HINTED if spoken else GUESSED + 0.5) - (0.3 if value.words & KEYS else 0)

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
        if (terms.alias, text) in self.worked:
            return -UNLIKELY
        kind = self.question.kind_of(text)
        has_digits = any(map(str.isdigit, text))
        looks_wrong = parameter.is_name if has_digits else parameter.is_key and not text.isupper()
        if kind & (parameter.about | parameter.described) and not looks_wrong:
            return -1.0
        others = [hop for hop in self._hops if kind & (hop.required[0].about | hop.required[0].described)]
        if any((hop.alias, text) in self.failed for hop in others):  # the goal said what it is, and it does not exist
            return UNLIKELY
        if literal.shape.kinds and looks_wrong:
            return UNLIKELY - (0.1 if kind & parameter.about else 0)
        return 0.9 * (parameter in self._fed) + 1.5 * bool(others)


NUMBER = Shape({"type": "number"})


def fits(given: Shape, wanted: Shape) -> bool:
    """Whether a value is of the very type that is wanted, as far as either is known."""
    kinds = wanted.kinds | ({"integer"} if "number" in wanted.kinds else set())
    return not given.kinds or not kinds or bool(given.kinds & kinds - {"null"})


def _by_words(called: Words, shape: Shape, source: Terms | None, parameter: Parameter) -> float | None:
    if not fits(shape, parameter.shape):
        return None
    if (called & NAME and parameter.is_key) or (called & KEYS and parameter.own & NAME):
        return None
    meaning = (called - GENERIC) or (source.subject if source and called & parameter.own else frozenset())
    if meaning & parameter.about:
        return NAMED
    return DESCRIBED if (meaning | words(shape.description)) & (parameter.about | parameter.described) else None
