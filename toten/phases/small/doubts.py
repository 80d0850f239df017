"""What code can hold against an answer, going by the words of the goal and of the schemas."""

import ast
import re
from collections.abc import Iterator

from toten.phases.notes import figures, given_text, scalars
from toten.phases.small.case import Case
from toten.phases.small.question import Question
from toten.phases.small.tried import found_nothing
from toten.phases.small.words import GENERIC, NAME, NO_WORDS, appears, words
from toten.trace.values import as_text

_DIMENSIONS = [
    words("second minute hour day week month year"),
    words("mg gram kg tonne lb ounce"),
    words("mm cm metre meter km inch feet mile"),
]
_CONVERTED = words("second minute hour day week month year dozen percent percentage thousand")


def doubts(case: Case, is_prose: bool) -> Iterator[str]:
    """Each reason not to approve, as feedback for the planner."""
    for call in case.calls:
        if call.result is not None and found_nothing(call) and call.result == case.answer:
            yield f"{call.tool} found nothing."
        if call.result == [] and case.has("sum", "statistics", "max", "min"):
            yield f"{call.tool} found nothing to calculate with."
    ordered = [each for each in case.tools.values() if case.question.orders(each.verbs)]
    if ordered and not any(each.may_change_things for each in case.used):
        yield f"The goal orders an action, and {ordered[0].tool.name} was not called."
    if not case.calls:
        yield from _without_tools(case, is_prose)
        return
    yield from _unused_mentions(case)
    if is_prose:
        yield from _invented_figures(case, as_text(case.answer))
        return
    yield from case.run.current.notes
    yield from _invented_figures(case, " ".join(_constants(case)))
    yield from _unused_words(case)
    yield from _wrong_unit(case)
    yield from _wrong_count(case)
    yield from _wrong_kind(case)
    yield from _wrong_arithmetic(case)


def _without_tools(case: Case, is_prose: bool) -> Iterator[str]:
    question, given = case.question, given_text(case.run)
    if case.steps or not case.run.current.answer_sources:
        names = Question(as_text(case.answer), NO_WORDS).mentions if is_prose else []
        is_grounded = (case.run.context or case.run.history) and all(appears(name, given) for name in names)
        is_sum = not is_prose and figures(question.text) and not _constants(case) - set(question.mentions)
        is_for_tools = any(question.words & (each.subject | each.fields) - GENERIC for each in case.tools.values())
        if (
            case.tools
            and ((is_for_tools and question.mentions) or question.asks_for_a_fact)
            and not (is_sum or is_grounded)
        ):
            yield "No function was called, so the answer has no source."
    if is_prose and case.run.context:
        yield from _invented_figures(case, as_text(case.answer))


def _constants(case: Case) -> set[str]:
    """The figures that the answer's expression writes out, but for indexes, formats and the digits to round to."""
    exempt: list[ast.AST] = []
    for node in case.expression:
        match node:
            case ast.Subscript(_, part) | ast.Call(ast.Name("round"), [_, part]):
                exempt += ast.walk(part)
            case ast.FormattedValue(_, _, ast.expr() as part):
                exempt += ast.walk(part)
    written = (str(node.value) for node in case.expression if isinstance(node, ast.Constant) and node not in exempt)
    return set(filter(figures, written))


def _invented_figures(case: Case, text: str) -> Iterator[str]:
    sources = "\n".join([given_text(case.run), *(as_text(call.result) for call in case.calls)])
    said = case.question.counts
    factors = (
        said | {7, 12, 24, 60, 100, 365, 1000} if case.unexplained & _CONVERTED or "%" in case.question.text else said
    )
    common = {*range(11)} if text == as_text(case.answer) else {0, 1, 2, *factors}
    if invented := {abs(each) for each in figures(text)} - {abs(each) for each in figures(sources)} - common:
        yield f"The figure {min(invented)} is in neither the question nor a result."


def _unused_mentions(case: Case) -> Iterator[str]:
    mentions, passed = case.question.mentions, as_text([call.arguments for call in case.calls])
    seen = f"{case.spelled}\n{passed}\n{as_text([call.result for call in case.calls])}".casefold()
    for mention in mentions:
        if not any(part in seen for part in mention.casefold().split()) and not figures(mention) & figures(
            case.spelled
        ):
            yield f"The question names {mention}, and the plan does not use it."
    if mentions and not any(appears(each, passed) for each in mentions):
        for call, terms in zip(case.calls, case.used, strict=True):
            for name in () if call.sources else terms.tool.required:
                if not appears(call.arguments.get(name), given_text(case.run)):
                    yield f"The question does not give {as_text(call.arguments.get(name))} as the {name}."


def _unused_words(case: Case) -> Iterator[str]:
    """The goal asks for a field or a tool that the answer does not come from."""
    question = case.question
    offered = case.fields.union(*(each.fields for each in case.tools.values()))
    units = NO_WORDS.union(*(each.gives & each.named for each in case.tools.values() if each.is_conversion))
    asked = question.words if question.says("per|times|and|minus|divided") else question.focus
    asked = NO_WORDS if question.asks_for_a_person else asked
    asks_name = question.says("name of|names of|s name") and case.answer not in question.mentions
    if missed := (case.unexplained & (asked & offered | units)) - (GENERIC - NAME if asks_name else GENERIC):
        spelled = [word for word in re.findall(r"\w+", question.text) if words(word) & missed]
        yield f"The question asks about the {(spelled or sorted(missed))[0]}, and the answer does not use it."


def _wrong_unit(case: Case) -> Iterator[str]:
    """The goal asks for one unit, and the answer is a field in another."""
    read = words(" ".join(node.attr for node in case.expression if isinstance(node, ast.Attribute)))
    for units in () if _constants(case) else _DIMENSIONS:
        if case.question.unit & units & case.unexplained and read & units:
            yield "The answer is not in the unit that the question asks for."


def _wrong_count(case: Case) -> Iterator[str]:
    question, count = case.question, len(list(scalars(case.answer)))
    listed = {step.name: step.result for step in case.steps if isinstance(step.result, list) and step.result[1:]}
    for node in () if question.cues.keys() & {"first", "last", "max", "min"} or question.says("any|one") else case.code:
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(0)) if name in listed:
                yield f"{name} has {len(listed[name])} items, and the plan takes only the first."
    is_listed = any(isinstance(node, ast.ListComp) for node in case.expression)
    if count > 1 and is_listed and not (question.asks_for_several or question.asks_for_two_things):
        yield f"The question asks for one thing, and the answer has {count}."
    if count == 1 and question.asks_for_two_things:
        yield "The question asks for two things, and the answer has one."


def _wrong_kind(case: Case) -> Iterator[str]:
    question, parts = case.question, [as_text(part) for part in scalars(case.answer)]
    if (
        isinstance(case.answer, str)
        and case.answer in question.mentions
        and not question.says("or")
        and "?" in question.text
    ):
        yield "The answer only repeats the question."
    if question.asks_for_a_person and all(re.search(r"\d", part) for part in parts):
        yield "The question asks for a name."
    if question.asks_for_a_number and not any(re.search(r"(?<![\w-])-?\d[\d,.]*(\s|%|$)", part) for part in parts):
        yield "The question asks for a number."
    is_negative = isinstance(case.answer, int | float) and case.answer < 0
    if is_negative and any(isinstance(node, ast.Sub) for node in case.code) and not question.allows_a_negative:
        yield "The amount is negative; subtract the other way round."


def _wrong_arithmetic(case: Case) -> Iterator[str]:
    """The goal spells out a formula, and the plan has none or has its operands the other way round."""
    before, *rest = re.split(r"(?<!many) (times|plus|minus|divided by) ", case.question.text, maxsplit=1)
    formulas = [node for node in case.code if isinstance(node, ast.BinOp)]
    if rest and not (formulas or case.has("sum") or any(len(call.arguments) > 1 for call in case.calls)):
        yield f'The question says "{rest[0]}", and the plan calculates nothing.'
    for node in formulas if rest and rest[0] in ("minus", "divided by") else ():
        left, right = case.words_of(node.left), case.words_of(node.right)
        is_swapped = (left - right) & words(rest[1]) - words(before) and not (left - right) & words(before) - words(
            rest[1]
        )
        if isinstance(node.op, ast.Sub | ast.Div) and is_swapped:
            yield f'The operands of "{rest[0]}" are the wrong way round.'
