"""What speaks for or against a reading of a goal, and how loudly. A reading is worth the sum of its signs."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Sign:
    weight: float


Signs = frozenset[tuple[Sign, str]]
"""Each with the word or the expression that it is about, so that a part that is used twice counts once."""


def each(sign: Sign, *subjects: str) -> Signs:
    return frozenset((sign, subject) for subject in subjects)


def those(subject: str, signs: Mapping[Sign, object]) -> Signs:
    """The signs whose conditions hold."""
    return frozenset((sign, subject) for sign, holds in signs.items() if holds)


# How much of the goal, and of the sketch, a reading accounts for.
USES_MENTION = Sign(8.0)
SKETCHED_WORD = Sign(1.1)
NAMES_A_CHOICE = Sign(3.8)
WORD_IN_A_NAME = Sign(2.2)
WORD_ANYWHERE = Sign(2.4)
WANTED_WORD = Sign(1.8)
SKETCHED_TOOL = Sign(2.0)
SKETCHED_FIELD = Sign(2.1)
SKETCHED_OPERATION = Sign(0.8)
SPELLED_OUT_OPERATION = Sign(3.5)
CUED_OPERATION = Sign(1.4)

# What each part of a reading costs.
CALL = Sign(-2.0)
SAME_TOOL_AGAIN = Sign(-1.3)
AFTER_A_MISS = Sign(-2.2)
FOR_EACH = Sign(-0.8)
OPTION = Sign(-1.3)
OPERATOR = Sign(-6.5)
COMPARISON = Sign(2.1)
AGGREGATE = Sign(-3.0)
ANY_ITEM = Sign(-3.0)
ASKS_FOR_A_PAIR = Sign(6.0)
PAIR = Sign(-3.9)

# Whether a literal suits a parameter.
RIGHT_FORM = Sign(2.4)
WRONG_FORM = Sign(-4.2)
KIND_AGREES = Sign(0.5)
KIND_IS_ANOTHERS = Sign(-2.3)
NAME_FOR_A_KEY = Sign(-4.3)
ID_FOR_A_NAME = Sign(-3.6)
NAME_FOR_A_NAME = Sign(0.9)
USUALLY_LOOKED_UP = Sign(-0.3)
AS_SKETCHED = Sign(0.3)
INVENTED = Sign(-3.0)
PART_OF_A_NAME = Sign(-3.1)
HAS_A_CAPITAL = Sign(1.8)
LIKE_A_VERB = Sign(-2.0)
UNSUPPORTED = Sign(-1.6)
FAILED_ELSEWHERE = Sign(-4.0)
WORKED_AS_ANOTHER = Sign(-3.1)
DOCUMENTED = Sign(1.5)
PLAIN_WORD = Sign(-2.7)
BESIDE_A_MENTION = Sign(-2.1)
AFTER_AN_ARTICLE = Sign(1.5)
LITERAL = Sign(-1.3)
LISTED = Sign(1.2)
NOT_LISTED = Sign(-3.6)
FIGURE_FOR_TEXT = Sign(-1.9)

# Whether a result suits a parameter.
NAMES_AGREE = Sign(0.3)
DESCRIPTION_AGREES = Sign(0.0)
UNSEEN_MAY_AGREE = Sign(0.3)
GUESSED = Sign(-2.9)
GUESSED_NUMBER = Sign(-1.0)
RESULT_AGREES = Sign(-0.1)
GUESS_HAS_HELD = Sign(0.0)
HAS_HELD = Sign(0.3)
GUESSED_QUANTITY = Sign(-1.0)
GUESSED_KEY = Sign(0.0)
SAME_WORDS = Sign(1.7)
SOURCE_SPEAKS_OF_IT = Sign(0.4)
MEANT_FOR_ANOTHER = Sign(-2.1)
EXAMPLE_AGREES = Sign(1.4)

# Whether two numbers suit an operator.
SAME_MEASURE = Sign(0.0)
MIXED_MEASURES = Sign(0.0)
IN_THE_GOALS_ORDER = Sign(0.3)
NEGATIVE = Sign(-2.0)
UNASKED_OPERAND = Sign(-1.0)
KEY_AS_A_NUMBER = Sign(-3.0)

# Whether a value is the answer.
IS_THE_FOCUS = Sign(0.8)
IS_WANTED = Sign(1.9)
IS_SPOKEN_OF = Sign(0.0)
IS_THE_MEASURE = Sign(0.0)
IS_WHOLLY_NAMED = Sign(0.5)
IS_SKETCHED = Sign(0.0)
FROM_THE_SKETCHED_TOOL = Sign(1.1)
NAMES_THE_THING = Sign(2.3)
NAMES_SOMEONE = Sign(2.1)
UNNAMED = Sign(-1.8)
LEADS_ON = Sign(-1.0)
WHOLE_RECORD = Sign(-2.6)
SEVERAL_FOR_ONE = Sign(-3.0)
BY_ELIMINATION = Sign(1.6)
NAMES_THE_SKETCHED_FIELD = Sign(1.9)
IS_IN_THE_FOCUS_TOOL = Sign(0.7)
UNSEEN_ANSWER = Sign(1.2)
CALCULATED_ANSWER = Sign(0.8)
IS_ORDERED_WHOLE = Sign(2.4)
DOES_THE_ACTION = Sign(4.0)
FITS_THE_OUTPUT = Sign(8.0)

# What speaks for having no answer.
NO_ANSWER = Sign(-4.0)
NO_ANSWER_PER_WORD = Sign(0.3)
NO_SUCH_FIELD = Sign(3.0)
NOTHING_WORKED = Sign(4.0)
