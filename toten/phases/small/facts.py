"""The results behind an answer, as short named values that a small model can pick from."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from toten.phases.small.case import Case
from toten.phases.small.terms import Terms
from toten.phases.small.words import words
from toten.trace.values import as_text

_MOST_FACTS = 24
_VALUE_CHARS = 60
_OPENING = re.compile(r"(?i)^(?:\w+ (?:out |up |you )?(?=(?:the|an?) ))?(?:(?:the|an?) )?")


class Fact(NamedTuple):
    source: str
    """The call that gave it."""
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name} = {self.value}"


def facts_of(case: Case, answer: list[str]) -> list[Fact]:
    """The values in the results, and the answer among them. Where there are too many, those near the answer stay."""
    facts = [
        Fact(f"{_spaced(call.tool)} {', '.join(map(short, call.arguments.values()))}".strip(), name, short(value))
        for call, terms in zip(case.calls, case.used, strict=True)
        for name, value in _leaves(call.result, "result" if terms.operator else _label(terms))
    ]
    if computed := [part for part in answer if part not in {value for *_, value in facts}][:3]:
        facts += [Fact("calculated", "result", part) for part in computed]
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
    said = re.split(r"[.:;,(]", _OPENING.sub("", terms.summary))[0].lower()
    return short(said) if said and not terms.is_conversion else _spaced(terms.tool.name)


def _spaced(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return short(re.sub(r"^(get|find|fetch|describe|lookup|search|list) (?=\w)", "", spaced))


def short(value: Any) -> str:
    """One short line, so that no result can pass for a fact or a question of its own."""
    text = f"{value:.10g}" if isinstance(value, float) else as_text(value)[: 4 * _VALUE_CHARS]
    return " ".join(text.replace(";", ",").replace("<|", "<").split())[:_VALUE_CHARS].strip() or '""'
