"""What code can hold against an answer, going by the words of the goal and of the schemas."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toten.phases.notes import figures, given_text, scalars
from toten.phases.small.terms import Terms, gave_something, terms_of, vocabulary
from toten.phases.small.words import GENERIC, NAME, Question, Words, appears, words
from toten.run.run import Run
from toten.tools.tool import Tool
from toten.trace.state import Call, Step
from toten.trace.values import as_text

_ASKS_FOR_A_FACT = r"^\W*(what|which|who|whose|when|where|how)\b(?!.*\byour?\b)"


@dataclass
class Case:
    """An answer, and the steps that it comes from."""

    run: Run
    toolset: Mapping[str, Tool]
    answer: Any

    @cached_property
    def expression(self) -> str:
        return str(self.run.current.plan and self.run.current.plan.answer)

    @cached_property
    def steps(self) -> list[Step]:
        """The steps that the answer uses, and those of this iteration that may have had an effect."""
        needed, found = set(re.findall(r"\w+", self.expression)), []
        for iteration in reversed([*self.run.earlier, self.run.current]):
            for step in reversed([step for step in iteration.steps if step.status == "finished"]):
                acts = any(self._by_name[c.tool].may_change_things for c in step.calls if c.tool in self._by_name)
                if needed & set(step.name.split(", ")) or step.name == "answer" or acts:
                    needed |= set(re.findall(r"\w+", step.source.partition("=")[2]))
                    found.append(step)
        return found[::-1]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for step in self.steps for call in step.calls if call.tool in self._by_name]

    @cached_property
    def tools(self) -> dict[str, Terms]:
        iterations = [*self.run.earlier, self.run.current]
        return terms_of(self.toolset, [call for each in iterations for step in each.steps for call in step.calls])

    @cached_property
    def _by_name(self) -> dict[str, Terms]:
        return {each.tool.name: each for each in self.tools.values()}

    @cached_property
    def used(self) -> list[Terms]:
        return [self._by_name[call.tool] for call in self.calls]

    @cached_property
    def question(self) -> Question:
        return Question(self.run.state.goal, vocabulary(self.tools))

    @cached_property
    def code(self) -> str:
        """The steps and the answer, without the names that the planner chose for them."""
        return "\n".join([*(step.source.partition(" = ")[2] or step.source for step in self.steps), self.expression])

    @cached_property
    def unexplained(self) -> Words:
        """The goal's words that are in none of the tools, fields and literals that the answer comes from."""
        read = re.findall(r"(?<=\.)\w+|['\"][^'\"]*['\"]", self.code)
        covered = set(words(" ".join([*read, *(key for part in _records(self.answer) for key in part)])))
        for terms in self.used:
            unread = {word for part in terms.fields if part.path for word in part.words}
            covered |= terms.subject | (terms.described - unread)
            covered.update(*(each.own - NAME | each.described - unread for each in terms.parameters.values()))
        return self.question.words - covered


def doubts(case: Case, is_prose: bool) -> Iterator[str]:
    """Each reason not to approve, as feedback for the planner."""
    for call in case.calls:
        if call.result is not None and not gave_something(call) and call.result == case.answer:
            yield f"{call.tool} found nothing."
        if call.result == [] and re.search(r"\b(sum|mean|max|min)\(", case.code):
            yield f"{call.tool} found nothing to calculate with."
    if not case.calls:
        yield from _without_tools(case, is_prose)
        return
    yield from _unused_mentions(case)
    if is_prose:
        yield from _invented_figures(case, as_text(case.answer))
        return
    yield from case.run.current.notes
    yield from _invented_figures(case, " ".join(_constants(case.expression)))
    yield from _unused_words(case)
    yield from _wrong_kind(case)


def _without_tools(case: Case, is_prose: bool) -> Iterator[str]:
    question, given = case.question, given_text(case.run)
    has_sources = bool(case.run.context or case.run.history)
    if case.steps or not case.run.current.answer_sources:
        names = Question(as_text(case.answer), frozenset()).mentions
        is_grounded = all(appears(name, given) for name in names) if is_prose else True
        is_sum = (
            not is_prose and bool(figures(question.text)) and not _constants(case.expression) - set(question.mentions)
        )
        is_for_tools = any(question.words & each.names - GENERIC for each in case.tools.values()) and question.mentions
        is_fact = re.match(_ASKS_FOR_A_FACT, question.text, re.IGNORECASE)
        if case.tools and (is_for_tools or is_fact) and not is_sum and not (has_sources and is_grounded):
            yield "No function was called, so the answer has no source."
    if is_prose and case.run.context:
        yield from _invented_figures(case, as_text(case.answer))


def _constants(expression: str) -> set[str]:
    """The figures that an expression writes out, but for indexes and the digits to round to."""
    bare = re.sub(r"\[[-:\d]+\]|, \d\)|:[,.\d]*[df%]\}", "", expression)
    nodes = ast.walk(ast.parse(bare)) if bare == expression else ()
    written = [str(node.value) for node in nodes if isinstance(node, ast.Constant)] or re.findall(
        r"(?<![\w.])\d[\d.]*", bare
    )
    return {each for each in written if figures(each)}


def _invented_figures(case: Case, text: str) -> Iterator[str]:
    sources = "\n".join([given_text(case.run), *(as_text(call.result) for call in case.calls)])
    converts = case.unexplained & words("second minute hour day week month year dozen percent percentage thousand")
    units = (
        {*range(11)}
        if text == as_text(case.answer)
        else {0, 1, 2, *((7, 12, 24, 60, 100, 365, 1000) if converts else ())}
    )
    if invented := {abs(each) for each in figures(text)} - {abs(each) for each in figures(sources)} - units:
        yield f"The figure {min(invented)} is in neither the question nor a result."


def _unused_mentions(case: Case) -> Iterator[str]:
    passed = as_text([call.arguments for call in case.calls])
    seen = f"{case.code}\n{passed}\n{as_text([call.result for call in case.calls])}".casefold()
    for mention in case.question.mentions:
        if not any(part in seen for part in mention.casefold().split()) and not figures(mention) & figures(case.code):
            yield f"The question names {mention}, and the plan does not use it."
    given = given_text(case.run)
    for call, terms in zip(case.calls, case.used, strict=True):
        for name, value in (
            call.arguments.items() if not call.sources and terms.tool.required == [*call.arguments] else ()
        ):
            if (
                case.question.mentions
                and not any(appears(m, passed) for m in case.question.mentions)
                and not appears(value, given)
            ):
                yield f"The question does not give {as_text(value)} as the {name}."


def _unused_words(case: Case) -> Iterator[str]:
    """The goal speaks of a field or a tool that the answer does not come from."""
    offered = frozenset().union(*(each.results for each in case.tools.values() if not each.is_arithmetic))
    asks_name = case.question.says("name of|names of|'s name") and case.answer not in case.question.mentions
    if missed := (case.unexplained & offered) - (GENERIC - NAME if asks_name else GENERIC):
        spelled = [word for word in re.findall(r"\w+", case.question.text) if words(word) & missed]
        yield f"The question asks about the {(spelled or sorted(missed))[0]}, and the answer does not use it."


def _records(value: Any) -> list[dict[str, Any]]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def _wrong_kind(case: Case) -> Iterator[str]:
    question, parts = case.question, list(scalars(case.answer))
    if "[0]" in case.code and not question.says("first|last|top|latest|any|one"):
        lists = [call for call in case.calls if isinstance(call.result, list) and len(call.result) > 1]
        yield from (
            f"{call.tool} gave {len(call.result)} results, and the plan takes only the first." for call in lists
        )
    wants_several = question.says(r"are|were|all|each|every|list|and|names|(what|which|the|its|their|'s) \w+[^s ]s")
    if len(parts) > 1 and " for " in case.expression and not wants_several:
        yield f"The question asks for one thing, and the answer has {len(parts)}."
    if re.match(r"(?i)\W*who\b", question.text) and all(re.search(r"\d", as_text(part)) for part in parts):
        yield "The question asks for a name."
    if question.asks_for_a_number:
        if not any(re.match(r"[^\w]*\d[\d,.]*(\s|%|$)", as_text(part)) for part in parts):
            yield "The question asks for a number."
        elif " - " in case.code and isinstance(case.answer, int | float) and case.answer < 0:
            yield "The amount is negative; subtract the other way round."
