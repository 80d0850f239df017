"""Everything that a search for a plan goes by: the tools, the goal, the sketch and the run so far."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from toten.phases.small import signs
from toten.phases.small.question import Question
from toten.phases.small.signs import Signs, each, those
from toten.phases.small.sketch import Sketch
from toten.phases.small.terms import Terms, vocabulary
from toten.phases.small.tried import Tried
from toten.phases.small.words import GENERIC, KEYS, NO_WORDS, Words, alike, is_year, whole, words


@dataclass(frozen=True)
class Clues:
    tools: Mapping[str, Terms]
    question: Question
    sketch: Sketch
    tried: Tried
    given: str
    """All that the caller has said."""

    @cached_property
    def asked(self) -> Words:
        """The words of the goal, and of what the model says that it wants."""
        return self.question.words | self.question.measures | words(self.sketch.wanted)

    @cached_property
    def vocabulary(self) -> Words:
        return vocabulary(self.tools)

    @cached_property
    def _topic(self) -> Words:
        """Words in so many descriptions that they point to no tool."""
        counts = Counter(word for terms in self.tools.values() for word in terms.described)
        return frozenset(word for word, count in counts.items() if count > max(2, len(self.tools) // 3))

    @cached_property
    def is_for_tools(self) -> bool:
        """Whether the goal needs the tools, and is neither small talk nor plain arithmetic."""
        question, names = self.question, NO_WORDS.union(*(each.subject | each.fields for each in self.tools.values()))
        votes = (self.sketch.calls_tools, question.mentions, alike(question.words - GENERIC, names))
        is_described = self.sketch.calls_tools and (
            question.asks_for_a_fact or question.words & self.vocabulary - GENERIC
        )
        return sum(map(bool, votes)) > 1 or bool(is_described)

    @cached_property
    def ordered(self) -> list[str]:
        """The effects that the goal orders in so many words."""
        return [alias for alias, terms in self.tools.items() if self.question.orders(terms.verbs)]

    def is_an_id(self, figure: str) -> bool:
        """Whether a figure in the goal names something, as in "room 7" or "in 1990", and is no amount."""
        before = re.search(rf"(\w+) #?{whole(figure)}", self.question.text)
        things = NO_WORDS.union(
            KEYS, *(terms.subject for terms in self.tools.values() if terms.tool.output.may_be("object"))
        )
        return is_year(figure) or bool(before and words(before[1]) & things)

    def covered(self, named: Words, described: Words = NO_WORDS) -> Signs:
        """The signs for the goal's words that are in a name or in a description."""
        asked = self.question.words - GENERIC
        return (
            each(signs.WORD_IN_A_NAME, *alike(asked, named))
            | each(signs.WORD_ANYWHERE, *alike(asked, named | described - self._topic))
            | each(signs.WANTED_WORD, *alike(self.asked - asked - GENERIC, named))
        )

    def calls_for(self, operation: str) -> Signs:
        """What speaks for an operation. Nothing does, if neither the goal nor the sketch asks for it."""
        cue = self.question.cues.get(operation)
        found = {signs.CUED_OPERATION: cue is not None, signs.SKETCHED_OPERATION: operation in self.sketch.operations}
        found[signs.SPELLED_OUT_OPERATION] = self.question.spells_out(operation)
        return those(operation, found) | each(signs.WORD_ANYWHERE, *cue or ())
