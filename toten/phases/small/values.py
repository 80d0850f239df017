"""An expression that a plan could hold, with what is known of its value and what speaks for it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from toten.phases.small.signs import Sign, Signs, worth
from toten.phases.small.terms import NUMERIC, Terms
from toten.phases.small.words import KEYS, NO_WORDS, Words
from toten.tools.shape import ANY, Shape


@dataclass(frozen=True, eq=False)
class Value:
    """With `over`, the source is about one `item` of that list, and stands for all of them."""

    source: str
    origin: Literal["literal", "context", "result", "field", "calculated"]
    shape: Shape = ANY
    seen: tuple[Any, ...] | None = None
    """What it has come to, for each item, if the run has made its calls."""
    label: str = ""
    """The literal, or the name of the last field or tool."""
    name: Words = NO_WORDS
    """What it is called."""
    owner: Words = NO_WORDS
    """What the record that holds it is called."""
    holder: Words = NO_WORDS
    """What the field that holds that record is called."""
    beside: Words = NO_WORDS
    """What the fields of that record are called."""
    via: frozenset[str] = frozenset()
    """The fields by which the last call was reached."""
    over: "Value | None" = None
    calls: tuple[Terms, ...] = ()
    signs: Signs = frozenset()
    looks: tuple[str, ...] = ()
    """The results that must be seen before this can be written."""
    literals: frozenset[str] = frozenset()
    operators: int = 0

    @cached_property
    def worth(self) -> float:
        return worth(self.signs)

    @property
    def expression(self) -> str:
        if self.over is None:
            return self.source
        return self.over.source if self.source == "item" else f"[{self.source} for item in {self.over.source}]"

    @cached_property
    def is_unseen(self) -> bool:
        """Whether neither a schema nor the run says what is in it."""
        return self.seen is None and self.shape.is_open

    @cached_property
    def is_number(self) -> bool:
        return bool(self.shape.kinds & NUMERIC)

    @cached_property
    def is_key(self) -> bool:
        return self.origin in ("field", "context") and bool(self.name & KEYS)

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is one text, number or truth value, as far as is known."""
        return self.is_unseen or not self.shape.kinds & {"object", "array"}

    @property
    def whole_seen(self) -> Any:
        """What the expression has come to, or `None`."""
        return self.seen and (list(self.seen) if self.over else self.seen[0])

    @property
    def acts(self) -> bool:
        return any(terms.may_change_things for terms in self.calls)

    def has(self, *signs: Sign) -> bool:
        return any(sign in signs for sign, _ in self.signs)

    def signed(self, *signs: Signs) -> "Value":
        return replace(self, signs=self.signs.union(*signs))

    def once_seen(self) -> "Value":
        """This value, in a plan that stops to look at it if the run has not yet. No effect is made for a look."""
        return (
            self
            if self.looks or self.seen is not None or self.acts or not self.calls
            else replace(self, looks=(self.expression,))
        )


def made_of(parts: Iterable[Value], whole: Value) -> Value:
    """A value that inherits the calls, signs and looks of its parts."""
    parts = list(parts)
    return replace(
        whole,
        calls=(*(terms for part in parts for terms in part.calls), *whole.calls),
        signs=whole.signs.union(*(part.signs for part in parts)),
        looks=tuple(dict.fromkeys(look for part in parts for look in part.looks)),
        literals=frozenset().union(*(part.literals for part in parts)),
        operators=whole.operators + sum(part.operators for part in parts),
    )


def aligned(*values: Value) -> list[tuple[Any, ...]]:
    """What these values have come to, in a row for each item. There is no row unless all have been seen."""
    columns = [value.seen for value in values if value.seen]
    count = max(map(len, columns), default=1) if len(columns) == len(values) else 0
    return [tuple(seen[at % len(seen)] for seen in columns) for at in range(count)]


def best(values: Iterable[Value], most: int) -> list[Value]:
    return sorted(values, key=lambda value: -value.worth)[:most]
