"""Records from JSON Lines, JSON, YAML and plain text."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from toten.errors import UsageError
from toten.evals.reading.source import Record, Source, column_key

_MOST_YAML_NODES_PER_CHAR = 100


def text_lines(source: Source) -> Iterator[Record]:
    # Not `splitlines`, which also cuts at U+2028 and its kind.
    for number, line in enumerate(source.text().split("\n"), 1):
        if stripped := line.strip(" \t\ufeff\xa0"):
            yield Record(source.line(number), stripped)


def json_lines(source: Source) -> Iterator[Record]:
    for line in text_lines(source):
        try:
            yield Record(line.place, _JSON.decode(line.value))
        except (ValueError, RecursionError) as error:
            hint = "; with one list over several lines, name the file .json" if line.value == "[" else ""
            raise UsageError(f"{line.place}, is not one JSON value: {_why(error)}{hint}") from None


def json_document(source: Source) -> Iterator[Record]:
    text = source.text()
    try:
        document = _JSON.decode(text) if text.strip() else []
    except json.JSONDecodeError as error:
        hint = "; with one object a line, name the file .jsonl" if error.msg == "Extra data" else ""
        raise UsageError(f"{source.line(error.lineno)}, is not valid JSON: {_why(error)}{hint}") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{source.path} is not valid JSON: {_why(error)}") from None
    for number, item in enumerate(_items(source, document), 1):
        yield Record(f"{source.path}, item {number}", item)


def yaml_documents(source: Source) -> Iterator[Record]:
    import yaml

    text = source.text()
    try:
        documents = list(yaml.load_all(text, _yaml_loader()))
    except yaml.MarkedYAMLError as error:
        place = source.line(error.problem_mark.line + 1 if error.problem_mark else 1)
        raise UsageError(f"{place}, is not valid YAML: {error.problem}") from None
    except Exception as error:  # a value that does not fit its !!tag can raise nearly anything
        raise UsageError(f"{source.path} is not valid YAML: {_why(error)}") from None
    _refuse_runaway_aliases(source, documents, _MOST_YAML_NODES_PER_CHAR * len(text))
    items = [item for document in documents if document for item in _items(source, document)]
    for number, item in enumerate(items, 1):
        line = getattr(item, "line", None)
        yield Record(source.line(line) if line else f"{source.path}, item {number}", item)


def _why(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos : error.pos + 20].partition("\n")[0]
        # From Python 3.13 on, the position is the comma's, and no longer the bracket's.
        after = error.doc[error.pos + 1 :].lstrip() if "trailing comma" in error.msg else rest * before.endswith(",")
        if after.startswith(("]", "}")):
            return f"remove the comma before the {after[0]} at column {error.colno}"
        return f"{error.msg.removesuffix(' at')} at column {error.colno}, before {rest!r}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ValueError(f'the key "{next(key for key in found if keys.count(key) > 1)}" is given twice')
    return found


_JSON = json.JSONDecoder(object_pairs_hook=_object)


def _items(source: Source, document: Any) -> list[Any]:
    """A list of goals, a single goal, or the one list in an object such as `{"goals": [...]}`."""
    if isinstance(document, list):
        return document
    if isinstance(document, dict):
        by_key = {column_key(str(key)): value for key, value in document.items()}
        lists = [value for value in document.values() if isinstance(value, list)]
        if isinstance(goals := by_key.get("goals"), list):
            return goals
        if all(column_key(name) in by_key for name in source.needed):
            return [document]
        if len(lists) == 1:
            return lists[0]
    raise UsageError(f'{source.path} must hold a list of goals, at the top or under "goals"')


def _refuse_runaway_aliases(source: Source, documents: list[Any], most: int) -> None:
    waiting = list(documents)
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
            if (most := most - len(value)) < 0:
                raise UsageError(f"The aliases in {source.path} refer to themselves, or expand beyond all measure")


class _Placed(dict[Any, Any]):
    line = 0


@cache
def _yaml_loader() -> Any:
    """YAML with JSON's scalars only: `no`, `010` and `1:30` stay as typed, and a blank is not a `null`."""
    import yaml

    class Loader(yaml.SafeLoader):
        yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    scalars = {
        "null": "~|null|Null|NULL",
        "bool": "true|True|TRUE|false|False|FALSE",
        "int": "-?(0|[1-9][0-9]*)",
        "float": r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+]?[0-9]+)?",
        "merge": "<<",
    }
    for kind, pattern in scalars.items():
        Loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"({pattern})$"), None)

    def mapping(loader: Loader, node: yaml.MappingNode) -> _Placed:
        seen = set()
        for key, _ in node.value:
            if (name := str(key.value)) in seen:
                problem = f'the key "{name}" is given twice; each goal starts with "- "'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        placed = _Placed(loader.construct_mapping(node, deep=True))
        placed.line = node.start_mark.line + 1
        return placed

    Loader.add_constructor("tag:yaml.org,2002:map", mapping)
    return Loader
