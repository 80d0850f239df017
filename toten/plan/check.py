"""Checks a plan against its tools' schemas before anything runs. What is unknown is validated at the call."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from toten.declared import Declared, Schema
from toten.errors import UsageError
from toten.plan import nodes as n
from toten.plan.budget import Budget, TooMuch
from toten.plan.expressions import Vocabulary, choices
from toten.plan.fitting import NUMERIC, misfit
from toten.plan.nodes import PlanError, Program
from toten.plan.operations import OPERATIONS
from toten.plan.parse import located, parse
from toten.plan.pure import EvaluationError, apply
from toten.plan.wishes import Wish, either, wish_for
from toten.run.given import Binding
from toten.tools.gate import Lost
from toten.tools.shape import ANY, BOOLEAN, INTEGER, NULL, NUMBER, TEXT, Observed, Shape, shape_of
from toten.tools.tool import Tool
from toten.trace.values import fit
from toten.types import Plan

MAX_PROBLEMS = 12
_ARITHMETIC = {"Add", "Sub", "Mult", "Div", "FloorDiv", "Pow", "USub", "round", "abs"}
_ORDERING = {"Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"}
_NEEDS = {
    **dict.fromkeys(("Not", "bool"), BOOLEAN),
    **dict.fromkeys(("int", "range"), INTEGER),
    "float": NUMBER,
    **dict.fromkeys(("any", "all"), Shape.list_of(BOOLEAN)),
    **dict.fromkeys(("sum", "statistics.mean", "statistics.median"), Shape.list_of(NUMBER)),
}
"""What an operation needs its first argument to be, where a model writes that argument."""


class Known(Observed):
    """The shape of a value that is written out in the plan. Most are never asked for more than their value."""

    def __init__(self, value: Any) -> None:
        self.value, self.root = value, {}

    @cached_property
    def schema(self) -> Schema:  # type: ignore[override]
        return shape_of(self.value).schema


def check(plan: Plan, vocabulary: Vocabulary, names: Mapping[str, Binding], output: Declared | None = None) -> Program:
    """The plan as a program that can run. Raises `PlanError` with all that is wrong."""
    program, problems = parse(plan, vocabulary, names)
    checker = _Checker(program, names)
    for statement in program.statements:
        shape = checker.statement(statement)
        if statement is program.answer and output:
            checker.answer(shape, output)
        problems += [located(statement.source, problem) for problem in checker.take_problems()]
    if problems:
        more = [f"…and {len(problems) - MAX_PROBLEMS} more."] if len(problems) > MAX_PROBLEMS else []
        raise PlanError(*problems[:MAX_PROBLEMS], *more)
    for delegate, wish in checker.wishes:
        delegate.schema = wish.granted()
    program.literals = checker.literals
    return program


class _Checker:
    def __init__(self, program: Program, names: Mapping[str, Binding]) -> None:
        self.program = program
        self.names = names
        self.wishes: list[tuple[n.Delegate, Wish]] = []
        self.literals: list[Any] = []
        self._steps: dict[tuple[int | None, str], Shape] = {}
        self._problems: list[str] = []
        self._budget = Budget()
        self._budget.grant(program.texts)
        self._guarded = 0

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return list(dict.fromkeys(problems))

    def _problem(self, problem: str) -> Shape:
        self._problems.append(problem)
        return ANY

    def _unless_guarded(self, about: Shape, problem: str) -> Shape:
        """A plan may well test a value at hand before it uses it, as in `user.email if "email" in user else None`."""
        return ANY if self._guarded and about.is_observed else self._problem(problem)

    def statement(self, statement: n.Statement) -> Shape:
        shape = self._shape(statement.node, {})
        for name, part in _unpack(statement.target, shape).items():
            self._steps[statement.index, name] = part
        return shape

    def _shape(self, node: n.Node, scope: dict[str, Shape]) -> Shape:
        match node:
            case n.Constant(value):
                return Known(value)
            case n.Reference(name, step):
                if (step, name) not in self._steps:
                    self._steps[step, name] = self._outer(name)
                return self._steps[step, name]
            case n.Call():
                return self._call(node, scope)
            case n.Apply():
                return self._apply(node, scope)
            case n.Local(name):
                return scope.get(name, ANY)
            case n.Choice(test, then, otherwise):
                tested, branches = self._shape(test, scope), [self._guard(then, scope), self._guard(otherwise, scope)]
                if tested not in branches:  # `text if text else "none"` does not ask for a boolean
                    wish_for(tested, BOOLEAN)
                return either(branches)
            case n.Logic(is_or, [first, *rest]):
                operands = [self._shape(first, scope), *(self._guard(each, scope) for each in rest)]
                for condition in () if is_or else operands[:-1]:
                    wish_for(condition, BOOLEAN)
                return either(operands)
            case n.Each():
                return self._each(node, scope)
            case n.Attempt(inner):
                return either([self._guard(inner, scope), NULL])
            case n.Delegate():
                for argument in node.arguments.values():
                    self._shape(argument, scope)
                self.wishes.append((node, wish := Wish()))
                return wish
        raise AssertionError(node)

    def _guard(self, node: n.Node, scope: dict[str, Shape]) -> Shape:
        """The shape of something that may not run, or may fail without harm."""
        self._guarded += 1
        shape = self._shape(node, scope)
        self._guarded -= 1
        return shape

    def _outer(self, name: str) -> Shape:
        if name in self.program.texts:
            return Known(self.program.texts[name])
        binding = self.names.get(name)
        return ANY if binding is None or binding.opaque or isinstance(binding.value, Lost) else shape_of(binding.value)

    def _each(self, node: n.Each, scope: dict[str, Shape]) -> Shape:
        inner = scope | _unpack(node.target, self._element(self._shape(node.items, scope)))
        if node.test:
            wish_for(self._shape(node.test, inner), BOOLEAN)
        element = (self._guard if node.test or node.until else self._shape)(node.element, inner)
        return element if node.flatten else Shape.list_of(element)

    def _element(self, items: Shape) -> Shape:
        if isinstance(items, Wish):
            return items.used_for_items()
        if not items.may_be("array", "object", "string"):
            return self._unless_guarded(items, f"cannot loop over {items}; it is one value")
        return items.item

    def _call(self, call: n.Call, scope: dict[str, Shape]) -> Shape:
        tool = call.tool
        for name, argument in call.arguments.items():
            given = self._shape(argument, scope)
            if isinstance(given, Known):
                self.literals.append(given.value)
            if name in tool.inputs and (problem := _argument_problem(tool, name, given)):
                self._unless_guarded(ANY if isinstance(argument, n.Constant) else given, problem)
        for mapping in call.more.arguments if call.more else ():
            if isinstance(given := self._shape(mapping, scope), Wish):
                given.used_as(_without(tool.parameters, call.arguments))
        return tool.output

    def answer(self, given: Shape, output: Declared) -> None:
        """Hold the answer to the output type."""
        wanted = Shape(output.input_schema)
        wish_for(given, wanted)
        if isinstance(given, Known) and not output.runs_code:
            if complaint := _complaint(partial(fit, given.value, output.validate)):
                self._problem(f"the answer has the wrong type: {complaint}; it must be {wanted.spell()}")
        elif problem := misfit(given, wanted, output):
            self._problem(f"the answer {problem}")

    def _apply(self, node: n.Apply, scope: dict[str, Shape]) -> Shape:
        parts = [self._shape(each, scope) for each in node.arguments]
        keywords = {name: self._shape(each, scope) for name, each in node.keywords.items()}
        known = [part.value for part in parts if isinstance(part, Known)]
        options = {name: part.value for name, part in keywords.items() if isinstance(part, Known)}
        if len(known) == len(parts) and len(options) == len(keywords):
            try:
                return Known(apply(node, known, options, self._budget))
            except TooMuch as error:
                return self._problem(str(error))
            except EvaluationError as error:
                return ANY if self._guarded else self._problem(str(error))
        if node.spread:
            return OPERATIONS[node.operation].gives
        if parts and node.operation in _NEEDS:
            wish_for(parts[0], _NEEDS[node.operation])
        if "default" in keywords:
            return ANY
        return self._result(node.operation, parts) or OPERATIONS[node.operation].gives

    def _result(self, operation: str, parts: list[Shape]) -> Shape | None:
        first = parts[0] if parts else ANY
        match operation, parts:
            case (("a.b" | "a[b]"), [_, Known(value=str() as name)]):
                return self._field(first, name)
            case "a[b]", [_, Known(value=int())]:
                return ANY if first.kinds and first.may_be("object") else self._indexed(first)
            case "a[b]", [_, index]:
                if first.kinds == {"array"}:
                    wish_for(index, INTEGER)
                return first.item
            case "a[b:c]", _:
                return Observed(first.schema) if isinstance(first, Known) else first if first.may_be("array") else ANY
            case "[a]", _:
                return Shape.list_of(either(parts))
            case "{a: b}", _ if all(isinstance(key, Known) and isinstance(key.value, str) for key in parts[::2]):
                keys = [key.value for key in parts[::2] if isinstance(key, Known)]
                return Shape({"type": "object", "properties": dict(zip(keys, parts[1::2], strict=True))})
            case (("min" | "max" | "next"), [_]):
                return first.item if first.kinds == {"array"} else None
            case (("sorted" | "reversed" | "list"), [_]) if first.kinds == {"array"}:
                return Shape.list_of(first.item)
            case ".get", [Wish() as wish, Known(value=str() as name), *_]:
                return wish.used_for_field(name)
            case ".join", [_, Wish() as wish]:
                wish.used_for_items()
            case _ if operation in _ARITHMETIC or operation in _ORDERING:
                return self._arithmetic(operation, parts)
        return None

    def _indexed(self, holder: Shape) -> Shape:
        if not holder.may_be("array", "string"):
            return self._unless_guarded(holder, f"{holder} is one value, and has no elements")
        return self._element(holder)

    def _field(self, record: Shape, name: str) -> Shape:
        if isinstance(record, Wish):
            return record.used_for_field(name)
        if name in record.fields or record.is_open:
            return record.fields.get(name, ANY)
        if self._guarded and record.kinds == {"null"}:
            return ANY
        if record.fields:
            hint = f"; {choices(name, record.fields, 'fields')}"
        elif record.may_be("array"):
            ways = f"take one element, as in `items[0].{name}`, or all, as in `[item.{name} for item in items]`"
            hint = f": the value is a {record}; {ways}"
        else:
            hint = f": the value is a plain {record}, so use it as it is"
        return self._unless_guarded(record, f'unknown field "{name}"{hint}')

    def _arithmetic(self, operation: str, parts: list[Shape]) -> Shape | None:
        numeric = [bool(kinds := part.kinds - {"null"}) and kinds <= NUMERIC for part in parts]
        if any(numeric) or operation in _ARITHMETIC - {"Add"}:
            for part in parts:
                wish_for(part, BOOLEAN if any(each.kinds == {"boolean"} for each in parts) else NUMBER)
        if operation in _ORDERING:
            return None
        for part in parts:
            if part.kinds == {"object"} and not self._guarded:
                numbers = [name for name, field in part.fields.items() if field.kinds & NUMERIC]
                return self._problem(
                    f"cannot calculate with the whole {part}; {choices('', numbers, 'numeric fields')}"
                )
        if all(numeric):
            return NUMBER
        return TEXT if operation == "Add" and any(part.kinds == {"string"} for part in parts) else None


def _argument_problem(tool: Tool, name: str, given: Shape) -> str | None:
    declared = tool.arguments.declared(name)
    # A user's validator is left for the call: it may need an earlier step's effect, and must not differ on a resume.
    if isinstance(given, Known) and not (declared and declared.runs_code):
        complaint = _complaint(partial(tool.validate_one, name, given.value))
        return complaint and f"{complaint}; it takes {tool.spell_parameters(documented=True)}"
    wish_for(given, tool.inputs[name])
    problem = misfit(given, tool.inputs[name], declared)
    return problem and f'the argument "{name}" of {tool.name} {problem}'


def _complaint(validate: Callable[[], object]) -> str | None:
    try:
        validate()
    except UsageError:
        raise
    except ValueError as error:
        return str(error)
    return None


def _without(parameters: Schema, given: Mapping[str, object]) -> Schema:
    properties = {name: part for name, part in parameters["properties"].items() if name not in given}
    return {
        **parameters,
        "properties": properties,
        "required": [k for k in parameters.get("required", ()) if k not in given],
    }


def _unpack(target: n.Target, shape: Shape) -> dict[str, Shape]:
    if isinstance(target, str):
        return {target: shape}
    if isinstance(shape, Wish) and target:
        shape.used_for_items()
    return dict.fromkeys(n.names_in(target), ANY)
