"""Turns a sketch into what it means.

A small model can tell which tool gives the answer, but not how to reach that tool. It writes `get_part("Maya").name`,
or a field that it wishes existed. Here each such wish becomes the chain of look-ups that the schemas allow.
"""

import ast
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

from toten.phases.small.chains import Chains
from toten.phases.small.idioms import Unmendable, as_wanted, expressions, identifiers, literals, nodes
from toten.phases.small.targets import Targets
from toten.phases.small.terms import EACH, Field, Parameter, Terms
from toten.phases.small.values import CALCULATED, Value, call, fits
from toten.phases.small.words import appears, words
from toten.plan.operations import FUNCTIONS
from toten.run.given import Binding
from toten.tools.shape import ANY, NUMBER, Shape, shape_of

_BUILT_IN = {*FUNCTIONS, "isinstance", "ask", "give_up", "attempt", "again", "mean"}
_ALWAYS_THERE = ("question", "math", "statistics", "json")


class LookFirst(Exception):
    """The plan cannot go on until the result of this call has been seen."""


class Mender:
    """Mends one sketch. Where chains differ only in a field, `rivals` counts them and `pick` says which to take."""

    def __init__(self, chains: Chains, names: Mapping[str, Binding], given: str, wanted: str, pick: int = 0) -> None:
        self.chains = chains
        self.rivals = 1
        self.added: set[Terms] = set()
        """The tools that the plan calls and the sketch did not."""
        self._question = chains.question
        self._given = given
        self._wanted = wanted
        self._asked = self._question.words | words(wanted)
        self._targets = Targets(chains, self._asked, self._one_of)
        self._pick = pick
        self._written: list[str] = []
        self._calculates = False
        self._outer = names
        self._locals: dict[str, Value] = {}

    def mend(self, code: str, output: Shape) -> list[str]:
        """An expression for each statement that no other uses, with the answer last."""
        trees = expressions(code, self._question, self.chains.tools)
        self._written = identifiers(trees)
        try:
            return self._mend(self._on_topic(trees), output)
        except Unmendable:
            if not (instead := as_wanted(self._wanted, [], self._question, self.chains.tools)) or self._acts():
                raise
            return self._mend([instead], output)

    def _acts(self) -> bool:
        return any(each.may_change_things for alias, each in self.chains.tools.items() if alias in self._written)

    def _on_topic(self, trees: list[ast.expr]) -> list[ast.expr]:
        instead = None if self._acts() else as_wanted(self._wanted, trees, self._question, self.chains.tools)
        return [instead] if instead else trees

    def _mend(self, trees: list[ast.expr], output: Shape) -> list[str]:
        self._calculates = any(isinstance(node, ast.BinOp) for node in nodes(trees))
        self.chains.unexplained = self._question.words - words(" ".join(identifiers(trees)))
        *others, answer = map(self._value, trees)
        if isinstance(trees[-1], ast.Constant) and answer.label.strip(".!?") == self._question.text.strip(".!?"):
            answer = Value("ask(question)")  # it has only echoed the goal
        answer = self._as_record(answer, output) if output.kinds == {"object"} else self._targets.answer(answer)
        return [*(self._spelled(each) for each in others if each.calls), self._spelled(answer)]

    def _as_record(self, answer: Value, output: Shape) -> Value:
        """The answer for an output type with fields. The model fills them in, unless a result has them all."""
        record = answer.whole if answer.whole and answer.whole is not CALCULATED else answer
        if record.is_unseen:
            return record.parts()[0]
        if record.shape.fields and output.fields.keys() <= record.shape.fields.keys():
            return record
        is_made = answer.source.startswith(("({", "(ask(", "ask("))
        return answer if is_made else replace(answer, source=f"ask(question, {answer.expression})", over=None)

    def _spelled(self, value: Value, per_item: bool = False) -> str:
        self.added.update(each for each in value.calls if each.alias not in self._written)
        if value.unseen:
            raise LookFirst(value.unseen)
        return value.source if per_item else value.expression

    def _one_of(self, rivals: list[Value]) -> Value:
        if len(rivals) > 1 and self.rivals == 1:
            self.rivals = len(rivals)
            return rivals[self._pick]
        return rivals[0]

    def _value(self, tree: ast.expr) -> Value:
        match tree:
            case ast.Constant(value):
                return Value(repr(value), shape_of(value), label=str(value))
            case ast.Name(name):
                return self._name(name)
            case ast.Call(ast.Name(name)) if name in self.chains.tools or name not in _BUILT_IN:
                return self._call(self._tool(name), tree)
            case ast.Call(ast.Name("len" | "sum" | "max" | "min" | "mean" as name), [items], []):
                return self._targets.aggregate("statistics.mean" if name == "mean" else name, self._value(items))
            case ast.Call(
                ast.Name("max" | "min" as name),
                [items],
                [ast.keyword("key", ast.Lambda(ast.arguments(_, [variable]), key))],
            ):
                return self._each(key, variable.arg, items, []).best(name)
            case ast.Attribute(base, name) | ast.Subscript(base, ast.Constant(str() as name)):
                return self._field(base, name)
            case ast.Subscript(base, index):
                return _element(self._value(base), index)
            case ast.ListComp(element, [loop]) | ast.GeneratorExp(element, [loop]) if isinstance(loop.target, ast.Name):
                return self._each(element, loop.target.id, loop.iter, loop.ifs)
            case ast.BinOp(left, operator, right):
                values = [self._value(left), self._value(right)]
                if not isinstance(operator, ast.Add) or not all(each.shape.kinds == {"string"} for each in values):
                    values = [self._targets.number(each, values) for each in values]
                return self._joined(tree, left=values[0], right=values[1])
            case ast.Lambda():
                return Value(ast.unparse(tree))
        return self._joined(tree)

    def _joined(self, tree: ast.expr, **known: Value) -> Value:
        """Any other expression, with its parts mended. Arithmetic and comparisons apply to each item of a list."""
        parts: list[Value] = []
        per_item = isinstance(tree, ast.BinOp | ast.Compare | ast.BoolOp | ast.UnaryOp)

        def mended(node: Any, name: str = "") -> Any:
            if isinstance(node, list):
                return [mended(each) for each in node]
            if isinstance(node, ast.keyword | ast.FormattedValue) or (name == "func" and hasattr(node, "value")):
                holder = copy(node)
                holder.value = mended(node.value)
                return holder
            if isinstance(node, ast.expr) and not isinstance(node, ast.Constant) and name != "func":
                parts.append(known.get(name) or self._value(node))
                return ast.parse(self._spelled(parts[-1], per_item), mode="eval").body
            return node

        whole = copy(tree)
        vars(whole).update((name, mended(child, name)) for name, child in ast.iter_fields(tree))
        lists = {each.over: each.item for each in parts if each.over and per_item}
        if len(lists) > 1:
            raise Unmendable("Add up each list before you calculate with it.")
        return Value(
            f"({ast.unparse(whole)})",
            NUMBER if known and all(fits(each.shape, NUMBER) for each in known.values()) else ANY,
            over=next(iter(lists), None),
            item=next(iter(lists.values()), None),
            calls=tuple(terms for each in parts for terms in each.calls),
            covers=frozenset().union(*(each.covers for each in parts)),
            whole=CALCULATED,
        )

    def _name(self, name: str) -> Value:
        if name in self._locals:
            return self._locals[name]
        if binding := self._outer.get(name):
            return Value(name, ANY if binding.opaque else shape_of(binding.value), words(name), label=name)
        if name in _ALWAYS_THERE:
            return Value(name)
        raise Unmendable(f"{name} is not defined.")

    def _field(self, base: ast.expr, name: str) -> Value:
        try:
            value = self._value(base)
        except Unmendable:
            if not isinstance(base, ast.Attribute):
                raise
            return self._field(base.value, name)
        return self._targets.field(value, name, self._calculates or self._question.asks_for_a_number)

    def _each(self, element: ast.expr, variable: str, listed: ast.expr, tests: list[ast.expr]) -> Value:
        items = self._value(listed)
        if items.is_unseen:
            return items.parts()[0]
        if items.over is None and items.shape.may_be("array"):
            items = items.part(Field((EACH,), items.shape.item, items.words))
        self._locals[variable] = items
        value = self._value(element)
        conditions = "".join(f" if {self._spelled(self._value(test), per_item=True)}" for test in tests)
        calls = value.calls or items.calls
        return replace(value, over=items.over + conditions, item=items.item, calls=calls) if items.over else value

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
        arguments = {
            alias: value
            for alias, parameter in terms.parameters.items()
            if (value := self._argument(terms, parameter, written.get(alias)))
        }
        if terms.is_arithmetic:
            arguments = {alias: self._targets.number(each, arguments.values()) for alias, each in arguments.items()}
        if terms.is_conversion and not terms.gives & self._asked and not terms.may_change_things:
            given = arguments[terms.required[0].alias]
            return given if given.calls else call(terms, arguments)  # nobody asked for that unit
        return call(terms, arguments)

    def _argument(self, terms: Terms, parameter: Parameter, tree: ast.expr | None) -> Value | None:
        value, problem = None, Unmendable(f"{terms.alias} needs its {parameter.alias}.")
        try:
            value = self._value(tree) if tree else None
        except Unmendable as error:
            problem = error
        if value and value.label in map(str, parameter.choices) and words(value.label) & self._question.words:
            return value
        if len(said := [each for each in parameter.choices if words(str(each)) & self._question.words]) == 1:
            return Value(repr(said[0]))
        if parameter not in terms.required:
            return self._option(parameter, value)
        if value and (parameter.choices or terms.is_arithmetic or self._stands(value, tree, terms, parameter)):
            return value
        if found := self.chains.to(terms, parameter, self._starts(tree)):
            return self._one_of(found)
        if value and parameter.is_quantity and not value.calls and fits(value.shape, NUMBER):
            return value  # the goal may give it in words
        raise problem

    def _option(self, parameter: Parameter, value: Value | None) -> Value | None:
        """An optional argument, but only where the goal speaks of it."""
        if "boolean" in parameter.shape.kinds:
            if not (parameter.own - words("include is has with use")) & self._question.words:
                return None
            return value if self._question.says("no|not|non|without|exclud\\w+|except") else Value("True")
        if value is None or not fits(value.shape, parameter.shape):
            return None
        is_said = words(value.label) & self._question.words or appears(value.label, self._given)
        return value if is_said or value.calls or value.source in self._outer else None

    def _stands(self, value: Value, tree: ast.expr | None, terms: Terms, parameter: Parameter) -> bool:
        """Whether an argument is taken as it is written, and not as a sign of where a chain should start."""
        if parameter.is_quantity and isinstance(tree, ast.Constant) and fits(value.shape, NUMBER):
            return appears(tree.value, self._given) or not self._question.mentions
        if (terms.alias, value.label) in self.chains.failed:
            return False
        if value.unseen and all(appears(each.value, self._given) for each in literals(tree)):
            return True
        if not fits(value.shape, parameter.shape):
            return False
        if isinstance(tree, ast.Constant):
            is_text = " " in value.label and value.label not in self._question.mentions
            looks_like_an_id = parameter.is_key or (any(map(str.isdigit, value.label)) and len(value.label) < 8)
            return is_text or not (looks_like_an_id or appears(tree.value, self._given))
        if not value.calls:
            return not (value.source in self._outer and value.shape.may_be("string"))
        if not all(appears(each.value, self._given) for each in literals(tree)):
            return False
        is_free = parameter.is_quantity or not value.words or len(terms.required) > 1
        return is_free or self.chains.link(value, terms, parameter) is not None

    def _starts(self, tree: ast.expr | None) -> list[Value]:
        """What the goal names that an argument may mean."""
        named = [self._name(n.id) for n in nodes([tree]) if isinstance(n, ast.Name) and n.id in self._outer]
        written, mentions = [str(each.value) for each in literals(tree)], self._question.mentions
        texts = [each for each in written if appears(each, self._given)]
        texts += [each for each in mentions if any(part.casefold() in each.casefold() for part in written)]
        return named or [
            Value(repr(text), Shape({"type": ["string", "integer"] if text.isdigit() else "string"}), label=text)
            for text in dict.fromkeys(texts) or mentions or self._question.plain_names
        ]


def _element(value: Value, index: ast.expr) -> Value:
    if value.is_unseen:
        return value.parts()[0]
    if not value.shape.may_be("array", "string"):
        return value
    shape = value.shape if isinstance(index, ast.Slice) else value.shape.item
    return replace(value, source=f"{value.source}[{ast.unparse(index)}]", shape=shape)
