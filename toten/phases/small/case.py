"""An answer that is to be judged, with the steps and calls that it comes from."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toten.phases.small.question import Question
from toten.phases.small.terms import Terms, vocabulary
from toten.phases.small.words import NO_WORDS, Words, alike, words
from toten.plan.parse import syntax_tree
from toten.run.run import Run
from toten.tools.tool import Tool
from toten.trace.state import Call, Step


@dataclass
class Case:
    run: Run
    toolset: Mapping[str, Tool]
    answer: Any

    @cached_property
    def tools(self) -> dict[str, Terms]:
        """By the names under which calls are recorded."""
        return {tool.name: Terms(alias, tool) for alias, tool in self.toolset.items()}

    @cached_property
    def question(self) -> Question:
        return Question(self.run.state.goal, vocabulary(self.tools))

    @cached_property
    def expression(self) -> list[ast.AST]:
        """The nodes of the answer's expression."""
        return _nodes(str(self.run.current.plan and self.run.current.plan.answer))

    @cached_property
    def steps(self) -> list[Step]:
        """The steps that the answer uses, and those that may have had an effect."""
        return self._steps_for({"answer", *_names(self.expression)})

    def words_of(self, part: ast.AST) -> Words:
        """The words of the fields and literals that a part of the code comes from."""
        nodes = list(ast.walk(part))
        steps = self._steps_for(_names(nodes))
        return words(_spelled([*nodes, *(node for step in steps for node in _nodes(step.source))]))

    def _steps_for(self, names: set[str]) -> list[Step]:
        needed, found = set(names), []
        for iteration in reversed([*self.run.earlier, self.run.current]):
            for step in reversed([step for step in iteration.steps if step.status == "finished"]):
                acts = any(self.tools[call.tool].may_change_things for call in step.calls if call.tool in self.tools)
                if acts or needed & set(step.name.split(", ")):
                    needed |= _names(_nodes(step.source))
                    found.append(step)
        return found[::-1]

    @cached_property
    def code(self) -> list[ast.AST]:
        """The nodes of those steps and of the answer."""
        return [*(node for step in self.steps for node in _nodes(step.source)), *self.expression]

    @cached_property
    def calls(self) -> list[Call]:
        return [call for step in self.steps for call in step.calls if call.tool in self.tools]

    @cached_property
    def used(self) -> list[Terms]:
        return [self.tools[call.tool] for call in self.calls]

    @cached_property
    def spelled(self) -> str:
        """The fields and literals in the code, without the names that the planner chose."""
        return _spelled(self.code)

    @cached_property
    def fields(self) -> Words:
        """The words of every field that the results have."""
        return NO_WORDS.union(*(words(key) for call in self.calls for key in keys(call.result)))

    @cached_property
    def unexplained(self) -> Words:
        """The goal's words that are in none of the tools, fields and literals that the answer comes from."""
        covered = words(" ".join([self.spelled, *keys(self.answer)]))
        for terms in self.used:
            described = terms.described.union(*(each.described for each in terms.parameters.values()))
            covered = covered.union(
                terms.subject, described - self.fields, *(p.about for p in terms.parameters.values())
            )
        return self.question.words - alike(self.question.words, covered)

    def has(self, *functions: str) -> bool:
        return not _names(self.code).isdisjoint(functions)


def keys(value: Any) -> Iterator[str]:
    """The names of a value's fields, at any depth. The first item of a list stands for all."""
    for key, part in value.items() if isinstance(value, dict) else ():
        yield from (key, *keys(part))
    if isinstance(value, list) and value:
        yield from keys(value[0])


def _nodes(source: str) -> list[ast.AST]:
    return list(ast.walk(syntax_tree(source)))


def _spelled(nodes: list[ast.AST]) -> str:
    fields = [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return " ".join([*fields, *(str(node.value) for node in nodes if isinstance(node, ast.Constant))])


def _names(nodes: list[ast.AST]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
