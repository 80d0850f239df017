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
        self.tools: list[Terms] = []
        """The tools that the steps call."""
        self._tools = tools
        self._taken = {*taken, *tools, *FUNCTIONS, "answer", "question", "reply", "item"}
        self._names: dict[str, str] = {}
        self._may_fail: set[str] = set()

    @property
    def lines(self) -> list[str]:
        spelled = ((name, f"attempt({call})" if name in self._may_fail else call) for call, name in self._names.items())
        return [f"{name} = {call}" for name, call in spelled]

    def add(self, expression: str) -> str:
        """Add the steps that an expression needs, and return it in terms of them."""
        tree = ast.parse(expression, mode="eval").body
        self.tools += [self._tools[ast.unparse(call.func)] for call in self._calls(tree)]
        return ast.unparse(self.visit(tree))

    def look(self, needed: Iterable[str], rivals: Iterable[str]) -> None:
        """Add the steps for results that must be seen, and try beside them the rivals that take one more call."""
        for expression in needed:
            self.add(expression)
        own = len(self._names)
        sure = dict([*self._names.items()][:-1])
        for expression in dict.fromkeys(rivals):
            if len(self._names) < own + _MOST_RIVALS and self._is_one_more_call(expression, sure):
                self.add(expression)
        if len(self._names) > own:
            self._may_fail = {name for call, name in [*self._names.items()][own - 1 :] if not call.startswith("[")}

    def _is_one_more_call(self, expression: str, steps: Mapping[str, str]) -> bool:
        trial = Steps(self._tools, self._taken)
        trial._names = dict(steps)
        trial.add(expression)
        return len(trial._names) == len(steps) + 1 and not [*trial._names][-1].startswith("[")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        return self._step(node, self._tools[ast.unparse(node.func)].noun) if node in self._calls(node) else node

    def visit_ListComp(self, node: ast.ListComp) -> ast.AST:
        loop = node.generators[0]
        loop.iter = self.visit(loop.iter)
        calls = self._calls(node.elt)
        element, innermost = ast.unparse(node.elt), ast.unparse(calls[-1]) if calls else ""
        if not calls or len(_ITEM.findall(element)) != len(_ITEM.findall(innermost)) * element.count(innermost):
            return node
        results = self._step(ast.ListComp(calls[-1], [loop]), f"{self._tools[ast.unparse(calls[-1].func)].noun}s")
        if (rest := element.replace(innermost, "item")) == "item":
            return results
        return ast.parse(self.add(f"[{rest} for item in {results.id}]"), mode="eval").body

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node

    def _calls(self, tree: ast.AST) -> list[ast.Call]:
        """The calls of tools, the outermost first."""
        calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
        return [call for call in calls if isinstance(call.func, ast.Name) and call.func.id in self._tools]

    def _step(self, node: ast.expr, noun: str) -> ast.Name:
        source = ast.unparse(node)
        if source not in self._names:
            candidates = (f"{noun}_{number}" if number else noun for number in count())
            self._names[source] = next(name for name in candidates if name not in self._taken and not iskeyword(name))
            self._taken.add(self._names[source])
        return ast.Name(self._names[source])
