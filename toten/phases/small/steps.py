"""Writes nested calls out as the steps of a plan, one call each."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from keyword import iskeyword

from toten.phases.small.terms import Terms
from toten.plan.operations import FUNCTIONS
from toten.trace.state import Step

_ITEM = re.compile(r"(?<![\w.])item\b(?!=)")


class Steps(ast.NodeTransformer):
    """A call that an earlier step has made is not made again: its name stands in its place."""

    def __init__(self, tools: Mapping[str, Terms], taken: Collection[str], earlier: Iterable[Step]) -> None:
        self.lines: list[str] = []
        self._tools = tools
        self._taken = {*taken, *tools, *FUNCTIONS, "answer", "question", "item"}
        self._names = {step.source.partition(" = ")[2]: step.name for step in earlier if step.status == "finished"}

    def add(self, expression: str) -> str:
        """Add the steps that an expression needs, and return it in terms of them."""
        return ast.unparse(self.visit(ast.parse(expression, mode="eval").body))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if self._is_tool(node):
            return self._step(node, self._tools[ast.unparse(node.func)].noun)
        return self._step(node, "reply") if isinstance(node.func, ast.Name) and node.func.id == "ask" else node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        loop = node.generators[0]
        loop.iter = self.visit(loop.iter)
        calls = [each for each in ast.walk(node.elt) if isinstance(each, ast.Call) and self._is_tool(each)]
        element, innermost = ast.unparse(node.elt), ast.unparse(calls[-1]) if calls else ""
        if not calls or len(_ITEM.findall(element)) != len(_ITEM.findall(innermost)) * element.count(innermost):
            return node
        results = self._step(ast.ListComp(calls[-1], [loop]), f"{self._tools[ast.unparse(calls[-1].func)].noun}s")
        rest = element.replace(innermost, "item")
        return (
            results if rest == "item" else ast.parse(self.add(f"[{rest} for item in {results.id}]"), mode="eval").body
        )

    def _is_tool(self, node: ast.Call) -> bool:
        return isinstance(node.func, ast.Name) and node.func.id in self._tools

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        node.test = self.visit(node.test)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values[0] = self.visit(node.values[0])
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node

    def _step(self, node: ast.expr, noun: str) -> ast.Name:
        source = ast.unparse(node)
        if source not in self._names:
            candidates = (f"{noun}_{number}" if number else noun for number in count())
            name = self._names[source] = next(n for n in candidates if n not in self._taken and not iskeyword(n))
            self._taken.add(name)
            self.lines.append(f"{name} = {source}")
        return ast.Name(self._names[source])
