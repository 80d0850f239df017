"""How the critic asks a small model, which would approve any answer that it was shown.

The model sees the goal and the results, and must pick the answer out of them. Code approves when the two agree.
"""

import json
import re
from itertools import groupby
from typing import Any

from toten.messages import Message
from toten.models.model import Model
from toten.models.structured import Form
from toten.phases import briefing
from toten.phases.actor import Evidence
from toten.phases.notes import scalars
from toten.phases.setup import Setup
from toten.phases.small.case import Case
from toten.phases.small.doubts import doubts
from toten.phases.small.facts import Fact, facts_of, short
from toten.phases.small.words import GENERIC, alike, appears, words
from toten.run.consult import obtain
from toten.run.run import Run
from toten.trace.values import as_text
from toten.types import Verdict

NOT_FOUND = "The critic did not find this answer in the results."
_NOT_THERE = "not stated"


async def judge_blind(setup: Setup, run: Run, model: Model, evidence: Evidence) -> Verdict:
    answer = evidence.answer.json if evidence.answer else None
    case = Case(run, setup.toolset.by_alias, answer)
    is_prose = evidence.written or (isinstance(answer, str) and not run.current.answer_sources)
    if doubt := next(doubts(case, is_prose), None):
        return Verdict("revise", feedback=doubt)
    if is_prose or not case.calls:
        return Verdict("approve", "Code found nothing against it. This model cannot judge such an answer.")
    is_whole = isinstance(answer, dict) and answer == case.calls[-1].result and "?" not in case.question.text
    if (case.used[-1].may_change_things or is_whole) and case.question.words & case.used[-1].named:
        return Verdict("approve", "The action that the goal asks for was done.")
    parts = [short(part) for part in scalars(answer)]
    facts = facts_of(case, parts)
    own = {(fact.source, fact.name) for fact in facts if fact.value in parts}
    is_named = any(alike(case.question.words | case.question.measures, words(name)) for _, name in own)
    picked = await _pick(setup, run, model, facts, _choices(case, facts, parts, is_named))
    # Of a list's items, code has picked by a rule, which the model could not.
    if picked and any((fact.source, fact.name) in own and fact.value == picked.value for fact in facts):
        return Verdict("approve", "The critic found the same answer in the results.", answer=_in_words(facts, answer))
    if picked:
        return Verdict("revise", NOT_FOUND, f"The question asks for the {picked.name}.")
    focus, names = case.question.focus - GENERIC, words(" ".join(name for _, name in own))
    if (is_named and not case.unexplained - GENERIC) or (
        focus and alike(focus, names) == focus and not case.question.says("how|which")
    ):
        return Verdict("approve", "The answer comes from the very field or tool that the goal names.")
    return Verdict("revise", NOT_FOUND, "The results do not hold what the question asks for.")


def _choices(case: Case, facts: list[Fact], answer: list[str], is_named: bool) -> list[Fact]:
    """The answer, and the facts that could be one. The model is apt to stop at a value that led to another call."""
    question, stages = case.question, {short(value) for call in case.calls for value in call.arguments.values()}

    def could_be(fact: Fact) -> bool:
        is_a_number = re.search(r"(?<![\w-])-?\d", fact.value) is not None
        if fact.value in stages or (
            not is_a_number and (question.asks_for_a_number or appears(fact.value, question.text))
        ):
            return False
        return not is_named or bool(words(fact.name) & question.words)

    return [fact for fact in facts if fact.value in answer or could_be(fact)]


async def _pick(setup: Setup, run: Run, model: Model, facts: list[Fact], choices: list[Fact]) -> Fact | None:
    replies: dict[str, Fact | None] = {**{str(fact): fact for fact in choices}, _NOT_THERE: None}
    lines = (f"{source}: {'; '.join(map(str, group))}" for source, group in groupby(facts, lambda fact: fact.source))
    request = Message(role="user", content="\n".join([*lines, f"Question: {run.state.goal}"]))

    def read(text: str) -> Fact | None:
        if text.strip() not in replies:
            raise ValueError(f"Copy one fact, or say {_NOT_THERE}.")
        return replies[text.strip()]

    form = Form(read, grammar="root ::= " + " | ".join(json.dumps(each, ensure_ascii=False) for each in replies))
    messages = [*briefing.dialogue(setup.prompt("blind"), model.profile.examples), request]
    return await obtain(run, f"{run.iteration}/critic", "critic", model, lambda _: messages, form)


def _in_words(facts: list[Fact], answer: Any) -> str | None:
    """Several values, each under its name. One value speaks for itself."""
    if not isinstance(answer, list | dict) or not answer:
        return None
    names = {value: name for _, name, value in facts}
    parts = [(names.get(short(part), "result"), as_text(part)) for part in scalars(answer)]
    if len({name for name, _ in parts}) > 1:
        return " ".join(f"{name[:1].upper()}{name[1:]}: {value.rstrip('.')}." for name, value in parts)
    *first, last = [value for _, value in parts] or [""]
    return f"{', '.join(first)} and {last}" if first else last
