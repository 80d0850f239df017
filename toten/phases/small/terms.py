"""What the schemas say about each tool, in words: what it is about, what it takes and what it gives."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toten.phases.small.words import GENERIC, KEYS, NAME, Words, stems, words
from toten.tools.shape import ANY, Shape, shape_of
from toten.tools.tool import Tool
from toten.trace.state import Call

NUMERIC = frozenset({"integer", "number"})
EACH = "[]"
"""In a path, stands for every item of a list."""

_DEEPEST = 3
_SUMMARY_CHARS = 240
_PREFIX = re.compile(r"\b([A-Z]{1,4})(?=-?\d|-[\"'A-Z])")
_NAMELIKE = words("name surname title city town person country user username author customer")
_CHANGES = frozenset(
    stems(
        "add append apply approve archive assign cancel change charge clear close commit create delete deploy disable "
        "drop edit enable erase execute grant insert invite issue kill launch lock make mark merge move notify open "
        "pay place post publish purge push put refund register reject remember remove rename renew replace reserve "
        "reset restart revoke run save schedule send set start stop store submit transfer update upload wipe write"
    )
)


@dataclass(frozen=True)
class Field:
    """A value inside a result. An empty `path` is the result itself."""

    path: tuple[str, ...]
    shape: Shape
    words: Words


def fields(shape: Shape, called: Words, path: tuple[str, ...] = ()) -> Iterator[Field]:
    """The innermost values of a shape, each with the words of its name."""
    if shape.fields and len(path) < _DEEPEST:
        for name, part in shape.fields.items():
            yield from fields(part, words(name), (*path, name))
    elif shape.kinds - {"null"} == {"array"} and EACH not in path:
        yield from fields(shape.item, called, (*path, EACH))
    else:
        yield Field(path, shape, called)


@dataclass(frozen=True)
class Parameter:
    alias: str
    shape: Shape
    own: Words
    """The words of its name."""
    about: Words
    """The words that say what it stands for: its name's, and its tool's if it is the tool's only one."""
    described: Words
    is_key: bool
    prefixes: frozenset[str]
    """How the ids in its description begin, as "W" in "such as W10"."""

    @property
    def choices(self) -> list[object]:
        return [choice for variant in self.shape.variants for choice in variant.choices if choice is not None]

    @property
    def is_name(self) -> bool:
        return not self.is_key and bool((self.own | words(self.shape.description)) & _NAMELIKE)

    def looks_right(self, text: str) -> bool:
        return not self.prefixes.isdisjoint(_PREFIX.findall(text.upper())[:1])

    def looks_wrong(self, text: str) -> bool:
        """Whether this is a name where an id is wanted, or the other way round."""
        if self.prefixes:
            return not self.looks_right(text)
        return self.is_name if any(map(str.isdigit, text)) else self.is_key and not text.isupper()

    @property
    def is_quantity(self) -> bool:
        return "number" in self.shape.kinds


class Terms:
    """One tool. `output` is the declared shape or, where there is none, one that a run has seen."""

    def __init__(self, alias: str, tool: Tool, seen: Shape | None = None) -> None:
        self.alias = alias
        self.tool = tool
        self.output = seen or tool.output
        self._is_seen = seen is not None
        self.named = words(alias)
        self.summary = " ".join(tool.description[:_SUMMARY_CHARS].split())
        self.described = words(self.summary)

    @cached_property
    def is_unseen(self) -> bool:
        """Whether the result must be looked at before its fields can be used."""
        return not self._is_seen and len(self.fields) == 1 and self.fields[0].shape.is_open

    @cached_property
    def subject(self) -> Words:
        """What the tool looks up, by its name and its result's."""
        record = self.tool.output.item if self.tool.output.kinds == {"array"} else self.tool.output
        titles = [variant.schema.get("title", "") for variant in record.variants if variant.fields]
        return (self.named | words(" ".join(titles))) - GENERIC

    @cached_property
    def noun(self) -> str:
        """A name for a step that calls the tool."""
        title = self.tool.output.variants[0].schema.get("title", "") if self.tool.output.fields else ""
        parts = [part for part in re.findall(r"[A-Z]?[a-z]+", f"{self.alias} {title}") if words(part) - GENERIC]
        return parts[-1].lower() if parts and not self.is_arithmetic else "result"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        found = {}
        for alias, name in self.tool.parameter_names.items():
            shape, own = self.tool.inputs.get(name) or ANY, words(name if len(name) > 1 else "")
            is_only = self.tool.required == [name]
            about = (own - GENERIC) or (self.subject if is_only else frozenset())
            described = words(shape.description) | (self.subject if is_only and self.is_record else frozenset())
            said = self.summary if is_only else ""
            by = words(" ".join(re.findall(r"\b(?:by|given|with) (?:its |their |this |an? |the )?(\w+)", said)))
            is_key = bool((own | by | words(shape.description)) & KEYS) and not own & NAME
            prefixes = frozenset(_PREFIX.findall(shape.description or said))
            found[alias] = Parameter(alias, shape, own, about, described - GENERIC, is_key, prefixes)
        return found

    @cached_property
    def required(self) -> list[Parameter]:
        return [self.parameters[a] for a, name in self.tool.parameter_names.items() if name in self.tool.required]

    @cached_property
    def is_record(self) -> bool:
        return self.output.may_be("object")

    @cached_property
    def gives(self) -> Words:
        """What a result with no fields is called. For a conversion, that is what it converts to."""
        said = [self.alias.replace("_", " "), self.tool.description.partition("\n")[0]]
        if self.is_conversion:
            said = [re.split(r"\b(?:to|into)\b|To(?=[A-Z])", text)[-1] for text in said]
        return words(" ".join(said)) - {word for each in self.required for word in each.own}

    @cached_property
    def fields(self) -> list[Field]:
        return list(fields(self.output, self.gives))

    @cached_property
    def is_search(self) -> bool:
        return not {*stems(self.alias)}.isdisjoint(stems("search find lookup")) and not any(
            p.is_key for p in self.required
        )

    @cached_property
    def is_conversion(self) -> bool:
        return len(self.required) == 1 and self.required[0].is_quantity

    @cached_property
    def is_arithmetic(self) -> bool:
        return len(self.required) > 1 and all(each.shape.kinds & NUMERIC for each in self.required)

    @cached_property
    def may_change_things(self) -> bool:
        """Whether the tool could be more than a look-up. Such a tool is called only where the model named it."""
        if self.tool.read_only or self.is_arithmetic:
            return False
        first_words = {word for text in (self.alias, self.tool.description) for word in stems(text)[:1]}
        return bool(self.tool.needs_approval or {*first_words, *stems(self.alias)[-1:]} & _CHANGES)

    @cached_property
    def names(self) -> Words:
        """The words by which a goal could ask for this tool, or for a part of its result."""
        return self.subject | self.results

    @cached_property
    def results(self) -> Words:
        """What the values that it gives are called."""
        named = [field.words for field in self.fields if field.path or self.is_conversion]
        return frozenset().union(*named) if named or self.is_record else self.subject


def vocabulary(tools: Mapping[str, Terms]) -> Words:
    """Every word of the tools' names, descriptions, parameters and fields."""
    parts = [each.names | each.described for each in tools.values()]
    parts += [parameter.own | parameter.described for each in tools.values() for parameter in each.parameters.values()]
    return frozenset().union(*parts)


def terms_of(tools: Mapping[str, Tool], calls: Iterable[Call]) -> dict[str, Terms]:
    """The tools under their aliases, with the shapes that these calls have shown for untyped results."""
    seen = {each.tool: _seen(each.result) for each in calls if gave_something(each)}
    plain = {alias: Terms(alias, each) for alias, each in tools.items()}
    return {
        alias: Terms(alias, each.tool, seen[each.tool.name]) if each.is_unseen and each.tool.name in seen else each
        for alias, each in plain.items()
    }


def gave_something(call: Call) -> bool:
    """False for a call that failed, and for one that says by its result that it found nothing."""
    result = call.result
    says_so = isinstance(result, str) and re.match(r"(?i)error|no such|unknown|.{0,40}\bnot found", result)
    return (
        call.outcome == "ok"
        and result is not None
        and not says_so
        and not (type(result) is dict and result.get("error"))
    )


def _seen(result: Any, depth: int = 0) -> Shape:
    """A result's shape, in which each text keeps itself as an example."""
    if isinstance(result, str):
        return Shape({"type": "string", "examples": [result]})
    if isinstance(result, dict) and 0 < len(result) <= 100 and depth < _DEEPEST:
        return Shape({"type": "object", "properties": {key: _seen(part, depth + 1) for key, part in result.items()}})
    return (
        Shape.list_of(_seen(result[0], depth + 1))
        if result and isinstance(result, list) and depth < _DEEPEST
        else shape_of(result)
    )
