"""Python's syntax tree as the few nodes that a plan has, with names resolved and calls bound to their tools."""

import ast
import difflib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any

from toten.plan import nodes as n
from toten.plan.nodes import Node, PlanError, Reach
from toten.plan.operations import CONSTANTS, FUNCTIONS, METHODS
from toten.tools.tool import Tool
from toten.trace.plain import MAX_INT_BITS

MAX_NESTING = 100
UNKNOWN = n.Local("?")
"""In place of what could not be read."""

_MODULES = {name.partition(".")[0] for name in FUNCTIONS if "." in name}
_STOPS: dict[str, Callable[[Any], bool]] = {"any": bool, "all": lambda value: not value, "next": lambda _: True}
_OF_SETS = {"Sub", "BitAnd", "BitOr", "BitXor", "Eq", "NotEq", "Lt", "LtE", "Gt", "GtE"}
_CONVERSIONS = {ord("s"): "str", ord("r"): "repr", ord("a"): "ascii"}
_TYPES = {"str", "int", "float", "bool", "list", "tuple", "set", "dict"}


@dataclass(frozen=True)
class Vocabulary:
    """What a plan can call besides the builtins: tools by alias, and forms of work for a model, such as `ask`."""

    tools: Mapping[str, Tool]
    forms: Mapping[str, Reach]

    def tool(self, name: str) -> Tool | None:
        """A tool by its alias, or by its own name where a plan can spell that, as in `files.read(...)`."""
        return self.tools.get(name) or self._by_name.get(name)

    @cached_property
    def _by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools.values()}


def target_of(target: ast.expr, depth: int = 0) -> n.Target:
    match target:
        case ast.Name(name):
            return name
        case ast.Tuple(parts) | ast.List(parts) if parts and depth < MAX_NESTING:
            return tuple(target_of(part, depth + 1) for part in parts)
    raise PlanError("only names can be assigned; build a new value instead, as in `{**old, 'key': value}`")


def choices(wrong: str, valid: Collection[str], what: str) -> str:
    """What would be valid in place of a wrong name, the likeliest first."""
    near = difflib.get_close_matches(wrong[:100], list(valid)[:2000], n=5)
    listed = list(dict.fromkeys([*near, *list(valid)[:30]]))
    return (
        f"the {what} are {', '.join(listed)}{', …' * (len(listed) < len(valid))}" if valid else f"there are no {what}"
    )


class Expressions:
    """Reads the expressions of one plan, in order."""

    def __init__(self, vocabulary: Vocabulary, outer: set[str]) -> None:
        self.vocabulary = vocabulary
        self.outer = outer
        self.assigned: dict[str, int] = {}
        self._locals: list[str] = []
        self._references: list[n.Reference] = []
        self._problems: list[str] = []
        self._depth = self._count = self._troubles = 0

    def read(self, tree: ast.expr) -> tuple[Node, set[int], list[str]]:
        """The node, the steps that it uses, and its problems."""
        self._references, self._problems, self._count = [], [], 0
        node = self._node(tree)
        return node, {each.step for each in self._references if each.step}, list(dict.fromkeys(self._problems))

    def _node(self, tree: ast.expr) -> Node:
        self._depth += 1
        try:
            if self._depth > MAX_NESTING:
                raise PlanError(f"it is nested more than {MAX_NESTING} deep; split it into steps")
            return self._convert(tree)
        except PlanError as error:
            self._problems += error.problems
            self._troubles += 1
            return UNKNOWN
        finally:
            self._depth -= 1

    def _nodes(self, trees: Iterable[ast.expr]) -> list[Node]:
        return [self._node(tree) for tree in trees]

    def _number(self) -> int:
        self._count += 1
        return self._count

    def _convert(self, tree: ast.expr) -> Node:
        match tree:
            case ast.Name(name):
                return self._name(name)
            case ast.Call():
                return self._call(tree)
            case ast.Constant(value) if value is None or isinstance(value, str | int | float):
                if isinstance(value, int) and value.bit_length() > MAX_INT_BITS:
                    raise PlanError("the number is too large")
                return n.Constant(value)
            case ast.Attribute(base, name):
                if (dotted := self._dotted(tree)) in CONSTANTS:
                    return n.Constant(CONSTANTS[dotted])
                return n.Apply("a.b", [self._node(base), n.Constant(name)])
            case ast.Subscript(base, ast.Slice(lower, upper, step)):
                return n.Apply("a[b:c]", self._nodes([base, *(e or ast.Constant(None) for e in (lower, upper, step))]))
            case ast.Subscript(base, key):
                return n.Apply("a[b]", self._nodes([base, key]))
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.MatMult):
                return _binary(type(operator).__name__, self._nodes([left, right]))
            case ast.UnaryOp(sign, operand):
                return n.Apply(type(sign).__name__, [self._node(operand)])
            case ast.BoolOp(word, conditions):
                return n.Logic(isinstance(word, ast.Or), self._nodes(conditions))
            case ast.Compare(first, operators, rest):
                return self._comparison([type(each).__name__ for each in operators], [first, *rest])
            case ast.IfExp(test, then, otherwise):
                return n.Choice(*self._nodes([test, then, otherwise]))
            case ast.List(items):
                return self._list(items)
            case ast.Tuple(items) | ast.Set(items):
                return n.Apply(type(tree).__name__.lower(), [self._list(items)])
            case ast.Dict(keys, values):
                return self._dict(keys, values)
            case ast.JoinedStr(parts):
                return n.Apply("f''", self._nodes(parts))
            case ast.FormattedValue(value, conversion, spec):
                shown = self._node(value)
                if conversion != -1:
                    shown = n.Apply(_CONVERSIONS[conversion], [shown])
                return n.Apply("format", [shown, self._node(spec)] if spec else [shown])
            case ast.ListComp(element, loops) | ast.GeneratorExp(element, loops):
                return self._comprehension(element, loops)
            case ast.SetComp(element, loops):
                return n.Apply("set", [self._comprehension(element, loops)])
            case ast.DictComp(key, value, loops):
                return n.Apply("dict", [self._comprehension(ast.List([key, value]), loops)])
            case ast.Await(value):
                return self._node(value)
            case ast.Lambda():
                raise PlanError("a lambda can only be the key of min, max or sorted, or be given to map or filter")
        raise PlanError(f"a plan has no {type(tree).__name__} expression")

    def _is_bound(self, name: str) -> bool:
        return name in self._locals or name in self.assigned or name in self.outer

    def _name(self, name: str) -> Node:
        if name in self._locals:
            return n.Local(name)
        if name in self.assigned or name in self.outer:
            self._references.append(n.Reference(name, self.assigned.get(name)))
            return self._references[-1]
        if name in CONSTANTS:
            return n.Constant(CONSTANTS[name])
        if name in self.vocabulary.tools:
            raise PlanError(f"{name} is a tool; call it as {name}({self.vocabulary.tools[name].spell_parameters()})")
        valid = self._choices(name, lambda: [*self.assigned, *sorted(self.outer)], "names so far")
        raise PlanError(f'unknown name "{name}"; {valid}. Text goes in quotes')

    def _choices(self, wrong: str, valid: Callable[[], Collection[str]], what: str) -> str:
        # Only the first few problems reach the planner, and hints are slow to find.
        return choices(wrong, valid(), what) if self._troubles < 20 else "see above"

    def _dotted(self, tree: ast.expr) -> str:
        """`a.b.c` as text, unless `a` is one of the plan's values."""
        parts: list[str] = []
        while isinstance(tree, ast.Attribute):
            parts.append(tree.attr)
            tree = tree.value
        if not isinstance(tree, ast.Name) or (parts and self._is_bound(tree.id)):
            return ""
        return ".".join([tree.id, *reversed(parts)])

    def _comparison(self, operators: Sequence[str], trees: Sequence[ast.expr]) -> Node:
        if len(operators) == 1:
            return _binary(operators[0], self._nodes(trees))
        levels = 3 * len(trees)  # what the chain becomes is that deep
        self._depth += levels
        operands = self._nodes(trees)
        self._depth -= levels
        if self._depth + levels >= MAX_NESTING:
            raise PlanError("the chain of comparisons is too long; join several with `and`")
        # Each operand is evaluated once, and only if the comparisons before it hold.
        held = [n.Local(f"<{self._number()}>") for _ in operands]
        tests = list(map(_binary, operators, pairwise(held), pairwise(operands)))
        chain: Node = self._let(held[-1], operands[-1], tests[-1])
        for position in range(len(operands) - 2, 0, -1):
            chain = self._let(held[position], operands[position], n.Logic(False, [tests[position - 1], chain]))
        return self._let(held[0], operands[0], chain)

    def _let(self, local: n.Local, value: Node, body: Node) -> Node:
        each = n.Each(local.name, n.Apply("[a]", [value]), None, body, self._number())
        return n.Apply("a[b]", [each, n.Constant(0)])

    def _list(self, items: Sequence[ast.expr]) -> Node:
        if not any(isinstance(item, ast.Starred) for item in items):
            return n.Apply("[a]", self._nodes(items))
        parts = (item.value if isinstance(item, ast.Starred) else ast.List([item]) for item in items)
        return n.Apply("[*a]", self._nodes(parts))

    def _dict(self, keys: Sequence[ast.expr | None], values: Sequence[ast.expr]) -> Node:
        parts: list[Node] = []
        for spread, run in groupby(zip(keys, values, strict=True), lambda pair: pair[0] is None):
            flat = self._nodes(part for pair in run for part in pair if part)
            parts += flat if spread else [n.Apply("{a: b}", flat)]
        return parts[0] if len(parts) == 1 and None not in keys else n.Apply("{**a}", parts)

    def _comprehension(self, element: ast.expr, loops: Sequence[ast.comprehension]) -> Node:
        loop, *inner = loops
        body = ast.ListComp(element, inner) if inner else element
        test = ast.BoolOp(ast.And(), loop.ifs) if loop.ifs else None
        return self._each(target_of(loop.target), loop.iter, test, body, flatten=bool(inner))

    def _each(
        self, target: n.Target, items: ast.expr, test: ast.expr | None, element: ast.expr, flatten: bool = False
    ) -> Node:
        source, outside = self._node(items), len(self._locals)
        self._locals += n.names_in(target)
        each = n.Each(target, source, self._node(test) if test else None, self._node(element), self._number(), flatten)
        del self._locals[outside:]
        return each

    def _call(self, call: ast.Call) -> Node:
        name, tools = self._dotted(call.func), self.vocabulary.tools
        if tool := self.vocabulary.tool(name):
            return self._tool_call(tool, call)
        if name in self.vocabulary.forms:
            return self._delegate(name, call)
        if name in ("attempt", "again"):
            return self._wrapped(name, call)
        if rewritten := self._with_function(name, call):
            return rewritten
        if name in FUNCTIONS:
            return self._apply(name, call.args, call.keywords)
        if isinstance(call.func, ast.Attribute) and name.partition(".")[0] not in _MODULES:
            if f".{call.func.attr}" in METHODS:
                receiver = [] if name.partition(".")[0] in _TYPES else [call.func.value]
                return self._apply(f".{call.func.attr}", [*receiver, *call.args], call.keywords)
            if not name:
                valid = self._choices(call.func.attr, lambda: [method[1:] for method in METHODS], "methods")
                raise PlanError(f'unknown method "{call.func.attr}"; values never change in place, and {valid}')
        self._nodes(keyword.value for keyword in call.keywords)
        raise PlanError(f'unknown tool "{name}"; {self._choices(name, lambda: tools, "tools")}')

    def _apply(self, name: str, args: Sequence[ast.expr], keywords: Sequence[ast.keyword]) -> Node:
        if any(keyword.arg is None for keyword in keywords):
            raise PlanError(f"{name.lstrip('.')} cannot take ** arguments")
        spread = any(isinstance(each, ast.Starred) for each in args)
        arguments = [self._list(args)] if spread else self._nodes(args)
        if name in _STOPS and args and isinstance(args[0], ast.GeneratorExp | ast.Call):  # `map` and `filter` are lazy
            loop = arguments[0]
            while isinstance(loop, n.Each):
                loop.until, loop = _STOPS[name], loop.element if loop.flatten else UNKNOWN
        return n.Apply(name, arguments, {str(each.arg): self._node(each.value) for each in keywords}, spread)

    def _with_function(self, name: str, call: ast.Call) -> Node | None:
        """A builtin that takes a function, as a loop. So functions are never values, and a key may call a tool."""
        key = next((keyword.value for keyword in call.keywords if keyword.arg == "key"), None)
        match name, call.args:
            case "isinstance", [value, kinds]:
                names = [self._dotted(kind) for kind in (kinds.elts if isinstance(kinds, ast.Tuple) else [kinds])]
                if not _TYPES.issuperset(names):
                    raise PlanError(f"isinstance knows {', '.join(sorted(_TYPES))}")
                return n.Apply("isinstance()", [self._node(value), *map(n.Constant, names)])
            case "map", [function, items]:
                variable, body = self._function(function)
                return self._each(variable, items, None, body)
            case "filter", [function, items]:
                variable, body = self._function(function)
                return self._each(variable, items, body, ast.Name(variable))
            case (("map" | "filter"), _):
                raise PlanError(f"{name} takes a function and one list; for more, write a comprehension over zip(...)")
            case "next", [ast.Call(ast.Name("iter"), [items]), *default]:
                return self._apply(name, [items, *default], call.keywords)
            case (("min" | "max" | "sorted"), [first, *others]) if key:
                variable, body = self._function(key)
                items = ast.List(call.args) if others else first
                pairs = self._each(variable, items, None, ast.List([body, ast.Name(variable)]))
                options = {str(each.arg): self._node(each.value) for each in call.keywords if each.arg != "key"}
                return n.Apply(f"{name}(key)", [pairs], options)
        return None

    def _function(self, function: ast.expr) -> tuple[str, ast.expr]:
        if isinstance(function, ast.Lambda):
            if len(function.args.args) != 1:
                raise PlanError("a lambda here takes exactly one argument")
            return function.args.args[0].arg, function.body
        item = ast.Name(f"<{self._number()}>")
        is_none = isinstance(function, ast.Constant) and function.value is None
        return item.id, item if is_none else ast.Call(function, [item], [])

    def _wrapped(self, name: str, call: ast.Call) -> Node:
        if len(call.args) != 1 or call.keywords:
            raise PlanError(f"{name} takes one call, as in {name}(tool(argument=value))")
        before = len(self._references)
        inner = self._node(call.args[0])
        if name == "attempt":
            return n.Attempt(inner, self._references[before:])
        repeated = inner.inner if isinstance(inner, n.Attempt) else inner
        if isinstance(repeated, n.Call):
            repeated.again = True
        elif repeated is not UNKNOWN:
            raise PlanError("again goes directly around one tool call")
        return inner

    def _delegate(self, form: str, call: ast.Call) -> Node:
        keywords = sorted(call.keywords, key=lambda keyword: keyword.arg not in ("instruction", "prompt", "question"))
        given = [*call.args, *(keyword.value for keyword in keywords)]
        if not given:
            raise PlanError(f'{form} needs its text, as in {form}("...")')
        arguments = {"instruction": self._node(given[0]), "inputs": self._list(given[1:])}
        return n.Delegate(self._number(), arguments, form, self.vocabulary.forms[form])

    def _tool_call(self, tool: Tool, call: ast.Call) -> Node:
        names = tool.parameter_names
        if any(isinstance(each, ast.Starred) for each in call.args):
            raise PlanError(f"a tool cannot take * arguments; write {tool.name}({tool.spell_parameters()})")
        if len(call.args) > len(names):
            raise PlanError(f"{tool.name} got too many arguments; it takes {tool.spell_parameters() or 'none'}")
        arguments = dict(zip(names.values(), self._nodes(call.args), strict=False))
        spreads: list[Node] = []
        for keyword in call.keywords:
            if keyword.arg is None:
                spreads.append(self._node(keyword.value))
                continue
            name = names.get(keyword.arg, keyword.arg)
            if name in arguments:
                raise PlanError(f'{tool.name} got the argument "{name}" twice')
            arguments[name] = self._node(keyword.value)
        self._problems += tool.naming_problems(arguments, complete=not spreads)
        return n.Call(self._number(), arguments, tool, n.Apply("{**a}", spreads) if spreads else None)


def _binary(operator: str, operands: Sequence[Node], written: Sequence[Node] = ()) -> Node:
    """`record.keys()` is a list to a plan, but a set to Python's operators. The list beside it may be keys too."""
    has_keys = any(isinstance(each, n.Apply) and each.operation == ".keys" for each in written or operands)
    if has_keys and operator in _OF_SETS:
        operands = [n.Apply("as keys", [each]) for each in operands]
    return n.Apply(operator, operands)
