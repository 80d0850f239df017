"""Reads a sketch, and puts the habits of a small model into plain forms."""

import ast
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from toten.phases.small.terms import Terms
from toten.phases.small.words import GENERIC, Question, words
from toten.plan.nodes import PlanError
from toten.plan.parse import syntax_tree

_OPERATORS: dict[type[ast.operator], str] = {
    ast.Add: "add|added|plus|sum|combined|together",
    ast.Sub: "subtract|minus|difference|than",
    ast.Mult: "multiply|multiplied|times",
    ast.Div: "divide|divided|ratio|per",
}
_AMOUNTS = words("total sum amount count average")


class Unmendable(ValueError):
    """The sketch asks for something that the tools do not give."""


def expressions(code: str, question: Question, tools: Mapping[str, Terms]) -> list[ast.expr]:
    """An expression for each statement that no other uses, with the answer last."""
    body, idioms = _statements(code), _Idioms(question, tools)
    used = {node.id for node in nodes(body) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    others: list[ast.expr] = []
    answers: list[ast.expr] = []
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], tree) if name in used and statement is not body[-1]:
                idioms.steps[name] = idioms.visit(tree)
            case ast.Assign([ast.Name("answer")], tree):
                answers.append(idioms.visit(tree))
            case ast.Assign(_, tree) | ast.Expr(tree):
                others.append(idioms.visit(tree))
            case _:
                raise Unmendable("Write only assignments.")
    return [*others, *([ast.Tuple(answers)] if answers[1:] else answers)]


def as_wanted(wanted: str, trees: list[ast.expr], question: Question, tools: Mapping[str, Terms]) -> ast.expr | None:
    """The one field or look-up that the model said it wanted, if its code then went for something else."""
    first, second, *_ = (words(part) - GENERIC for part in (*re.split(r" (?:of|in|for|at|that|where) |,", wanted), ""))
    head = first - _AMOUNTS
    called = [tools[name] for name in identifiers(trees) if name in tools]
    if trees and (not called or (question.words | head) & (called[0].names | called[0].described) - GENERIC):
        return None
    if not (head or second) or any(each.is_arithmetic or head & each.names for each in called):
        return None
    look_ups = [each for each in tools.values() if not (each.may_change_things or each.is_arithmetic)]
    found: list[ast.expr] = [
        ast.Attribute(_call(terms.alias), part.path[-1])
        for terms in look_ups
        for part in terms.fields
        if part.path and head and head <= part.words
    ]
    found = found or [_call(each.alias) for each in look_ups if (head or second) <= each.subject]
    found = found or [_call(each.alias) for each in look_ups if head and head <= each.described]
    return found[0] if len(found) == 1 else None


def nodes(trees: Iterable[ast.AST | None]) -> list[ast.AST]:
    return [node for tree in trees if tree for node in ast.walk(tree)]


def identifiers(trees: Iterable[ast.AST]) -> list[str]:
    return [
        n.id if isinstance(n, ast.Name) else n.attr for n in nodes(trees) if isinstance(n, ast.Name | ast.Attribute)
    ]


def literals(tree: ast.expr | None) -> list[ast.Constant]:
    """The literals that an expression passes to calls, or that it is."""
    calls = [node for node in nodes([tree]) if isinstance(node, ast.Call)]
    passed = [tree, *(a for each in calls for a in (*each.args, *(keyword.value for keyword in each.keywords)))]
    return [node for node in passed if isinstance(node, ast.Constant)]


def _statements(code: str) -> list[ast.stmt]:
    with_quoted_ids = re.sub(r"(?<=[(=])(\d+[A-Za-z-][\w-]*|0\d+)(?=[,)])", r'"\1"', code)
    first_call = re.findall(r"\w+\([^()]*\)", with_quoted_ids)[:1]
    for attempt in (code, with_quoted_ids, *first_call):
        with suppress(PlanError):
            if body := syntax_tree(attempt).body:
                return body
    raise Unmendable("That is not valid Python.")


def _call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(function), list(arguments), [])


class _Idioms(ast.NodeTransformer):
    def __init__(self, question: Question, tools: Mapping[str, Terms]) -> None:
        self.steps: dict[str, ast.expr] = {}
        self._question = question
        self._tools = tools

    def visit(self, node: ast.AST) -> ast.expr:
        match tree := self.generic_visit(node):
            case ast.Name(name, ast.Load()) if name in self.steps:
                return self.steps[name]
            case ast.Call(ast.Attribute(items, "count" | "size" | "length"), []):
                return _call("len", items)
            case ast.Call(ast.Attribute(items, "sum" | "max" | "min" | "mean" as name), []):
                return _call(name, items)
            case ast.Call(ast.Attribute(items, "sum"), [ast.Lambda(ast.arguments(_, [variable]), body)]):
                return _call("sum", ast.GeneratorExp(body, [ast.comprehension(ast.Name(variable.arg), items, [], 0)]))
            case ast.BinOp(ast.Call(ast.Name("sum"), [items]), ast.Div(), ast.Call(ast.Name("len"))):
                return _call("mean", items)
            case ast.Call(ast.Name(name), [left, right], []) if operator := self._other_operator(name):
                return ast.BinOp(left, operator, right)
            case ast.IfExp(test, then, otherwise) if self._question.says(r"(which|who)\b.* or"):
                return ast.IfExp(test, [*literals(then), then][0], [*literals(otherwise), otherwise][0])
        return tree  # type: ignore[return-value]

    def _other_operator(self, name: str) -> ast.operator | None:
        """The one operation that the goal speaks of, if this is a tool that does another."""
        if name not in self._tools or not self._tools[name].is_arithmetic:
            return None
        said = [operator for operator, cue in _OPERATORS.items() if self._question.says(cue)]
        does = [operator for operator, cue in _OPERATORS.items() if words(name) & words(cue)]
        return said[0]() if len(said) == len(does) == 1 and said != does else None
