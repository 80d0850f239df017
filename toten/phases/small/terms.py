"""What the schemas say about each tool, in words: what it is about, what it takes and what it gives."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from toten.phases.small.words import GENERIC, KEYS, NAME, NO_WORDS, Words, stems, words
from toten.tools.shape import ANY, Shape
from toten.tools.tool import Tool

NUMERIC = frozenset({"integer", "number"})
DEEPEST = 3
"""How far into a result its fields are read."""

_SUMMARY_CHARS = 240
_EXAMPLE = re.compile(
    r"""(?<![\w-])(?:
        [A-Za-z]{0,5}[-_.]?\d[\w-]*(?<![a-z]{3})  # AB-12, 10-200
        | [A-Z]{1,4}-(?:[A-Z]+|(?=["']))  # AB-X, "AB-"
        | (?<=like[ ])[a-z]{1,4}-\w+  # like ab-xyz
    )""",
    re.VERBOSE,
)
_LIST = re.compile(r"(?:^|[:(]|\bbe) ?\w+(?:(?:, \w+)*,? or \w+|(?:, \w+){2,})(?= ?(?:[.)]|$))")
_NAMELIKE = words("name surname title city town person country user username author customer query")
_CALENDAR = {
    "weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
    "month": [
        "January",
        "February",
        "March",
        "April",
        "May",
        "June",
        "July",
        "August",
        "September",
        "October",
        "November",
        "December",
    ],
}
_OPERATORS = {"+": "add plus sum", "-": "subtract minus sub", "*": "multiply mul times", "/": "divide div"}
_READS = frozenset(stems("calculate compute count describe fetch find get give list look read retrieve search show"))
_CHANGES = frozenset(
    stems(
        "add append apply approve archive assign cancel change charge clear close commit create delete deploy disable "
        "drop edit enable erase execute grant insert invite issue kill launch lock make mark merge move notify open "
        "pay place post publish purge push put refund register reject remember remove rename renew replace reserve "
        "reset restart revoke run save schedule send set start stop store submit transfer update upload wipe write"
    )
)


def form_of(text: str) -> str:
    """What the ids of one kind have in common: "AB-" for AB-12 and AB-X, and "9-9" for 10-200."""
    if calendar := next((form for form, names in _CALENDAR.items() if text.title() in names), None):
        return calendar
    prefix = re.match(r"(?i)[a-z]{1,5}(?:[-_.]|(?=\d))", text)
    return prefix[0].upper() if prefix else re.sub(r"[^\W\d]+", "A", re.sub(r"\d+", "9", text))


@dataclass(frozen=True, eq=False)
class Parameter:
    alias: str
    name: str
    shape: Shape
    own: Words
    """The words of its name."""
    about: Words
    """The words that say what it stands for: its name's or, if those say nothing, its tool's."""
    described: Words
    is_key: bool
    forms: frozenset[str]
    """The forms of the ids that its description gives as examples."""
    listed: frozenset[str]
    """The values that its description lists, as in "red, green or blue"."""

    @cached_property
    def choices(self) -> list[object]:
        return [choice for variant in self.shape.variants for choice in variant.choices if choice is not None]

    @cached_property
    def is_name(self) -> bool:
        return not self.is_key and bool((self.own | words(self.shape.description)) & _NAMELIKE)

    @cached_property
    def is_quantity(self) -> bool:
        return "number" in self.shape.kinds


class Terms:
    """One tool, under the alias by which plans call it."""

    def __init__(self, alias: str, tool: Tool) -> None:
        self.alias = alias
        self.tool = tool
        self.summary = " ".join(tool.description[:_SUMMARY_CHARS].split())
        self.named = words(alias)
        self.described = words(self.summary)
        self.fields = NO_WORDS.union(*map(words, _field_names(tool.output)))
        """The words of its result's declared fields."""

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
        return parts[-1].lower() if parts else "result"

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        found = {}
        for alias, name in self.tool.parameter_names.items():
            shape, own = self.tool.inputs.get(name) or ANY, words(name if len(name) > 1 else "")
            is_only = self.tool.required == [name]
            is_subject = is_only and self.tool.output.may_be("object")
            said = self.summary if is_only else ""
            by = words(
                " ".join(re.findall(r"\b(?:by|given|with|for) (?:its |their |this |an? |the )?(\w+ ?\w*)", said))
            )
            about = (own - GENERIC) or (self.subject if is_only else NO_WORDS)
            described = words(shape.description) | by | (self.subject if is_subject else NO_WORDS)
            is_key = bool((own | by | words(shape.description)) & KEYS) and not own & NAME
            forms = frozenset(form_of(each) for each in _EXAMPLE.findall(shape.description or said)) - {"9"}
            forms |= {form for form in _CALENDAR if form in name.casefold()}
            found[alias] = Parameter(
                alias, name, shape, own, about, described - GENERIC, is_key, forms, self._listed(name)
            )
        return found

    def is_key(self, parameter: Parameter) -> bool:
        """Whether a parameter says which thing to look up, and is no amount to calculate with."""
        return parameter.is_key or (self.required == [parameter] and not parameter.is_quantity)

    def _listed(self, name: str) -> frozenset[str]:
        shape = self.tool.inputs.get(name) or ANY
        said = re.search(rf"\b(?:{'|'.join(map(re.escape, [name, name.rpartition('_')[2]]))})\b([^.]*)", self.summary)
        found = _LIST.search(shape.description or (said[1] if said else "")) if shape.may_be("string") else None
        return frozenset(re.findall(r"\w+", found[0].casefold())) - {"or", "be"} if found else frozenset()

    @cached_property
    def required(self) -> list[Parameter]:
        return [each for each in self.parameters.values() if each.name in self.tool.required]

    @cached_property
    def gives(self) -> Words:
        """What a result with no fields is called. For a conversion, that is what it converts to."""
        said = [self.alias.replace("_", " "), self.summary.partition(". ")[0]]
        if self.is_conversion:
            said = [re.split(r"\b(?:to|into)\b|To(?=[A-Z])|2(?=[a-z])", text)[-1] for text in said]
        return words(" ".join(said)) - {word for each in self.required for word in each.own}

    @cached_property
    def is_conversion(self) -> bool:
        return len(self.required) == 1 and self.required[0].is_quantity

    @cached_property
    def operator(self) -> str | None:
        """The operator that does what this tool does, if it is plain arithmetic."""
        if len(self.required) != 2 or not all(each.shape.may_be(*NUMERIC) for each in self.required):
            return None
        return next((sign for sign, verbs in _OPERATORS.items() if self.named and self.named <= words(verbs)), None)

    @cached_property
    def verbs(self) -> Words:
        """The words in its name that say what it changes."""
        return self.named & _CHANGES if self.may_change_things else NO_WORDS

    @cached_property
    def may_change_things(self) -> bool:
        """Whether the tool could be more than a look-up. Such a tool is called only if the sketch names it."""
        if self.tool.read_only or (self.operator and not self.tool.needs_approval):
            return False
        verbs = {word for text in (self.alias, self.tool.description) for word in stems(text)[:1]}
        verbs |= set() if verbs & _READS else {*stems(self.alias)[-1:]}  # as in `user_delete`
        return bool(self.tool.needs_approval or verbs & _CHANGES)


def _field_names(shape: Shape, depth: int = 0) -> Iterator[str]:
    record = shape.item if "array" in shape.kinds else shape
    for name, part in record.fields.items() if depth < DEEPEST else ():
        yield name
        yield from _field_names(part, depth + 1)


def vocabulary(tools: Mapping[str, Terms]) -> Words:
    """Every word of the tools' names, descriptions, parameters and fields."""
    parts = [each.subject | each.fields | each.described for each in tools.values()]
    parts += [parameter.own for each in tools.values() for parameter in each.parameters.values()]
    return NO_WORDS.union(*parts)
