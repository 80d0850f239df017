"""Evaluates expressions that make no calls."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from toten.errors import describe
from toten.plan import nodes as n
from toten.plan.budget import Budget
from toten.plan.operations import OPERATIONS, elements
from toten.run.given import Binding
from toten.run.stops import Paused
from toten.tools.gate import Lost

Scope = dict[str, Any]
_PYTHONS_OWN = (ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError)


class EvaluationError(Exception):
    """An expression failed, as it would have in Python."""


def apply(node: n.Apply, args: list[Any], keywords: dict[str, Any], budget: Budget) -> Any:
    """The node's operation on the values of its parts."""
    try:
        return OPERATIONS[node.operation].apply(budget, args[0] if node.spread else args, keywords)
    except _PYTHONS_OWN as error:
        raise EvaluationError(describe(error)[:1000]) from None


def items_of(value: Any, budget: Budget | None = None) -> Collection[Any]:
    """What a loop over the value yields, charged to the budget."""
    try:
        items = elements(value)
    except TypeError as error:
        raise EvaluationError(describe(error)) from None
    if budget:
        budget.spend(len(items))
    return items


def bind(target: n.Target, value: Any) -> Scope:
    """The names that an assignment or a loop gives to a value or to its parts."""
    if isinstance(target, str):
        return {target: value}
    if not target:
        return {}
    parts = items_of(value)
    if len(parts) != len(target):
        raise EvaluationError(f"ValueError: cannot unpack {len(parts)} values into {len(target)} names")
    return {name: part for inner, item in zip(target, parts, strict=True) for name, part in bind(inner, item).items()}


class Pure:
    """`look_up` gives what a name from outside the expression stands for."""

    def __init__(self, look_up: Callable[[n.Reference], Binding], budget: Budget) -> None:
        self._look_up, self.budget = look_up, budget
        self._seen: set[str] = set()

    def values(self, nodes: Iterable[n.Node], scope: Scope) -> tuple[list[Any], frozenset[str]]:
        """The nodes' values, and the calls that those came from."""
        self._seen.clear()
        return [self.value(node, scope) for node in nodes], frozenset(self._seen)

    def value(self, node: n.Node, scope: Scope) -> Any:
        match node:
            case n.Constant():
                return node.value
            case n.Local():
                return scope[node.name]
            case n.Apply():
                self.budget.spend(1)
                args = [self.value(each, scope) for each in node.arguments]
                keywords = node.keywords and {name: self.value(each, scope) for name, each in node.keywords.items()}
                return apply(node, args, keywords, self.budget)
            case n.Reference():
                binding = self._look_up(node)
                if isinstance(binding.value, Lost):
                    raise Paused([binding.value.pending])
                self._seen.update(binding.sources)
                return binding.value
            case n.Choice():
                return self.value(node.then if self.value(node.test, scope) else node.otherwise, scope)
            case n.Logic():
                for operand in node.operands:
                    self.budget.spend(1)
                    if bool(value := self.value(operand, scope)) == node.stops_at:
                        break
                return value
            case n.Each():
                self.budget.weigh(made := self._each(node, scope))
                return made
            case n.Attempt():
                try:
                    return self.value(node.inner, scope)
                except EvaluationError:
                    return None
        raise AssertionError(node)

    def _each(self, node: n.Each, scope: Scope) -> list[Any]:
        made: list[Any] = []
        for item in items_of(self.value(node.items, scope), self.budget):
            inner = scope | bind(node.target, item)
            if node.test is None or self.value(node.test, inner):
                value = self.value(node.element, inner)
                made += value if node.flatten else [value]
                if node.ends_with(made):
                    break
        return made
