"""Chooses the answer among the values that the tools could give, or finds that none is good enough."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from toten.phases.small import signs
from toten.phases.small.arithmetic import comparisons
from toten.phases.small.focus import Focus
from toten.phases.small.search import Search
from toten.phases.small.tried import found_nothing
from toten.phases.small.values import Value, best, made_of
from toten.phases.small.words import GENERIC, alike, words
from toten.tools.shape import LIST, Shape

_MOST_WEIGHED = 300
_CLEAR_LEAD = 0.6
"""Answers that are closer than this are a tie."""
_BENEFIT_OF_A_LOOK = 1.5


@dataclass(frozen=True)
class Answers:
    search: Search
    output: Shape
    rejected: Collection[Any]
    """The answers that have been turned down."""
    not_found: Collection[Any]
    """Those of them that the critic's model did not pick."""
    may_look: bool

    def ranked(self) -> list[Value]:
        """The answers that are worth giving or looking into, the likeliest first."""
        clues, found = self.search.clues, self.search.values()
        focus = Focus(clues, self.search.links, self.output)
        values = [each for each in (*found, *comparisons(clues, found)) if each.calls or each.origin == "calculated"]
        distinct = {each.expression: each for each in reversed(best(values, _MOST_WEIGHED))}
        weighed = [focus.weighed(each) for each in reversed(distinct.values())]
        if not self.may_look:
            may_guess = not any(map(found_nothing, clues.tried.calls))
            kept = (each for each in weighed if not each.looks or (may_guess and _can_be_guessed(each)))
            weighed = [replace(each, looks=()) for each in kept]
        return self._chosen(best(filter(focus.is_credible, weighed), _MOST_WEIGHED))

    def _chosen(self, answers: list[Value]) -> list[Value]:
        # Each further answer is one more chance for the critic to err, so it may only break a tie.
        overruled = [each.worth for each in answers if each.seen and each.whole_seen in self.not_found]
        floor = max([self._floor(), *(worth - _CLEAR_LEAD for worth in overruled)])
        answers = [each for each in answers if each.worth + _BENEFIT_OF_A_LOOK * bool(each.looks) > floor]
        answers = [each for each in answers if not (each.seen and each.whole_seen in self.rejected)]
        if not answers or answers[0].looks or not (twins := _twins(*answers)):
            return answers
        # The twins may yet come to the same. If they do not, the goal has two readings.
        return [each.once_seen() for each in twins if self.may_look and each.seen is None and not each.acts]

    def _floor(self) -> float:
        """What it is worth to have no answer."""
        clues, question = self.search.clues, self.search.clues.question
        wished = [words(name) - GENERIC for name in clues.sketch.answer_fields]
        counts = {
            signs.NO_ANSWER: 1,
            signs.USES_MENTION: len(question.mentions),
            signs.NO_ANSWER_PER_WORD: len(question.words),
            signs.NO_SUCH_FIELD: any(
                alike(each, question.words) and not alike(each, clues.vocabulary) for each in wished
            ),
            signs.NOTHING_WORKED: bool(self.search.missed) and not clues.tried.has_found_something,
        }
        return sum(sign.weight * count for sign, count in counts.items())


def together(first: Value, second: Value) -> Value:
    """The answer to a goal that asks for two things."""
    seen = first.seen and second.seen and ([first.whole_seen, second.whole_seen],)
    return made_of([first, second], Value(f"({first.expression}, {second.expression})", "calculated", LIST, seen))


def _can_be_guessed(value: Value) -> bool:
    """Whether a value can be tried without a look: it does no harm, and the plan for it can be written."""
    return not (value.is_unseen or value.acts or value.has(signs.UNSEEN_MAY_AGREE))


def _twins(first: Value, *others: Value) -> list[Value]:
    """The likeliest answer with those that tie with it and have its name, which the critic could not tell apart."""
    tied = [each for each in others if each.worth > first.worth - _CLEAR_LEAD and not each.looks]
    named_alike = [each for each in tied if (each.label, each.origin) == (first.label, first.origin)]
    twins = [each for each in named_alike if each.seen is None or each.seen != first.seen]
    twins = [each for each in twins if not {*each.calls} > {*first.calls}]
    return twins and [first, *twins]
