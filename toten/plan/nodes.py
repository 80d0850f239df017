"""A parsed plan. Every name in it is resolved, and every operation is one that `operations.py` lists."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from toten.declared import Schema
from toten.tools.tool import Tool


class PlanError(ValueError):
    """What is wrong with a plan, each problem with what would be valid."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


class Reach(IntEnum):
    """The most that evaluating a node may do."""

    PURE = 0
    READS = 1
    EFFECTS = 2


class Node:
    reach = Reach.PURE

    def _cover(self, parts: Iterable["Node"]) -> None:
        for part in parts:
            if part.reach > self.reach:
                self.reach = part.reach


Target = str | tuple["Target", ...]


@dataclass(eq=False)
class Constant(Node):
    value: Any


@dataclass(eq=False)
class Local(Node):
    """A comprehension's or a lambda's variable."""

    name: str


@dataclass(eq=False)
class Reference(Node):
    """A name that a step of this plan assigned or, with no `step`, one that was there before the plan."""

    name: str
    step: int | None


@dataclass(eq=False)
class Apply(Node):
    """An operation on the values of all its parts. With `spread`, its one argument is the list of arguments."""

    operation: str
    arguments: Sequence[Node]
    keywords: dict[str, Node] = field(default_factory=dict)
    spread: bool = False

    def __post_init__(self) -> None:
        self._cover((*self.arguments, *self.keywords.values()))


@dataclass(eq=False)
class Choice(Node):
    test: Node
    then: Node
    otherwise: Node

    def __post_init__(self) -> None:
        self._cover((self.test, self.then, self.otherwise))


@dataclass(eq=False)
class Logic(Node):
    """`or` stops at the first true operand, and `and` at the first false one."""

    stops_at: bool
    operands: Sequence[Node]

    def __post_init__(self) -> None:
        self._cover(self.operands)


@dataclass(eq=False)
class Each(Node):
    """A list of `element` for each item that passes `test`. With `flatten`, each element is a list to splice in.

    The list ends with the first element that satisfies `until`: `any`, `all` and `next` stop as soon as they know.
    """

    target: Target
    items: Node
    test: Node | None
    element: Node
    number: int
    flatten: bool = False
    until: Callable[[Any], bool] | None = None

    def __post_init__(self) -> None:
        self._cover(filter(None, (self.items, self.test, self.element)))

    def ends_with(self, made: Sequence[Any]) -> bool:
        """Whether the loop stops after these latest elements."""
        return self.until is not None and len(made) > 0 and self.until(made[-1])


@dataclass(eq=False)
class Attempt(Node):
    """`references` are those within `inner`, on any of which a failure may depend."""

    inner: Node
    references: Sequence[Reference]

    def __post_init__(self) -> None:
        self._cover([self.inner])


@dataclass(eq=False)
class Invocation(Node):
    """Anything that leaves the plan. `number` is its place in its step, and so a part of its address."""

    number: int
    arguments: dict[str, Node]

    def _take(self, own_reach: Reach, *more: Node | None) -> None:
        self.parts = [*self.arguments.values(), *filter(None, more)]
        self._cover(self.parts)
        self.nests_calls = self.reach > Reach.PURE
        self.reach = max(self.reach, own_reach)


@dataclass(eq=False)
class Call(Invocation):
    """A tool call. `more` holds `**mapping` arguments."""

    tool: Tool
    more: Apply | None = None
    again: bool = False

    def __post_init__(self) -> None:
        self._take(Reach.READS if self.tool.read_only else Reach.EFFECTS, self.more)


@dataclass(eq=False)
class Delegate(Invocation):
    """Work for a model, such as `ask`. The checker sets `schema` to what the result's consumer needs."""

    form: str
    own_reach: Reach
    schema: Schema = field(default_factory=lambda: {"type": "string"})

    def __post_init__(self) -> None:
        self._take(self.own_reach)


@dataclass(eq=False)
class Statement:
    """One step. `uses` holds the indexes of the steps that it refers to."""

    index: int
    name: str
    source: str
    target: Target
    node: Node
    uses: set[int]


@dataclass(eq=False)
class Program:
    """A whole plan. `answer`, if there is one, is the last of the `statements`."""

    statements: list[Statement]
    answer: Statement | None
    texts: dict[str, str]
    literals: list[Any] = field(default_factory=list)
    """The values that the plan writes out as arguments of tools."""


def names_in(target: Target) -> list[str]:
    return [target] if isinstance(target, str) else [name for part in target for name in names_in(part)]
