"""`Goal`, and `load_goals`, which checks a whole set of them before anything runs."""

import math
import re
import sys
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from toten.errors import UsageError
from toten.evals.fingerprint import digest
from toten.evals.reading import documents, tables
from toten.evals.reading.source import Record, Source, column_key
from toten.files import File
from toten.launch import MAX_GOAL_CHARS
from toten.run.given import Context
from toten.template import Template
from toten.trace.values import capture

FIELDS = ("goal", "id", "context", "expected", "tags")
MAX_GOALS = 1_000_000
MAX_DEPTH = 100


class Unset(Enum):
    UNSET = "no expected answer"


UNSET = Unset.UNSET


@dataclass(frozen=True, slots=True)
class Goal:
    """`expected=None` means that the run should not be approved. `fields` holds any other columns."""

    goal: str
    expected: Any = UNSET
    _: KW_ONLY
    id: str = ""
    context: Context = None
    tags: Sequence[str] = ()
    fields: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Any] | None = None
    """What fills the placeholders, where `goal` is a template."""

    @property
    def content(self) -> str:
        """A digest of what is asked. A template's wording is no part of it, so two wordings can be compared."""
        context = capture(self.context)
        files = [vars(file) for file in context.recipe.files] if context.recipe else []
        asked = unicodedata.normalize("NFKC", self.goal) if self.values is None else capture(self.values).json
        return digest(asked, context.json, files)


Goals = str | PathLike[str] | Iterable[str | Goal | Mapping[str, Any]]

_READERS: dict[str, Callable[[Source], Iterator[Record]]] = {
    ".jsonl": documents.json_lines,
    ".ndjson": documents.json_lines,
    ".json": documents.json_document,
    ".csv": tables.delimited,
    ".tsv": tables.delimited,
    ".xlsx": tables.workbook,
    ".yaml": documents.yaml_documents,
    ".yml": documents.yaml_documents,
    ".txt": documents.text_lines,
}


def load_goals(
    goals: Goals,
    columns: Mapping[str, str] | None = None,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    template: Template[Any] | None = None,
) -> list[Goal]:
    """Goals from a file or an iterable, each with an id of its own. `columns` maps fields to columns."""
    inputs = ["goal"] if template is None else template.placeholders
    names = list(dict.fromkeys([*inputs, *FIELDS[1:]]))
    if unknown := [name for name in columns or () if name not in names]:
        raise UsageError(f'A goal has no field "{unknown[0]}" to map a column to; it has {", ".join(names)}')
    layout = {name: name for name in names} | dict(columns or {})
    needed = [layout[name] for name in dict.fromkeys([*inputs, *(columns or ())])]
    reader = _Reader(layout, template.goal if template else None, inputs)
    if isinstance(goals, str | PathLike):
        path = Path(goals).expanduser()
        if not (records := _READERS.get(path.suffix.lower())):
            raise UsageError(
                f"Cannot tell how to read {str(goals)[:200]}; a file of goals ends in {', '.join(_READERS)}"
            )
        reader.is_table = records in (tables.delimited, tables.workbook)
        values = [layout[name] for name in ["expected", *inputs] if name != "goal"]
        found, origin = records(Source(path, needed, list(layout.values()), values, encoding, sheet)), str(path)
    else:
        found, origin = _given(goals), "The list"
    loaded = reader.read(found)
    if not loaded:
        raise UsageError(f"{origin} has no goals")
    if missing := [name for name in (columns or {}).values() if column_key(name) not in reader.seen]:
        raise UsageError(f'{origin} has no column "{missing[0]}"; it has: {", ".join(reader.seen)}')
    return loaded


def _given(goals: Any) -> Iterator[Record]:
    if hasattr(goals, "columns") and hasattr(goals, "to_dict"):  # a DataFrame iterates over its column names
        goals = goals.astype(object).where(goals.notna(), "").to_dict("records")
    if isinstance(goals, Mapping) or not isinstance(goals, Iterable):
        raise UsageError(f"Goals must be a file's path or a list, not {type(goals).__name__}")
    return (Record(f"The list, item {number}", item) for number, item in enumerate(goals, 1))


class _Reader:
    """Makes goals of records, and keeps their ids apart."""

    def __init__(self, layout: Mapping[str, str], template: str | None, inputs: Sequence[str]) -> None:
        self.layout = {name: column_key(column) for name, column in layout.items()}
        self.template, self.inputs = template, inputs
        self.is_table = False
        self.seen: dict[str, None] = {}
        self._places: dict[str, str] = {}
        self._twins = Counter[str]()

    def read(self, records: Iterable[Record]) -> list[Goal]:
        goals: list[Goal] = []
        # Counted first, since checking a million goals takes many times longer than reading them.
        if len(waiting := deque(islice(records, MAX_GOALS + 1))) > MAX_GOALS:
            raise UsageError(f"A batch holds at most {MAX_GOALS:,} goals; split them into several")
        while waiting:
            record = waiting.popleft()
            try:
                goals.append(self._identified(self._checked(self._goal(record.value)), record.place))
            except ValueError as error:
                raise UsageError(f"{record.place}, {error}") from None
        if self.is_table and self.template is not None:
            _restore_numbers(goals, self.inputs)
        return goals

    def _goal(self, value: Any) -> Goal:
        if isinstance(value, Goal) and (self.template is None or value.values is not None):
            return value
        if isinstance(value, Goal):
            value = {name: getattr(value, name) for name in FIELDS} | dict(value.fields)
        if isinstance(value, str) and len(self.inputs) == 1:
            value = {self.layout[self.inputs[0]]: value}
        if not isinstance(value, Mapping):
            raise ValueError(f"must be an object with {', '.join(self.inputs)}, not {str(value)[:60]!r}")
        cells = {column_key(str(key)): cell for key, cell in value.items()}
        if len(cells) < len(value):
            raise ValueError(f"has two keys that differ only in case or spacing, among {', '.join(map(str, value))}")
        self.seen.update(dict.fromkeys(cells))
        got = {name: cells[key] for name, key in self.layout.items() if key in cells and not _is_blank(cells[key])}
        for name in self.inputs:
            if got.get(name) is None and self.layout[name] in cells:
                raise ValueError(f'has a blank "{self.layout[name]}"; fill it in, or remove the row')
            if got.get(name) is None:
                cure = f"to use another, map it, as in --column {name}=NAME"
                raise ValueError(f'has no "{self.layout[name]}", but {", ".join(cells) or "nothing"}; {cure}')
        expected = got.get("expected", UNSET)
        taken = {key for name, key in self.layout.items() if name in FIELDS}
        return Goal(
            self.template or got["goal"],
            None if self.is_table and str(expected).lower() == "null" else expected,
            id=got.get("id", ""),
            context=got.get("context"),
            tags=got.get("tags") or (),
            fields={str(key): cell for key, cell in value.items() if column_key(str(key)) not in taken},
            values=None if self.template is None else {name: got[name] for name in self.inputs},
        )

    def _checked(self, goal: Goal) -> Goal:
        if not isinstance(goal.goal, str) or not goal.goal.strip():
            raise ValueError(f"has {str(goal.goal)[:60]!r} as its goal; a goal is text")
        if len(goal.goal) > MAX_GOAL_CHARS:
            raise ValueError(f"has a goal of more than {MAX_GOAL_CHARS:,} characters; put large text in its context")
        if not isinstance(goal.id, str | int | float | None):
            raise ValueError(f"has {str(goal.id)[:60]} as its id; an id is text or a number")
        _check_data([goal.goal, goal.id, goal.expected, goal.context, goal.tags, goal.fields])
        context: Any = goal.context
        if not isinstance(context, str | File | list | tuple | Mapping | None):
            context = str(context)
        elif isinstance(context, Mapping):
            context = {str(key): entry for key, entry in context.items()}
        return replace(
            goal,
            goal=goal.goal.strip(),
            id="" if goal.id is None else str(goal.id).strip(),
            expected=UNSET if goal.expected is UNSET or _is_blank(goal.expected) else capture(goal.expected).json,
            context=context,
            tags=_tags(goal.tags),
        )

    def _identified(self, goal: Goal, place: str) -> Goal:
        if not goal.id:
            # Made from the content and not from the position, so that it survives a change of order.
            stem = goal.content[:8]
            self._twins[stem] += 1
            goal = replace(goal, id=stem if self._twins[stem] == 1 else f"{stem}-{self._twins[stem]}")
        if (first := self._places.setdefault(goal.id, place)) != place:
            raise ValueError(f'has the id "{goal.id}", as does {first}; ids must differ')
        return goal


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else isinstance(cell, float) and math.isnan(cell)


def _tags(given: Any) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        given = [f"{key}={value}" for key, value in given.items()]
    elif isinstance(given, str):
        given = re.split(r"[,;|\n]", given)
    tags = given if isinstance(given, list | tuple) else sorted(given) if isinstance(given, set) else [given]
    return tuple(dict.fromkeys(filter(None, (sys.intern(str(tag).strip()) for tag in tags if tag is not None))))


def _check_data(value: Any, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    if isinstance(value, str) and not value.isascii():
        try:
            to_json(value)
        except ValueError:
            raise ValueError("holds half of a surrogate pair, which is not text") from None
    elif isinstance(value, dict | list | tuple):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_data(part, depth + 1)


def _restore_numbers(goals: list[Goal], names: Sequence[str]) -> None:
    """A CSV has only text. A column of plain numbers is given to plans as numbers, so that `a + b` adds them."""
    rows: list[Any] = [goal.values for goal in goals]
    for name in names:
        if all(re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", str(row[name])) for row in rows):
            for row in rows:
                row[name] = float(row[name]) if "." in str(row[name]) else int(row[name])
