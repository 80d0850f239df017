"""Writes nested calls out as the steps of a plan, one call each."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import count
from keyword import iskeyword

from toten.phases.small.terms import Terms
from toten.plan.operations import FUNCTIONS

_MOST_RIVALS = 3
_ITEM = re.compile(r"(?<![\w.])item\b(?!=)")


class Steps(ast.NodeTransformer):
    """A call that is written twice is made once. No step gets a name that is `taken`."""

    def __init__(self, tools: Mapping[str, Terms], taken: Collection[str]) -> None:
        self.lines: list[str] = []
        self.tools: list[Terms] = []
        """The tools that the steps call."""
        self._tools = tools
        self._taken = {*taken, *tools, *FUNCTIONS, "answer", "question", "item"}
        self._names: dict[str, str] = {}

    def add(self, expression: str) -> str:
        """Add the steps that an expression needs, and return it in terms of them."""
        tree = ast.parse(expression, mode="eval").body
        self.tools += [self._tools[ast.unparse(n.func)] for n in ast.walk(tree) if isinstance(n, ast.Call) and self._is_tool(n)]
        return ast.unparse(self.visit(tree))

    def look(self, needed: Iterable[str], rivals: Iterable[str]) -> None:
        """Add the steps for results that must be seen, and try those rivals that take one more call each."""
        for expression in needed:
            self.add(expression)
        sure = len(self.lines) - 1
        for expression in dict.fromkeys(rivals):
            trial = Steps(self._tools, self._taken)
            trial._names = dict(self._names)
            trial.add(expression)
            if len(trial.lines) == 1 and len(self.lines) <= sure + _MOST_RIVALS and " for " not in trial.lines[0]:
                self.add(expression)
        for at in range(sure, len(self.lines)) if self.lines[sure + 1 :] else ():
            name, _, source = self.lines[at].partition(" = ")
            self.lines[at] = self.lines[at] if source.startswith("[") else f"{name} = attempt({source})"

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return self._step(node, self._tools[ast.unparse(node.func)].noun) if self._is_tool(node) else node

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
