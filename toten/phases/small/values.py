"""An expression in a plan that is being mended, with what the schemas say about its value."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from keyword import iskeyword

from toten.phases.small.terms import EACH, Field, Terms, fields
from toten.phases.small.words import Words, words
from toten.tools.shape import ANY, Shape


@dataclass(frozen=True)
class Value:
    """With `over`, the source is about one `item` of that list, and stands for all of them."""

    source: str
    shape: Shape = field(default=ANY, compare=False)
    words: Words = frozenset()
    """What the value is called."""
    label: str = ""
    """The literal, or the name of the last field or tool."""
    over: str | None = None
    item: Shape | None = field(default=None, compare=False)
    calls: tuple[Terms, ...] = ()
    covers: Words = frozenset()
    """The words of every tool and field on the way."""
    cost: float = 0.0
    is_guessed: bool = False
    """Whether a link on the way has no words to speak for it."""
    unseen: str | None = None
    """The first call on the way whose result must be looked at before the chain can be written."""
    whole: "Value | None" = field(default=None, repr=False, compare=False)
    """The result that this is a part of."""

    @property
    def expression(self) -> str:
        return self.source if self.over is None else f"[{self.source} for item in {self.over}]"

    @property
    def listed(self) -> str:
        """The list that the value is, or whose items it is about."""
        return (
            self.source
            if self.over is None
            else f"[item for item in {self.over}]"
            if " if " in self.over
            else self.over
        )

    @property
    def is_unseen(self) -> bool:
        """Whether this is a result whose fields are not known yet."""
        return bool(self.calls) and self.calls[-1].is_unseen and self.whole is None

    def first_found(self) -> "Value":
        """The first hit, if this is the result of a search. The critic objects if there was more than one."""
        if self.whole is None and self.calls and self.calls[-1].is_search and self.shape.kinds == {"array"}:
            return replace(self, source=f"{self.source}[0]", shape=self.shape.item)
        return self

    def best(self, function: str) -> "Value":
        """The item for which this value is the `max` or the `min`."""
        source = f"{function}({self.listed}, key=lambda item: {self.source})"
        return (
            self
            if self.unseen or not self.over
            else replace(self, source=source, over=None, shape=self.item or ANY, whole=None)
        )

    def part(self, part: Field) -> "Value":
        value, shape = self, self.shape
        for name in part.path:
            if name != EACH:
                spelled = f".{name}" if name.isidentifier() and not iskeyword(name) else f"[{name!r}]"
                covers, whole = value.covers | words(name), value.whole or self
                value = replace(value, source=value.source + spelled, label=name, covers=covers, whole=whole)
            elif value.over is None:
                value = replace(value, source="item", over=value.source, item=shape.item)
            else:
                value = replace(value, source=f"{value.source}[0]")
            shape = shape.item if name == EACH else shape.fields.get(name, ANY)
        return replace(value, shape=part.shape, words=part.words, covers=value.covers | part.words)

    def parts(self) -> list["Value"]:
        """The innermost values. A result that has not been seen stands in for all of its own."""
        if self.is_unseen:
            return [replace(self, shape=ANY, words=self.calls[-1].described, unseen=self.unseen or self.expression)]
        return [self.part(each) for each in fields(self.shape, self.words)]


CALCULATED = Value("")
"""Stands as the `whole` of a value that is no part of any result."""


def call(terms: Terms, arguments: Mapping[str, Value]) -> Value:
    """A tool's result. A look-up is made for each item of a list, but an effect never is."""
    given = list(arguments.values())
    listed = None if terms.may_change_things else next((each for each in given if each.over), None)
    over = listed.over if listed else None
    spelled = (f"{alias}={each.source if each.over == over else each.expression}" for alias, each in arguments.items())
    return Value(
        f"{terms.alias}({', '.join(spelled)})",
        terms.output,
        terms.gives,
        label=terms.alias,
        over=over,
        item=listed.item if listed else None,
        calls=(*(each for value in given for each in value.calls), terms),
        covers=terms.subject.union(*(each.covers for each in given), *(terms.parameters[a].about for a in arguments)),
        cost=sum(each.cost for each in given),
        is_guessed=any(each.is_guessed for each in given),
        unseen=next((each.unseen for each in given if each.unseen), None),
    )


def fits(given: Shape, wanted: Shape) -> bool:
    """Whether a value is of the very type that is wanted, as far as either is known."""
    kinds = wanted.kinds | ({"integer"} if "number" in wanted.kinds else set())
    return not given.kinds or not kinds or bool(given.kinds & kinds - {"null"})
