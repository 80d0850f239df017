"""What speaks for or against a reading of a goal, and how loudly. A reading is worth the sum of its signs."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Sign:
    weight: float


Signs = frozenset[tuple[Sign, str]]
"""Each with the word or the expression that it is about, so that a part that is used twice counts once."""


def each(sign: Sign, *subjects: str) -> Signs:
    return frozenset((sign, subject) for subject in subjects)


def those(subject: str, signs: dict[Sign, object]) -> Signs:
    """The signs whose conditions hold."""
    return frozenset((sign, subject) for sign, holds in signs.items() if holds)


# How much of the goal, and of the sketch, a reading accounts for.
USES_MENTION = Sign(5.5)
SKETCHED_WORD = Sign(0.8)
NAMES_A_CHOICE = Sign(2.7)
WORD_IN_A_NAME = Sign(1.6)
WORD_ANYWHERE = Sign(1.8)
WANTED_WORD = Sign(1.5)
SKETCHED_TOOL = Sign(1.6)
SKETCHED_FIELD = Sign(1.7)
SKETCHED_OPERATION = Sign(1.0)
SPELLED_OUT_OPERATION = Sign(2.2)
CUED_OPERATION = Sign(0.9)

# What each part of a reading costs.
CALL = Sign(-1.7)
SAME_TOOL_AGAIN = Sign(-1.9)
FOR_EACH = Sign(-1.0)
OPTION = Sign(-0.6)
OPERATOR = Sign(-5.4)
COMPARISON = Sign(1.2)
AGGREGATE = Sign(-2.4)
FILTER = Sign(-0.2)
ANY_ITEM = Sign(-2.4)
PAIR = Sign(-3.7)
UNSEEN = Sign(-0.1)

# Whether a literal suits a parameter.
RIGHT_FORM = Sign(0.9)
WRONG_FORM = Sign(-3.1)
KIND_AGREES = Sign(0.2)
KIND_IS_ANOTHERS = Sign(-2.0)
NAME_FOR_A_KEY = Sign(-3.8)
ID_FOR_A_NAME = Sign(-2.8)
NAME_FOR_A_NAME = Sign(1.3)
USUALLY_LOOKED_UP = Sign(-0.5)
AS_SKETCHED = Sign(0.4)
INVENTED = Sign(-3.0)
PART_OF_A_NAME = Sign(-2.7)
HAS_A_CAPITAL = Sign(1.6)
LIKE_A_VERB = Sign(-2.0)
UNSUPPORTED = Sign(-0.9)
UNSUPPORTED_OPTION = Sign(0.0)
FAILED_ELSEWHERE = Sign(-4.0)
WORKED_AS_ANOTHER = Sign(-2.6)
DOCUMENTED = Sign(-0.1)
PLAIN_WORD = Sign(-2.5)
BESIDE_A_MENTION = Sign(-1.8)
AFTER_AN_ARTICLE = Sign(1.2)
HAS_WORKED = Sign(1.2)
LITERAL = Sign(-1.2)
LISTED = Sign(1.3)
NOT_LISTED = Sign(-3.4)
FIGURE_FOR_TEXT = Sign(-1.7)

# Whether a result suits a parameter.
NAMES_AGREE = Sign(0.3)
DESCRIPTION_AGREES = Sign(0.0)
UNSEEN_MAY_AGREE = Sign(0.4)
GUESSED = Sign(-2.7)
GUESSED_NUMBER = Sign(-1.1)
RESULT_AGREES = Sign(-0.3)
HAS_HELD = Sign(0.8)
GUESSED_QUANTITY = Sign(-0.7)
SAME_WORDS = Sign(1.2)
GUESSED_KEY = Sign(0.0)
SOURCE_SPEAKS_OF_IT = Sign(0.5)
MEANT_FOR_ANOTHER = Sign(-2.1)
EXAMPLE_AGREES = Sign(0.8)

# Whether two numbers suit an operator.
SAME_MEASURE = Sign(0.2)
MIXED_MEASURES = Sign(-0.4)
IN_THE_GOALS_ORDER = Sign(0.3)
NEGATIVE = Sign(-2.5)
UNASKED_OPERAND = Sign(-0.2)
KEY_AS_A_NUMBER = Sign(-2.0)

# Whether a value is the answer.
IS_THE_FOCUS = Sign(1.0)
IS_WANTED = Sign(2.1)
IS_SPOKEN_OF = Sign(0.4)
IS_THE_MEASURE = Sign(0.9)
IS_WHOLLY_NAMED = Sign(1.0)
IS_SKETCHED = Sign(0.1)
FROM_THE_SKETCHED_TOOL = Sign(1.5)
NAMES_THE_THING = Sign(2.7)
NAMES_SOMEONE = Sign(2.4)
LEADS_ON = Sign(-1.3)
WRONG_TYPE = Sign(-4.1)
ECHOES_THE_GOAL = Sign(-4.1)
WHOLE_RECORD = Sign(-3.7)
SEVERAL_FOR_ONE = Sign(-2.7)
MISSES_THE_FOCUS = Sign(-0.2)
PICKED_BY_THE_CRITIC = Sign(3.0)
BY_ELIMINATION = Sign(1.3)
NEEDS_A_LOOK = Sign(0.0)
MAY_HOLD_A_WORD = Sign(0.1)
NAMES_THE_SKETCHED_FIELD = Sign(1.9)
IS_IN_THE_FOCUS_TOOL = Sign(0.8)
UNSEEN_ANSWER = Sign(1.9)
CALCULATED_ANSWER = Sign(0.8)
DOES_THE_ACTION = Sign(3.9)
FITS_THE_OUTPUT = Sign(8.0)

# What speaks for having no answer.
NO_ANSWER = Sign(-4.0)
NO_ANSWER_PER_WORD = Sign(0.3)
NO_SUCH_FIELD = Sign(3.0)
NOTHING_WORKED = Sign(4.0)
NO_SUCH_THING = Sign(0.0)
ONE_WAS_REJECTED = Sign(1.0)
