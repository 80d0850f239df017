"""Writes nested calls out as the steps of a plan, one call each."""

import ast
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from keyword import iskeyword

from toten.phases.small.terms import Terms
from toten.plan.operations import FUNCTIONS
from toten.trace.state import Step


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
        if isinstance(node.func, ast.Name) and node.func.id in self._tools:
            return self._step(node, self._tools[node.func.id].noun)
        return self._step(node, "reply") if isinstance(node.func, ast.Name) and node.func.id == "ask" else node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        node.generators[0].iter = self.visit(node.generators[0].iter)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        node.test = self.visit(node.test)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values[0] = self.visit(node.values[0])
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node

    def _step(self, node: ast.Call, noun: str) -> ast.Name:
        source = ast.unparse(node)
        if source not in self._names:
            candidates = (f"{noun}_{number}" if number else noun for number in count())
            name = self._names[source] = next(n for n in candidates if n not in self._taken and not iskeyword(n))
            self._taken.add(name)
            self.lines.append(f"{name} = {source}")
        return ast.Name(self._names[source])
