"""What can be made of two numbers: a sum, a difference, a product, a quotient or a comparison."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product, starmap
from operator import add, gt, lt, mul, sub, truediv
from typing import Any

from toten.phases.small import signs
from toten.phases.small.clues import Clues
from toten.phases.small.signs import each, those
from toten.phases.small.values import Value, aligned, best, made_of
from toten.phases.small.words import GENERIC, alike, stems
from toten.tools.shape import BOOLEAN, NUMBER, TEXT

_OPERATORS = {"+": add, "-": sub, "*": mul, "/": truediv, ">": gt, "<": lt}
_SAID = (signs.USES_MENTION, signs.WORD_IN_A_NAME)
_MOST_OPERANDS = 8
_MOST_OPERATORS = 2


def calculations(clues: Clues, values: Sequence[Value], fresh: set[Value]) -> Iterator[Value]:
    """The calculations that the goal or the sketch may ask for, with at least one operand that is `fresh`."""
    for left, right, is_in_order in _operands(clues, values):
        if (
            left in fresh or right in fresh or not left.calls + right.calls
        ) and left.operators + right.operators < _MOST_OPERATORS:
            has_a_figure = "literal" in (left.origin, right.origin) and not clues.question.asks_yes_or_no
            for operator in "+-*/" if is_in_order else "-/":
                if clues.calls_for(operator) or (has_a_figure and operator in "-*"):
                    yield _calculation(clues, left, operator, right, is_in_order)


def comparisons(clues: Clues, values: Sequence[Value]) -> Iterator[Value]:
    """Whether one number is the greater, or which of two things that the goal names has the greater."""
    question = clues.question
    for (left, right, is_in_order), operator in product(_operands(clues, values), "><"):
        if is_in_order and not (left.over or right.over) and (spoken := clues.calls_for(operator)):
            test = f"{left.source} {operator} {right.source}"
            whole = Value(f"({test})", "calculated", BOOLEAN, signs=spoken | each(signs.COMPARISON, test))
            whole = replace(whole, name=question.focus, seen=_worked_out(left, operator, right))
            names = [*left.literals - right.literals, *right.literals - left.literals]
            if question.asks_yes_or_no:
                yield made_of([left, right], whole)
            elif left.label == right.label and question.says("or") and len(names) == 2:
                source, seen = f"({names[0]!r} if {test} else {names[1]!r})", whole.seen and (names[not whole.seen[0]],)
                yield made_of([left, right], replace(whole, source=source, shape=TEXT, seen=seen))


def _operands(clues: Clues, values: Sequence[Value]) -> Iterator[tuple[Value, Value, bool]]:
    """Pairs of the likeliest numbers, and whether the goal speaks of them in that order."""
    numbers = [each for each in values if (each.is_number or each.is_unseen) and not (each.is_key or each.acts)]
    figures = [share for each in numbers if each.origin == "literal" and (share := _as_an_operand(clues, each))]
    looked_up = best((each for each in numbers if each.origin != "literal"), _MOST_OPERANDS)
    for left, right in permutations([*looked_up, *figures], 2):
        is_reused = "literal" in (left.origin, right.origin) and left.literals & right.literals
        if not is_reused and len({each.over.source for each in (left, right) if each.over}) < 2:
            yield left, right, _place(clues, left, right) <= _place(clues, right, left)


def _as_an_operand(clues: Clues, figure: Value) -> Value | None:
    """A percentage "of" something is a share of it. What any other percentage does, an operator cannot say."""
    after = clues.question.after_percentage(figure.label)
    if after == "of":
        return replace(figure, source=f"({figure.source} / 100)", seen=(figure.whole_seen / 100,))
    return figure if after is None else None


def _place(clues: Clues, value: Value, other: Value) -> tuple[int, str]:
    """Where the goal first speaks of what tells a value from the other."""
    said = clues.question.stems
    own = {word for sign, about in value.signs - other.signs if sign in _SAID for word in stems(about)[-1:]}
    return min((said.index(word) for word in own if word in said), default=len(said)), value.source


def _calculation(clues: Clues, left: Value, operator: str, right: Value, is_in_order: bool) -> Value:
    source = f"({left.source} {operator} {right.source})"
    looked_up = [each for each in (left, right) if each.origin in ("field", "result") and not each.is_unseen]
    is_same = left.label == right.label or alike(left.name, right.name)
    is_less = left.is_number and right.is_number and left.seen and right.seen and left.seen < right.seen
    found = {
        signs.OPERATOR: True,
        signs.KEY_AS_A_NUMBER: any(each.origin == "literal" and clues.is_an_id(each.label) for each in (left, right)),
        signs.SAME_MEASURE: is_same and operator in "+-",
        signs.IN_THE_GOALS_ORDER: is_in_order and operator in "-/",
        signs.NEGATIVE: operator == "-" and is_less and not clues.question.allows_a_negative,
    }
    unasked = (each.source for each in looked_up if not alike(each.name - GENERIC, clues.asked))
    said = those(source, found) | each(signs.UNASKED_OPERAND, *unasked) | clues.calls_for(operator)
    name, over = left.name | right.name, left.over or right.over
    seen = _worked_out(left, operator, right)
    return made_of(
        [left, right], Value(source, "calculated", NUMBER, seen, "", name, over=over, signs=said, operators=1)
    )


def _worked_out(left: Value, operator: str, right: Value) -> tuple[Any, ...] | None:
    with suppress(TypeError, ArithmeticError):
        return tuple(starmap(_OPERATORS[operator], aligned(left, right))) or None
    return None
