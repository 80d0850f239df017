"""Checks a plan against its tools' schemas before anything runs. What is unknown is validated at the call."""

from collections.abc import Callable, Mapping
from typing import Any

from toten.declared import Declared, Schema
from toten.plan import nodes as n
from toten.plan.budget import Budget, TooMuch
from toten.plan.expressions import Vocabulary, choices
from toten.plan.nodes import PlanError, Program
from toten.plan.operations import OPERATIONS
from toten.plan.parse import located, parse
from toten.plan.pure import EvaluationError, apply
from toten.plan.wishes import Wish
from toten.run.given import Binding
from toten.tools.gate import Lost
from toten.tools.shape import ANY, NULL, NUMBER, TEXT, Shape, shape_of
from toten.trace.values import fit
from toten.types import Plan

MAX_PROBLEMS = 12
_NUMERIC = frozenset({"integer", "number", "boolean"})
_ARITHMETIC = {"Add", "Sub", "Mult", "Div", "FloorDiv", "Pow", "USub", "round", "abs"}
_ORDERING = {"Lt", "LtE", "Gt", "GtE", "Eq", "NotEq"}


class Known(Shape):
    """The shape of a value that is written out in the plan."""

    def __init__(self, value: Any) -> None:
        super().__init__(shape_of(value).schema)
        self.value = value


def check(plan: Plan, vocabulary: Vocabulary, names: Mapping[str, Binding], output: Declared | None = None) -> Program:
    """The plan as a program that can run. Raises `PlanError` with all that is wrong."""
    program, problems = parse(plan, vocabulary, names)
    checker = _Checker(program, names)
    for statement in program.statements:
        shape = checker.statement(statement)
        if statement is program.answer and output:
            checker.expect(shape, "the answer", Shape(output.input_schema), output.input_schema, output.validate)
        problems += [located(statement.source, problem) for problem in checker.take_problems()]
    if problems:
        more = [f"…and {len(problems) - MAX_PROBLEMS} more."] if len(problems) > MAX_PROBLEMS else []
        raise PlanError(*(p.encode(errors="backslashreplace").decode() for p in problems[:MAX_PROBLEMS]), *more)
    for delegate, wish in checker.wishes:
        delegate.schema = wish.granted()
    program.literals = checker.literals
    return program


def clash(given: Shape, wanted: Shape, coerces: bool, depth: int = 0) -> bool:
    """Whether no value of one shape could be accepted as the other."""
    if not given.kinds or not wanted.kinds or depth > 4:
        return False
    accepted = set(wanted.kinds)
    if accepted & {"integer", "number"}:
        accepted |= {"integer", "number"}
    formatted = any("format" in variant.schema for variant in wanted.variants)
    if coerces and (accepted & _NUMERIC or formatted):
        accepted |= {*_NUMERIC, "string"}
    shared = (given.kinds - {"null"} or given.kinds) & accepted
    if shared == {"array"} and not given.may_be("null"):
        return clash(given.item, wanted.item, coerces, depth + 1)
    if shared == {"object"} and len(given.variants) == len(wanted.variants) == 1:
        missing = not given.is_open and set(wanted.variants[0].schema.get("required", ())) - given.fields.keys()
        if missing and not (coerces and given.variants[0].schema.get("title")):  # a model's aliases may differ
            return True
        common = given.fields.keys() & wanted.fields.keys()
        return any(clash(given.fields[name], wanted.fields[name], coerces, depth + 1) for name in common)
    return not shared and not ("null" in given.kinds and "null" in accepted)


class _Checker:
    def __init__(self, program: Program, names: Mapping[str, Binding]) -> None:
        self.program = program
        self.names = names
        self.wishes: list[tuple[n.Delegate, Wish]] = []
        self.literals: list[Any] = []
        self._steps: dict[tuple[int | None, str], Shape] = {}
        self._problems: list[str] = []
        self._budget = Budget()
        self._guarded = 0

    def take_problems(self) -> list[str]:
        problems, self._problems = self._problems, []
        return list(dict.fromkeys(problems))

    def _problem(self, problem: str) -> Shape:
        self._problems.append(problem)
        return ANY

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
                _used_as(self._shape(test, scope), {"type": "boolean"})
                return self._either([self._guard(then, scope), self._guard(otherwise, scope)])
            case n.Logic(_, [first, *rest]):
                return self._either([self._shape(first, scope), *(self._guard(each, scope) for each in rest)])
            case n.Each():
                return self._each(node, scope)
            case n.Attempt(inner):
                return self._either([self._guard(inner, scope), NULL])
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

    def _either(self, shapes: list[Shape]) -> Shape:
        wishes = [shape for shape in shapes if isinstance(shape, Wish)]
        either = wishes[0] if wishes else Shape.any_of(shapes)
        return either if either.variants else ANY  # flattened now, so that a long chain of steps never recurses

    def _outer(self, name: str) -> Shape:
        if name in self.program.texts:
            return Known(self.program.texts[name])
        binding = self.names.get(name)
        return ANY if binding is None or binding.opaque or isinstance(binding.value, Lost) else shape_of(binding.value)

    def _each(self, node: n.Each, scope: dict[str, Shape]) -> Shape:
        inner = scope | _unpack(node.target, self._element(self._shape(node.items, scope)))
        if node.test:
            test = self._guard(node.test, inner)
            _used_as(test, {"type": "boolean"})
        element = self._guard(node.element, inner)
        return element if node.flatten else Shape.list_of(element)

    def _element(self, items: Shape) -> Shape:
        if isinstance(items, Wish):
            return items.used_for_items()
        if not items.may_be("array", "object", "string"):
            return self._problem(f"cannot loop over {items}; it is one value")
        return items.item

    def _call(self, call: n.Call, scope: dict[str, Shape]) -> Shape:
        tool = call.tool
        for name, argument in call.arguments.items():
            given = self._shape(argument, scope)
            if isinstance(given, Known):
                self.literals.append(given.value)
                try:
                    tool.validate_one(name, given.value) if name in tool.inputs else None
                except ValueError as error:
                    self._problem(f"{error}; it takes {tool.spell_parameters(documented=True)}")
            elif isinstance(given, Wish):
                given.used_as(tool.arguments.part(name))
            elif name in tool.inputs:
                self._match(given, f'the argument "{name}" of {tool.name}', tool.inputs[name], tool.arguments.coerces)
        if call.more:
            self._shape(call.more, scope)
        return tool.output

    def expect(self, given: Shape, what: str, wanted: Shape, schema: Schema, validate: Callable[[Any], Any]) -> None:
        """Hold the answer to the output type."""
        if isinstance(given, Wish):
            given.used_as(schema)
        elif isinstance(given, Known):
            try:
                fit(given.value, validate)
            except ValueError as error:
                self._problem(f"{what} has the wrong type: {error}; it must be {wanted}")
        else:
            self._match(given, what, wanted, coerces=True)

    def _match(self, given: Shape, what: str, wanted: Shape, coerces: bool) -> None:
        _pass_wishes_down(given, wanted)
        if clash(given, wanted, coerces):
            fitting = [name for name, field in given.fields.items() if not clash(field, wanted, coerces=False)]
            hint = f"; pass one of its fields: {', '.join(fitting)}" if fitting else ""
            self._problem(f"{what} has the wrong type: it must be {wanted}, not {given}{hint}")

    def _apply(self, node: n.Apply, scope: dict[str, Shape]) -> Shape:
        parts = [self._shape(each, scope) for each in node.arguments]
        keywords = {name: self._shape(each, scope) for name, each in node.keywords.items()}
        known = [part.value for part in parts if isinstance(part, Known)]
        if len(known) == len(parts) and not keywords:
            try:
                return Known(apply(node, known, {}, self._budget))
            except TooMuch as error:
                return self._problem(str(error))
            except EvaluationError as error:
                return ANY if self._guarded else self._problem(str(error))
        if node.spread:
            return OPERATIONS[node.operation].gives
        return self._result(node.operation, parts) or OPERATIONS[node.operation].gives

    def _result(self, operation: str, parts: list[Shape]) -> Shape | None:
        first = parts[0] if parts else ANY
        match operation, parts:
            case (("a.b" | "a[b]"), [_, Known(value=str() as name)]):
                return self._field(first, name)
            case "a[b]", [_, Known(value=int())]:
                return ANY if first.kinds and first.may_be("object") else self._indexed(first)
            case "a[b]", _:
                return first.item
            case "a[b:c]", _:
                return Shape(first.schema, first.root) if isinstance(first, Known) else first
            case "[a]", _:
                return Shape.list_of(self._either(parts) if parts else ANY)
            case "{a: b}", _ if all(isinstance(key, Known) and isinstance(key.value, str) for key in parts[::2]):
                keys = [key.value for key in parts[::2] if isinstance(key, Known)]
                return Shape({"type": "object", "properties": dict(zip(keys, parts[1::2], strict=True))})
            case (("min" | "max" | "next"), [_]):
                return None if isinstance(first, Wish) or first.kinds != {"array"} else self._either([first.item, NULL])
            case (("sorted" | "reversed" | "list"), [_]) if first.kinds == {"array"}:
                return Shape.list_of(first.item)
            case "sum", [Wish() as wish]:
                wish.used_for_items().used_as(NUMBER.schema)
            case ".join", [_, Wish() as wish]:
                wish.used_for_items()
            case _ if operation in _ARITHMETIC or operation in _ORDERING:
                return self._arithmetic(operation, parts)
        return None

    def _indexed(self, holder: Shape) -> Shape:
        if not holder.may_be("array", "string"):
            return self._problem(f"{holder} is one value, and has no elements")
        return self._element(holder)

    def _field(self, record: Shape, name: str) -> Shape:
        if isinstance(record, Wish):
            return record.used_for_field(name)
        if name in record.fields or record.is_open:
            return record.fields.get(name, ANY)
        if record.fields:
            return self._problem(f'unknown field "{name}"; {choices(name, record.fields, "fields")}')
        if record.may_be("array"):
            hint = f"take one element, as in `items[0].{name}`, or all, as in `[item.{name} for item in items]`"
            return self._problem(f'unknown field "{name}": the value is a {record}; {hint}')
        if self._guarded and record.kinds == {"null"}:
            return ANY
        return self._problem(f'unknown field "{name}": the value is a plain {record}, so use it as it is')

    def _arithmetic(self, operation: str, parts: list[Shape]) -> Shape | None:
        numeric = [bool(part.kinds) and part.kinds - {"null"} <= _NUMERIC for part in parts]
        if any(numeric) or operation in _ARITHMETIC - {"Add"}:
            for part in parts:
                _used_as(part, {"type": "boolean"} if any(p.kinds == {"boolean"} for p in parts) else NUMBER.schema)
        if operation in _ORDERING:
            return None
        for part in parts:
            if part.kinds == {"object"} and not self._guarded:
                numbers = [name for name, field in part.fields.items() if field.kinds & _NUMERIC]
                return self._problem(
                    f"cannot calculate with the whole {part}; {choices('', numbers, 'numeric fields')}"
                )
        if all(numeric):
            return NUMBER
        return TEXT if operation == "Add" and any(part.kinds == {"string"} for part in parts) else None


def _used_as(shape: Shape, schema: Schema) -> None:
    if isinstance(shape, Wish):
        shape.used_as(schema)


def _pass_wishes_down(given: Shape, wanted: Shape, depth: int = 0) -> None:
    """Tell each `ask` inside a list or a dict what its place needs."""
    if isinstance(given, Wish):
        given.used_as({**wanted.schema, **{key: wanted.root[key] for key in ("$defs",) if key in wanted.root}})
    elif depth < 4:
        if isinstance(given.schema.get("items"), Shape):
            _pass_wishes_down(given.schema["items"], wanted.item, depth + 1)
        for name, part in given.schema.get("properties", {}).items():
            if isinstance(part, Shape) and name in wanted.fields:
                _pass_wishes_down(part, wanted.fields[name], depth + 1)


def _unpack(target: n.Target, shape: Shape) -> dict[str, Shape]:
    if isinstance(target, str):
        return {target: shape}
    if isinstance(shape, Wish) and target:
        shape.used_for_items()
    return dict.fromkeys(n.names_in(target), ANY)
