"""How the critic asks a small model, which would approve any answer that it was shown.

The model sees the goal and the results, and must pick the answer out of them. Code approves when the two agree.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from toten.messages import Message
from toten.models.model import Model
from toten.models.structured import Form
from toten.phases import briefing
from toten.phases.actor import Evidence
from toten.phases.notes import figures, scalars
from toten.phases.setup import Setup
from toten.phases.small.case import Case
from toten.phases.small.doubts import doubts
from toten.phases.small.terms import Terms
from toten.phases.small.words import GENERIC, appears, words
from toten.run.consult import obtain
from toten.run.run import Run
from toten.trace.values import as_text
from toten.types import Verdict

ASKS_FOR = "The question asks for the "
_NOT_THERE = "not stated"
_NO_ANSWER = "The results do not hold what the question asks for."
_MOST_FACTS = 24
_VALUE_CHARS = 60

_Fact = tuple[str, str, str]
"""Which call, which of its fields, and the value."""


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
    parts = [_short(part) for part in scalars(answer)]
    facts = _facts(case, parts)
    # A value that led to another call is a stage on the way, and the model is apt to stop there.
    stages = {_short(value) for call in case.calls for value in call.arguments.values()}
    stages |= {value for *_, value in facts if appears(value, case.question.text) and not figures(value)}
    if case.question.asks_for_a_number:
        stages |= {value for *_, value in facts if not _is_a_number(value)}
    stages -= set(parts)
    if _is_named(case, facts, parts):  # then it need only be told from the others that the goal names
        stages |= {value for _, name, value in facts if not words(name) & case.question.words} - set(parts)
    picked = await _pick(setup, run, model, facts, stages)
    alike = {value for source, name, value in facts if any((source, name, part) in facts for part in parts)}
    if picked in alike:  # of a list's items, code has picked by a rule, which the model could not
        return Verdict("approve", "The critic found the same answer in the results.", answer=_in_words(facts, answer))
    if picked == _NOT_THERE and not case.unexplained - GENERIC and _is_named(case, facts, parts):
        return Verdict("approve", "Every word of the goal is in the tools and fields that the answer comes from.")
    if picked == _NOT_THERE:
        # Each further guess would be one more chance for the critic to err.
        is_second = any(each.verdict and each.verdict.feedback.startswith(_NO_ANSWER) for each in run.earlier)
        return Verdict("impossible" if is_second else "revise", feedback=_NO_ANSWER)
    return Verdict("revise", feedback=f"{ASKS_FOR}{next(n for _, n, v in facts if v == picked)}.")


def _is_a_number(value: str) -> bool:
    return re.search(r"(?<![\w-])-?\d", value) is not None


def _is_named(case: Case, facts: list[_Fact], answer: list[str]) -> bool:
    return any(value in answer and words(name) & case.question.words for _, name, value in facts)


async def _pick(setup: Setup, run: Run, model: Model, facts: list[_Fact], stages: set[str]) -> str:
    choices = {f"{name} = {value}": value for _, name, value in facts if value not in stages} | {_NOT_THERE: _NOT_THERE}
    lines: dict[str, list[str]] = {}
    for source, name, value in facts:
        lines.setdefault(source, []).append(f"{name} = {value}")
    shown = "\n".join(f"{source}: {'; '.join(pairs)}" for source, pairs in lines.items())
    request = Message(role="user", content=f"{shown}\nQuestion: {run.state.goal}")

    def read(text: str) -> str:
        if text.strip() not in choices:
            raise ValueError(f"Copy one fact, or say {_NOT_THERE}.")
        return choices[text.strip()]

    form = Form(read, grammar="root ::= " + " | ".join(json.dumps(each, ensure_ascii=False) for each in choices))
    messages = [*briefing.dialogue(setup.prompt("blind"), model.profile.examples), request]
    return await obtain(run, f"{run.iteration}/critic", "critic", model, lambda _: messages, form)


def _facts(case: Case, answer: list[str]) -> list[_Fact]:
    """The values in the results, and the answer among them. Where there are too many, those near the answer stay."""
    facts = [
        (f"{_spaced(call.tool)} {', '.join(map(_short, call.arguments.values()))}".strip(), name, _short(value))
        for call, terms in zip(case.calls, case.used, strict=True)
        for name, value in _leaves(call.result, "result" if terms.operator else _label(terms))
    ]
    if computed := [part for part in answer if part not in {value for *_, value in facts}][:3]:
        facts += [("calculated", "result", part) for part in computed]
    last = max((at for at, (*_, value) in enumerate(facts) if value in answer), default=0)
    start = max(min(last - _MOST_FACTS // 2, len(facts) - _MOST_FACTS), 0)
    return facts[start : start + _MOST_FACTS]


def _leaves(value: Any, name: str, holder: str = "") -> Iterator[tuple[str, Any]]:
    """Each innermost value, under its name and that of the field which holds it."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _leaves(part, f"{holder} {_spaced(key)}".strip(), _spaced(key) if words(key) else "")
    elif isinstance(value, list):
        for part in value:
            yield from _leaves(part, name, holder)
    else:
        yield name, value


def _label(terms: Terms) -> str:
    """What a result with no fields is: what the description says, after its verb, or else the tool's name."""
    said = re.sub(
        r"^(?:\w+ (?:out |up |you )?(?=(?:the|an?) ))?(?:(?:the|an?) )?", "", terms.summary, flags=re.IGNORECASE
    )
    return (
        _short(re.split(r"[.:;,(]", said)[0].lower()) if said and not terms.is_conversion else _spaced(terms.tool.name)
    )


def _spaced(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return _short(re.sub(r"^(get|find|fetch|describe|lookup|search|list) (?=\w)", "", spaced))


def _short(value: Any) -> str:
    """One short line, so that no result can pass for a fact or a question of its own."""
    text = f"{value:.10g}" if isinstance(value, float) else as_text(value)[: 4 * _VALUE_CHARS]
    return " ".join(text.replace(";", ",").replace("<|", "<").split())[:_VALUE_CHARS].strip() or '""'


def _in_words(facts: list[_Fact], answer: Any) -> str | None:
    """Several values, each under its name. One value speaks for itself."""
    if not isinstance(answer, list | dict) or not answer:
        return None
    names = {value: name for _, name, value in facts}
    parts = [(names.get(_short(part), "result"), as_text(part)) for part in scalars(answer)]
    if len({name for name, _ in parts}) > 1:
        return " ".join(f"{name[:1].upper()}{name[1:]}: {value.rstrip('.')}." for name, value in parts)
    *first, last = [value for _, value in parts] or [""]
    return f"{', '.join(first)} and {last}" if first else last
