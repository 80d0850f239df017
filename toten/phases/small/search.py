"""Grows what the goal names into everything that the tools could give for it, keeping the likeliest at each step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, product
from typing import Any

from toten.phases.small import literals, signs
from toten.phases.small.arithmetic import calculations
from toten.phases.small.clues import Clues
from toten.phases.small.links import Argument, Links
from toten.phases.small.parts import parts
from toten.phases.small.signs import each, those
from toten.phases.small.terms import Parameter, Terms
from toten.phases.small.values import Value, aligned, best, made_of
from toten.phases.small.words import GENERIC, words
from toten.tools.shape import shape_of

_ROUNDS = 5
_MOST_ARGUMENTS = 6
_MOST_CALLS = 6
_MOST_CALCULATIONS = 8
_MOST_PARTS = 200
_MOST_ENTRIES = 20
_MOST_ITEMS = 50
_GUESSES = (signs.GUESSED, signs.GUESS_HAS_HELD, signs.ANY_ITEM, signs.PLAIN_WORD, signs.PART_OF_A_NAME)

Arguments = tuple[Argument, ...]


class Search:
    def __init__(self, clues: Clues, context: Mapping[str, Any]) -> None:
        self.clues = clues
        self.links = Links(clues)
        names = sorted(filter(str.isidentifier, context), key=lambda name: name not in clues.sketch.code)
        entries = [
            Value(name, "context", shape_of(context[name]), (context[name],), name, words(name))
            for name in names[:_MOST_ENTRIES]
        ]
        self._starts = [
            *literals.named(clues),
            *(part for entry in entries for part in islice(parts(clues, entry), _MOST_PARTS)),
        ]
        self._made: set[str] = set()
        self.missed: set[Terms] = set()
        """The tools that should have known something that the goal names, and did not."""

    def values(self) -> list[Value]:
        clues, values, fresh = self.clues, list(self._starts), self._starts
        tools = [terms for terms in clues.tools.values() if self._may_call(terms)]
        for _ in range(_ROUNDS):
            usable = [each for each in values if not each.acts]
            made = [call for terms in tools for call in self._calls(terms, usable)]
            made += best(calculations(clues, usable, set(fresh)), _MOST_CALCULATIONS)
            fresh = [part for each in made for part in islice(parts(clues, each), _MOST_PARTS)]
            values += fresh
        return values

    def _may_call(self, terms: Terms) -> bool:
        if terms.may_change_things:
            return terms.alias in self.clues.sketch.tools
        return terms.operator is None

    def _calls(self, terms: Terms, values: Sequence[Value]) -> list[Value]:
        """The likeliest calls of a tool that have not been thought of yet."""
        chosen: list[Arguments] = [()]
        for parameter in terms.parameters.values():
            extended = [(*others, last) for others, last in product(chosen, self._arguments(terms, parameter, values))]
            chosen = [*filter(_go_together, extended), *([] if parameter in terms.required else chosen)]
            chosen = sorted(chosen, key=_worth, reverse=True)[: _MOST_CALLS**2]
        calls = (self._call(terms, arguments) for arguments in chosen if _spelled(terms, arguments) not in self._made)
        return list(islice(filter(None, calls), _MOST_CALLS))

    def _arguments(self, terms: Terms, parameter: Parameter, values: Sequence[Value]) -> list[Argument]:
        """The likeliest arguments, and some more whose links are sure."""
        linked = [
            Argument(parameter, value, link)
            for value in (*values, *literals.suggested(self.clues, terms, parameter))
            if _may_feed(value, terms) and (link := self.links.between(value, terms, parameter))
        ]
        linked.sort(key=lambda each: -each.value.worth - sum(sign.weight for sign in each.link))
        sure = [each for each in linked[_MOST_ARGUMENTS:] if each.is_sure]
        return [*linked[:_MOST_ARGUMENTS], *sure[:_MOST_ARGUMENTS]]

    def _call(self, terms: Terms, arguments: Arguments) -> Value | None:
        """A tool's result, with what the run has seen of it. `None` if the run has seen it fail."""
        clues, tool = self.clues, terms.tool
        self._made.add(_spelled(terms, arguments))
        given = [each.value for each in arguments]
        over = next((each.over for each in given if each.over), None)
        rows = [dict(zip((each.parameter.name for each in arguments), row, strict=True)) for row in aligned(*given)]
        made = [call for row in rows if (call := clues.tried.result_of(tool, row))]
        seen = tuple(call.result for call in made) if made and len(made) == len(rows) else None
        is_entry = not any(each.calls for each in given)
        # Nothing tells an empty list from a name that does not exist.
        if any(clues.tried.is_dead_end(tool, row) for row in rows) or (is_entry and seen == ([],)):
            is_named = all(each.value.label in clues.question.mentions and each.is_sure for each in arguments)
            self.missed |= {terms} if is_entry and is_named else set()
            return None
        if seen is None and terms.may_change_things and clues.tried.has_other_calls(tool, rows):
            return None  # an effect is never tried again with other arguments
        result = self._result(terms, arguments, over, seen)
        if seen and (step := clues.tried.step_of(made, as_list=over is not None)):
            result = replace(result, source=f"{step}[{over.source}.index(item)]" if over else step)
        return result if all(each.is_sure for each in arguments) else result.once_seen()

    def _result(self, terms: Terms, arguments: Arguments, over: Value | None, seen: tuple[Any, ...] | None) -> Value:
        clues, source, given = self.clues, _spelled(terms, arguments), [each.value for each in arguments]
        found = {signs.CALL: True, signs.FOR_EACH: over, signs.SAME_TOOL_AGAIN: any(terms in g.calls for g in given)}
        found[signs.AFTER_A_MISS] = terms in self.missed
        said = those(source, found) | clues.covered(terms.subject, terms.described - terms.fields)
        said |= each(signs.SKETCHED_TOOL, *{terms.alias} & {*clues.sketch.tools})
        for argument in arguments:
            said |= argument.signs(clues, terms, has_held=bool(seen and all(seen)))
        via = frozenset(each.label for each in given if each.origin == "field")
        output = terms.tool.output
        converted = given[0].name if terms.is_conversion and not output.may_be("array") else frozenset()
        result = Value(source, "result", output, seen, terms.alias, terms.gives | converted, over=over, calls=(terms,))
        return made_of(given, replace(result, signs=said, via=via))


def _may_feed(value: Value, terms: Terms) -> bool:
    if terms.may_change_things:  # an effect is never made for each item, or aimed by a guess
        return not (value.over or value.has(*_GUESSES))
    source = value.calls[-1] if value.calls and value.origin == "field" else None
    is_its_own_key = source and (value.label in source.tool.required or (source is terms and value.name <= GENERIC))
    goes_in_circles = is_its_own_key or value.calls.count(terms) > 1
    return not (goes_in_circles or (value.operators and terms.required[1:]) or len(value.seen or ()) > _MOST_ITEMS)


def _spelled(terms: Terms, arguments: Arguments) -> str:
    return f"{terms.alias}({', '.join(f'{each.parameter.alias}={each.value.source}' for each in arguments)})"


def _worth(arguments: Arguments) -> float:
    shared = frozenset().union(*(each.value.signs for each in arguments))
    return signs.worth(shared) + sum(sign.weight for each in arguments for sign in each.link)


def _go_together(arguments: Arguments) -> bool:
    """No value is passed twice, and a call is made for the items of one list at most."""
    values = [each.value for each in arguments]
    said = [each.label if each.origin == "literal" else each.source for each in values if not each.is_unseen]
    return len(set(said)) == len(said) and len({each.over.source for each in values if each.over}) < 2
