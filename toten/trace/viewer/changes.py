"""What differs between two plans, and between two runs. Entries are matched by name, so the work is linear."""

import difflib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from toten.trace.preview import preview
from toten.trace.viewer.node import RESULT, Change, Exchange, Node

T = TypeVar("T")

_ROOM = 160
_INDENT = "  "


def plan_changes(before: Sequence[tuple[str, str]], after: Sequence[tuple[str, str]]) -> list[Change]:
    """The lines of two plans, each given with the name that it assigns, as one list."""
    changes: list[Change] = []
    for old, new in _paired(before, after, lambda line: line[0]):
        if old and old != new:
            changes.append(("-", old[1]))
        if new:
            changes.append((" " if old == new else "+", new[1]))
    return changes


def run_changes(a: Node, b: Node, prompts: bool = False) -> list[Change]:
    """The lines that differ, beneath those that say where they are. Time and usage are not compared."""
    changes = list(_facts(_about(a), _about(b), ""))
    return changes + list(_beneath(a, b, "", prompts))


def _about(run: Node) -> dict[str, Any]:
    setup = {name: value for name, value in run.values.items() if name != "labels"}
    return {"goal": run.title, **setup, "status": run.state, "final answer": run.text}


def _beneath(a: Node, b: Node, indent: str, prompts: bool) -> Iterator[Change]:
    olds, news = ([each for each in node.children if prompts or each.kind != "request"] for node in (a, b))
    for old, new in _paired(olds, news, _key):
        if old and new:
            yield from _both(old, new, indent, prompts)
        elif old:
            yield from (("-", line) for line in _whole(old, indent))
        elif new:
            yield from (("+", line) for line in _whole(new, indent))


def _both(old: Node, new: Node, indent: str, prompts: bool) -> Iterator[Change]:
    inner = indent + _INDENT
    before, after = _content(old), _content(new)
    if old.spelled != new.spelled and old.kind == "call":  # the headings show it
        before["arguments"] = after["arguments"]
    changes = list(_facts(before, after, inner))
    if old.exchange and new.exchange:
        lines = list(difflib.unified_diff(_said(old.exchange), _said(new.exchange), n=1, lineterm=""))[2:]
        changes += [(" ", f"{inner}…") if line[0] == "@" else (line[0], inner + line[1:]) for line in lines]
    changes += _beneath(old, new, inner, prompts)
    if old.spelled != new.spelled:
        yield from (("-", indent + old.spelled), ("+", indent + new.spelled))
    elif changes:
        yield " ", indent + new.spelled
    yield from changes


def _content(node: Node) -> dict[str, Any]:
    said = {"error": node.error, "said": node.text if node.kind != "iteration" else None}
    arguments = {"arguments": node.arguments} if node.tool else {}
    state = {"outcome": node.state} if node.tool and node.state not in ("ok", "error") else {}
    return {**arguments, **state, **node.values, **{name: text for name, text in said.items() if text}}


def _facts(a: dict[str, Any], b: dict[str, Any], indent: str) -> Iterator[Change]:
    for name in a | b:
        if name in a and name in b:
            if difference := _first_difference(a[name], b[name], name):
                place, old, new = difference
                yield from (("-", f"{indent}{place}: {old}"), ("+", f"{indent}{place}: {new}"))
        else:
            yield "-" if name in a else "+", f"{indent}{name}: {preview((a | b)[name], _ROOM)}"


def _first_difference(a: Any, b: Any, place: str) -> tuple[str, str, str] | None:
    """Two values as previews or, where those would look the same, the first parts of them that do not."""
    if a == b and json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True):  # in Python, True equals 1
        return None
    if (old := preview(a, _ROOM)) != (new := preview(b, _ROOM)):
        return place, old, new
    if isinstance(a, str):
        at = max(next((at for at, each in enumerate(a) if each != b[at : at + 1]), len(a)) - 20, 0)
        return f"{place}[{at}:]", preview(a[at : at + _ROOM], _ROOM), preview(b[at : at + _ROOM], _ROOM)
    if isinstance(a, dict) and a.keys() != b.keys():
        return f"keys of {place}", preview(sorted(a.keys() - b), _ROOM), preview(sorted(b.keys() - a), _ROOM)
    if isinstance(a, list) and len(a) != len(b):
        return f"length of {place}", f"{len(a):,}", f"{len(b):,}"
    keys = a if isinstance(a, dict) else range(len(a))
    return next(filter(None, (_first_difference(a[key], b[key], f"{place}[{key!r}]") for key in keys)), None)


def _whole(node: Node, indent: str) -> Iterator[str]:
    outcome = f" → {preview(node.values[RESULT], _ROOM)}" if RESULT in node.values else ""
    said = node.error or (node.text if node.kind != "iteration" else "")
    yield f"{indent}{node.spelled}{outcome}{f': {said}' if said else ''}"
    for child in node.children:
        if child.kind != "request":
            yield from _whole(child, indent + _INDENT)


def _said(exchange: Exchange) -> list[str]:
    return [line for who, text in exchange.transcript() for line in (f"[{who}]", *text.split("\n"))]


def _key(node: Node) -> object:
    return node.kind, {"step": node.name, "answer": "", "verdict": ""}.get(node.kind, node.title)


def _paired(a: Iterable[T], b: Iterable[T], key: Callable[[T], object]) -> Iterator[tuple[T | None, T | None]]:
    """Entries in `b`'s order. The nth with a key in `a` goes with the nth in `b`."""
    olds, news = _numbered(a, key), _numbered(b, key)
    gone: dict[object, list[T]] = {None: []}
    kept = None
    for name, old in olds.items():
        if name in news:
            gone[kept := name] = []
        else:
            gone[kept].append(old)
    yield from ((old, None) for old in gone[None])
    for name, new in news.items():
        yield olds.get(name), new
        yield from ((old, None) for old in gone.get(name, ()))


def _numbered(entries: Iterable[T], key: Callable[[T], object]) -> dict[object, T]:
    seen: Counter[object] = Counter()
    numbered: dict[object, T] = {}
    for entry in entries:
        seen[name := key(entry)] += 1
        numbered[name, seen[name]] = entry
    return numbered
