"""What can be read out of a result: its fields, the items of its lists, and their counts, sums and extremes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from keyword import iskeyword
from statistics import mean
from typing import Any

from toten.phases.small import signs
from toten.phases.small.clues import Clues
from toten.phases.small.literals import speaking_of
from toten.phases.small.signs import Signs, each, those
from toten.phases.small.terms import DEEPEST, NUMERIC
from toten.phases.small.values import Value
from toten.phases.small.words import GENERIC, NO_WORDS, alike, appears, words
from toten.tools.shape import INTEGER, NUMBER, Shape, kind_of, shape_of

_MOST_FIELDS = 60
_MOST_READ = 200
_DATED = words("date time day year when at on created")
_SUMMARIES: dict[str, Callable[[Any], Any]] = {"sum": sum, "mean": mean, "max": max, "min": min}
_PLACES = {"first": (0, "min"), "last": (-1, "max")}


def parts(clues: Clues, value: Value, depth: int = 0) -> Iterator[Value]:
    """A value, and all that it holds."""
    if value.is_unseen:
        yield value.once_seen()
        return
    value = replace(value, shape=_shape_of(value.seen)) if value.seen and value.shape.is_open else value
    if "array" not in value.shape.kinds:
        yield value
        yield from _summaries(clues, value, depth)
    if depth > DEEPEST:
        return
    for name in list(value.shape.fields)[:_MOST_FIELDS]:
        yield from parts(clues, _field(clues, value, name), depth + 1)
    if "array" in value.shape.kinds and value.over is None:
        for listed in (value.once_seen(), *_filtered(clues, value)):
            yield from _of_list(clues, listed, depth)


def _shape_of(seen: tuple[Any, ...]) -> Shape:
    sample = next((each for each in seen if each is not None), None)
    return Shape.list_of(Shape()) if isinstance(sample, list) else shape_of(sample, DEEPEST)


def _field(clues: Clues, record: Value, name: str) -> Value:
    seen = record.seen and tuple(each.get(name) if isinstance(each, dict) else None for each in record.seen)
    shape = record.shape.fields[name]
    sketched = each(signs.SKETCHED_FIELD, *{name} & clues.sketch.fields)
    return replace(
        record,
        source=record.source + _spelled(name),
        origin="field",
        shape=Shape() if seen and shape.is_observed else shape,
        seen=seen,
        label=name,
        name=words(name),
        holder=record.name if record.origin == "field" else frozenset(),
        beside=words(" ".join(islice(record.shape.fields, _MOST_FIELDS))),
        owner=record.name if record.origin == "field" or not record.calls else record.calls[-1].subject,
        signs=record.signs | sketched | speaking_of(clues, name) | clues.covered(frozenset(), words(shape.description)),
    )


def _items(listed: Value) -> Value:
    seen = listed.seen and tuple(listed.seen[0] or ())
    return replace(listed, source="item", shape=listed.shape.item, seen=seen, over=listed)


def _item(listed: Value, source: str, at: int | None, more: Signs) -> Value:
    seen = (listed.seen[0][at],) if listed.seen and at is not None else None
    shape = _shape_of(_items(listed).seen or ()) if listed.seen and listed.shape.item.is_open else listed.shape.item
    return replace(listed, source=source, shape=shape, seen=seen, signs=listed.signs | more)


def _of_list(clues: Clues, listed: Value, depth: int) -> Iterator[Value]:
    items = _items(listed)
    if spoken := clues.calls_for("len"):
        count = replace(listed, source=f"len({listed.source})", origin="calculated", shape=INTEGER)
        count = replace(count, seen=listed.seen and (len(listed.seen[0] or ()),))
        yield count.signed(spoken, each(signs.AGGREGATE, count.source))
    if items.seen == ():
        return
    if items.seen is None or len(items.seen) == 1:
        yield from parts(clues, _item(listed, f"{listed.source}[0]", 0, frozenset()), depth + 1)
    elif not any(alike(words(name), _DATED) for name in _shape_of(items.seen).fields):
        for place, (at, _) in _PLACES.items():
            spoken = clues.calls_for(place) or those(listed.source, {signs.ANY_ITEM: at == 0})
            if spoken:
                yield from parts(clues, _item(listed, f"{listed.source}[{at}]", at, spoken), depth + 1)
    if items.seen is None or items.seen[1:]:
        yield from parts(clues, items, depth + 1)


def _summaries(clues: Clues, value: Value, depth: int) -> Iterator[Value]:
    """The sum, mean and extremes of what each item has, and the items that have the extremes."""
    if (
        value.over is None
        or len(value.seen or ()) == 1
        or not value.is_plain
        or value.is_key
        or _is_mixed(value.seen or ())
    ):
        return
    is_date = bool(alike(value.name, _DATED))
    for function in _SUMMARIES:
        places = [clues.calls_for(place) for place, (_, extreme) in _PLACES.items() if extreme == function and is_date]
        spoken = clues.calls_for(function).union(*places)
        if not spoken or not (value.is_number or (is_date and function in ("max", "min"))):
            continue
        spoken |= each(signs.AGGREGATE, f"{function}({value.expression})")
        source = f"{function.replace('mean', 'statistics.mean')}({value.expression})"
        seen = value.seen and (_SUMMARIES[function](value.seen),)
        shape = NUMBER if value.is_number else value.shape
        yield replace(value, source=source, origin="calculated", shape=shape, seen=seen, over=None).signed(spoken)
        if function in ("max", "min") and value.source != "item":
            yield from parts(clues, _extreme(clues, value, value.over, function, spoken), depth + 1)


def _is_mixed(seen: tuple[Any, ...]) -> bool:
    kinds = set(map(kind_of, seen))
    return not (kinds <= NUMERIC or kinds == {"string"})


def _extreme(clues: Clues, value: Value, listed: Value, function: str, spoken: Signs) -> Value:
    source = f"{function}({listed.source}, key=lambda item: {value.source})"
    if len(value.calls) > len(listed.calls):  # a key cannot call a tool
        source = f"{listed.source}[{value.expression}.index({function}({value.expression}))]"
    at = value.seen.index(_SUMMARIES[function](value.seen)) if value.seen else None
    unasked = those(source, {signs.UNASKED_OPERAND: not alike(value.name - GENERIC, clues.asked | _DATED)})
    item = _item(listed, source, at, value.signs | spoken | unasked)
    return replace(item, looks=value.looks, calls=value.calls, literals=value.literals, operators=value.operators)


def _filtered(clues: Clues, listed: Value) -> Iterator[Value]:
    """The items that have a value which the goal speaks of."""
    items = (listed.seen[0] if listed.seen else None) or []
    if not items or not all(isinstance(item, dict) and item.keys() == items[0].keys() for item in items):
        return
    for name in islice(items[0], _MOST_FIELDS):
        for held in dict.fromkeys(item[name] for item in items[:_MOST_READ] if isinstance(item[name], str | int)):
            if _is_said(clues, name, held) and len(kept := [item for item in items if item[name] == held]) < len(items):
                source = f"[item for item in {listed.source} if item{_spelled(name)} == {held!r}]"
                spoken = speaking_of(clues, str(held)) | clues.covered(words(name))
                yield replace(listed, source=source, seen=(kept,), signs=listed.signs | spoken)


def _is_said(clues: Clues, name: str, held: str | int) -> bool:
    question = clues.question
    if isinstance(held, bool):
        is_negated = question.says(r"no|not|non|un\w+|\w+n['’]t")
        return held != is_negated and bool(alike(words(name), question.words))
    is_short = len(str(held)) <= len(question.text)
    return is_short and (appears(held, question.text) or NO_WORDS < words(str(held)) <= question.words)


def _spelled(name: str) -> str:
    return f".{name}" if name.isidentifier() and not iskeyword(name) else f"[{name!r}]"
