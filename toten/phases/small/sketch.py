"""A small model's sketch, read as evidence: the tools, fields, literals and operations that it speaks of."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from toten.phases.small.terms import Terms
from toten.phases.small.words import GENERIC, NO_WORDS, words
from toten.plan.nodes import PlanError
from toten.plan.operations import FUNCTIONS
from toten.plan.parse import syntax_tree

_WANTED = "# Wanted: "
GRAMMAR = rf"""root ::= "{_WANTED}" [^\n]{{1,160}} "\n" ([a-z] [a-zA-Z0-9_]* " = " code "\n"){{0,4}} "answer = " code
code ::= [^\n]{{1,400}}"""

_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "/",
    ast.Gt: ">",
    ast.GtE: ">",
    ast.Lt: "<",
    ast.LtE: "<",
}
_AMOUNTS = words("full total sum amount")
_AGGREGATES = {"len": "len", "length": "len", "count": "len", "sum": "sum", "max": "max", "min": "min", "mean": "mean"}


class Named(str):
    """An argument that is no literal: a key of the context, a field or a tool."""


class Sketch:
    def __init__(self, text: str, tools: Mapping[str, Terms]) -> None:
        self.text = text
        self.wanted, _, self.code = text.strip().removeprefix(_WANTED).partition("\n")
        phrases = re.split(r" (?:of|in|for|at|on|that|where|who|with|from) |,", self.wanted)
        self.head = next(filter(None, (words(each) - GENERIC - _AMOUNTS for each in phrases)), NO_WORDS)
        """The words for what the model says that it wants."""
        self._tools = tools
        self.statements = _statements(self.code)
        nodes = [node for statement in self.statements for node in ast.walk(statement)]
        self.called = re.findall(r"(?<![\w.])(\w+)\(", self.code)
        self.tools = [name for name in self.called if name in tools and not tools[name].operator]
        self.calls_tools = any(name in tools for name in self.called)
        self.calls_only_builtins = {*self.called} <= FUNCTIONS.keys()
        self.fields = set(re.findall(r"(?:(?<=[a-z)\]])\.|\[[\"'])([A-Za-z_]\w*)", self.code))
        self.answer_fields = {name for statement in self.statements[-1:] for name in self._read(statement)}
        """The fields that it reads for the answer, and not for an argument."""
        self.literals = [node.value for node in nodes if isinstance(node, ast.Constant) and node.value is not None]
        self.passed = [each for node in nodes if isinstance(node, ast.Call) for each in self._passed(node)]
        """Each argument, with its tool and its parameter."""
        self.operations = {_OPERATORS[type(node)] for node in nodes if type(node) in _OPERATORS}
        self.operations |= {_AGGREGATES[name] for name in (*self.called, *self.fields) if name in _AGGREGATES}
        self.operations |= {sign for name in self.called if name in tools and (sign := tools[name].operator)}

    def __str__(self) -> str:
        return f"Wanted: {self.wanted}. The model's sketch: {self.code}"

    @staticmethod
    def of(wanted: str, code: str, tools: Mapping[str, Terms]) -> "Sketch":
        return Sketch(f"{_WANTED}{wanted}\n{code}", tools)

    def _read(self, node: ast.AST) -> Iterator[str]:
        match node:
            case ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str() as name)):
                yield name
            case ast.Call(ast.Name(name)) if name in self.tools:
                pass
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self._read(child)

    def _passed(self, call: ast.Call) -> Iterator[tuple[str, str, Any]]:
        if isinstance(call.func, ast.Name) and (terms := self._tools.get(call.func.id)):
            written = dict(zip(terms.parameters, call.args, strict=False))
            for keyword in call.keywords:
                free = (each.alias for each in terms.required if each.alias not in written)
                written[keyword.arg if keyword.arg in terms.parameters else next(free, "")] = keyword.value
            for alias, node in written.items():
                match node:
                    case ast.Name(name) | ast.Attribute(_, name) | ast.Call(ast.Name(name)):
                        yield terms.alias, alias, Named(name)
                    case _:
                        with suppress(ValueError, TypeError):
                            yield terms.alias, alias, ast.literal_eval(node)


def _statements(code: str) -> list[ast.stmt]:
    """As much of the code as is Python, once its ids are in quotes."""
    with_quoted_ids = re.sub(r"(?<=[(=])(\d+[A-Za-z-][\w-]*|0\d+)(?=[,)])", r'"\1"', code)
    for attempt in (with_quoted_ids, *re.findall(r"\w+\([^()]*\)", with_quoted_ids)[:1]):
        with suppress(PlanError):
            return syntax_tree(attempt).body
    return []
