"""Turns a sketch into what it means.

A small model can tell which tool gives the answer, but not how to reach that tool. It writes `get_product("Bruno").name`,
or a field that it wishes existed. Here each such wish becomes the chain of look-ups that the schemas allow.
"""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from toten.phases.small.chains import GUESSED, NUMBER, Chains, Value, call, fits
from toten.phases.small.terms import EACH, NUMERIC, Field, Parameter, Terms
from toten.phases.small.words import GENERIC, Words, appears, words
from toten.plan.operations import FUNCTIONS
from toten.run.given import Binding
from toten.tools.shape import ANY, Shape, shape_of

_AGGREGATES = {
    "statistics.mean": "average|mean",
    "max": "highest|largest|greatest|maximum|best",
    "min": "lowest|smallest|minimum|cheapest",
    "sum": "total|sum|combined|altogether",
    "len": "how many|number of|count|length|size",
}
OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add|added|plus|sum|combined|together",
    ast.Sub: "subtract|minus|difference|than",
    ast.Mult: "multiply|multiplied|times",
    ast.Div: "divide|divided|ratio|per",
}
_CALCULATED = Value("")
"""Stands as the `whole` of a value that is no part of any result."""
_FORMS = ("ask", "give_up", "attempt", "again")


class Unmendable(ValueError):
    """The sketch asks for something that the tools do not give."""


class LookFirst(Exception):
    """The plan cannot go on until the result of this call has been seen."""


class Mender:
    """Mends one sketch. Where chains differ only in a field, `rivals` counts them and `pick` says which to take."""

    def __init__(self, chains: Chains, names: Mapping[str, Binding], given: str, wanted: str, pick: int = 0) -> None:
        self.chains = chains
        self.question = chains.question
        self.given = given
        self.asked = self.question.words | words(wanted)
        self.pick = pick
        self.rivals = 1
        self.added: set[Terms] = set()
        """The tools that the chains call."""
        self._written: set[str] = set()
        self._wants_number = False
        self._outer = names
        self._steps: dict[str, ast.expr] = {}
        self._locals: dict[str, Value] = {}

    def mend(self, body: list[ast.stmt]) -> list[str]:
        """An expression for each statement that no other uses. The last is the answer."""
        names = [
            n.id if isinstance(n, ast.Name) else n.attr for n in _walk(body) if isinstance(n, ast.Name | ast.Attribute)
        ]
        self._written = set(names)
        self._wants_number = self.question.asks_for_a_number or any(isinstance(n, ast.BinOp) for n in _walk(body))
        self.chains.unexplained = self.question.words - words(" ".join(names))
        used = {n.id for n in _walk(body) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
        roots: list[Value] = []
        answers: list[ast.expr] = []
        for statement in body:
            match statement:
                case ast.Assign([ast.Name(name)], tree) if name in used and statement is not body[-1]:
                    self._steps[name] = _Inlined(self._steps).visit(tree)
                case ast.Assign([ast.Name("answer")], tree):
                    answers.append(_Inlined(self._steps).visit(tree))
                case ast.Assign(_, tree) | ast.Expr(tree):
                    roots.append(self._value(_Inlined(self._steps).visit(tree)))
                case _:
                    raise Unmendable("Write only assignments.")
        answer = self._value(answers[0] if len(answers) == 1 else ast.Tuple(answers)) if answers else roots.pop()
        return [*(self._spelled(each) for each in roots if each.calls), self._spelled(self._completed(answer))]

    def _spelled(self, value: Value) -> str:
        self.added.update(each for each in value.calls if each.alias not in self._written)
        if value.unseen:
            raise LookFirst(value.unseen)
        return value.expression

    def _value(self, tree: ast.expr) -> Value:
        match tree:
            case ast.Constant(value):
                return Value(repr(value), shape_of(value), label=str(value))
            case ast.Name(name):
                return self._name(name)
            case ast.Call(ast.Name(name)) if name in self.chains.tools or name not in (*FUNCTIONS, *_FORMS, "mean"):
                return self._call(self._tool(name), tree)
            case ast.Call(ast.Name(name), [items], []) if name in ("len", "sum", "max", "min", "mean"):
                return self._aggregate("statistics.mean" if name == "mean" else name, self._value(items))
            case ast.Call(ast.Attribute(items, "sum" | "max" | "min" | "mean" as name), [], []):
                return self._value(ast.Call(ast.Name(name), [items], []))
            case ast.Attribute(base, name) | ast.Subscript(base, ast.Constant(str() as name)):
                return self._field(base, name)
            case ast.Subscript(base, index):
                return self._element(self._value(base), index)
            case ast.ListComp(_, [loop]) | ast.GeneratorExp(_, [loop]) if isinstance(loop.target, ast.Name):
                return self._each(tree.elt, loop.target.id, loop)
            case ast.BinOp(ast.Call(ast.Name("sum"), [items]), ast.Div(), ast.Call(ast.Name("len"))):
                return self._aggregate("statistics.mean", self._value(items))
            case ast.IfExp(test, then, otherwise) if self.question.says(r"(which|who)\b.* or"):
                options = [ast.Constant(_literals(each)[0]) if _literals(each) else each for each in (then, otherwise)]
                return self._joined(ast.IfExp(test, *options), {})
            case ast.BinOp(left, operator, right):
                values = [self._value(left), self._value(right)]
                if not isinstance(operator, ast.Add) or not all(each.shape.kinds == {"string"} for each in values):
                    values = [self._number(each, values) for each in values]
                return self._joined(tree, {"left": values[0], "right": values[1]})
            case ast.Lambda():
                return Value(ast.unparse(tree))
        return self._joined(tree, {})

    def _joined(self, tree: ast.expr, known: dict[str, Value]) -> Value:
        """Any other expression, with its parts mended."""
        parts: list[Value] = []

        def mended(node: object) -> object:
            if isinstance(node, list):
                return [mended(each) for each in node]
            if isinstance(node, ast.keyword | ast.FormattedValue):
                return type(node)(**{**vars(node), "value": mended(node.value)})
            if isinstance(node, ast.expr | Value) and not isinstance(node, ast.Constant):
                parts.append(node if isinstance(node, Value) else self._value(node))
                return ast.parse(self._spelled(parts[-1]), mode="eval").body
            return node

        children = {name: known.get(name, child) for name, child in ast.iter_fields(tree)}
        if isinstance(function := children.pop("func", None), ast.Attribute):
            function = ast.Attribute(mended(function.value), function.attr)  # type: ignore[arg-type]
        copy = type(tree)(
            **{name: mended(child) for name, child in children.items()}, **{"func": function} if function else {}
        )
        covers = frozenset().union(*(each.covers for each in parts))
        calls = tuple(terms for each in parts for terms in each.calls)
        shape = NUMBER if known and all(each.shape.kinds & NUMERIC for each in parts) else ANY
        return Value(f"({ast.unparse(copy)})", shape, calls=calls, covers=covers, whole=_CALCULATED)

    def _name(self, name: str) -> Value:
        if name in self._locals:
            return self._locals[name]
        if name in self._outer:
            binding = self._outer[name]
            return Value(name, ANY if binding.opaque else shape_of(binding.value), words(name), label=name)
        if name in ("question", "math", "statistics", "json"):
            return Value(name)
        raise Unmendable(f"{name} is not defined.")

    def _tool(self, name: str) -> Terms:
        tools = self.chains.tools
        alike = [each for each in tools.values() if words(name) & each.subject and not each.may_change_things]
        if name not in tools and len(alike) != 1:
            raise Unmendable(f"There is no function {name}.")
        return tools.get(name) or alike[0]

    def _call(self, terms: Terms, tree: ast.Call) -> Value:
        written = dict(zip(terms.parameters, tree.args, strict=False))
        for keyword in tree.keywords:
            free = [each.alias for each in terms.required if each.alias not in written]
            if alias := keyword.arg if keyword.arg in terms.parameters else next(iter(free), None):
                written[alias] = keyword.value
        arguments: dict[str, Value] = {}
        for alias, parameter in terms.parameters.items():
            if value := self._argument(terms, parameter, written.get(alias)):
                arguments[alias] = value
        if terms.is_arithmetic and len(written) == 2 and (meant := self._other_operator(terms)):
            left, right = written.values()
            return self._value(ast.BinOp(left, meant, right))
        if terms.is_arithmetic:
            arguments = {alias: self._number(each, arguments.values()) for alias, each in arguments.items()}
        if terms.is_conversion and not terms.gives & self.asked and (given := arguments[terms.required[0].alias]).calls:
            return given
        return call(terms, arguments)

    def _other_operator(self, terms: Terms) -> ast.operator | None:
        """The one operation that the goal speaks of, if this tool does another."""
        said = [operator for operator, cue in OPERATORS.items() if self.question.says(cue)]
        does = [operator for operator, cue in OPERATORS.items() if terms.named & words(cue)]
        return said[0]() if len(said) == len(does) == 1 and said != does else None

    def _argument(self, terms: Terms, parameter: Parameter, tree: ast.expr | None) -> Value | None:
        value, problem = None, Unmendable(f"{terms.alias} needs its {parameter.alias}.")
        try:
            value = self._value(tree) if tree else None
        except Unmendable as error:
            problem = error
        choices = [choice for variant in parameter.shape.variants for choice in variant.choices if choice is not None]
        if len(said := [choice for choice in choices if words(str(choice)) & self.question.words]) == 1:
            return Value(repr(said[0]))
        if parameter not in terms.required:
            is_flag = "boolean" in parameter.shape.kinds
            is_said = value and (
                parameter.own & self.asked if is_flag else value.calls or appears(value.label, self.given)
            )
            return value if value and is_said and fits(value.shape, parameter.shape) else None
        if value and (choices or terms.is_arithmetic or self._stands(value, tree, terms, parameter)):
            return value
        found = self.chains.to(terms, parameter, self._starts(tree))
        if not found:
            raise problem
        return self._one_of(found)

    def _one_of(self, rivals: list[Value]) -> Value:
        if len(rivals) > 1 and self.rivals == 1:
            self.rivals = len(rivals)
            return rivals[self.pick]
        return rivals[0]

    def _stands(self, value: Value, tree: ast.expr | None, terms: Terms, parameter: Parameter) -> bool:
        """Whether an argument is taken as it is written, and not as a sign of where a chain should start."""
        if not fits(value.shape, parameter.shape) or (terms.alias, value.label) in self.chains.failed:
            return False
        if isinstance(tree, ast.Constant):
            is_text = " " in value.label and value.label not in self.question.mentions
            is_invented = not appears(tree.value, self.given)
            return (
                is_text
                or parameter.is_quantity
                or (is_invented and not parameter.is_key and not self._has_digits(value))
            )
        if not value.calls:
            return not (isinstance(tree, ast.Name) and tree.id in self._outer and value.shape.may_be("string"))
        if any(not appears(each, self.given) for each in _literals(tree)):
            return False
        return (
            parameter.is_quantity
            or bool(value.unseen)
            or not value.words
            or self.chains.link(value, terms, parameter) is not None
        )

    def _has_digits(self, value: Value) -> bool:
        return any(map(str.isdigit, value.label)) and len(value.label) < 8

    def _starts(self, tree: ast.expr | None) -> list[Value]:
        """What the goal names that an argument may mean."""
        nodes = _walk([tree] if tree else [])
        named = [self._name(n.id) for n in nodes if isinstance(n, ast.Name) and n.id in self._outer]
        written = [str(each) for each in _literals(tree)]
        mentions = [m for m in self.question.mentions if any(each.casefold() in m.casefold() for each in written)]
        texts = [each for each in written if appears(each, self.given)] or mentions
        return named or [
            Value(repr(text), Shape({"type": ["string", "integer"] if text.isdigit() else "string"}), label=text)
            for text in texts or self.question.mentions or self.question.plain_names
        ]

    def _field(self, base: ast.expr, name: str) -> Value:
        try:
            value = self._value(base)
        except Unmendable:
            if not isinstance(base, ast.Attribute):
                raise
            return self._field(base.value, name)
        if name in value.shape.fields:
            return value.part(Field((name,), value.shape.fields[name], words(name)))
        if not value.calls and value.shape.is_open:
            return value.part(Field((name,), ANY, words(name)))
        if value.calls and value.calls[-1].is_unseen and value.whole is None:
            return value.parts()[0]
        if value.shape.kinds == {"array"} and name in ("length", "count", "size"):
            return self._aggregate("len", value)
        if not value.shape.may_be("object", "array") and words(name) & value.words:
            return value
        wish = (words(name) - GENERIC) or words(name)
        found = self._nearest(value, wish) or (value.whole and self._nearest(value.whole, wish))
        if found:
            return found
        if value.calls and value.shape.fields and wish <= value.calls[-1].described:  # it is there under another name
            numbers = [each for each in value.parts() if fits(each.shape, NUMBER)]
            return self._one_of((numbers if self._wants_number else []) or value.parts())
        raise Unmendable(f"No function gives {name}.")

    def _nearest(self, start: Value, wish: Words, kind: Shape = ANY, reach: float = 1.5) -> Value | None:
        """The value that is called by the most of these words, in a result or a short chain away from it."""
        found = [
            (each.cost - start.cost - len(each.words & wish) - 0.3 * len(each.words & self.asked), at, each)
            for at, each in enumerate(self.chains.onward([start]))
            if each.words & wish and each.cost - start.cost <= reach and fits(each.shape, kind) and each is not start
        ]
        return min(found)[2] if found else None

    def _number(self, value: Value, beside: Iterable[Value]) -> Value:
        """The number that the goal speaks of, where the sketch calculates with a record or an id."""
        if fits(value.shape, NUMBER) or not value.calls:
            return value
        wish = self.asked.difference(GENERIC, *(each.covers for each in beside))
        return self._nearest(value, wish, NUMBER) or self._nearest(value.whole or value, wish, NUMBER) or value

    def _element(self, value: Value, index: ast.expr) -> Value:
        if value.shape.may_be("array", "string"):
            shape = value.shape if isinstance(index, ast.Slice) else value.shape.item
            return replace(
                value, source=f"{value.source}[{ast.unparse(index)}]", shape=shape, whole=value.whole or value
            )
        return value

    def _each(self, element: ast.expr, variable: str, loop: ast.comprehension) -> Value:
        items = self._value(loop.iter)
        if items.calls and items.calls[-1].is_unseen:
            return items.parts()[0]
        if not items.over and not items.shape.may_be("array"):
            self._locals[variable] = items
            return self._value(element)
        item = items if items.over else items.part(Field((EACH,), items.shape.item, items.words))
        self._locals[variable] = item
        tests = [f" if {self._value(test).source}" for test in loop.ifs]
        return replace(self._value(element), over=f"{item.over}{''.join(tests)}")

    def _aggregate(self, function: str, value: Value) -> Value:
        if function != "len" and value.calls and not value.unseen:
            numbers = [each for each in value.parts() if fits(each.shape, NUMBER)]
            value = self._nearest(value, self.asked - GENERIC, NUMBER) or next(iter(numbers), value)
        if value.over is None and not value.shape.may_be("array"):
            return value
        items = value.over if value.source == "item" and " if " not in str(value.over) else value.expression
        return replace(value, source=f"{function}({items})", over=None, shape=NUMBER, whole=_CALCULATED)

    def _completed(self, value: Value) -> Value:
        """The answer, taken on to what the goal asks for if it stops short of that."""
        if not value.calls and value.shape.kinds == {"string"} and value.label and value.label in self.question.text:
            return value if value.source == value.label else Value("ask(question)")  # it has only echoed the goal
        if not value.calls or value.unseen or value.whole is _CALCULATED:
            return value
        changes, wish = value.calls[-1].may_change_things, self.asked - value.covers
        if value.calls[-1].is_unseen and value.whole is None and not changes:
            return value.parts()[0]
        if value.shape.kinds - {"null"} in ({"object"}, {"array"}):
            parts = [each for each in value.parts() if each.whole and each.words & wish - GENERIC]
            if len(parts) > 1 and self.question.says("and"):
                return replace(value, source=f"({', '.join(each.source for each in parts)})", over=parts[0].over)
            if not self.question.says(_AGGREGATES["len"]) or parts or value.shape.kinds != {"array"}:
                value = self._nearest(value, wish or self.asked, reach=0 if changes else 1.5) or value
        elif not changes:
            value = self._further(value, wish)
        if value.over or value.shape.kinds == {"array"}:
            is_numbers = all(each.shape.kinds & NUMERIC for each in value.parts())
            for function, cue in _AGGREGATES.items():
                if self.question.says(cue) and (function == "len") != is_numbers:
                    return self._aggregate(function, value)
        return value

    def _further(self, value: Value, wish: Words) -> Value:
        is_asked = bool(value.words & self.asked)
        with suppress(StopIteration):
            if not is_asked and value.whole and value.whole.calls:
                return next(each for each in value.whole.parts() if each.words & wish - GENERIC)
        found = self._nearest(value, wish, reach=GUESSED)
        return found if found and len(found.calls) > len(value.calls) and not found.unseen else value


class _Inlined(ast.NodeTransformer):
    def __init__(self, steps: Mapping[str, ast.expr]) -> None:
        self._steps = steps

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._steps.get(node.id, node) if isinstance(node.ctx, ast.Load) else node


def _walk(trees: Iterable[ast.AST]) -> list[ast.AST]:
    return [node for tree in trees for node in ast.walk(tree)]


def _literals(tree: ast.expr | None) -> list[object]:
    """The literals that an expression passes to calls, or that it is."""
    calls = [node for node in _walk([tree] if tree else []) if isinstance(node, ast.Call)]
    passed = [tree, *(a for each in calls for a in (*each.args, *(keyword.value for keyword in each.keywords)))]
    return [node.value for node in passed if isinstance(node, ast.Constant)]
