"""What speaks for or against a reading of a goal, and how loudly. A reading is worth the sum of its signs.

The weights rank right plans above wrong ones on the toolsets in `benchmarks/toolsets`, outside `set_aside`. A sign
without weight only marks a reading, for a rule that looks for it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import fsum


@dataclass(frozen=True, eq=False)
class Sign:
    weight: float


Signs = frozenset[tuple[Sign, str]]
"""Each with the word or the expression that it is about, so that a part that is used twice counts once."""


def worth(signs: Iterable[tuple[Sign, str]]) -> float:
    """An exact sum, since a set has no fixed order and a resumed run must break a tie as the first did."""
    return fsum(sign.weight for sign, _ in signs)


def each(sign: Sign, *subjects: str) -> Signs:
    return frozenset((sign, subject) for subject in subjects)


def those(subject: str, signs: Mapping[Sign, object]) -> Signs:
    """The signs whose conditions hold."""
    return frozenset((sign, subject) for sign, holds in signs.items() if holds)


# How much of the goal, and of the sketch, a reading accounts for.
USES_MENTION = Sign(8.0)
SKETCHED_WORD = Sign(0.8)
NAMES_A_CHOICE = Sign(3.2)
WORD_IN_A_NAME = Sign(2.4)
WORD_ANYWHERE = Sign(2.2)
WANTED_WORD = Sign(1.7)
SKETCHED_TOOL = Sign(2.0)
SKETCHED_FIELD = Sign(2.4)
SKETCHED_OPERATION = Sign(1.0)
SPELLED_OUT_OPERATION = Sign(3.5)
CUED_OPERATION = Sign(1.2)

# What each part of a reading costs.
CALL = Sign(-2.0)
SAME_TOOL_AGAIN = Sign(-1.4)
AFTER_A_MISS = Sign(-2.9)
FOR_EACH = Sign(-0.8)
OPTION = Sign(-1.2)
OPERATOR = Sign(-6.6)
COMPARISON = Sign(1.0)
AGGREGATE = Sign(-2.5)
ANY_ITEM = Sign(-2.3)

# Whether a literal suits a parameter.
RIGHT_FORM = Sign(2.3)
WRONG_FORM = Sign(-4.0)
KIND_AGREES = Sign(0.7)
KIND_IS_ANOTHERS = Sign(-0.6)
NAME_FOR_A_KEY = Sign(-4.3)
ID_FOR_A_NAME = Sign(-3.3)
NAME_FOR_A_NAME = Sign(0.5)
AS_SKETCHED = Sign(0.2)
INVENTED = Sign(-3.0)
PART_OF_A_NAME = Sign(-1.0)
HAS_A_CAPITAL = Sign(1.5)
LIKE_A_VERB = Sign(-2.0)
UNSUPPORTED = Sign(-2.0)
DOCUMENTED = Sign(1.0)
PLAIN_WORD = Sign(-2.4)
BESIDE_A_MENTION = Sign(-2.1)
AFTER_AN_ARTICLE = Sign(1.6)
LITERAL = Sign(-1.5)
LISTED = Sign(1.8)
NOT_LISTED = Sign(-3.4)
FIGURE_FOR_TEXT = Sign(-1.9)

# Whether a result suits a parameter.
NAMES_AGREE = Sign(0.1)
DESCRIPTION_AGREES = Sign(0.0)
UNSEEN_MAY_AGREE = Sign(0.3)
GUESSED = Sign(-2.9)
GUESSED_NUMBER = Sign(-1.8)
GUESS_HAS_HELD = Sign(0.0)
HAS_HELD = Sign(0.3)
GUESSED_QUANTITY = Sign(-1.0)
SAME_WORDS = Sign(1.6)
SOURCE_SPEAKS_OF_IT = Sign(0.6)
MEANT_FOR_ANOTHER = Sign(-2.2)
EXAMPLE_AGREES = Sign(1.2)

# Whether two numbers suit an operator.
SAME_MEASURE = Sign(1.0)
IN_THE_GOALS_ORDER = Sign(1.0)
NEGATIVE = Sign(-2.0)
UNASKED_OPERAND = Sign(-0.5)
KEY_AS_A_NUMBER = Sign(-3.0)

# Whether a value is the answer.
IS_THE_FOCUS = Sign(0.6)
IS_WANTED = Sign(2.2)
IS_SPOKEN_OF = Sign(0.0)
IS_THE_MEASURE = Sign(0.2)
IS_WHOLLY_NAMED = Sign(0.7)
IS_SKETCHED = Sign(0.0)
FROM_THE_SKETCHED_TOOL = Sign(1.3)
NAMES_THE_THING = Sign(2.5)
NAMES_SOMEONE = Sign(2.2)
UNNAMED = Sign(-2.0)
IN_THE_UNIT = Sign(6.0)
LEADS_ON = Sign(-1.1)
WHOLE_RECORD = Sign(-2.7)
SEVERAL_FOR_ONE = Sign(-2.9)
BY_ELIMINATION = Sign(2.1)
NAMES_THE_SKETCHED_FIELD = Sign(2.1)
IS_IN_THE_FOCUS_TOOL = Sign(0.7)
UNSEEN_ANSWER = Sign(1.5)
CALCULATED_ANSWER = Sign(0.2)
IS_ORDERED_WHOLE = Sign(2.3)
DOES_THE_ACTION = Sign(4.0)
FITS_THE_OUTPUT = Sign(8.0)

# What speaks for having no answer.
NO_ANSWER = Sign(-4.0)
NO_ANSWER_PER_WORD = Sign(0.3)
NO_SUCH_FIELD = Sign(3.0)
NOTHING_WORKED = Sign(7.0)
