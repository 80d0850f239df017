"""Splits a goal that asks for two things, and its sketch, into one of each for each thing."""

import ast
import re
from dataclasses import replace

from toten.phases.small.clues import Clues
from toten.phases.small.question import Question
from toten.phases.small.sketch import Sketch
from toten.phases.small.words import words

_CLAUSE = r", and |,? and (?=wh(?:at|ich|o|ere|en)\b|how\b|then\b)"


def halves(clues: Clues) -> list[Clues]:
    """The clues for each thing that is asked for, which is mostly just one."""
    question, codes = clues.question, _codes(clues.sketch)
    is_sketched = len(codes) == 2 and question.says("and") and not question.cues.keys() & {"+", "-", ">", "<"}
    if not (is_sketched or question.asks_for_two_things) or len(goals := _goals(clues)) != 2:
        return [clues]
    wanted = re.split(r",? and ", clues.sketch.wanted, maxsplit=1)
    sketches = [
        Sketch.of(wanted[at % len(wanted)], codes[at] if len(codes) == 2 else clues.sketch.code, clues.tools)
        for at in range(2)
    ]
    return [
        replace(clues, question=Question(goal, clues.vocabulary), sketch=sketch)
        for goal, sketch in zip(goals, sketches, strict=True)
    ]


def _codes(sketch: Sketch) -> list[str]:
    values = [each.value for each in sketch.statements if isinstance(each, ast.Assign)]
    return [f"answer = {ast.unparse(part)}" for each in values for part in getattr(each, "elts", [each])]


def _goals(clues: Clues) -> list[str]:
    text, mentions = clues.question.text, clues.question.mentions
    acts = any(clues.tools[alias].may_change_things for alias in clues.sketch.tools)
    if len(clauses := re.split(",? and " if acts else _CLAUSE, text, maxsplit=1)) == 2:
        first, second = clauses
        if not any(name in second for name in mentions):  # then it is about what the first one is about
            focus = Question(first, clues.vocabulary).focus
            second += f" ({' '.join(word for word in first.split()[1:] if not words(word) & focus)})"
        return [first, second]
    one = "|".join([*map(re.escape, mentions), r"\w+"])
    found = re.search(rf"({one}) and (?:the |of )?({one})", text)
    return [text.replace(found[0], each) for each in found.groups()] if found else []
