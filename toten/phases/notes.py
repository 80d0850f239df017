"""Ids and figures that come from nowhere: suspicious, though not wrong in themselves."""

import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from toten.plan.nodes import Program
from toten.run.run import Run
from toten.trace.values import as_text

_FIGURE = re.compile(r"(?:(?<![\w.])[-−])?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")
_MOST_NOTES = 5
COUNTS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNT = re.compile(rf"\b(?:{'|'.join(COUNTS)})\b")


def figures(text: str) -> set[Decimal]:
    """The numbers in a text, however they are written."""
    return {Decimal(found.replace(",", "").replace("−", "-")) for found in _FIGURE.findall(text)}


def counts(text: str) -> set[int]:
    """The small numbers that a text spells out in words."""
    return set(map(COUNTS.index, _COUNT.findall(text.casefold())))


def scalars(json: Any) -> Iterator[Any]:
    """The leaves of a value."""
    if isinstance(json, dict | list | tuple | set):
        for part in json.values() if isinstance(json, dict) else json:
            yield from scalars(part)
    else:
        yield json


def given_text(run: Run) -> str:
    """Everything that the caller said."""
    said = [*(message.content for message in run.history), *(event.message for event in run.steering.said)]
    return "\n".join([run.state.goal, run.instructions, as_text(run.context), *said])


def unsourced(run: Run, program: Program) -> list[str]:
    """A note for each id or figure that the plan passes to a tool, and that is in neither the goal nor a result."""
    suspects = [value for value in dict.fromkeys(scalars(program.literals)) if _is_id_or_figure(value)]
    suspects = _absent(suspects, [run.state.goal]) if suspects else []
    suspects = _absent(suspects, [given_text(run)]) if suspects else []
    results = (as_text(step.result) for iteration in run.earlier for step in iteration.steps)
    return [
        f"The plan uses {as_text(value)!r}, which appears in neither the goal nor a result."
        for value in (_absent(suspects[:100], results) if suspects else [])[:_MOST_NOTES]
    ]


def _is_id_or_figure(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= 64 and " " not in value and value.isprintable() and any(map(str.isdigit, value))
    return type(value) in (int, float) and 1 < abs(value) < 1e30


def _absent(values: list[Any], texts: Iterable[str]) -> list[Any]:
    text = "\n".join(texts).casefold()
    has_numbers = any(not isinstance(value, str) for value in values)
    numbers = {*map(abs, figures(text)), *counts(text)} if has_numbers else set()
    return [
        v for v in values if (v.casefold() not in text if isinstance(v, str) else abs(Decimal(str(v))) not in numbers)
    ]
