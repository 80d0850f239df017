"""Tools from every kind of source."""

import asyncio
import math
import re
import typing
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, partial
from typing import Annotated, Protocol, TypedDict

import pytest
from annotated_types import Gt
from pydantic import BaseModel, Field

from tests.support.plans import problems_of, run_plan, text_of, value_of
from toten import AgenticLoop, Plan, Tool, UsageError, tool
from toten.testing import ScriptedModel

NUMBER = {"type": "object", "properties": {"x": {"type": "number"}}, "required": ["x"]}


def tools_of(*sources):
    return AgenticLoop(ScriptedModel([]), sources).tools


def plain(x: int) -> int:
    return x + 1


async def awaited(x: int) -> int:
    return x + 1


def add(x: int, y: int, /, *more: int, scale: int = 1, **named: int) -> int:
    return (x + y + sum(more) + sum(named.values())) * scale


def plus(x: int, y: int) -> int:
    return x + y


class Counter:
    step = 1

    def method(self, x: int) -> int:
        return x + self.step

    @tool(read_only=True)
    async def marked(self, x: int) -> int:
        return x + self.step

    @classmethod
    def of_class(cls, x: int) -> int:
        return x + cls.step

    async def __call__(self, x: int) -> int:
        return x + self.step


SOURCES = {
    "function": plain,
    "async": awaited,
    "@tool": tool(plain),
    "@tool(...)": tool(idempotent=True)(awaited),
    "method": Counter().method,
    "marked method": Counter().marked,
    "class method": Counter.of_class,
    "callable object": Counter(),
    "partial": partial(plus, y=1),
    "decorated": cache(plain),
    "lambda": lambda x: x + 1,
    "returns a coroutine": lambda x: awaited(x),
    "schema": Tool("any", "Add one.", NUMBER, lambda x: x + 1),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_tool_comes_from(kind):
    tools = {"step": SOURCES[kind]}
    assert value_of("step(x=step(1))", tools=tools) == 3
    assert list(AgenticLoop(ScriptedModel([]), tools).tools["step"].parameters["properties"]) == ["x"]


def test_every_kind_of_parameter_is_passed_its_own_way():
    assert value_of("add(1, y=2, more=[3, 4], scale=2, other=5)", tools=[add]) == 30


def test_a_builtin_is_a_tool_where_python_knows_its_parameters():
    assert value_of("cbrt(27)", tools=[math.cbrt]) == pytest.approx(3)
    with pytest.raises(UsageError, match="wrap it in a function"):
        tools_of(max)
    assert value_of("echo(x=1)", tools=[Tool("echo", "", NUMBER, dict)]) == {"x": 1}


def test_a_generator_gives_a_list():
    def numbers() -> Iterator[int]:
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()  # its body runs in a thread
        yield from (1, 2)

    async def more() -> AsyncIterator[int]:
        yield 3

    assert value_of("numbers() + more()", tools=[numbers, more]) == [1, 2, 3]


DOCSTRINGS = {
    "Google": "Find a city.\n\nArgs:\n    name: What it is\n        called.\n\nReturns:\n    Its id.",
    "NumPy": "Find a city.\n\nParameters\n----------\nname : str\n    What it is called.\n",
    "Sphinx": "Find a city.\n\n:param name: What it is called.\n:type name: str\n:raises KeyError: Sometimes.",
    "Epydoc": "Find a city.\n\n@param name: What it is called.",
}


@pytest.mark.parametrize("style", DOCSTRINGS)
def test_a_docstring_describes_the_tool_and_its_parameters(style):
    def find(name: str): ...

    find.__doc__ = DOCSTRINGS[style]
    made = tools_of(find)["find"]
    assert made.description.startswith("Find a city.")
    assert "called" not in made.description
    assert made.inputs["name"].description == "What it is called."


def test_a_docstrings_other_sections_reach_the_planner():
    def pay(amount: int):
        """Pay.

        Args:
            amount: In cents.

        Raises:
            KeyError: When the account is closed.

        Note:
            Never on Sundays.
        """

    description = tools_of(pay)["pay"].description
    assert description.count("When the account is closed.") == description.count("Never on Sundays.") == 1


class Readable(Protocol):
    def read(self): ...


@pytest.mark.parametrize("annotation", [typing.Iterator, typing.Self, Readable])
def test_a_result_type_that_has_no_schema_is_merely_unknown(annotation):
    def get() -> annotation:
        return [1]

    assert value_of("get()[0]", tools=[get]) == 1


def test_an_annotation_describes_a_parameter_to_the_planner():
    def find(
        a: Annotated[str, "about a"],
        b: Annotated[int | None, Field(description="about b")] = None,
        c: Annotated[int, Field(description="about c", gt=0)] = None,  # noqa: RUF013
        d: int = Field(4, description="about d"),
    ):
        return [a, b, c, d]

    model = ScriptedModel([Plan([], "find('a', c=None)")])
    assert AgenticLoop(model, [find], critic=None).run("Find it").output == ["a", None, None, 4]
    assert all(f"about {name}" in text_of(model.requests[0]) for name in "abcd")


class Address(TypedDict):
    city: str


@dataclass
class Person:
    home: Address
    born: date


class Team(BaseModel):
    size: Annotated[int, Gt(0)]


def test_t15_constraints_are_in_the_schema_and_the_function_gets_its_declared_types():
    received = []

    def hire(count: Annotated[int, Gt(0)], team: Team, people: list[Person]) -> None:
        received.extend([count, team, people])

    assert tools_of(hire)["hire"].parameters["properties"]["count"]["exclusiveMinimum"] == 0
    assert "greater than 0" in problems_of("hire(-5, {'size': 1}, [])", tools=[hire])
    assert "greater than 0" in run_plan("hire(plain(-6), {'size': 1}, [])", tools=[hire, plain]).final_answer
    assert not received
    value_of("hire(1, {'size': 2}, [{'home': {'city': 'Oslo'}, 'born': '2000-01-02'}])", tools=[hire])
    assert received == [1, Team(size=2), [Person({"city": "Oslo"}, date(2000, 1, 2))]]


def test_a_class_is_a_tool_that_makes_one():
    assert value_of("Team(size='3')", tools=[Team]) == Team(size=3)
    assert value_of("Person({'city': 'Oslo'}, '2000-01-02').born", tools=[Person]) == date(2000, 1, 2)


def test_arguments_and_results_arrive_unaltered():
    def same(value):
        return value

    values = [" a\r\n\t'\"\\ 😀 \0", "007", "null", 2**70, 0.1 + 0.2, True, None, {"": [], "a b": {}}, (1, 2), {1: 2}]
    assert repr(value_of(f"same(same({values!r}))", tools=[same])) == repr(values)


def test_a_value_passed_straight_on_stays_the_original_object():
    import pandas

    table, price = pandas.DataFrame({"n": [1, 2]}), Decimal("1.10")

    def load() -> tuple[pandas.DataFrame, Decimal]:
        return table, price

    def are_same(frame: pandas.DataFrame, amount: Decimal) -> bool:
        return frame is table and amount is price

    steps = ["table, price = load()", "[are_same(table, price), table[1].n, price * 3]"]
    assert value_of(*steps, tools=[load, are_same]) == [True, 2, Decimal("3.30")]


MODULE = """
from typing import TYPE_CHECKING
from pydantic import BaseModel
from toten import RunContext

if TYPE_CHECKING:
    from elsewhere import Database, Table

class Item(BaseModel):
    name: str

def keep(ctx: RunContext[str], item: Item, copies: int | None = None) -> list[Item]:
    return [item, Item(name=type(ctx).__name__)]

def query(ctx: "RunContext[Database]") -> "Table":
    return [{"iteration": ctx.iteration}]

def export(table: "Table"): ...
"""


@pytest.fixture
def module(tmp_path):
    def load(header=""):
        (path := tmp_path / "module.py").write_text(header + MODULE)
        namespace = {"__name__": "module"}
        exec(compile(path.read_text(), path, "exec"), namespace)
        return namespace

    return load


def test_t12_postponed_annotations_give_the_same_schema(module):
    eager, postponed = module()["keep"], module("from __future__ import annotations")["keep"]
    one, other = tools_of(eager)["keep"], tools_of(postponed)["keep"]
    assert (one.parameters, one.returns) == (other.parameters, other.returns)
    assert list(other.parameters["properties"]) == ["item", "copies"]
    assert value_of("[each.name for each in keep({'name': 'a'})]", tools=[postponed]) == ["a", "RunContext"]


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_a_type_that_only_checkers_import_matters_only_for_a_parameter(module, header):
    assert value_of("query()[0].iteration", tools=[module(header)["query"]]) == 1
    with pytest.raises(UsageError, match=r'"table" in export.*module level'):
        tools_of(module(header)["export"])


def test_t11_two_tools_of_one_name_are_refused():
    def read_file(): ...

    for clash in (
        [tool(plain, name="read_file"), read_file],
        [Tool("read_file", "", NUMBER, dict), Tool("read_file", "", {}, dict)],
        ["grep", tool(plain, name="grep")],
    ):
        with pytest.raises(UsageError, match=r'named "(read_file|grep)"'):
            tools_of(*clash)
    assert list(tools_of(read_file, read_file)) == ["read_file"]


def test_t05_any_name_gets_a_legal_alias_of_its_own():
    names = ["files.read", "files_read", "files-read", "from", "9 lives", "天气", "时间", "x" * 70, "x" * 71]
    schema = {"properties": {"from": {}, "max-size": {}}}
    tools = tools_of(*(Tool(name, "", schema, lambda name=name, **got: [name, got]) for name in names))
    by_alias = tools.snapshot.by_alias
    assert sorted(each.name for each in by_alias.values()) == sorted(names)
    for alias, each in by_alias.items():
        assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", alias)
        assert value_of(f"{alias}(from_=1, max_size=2)", tools=tools) == [each.name, {"from": 1, "max-size": 2}]
    assert value_of("[files.read()[0], 天气()[0]]", tools=tools) == ["files.read", "天气"]


def test_a_users_tool_wins_over_a_builtin():
    assert value_of("[max(1), ask(1)]", tools={"max": plain, "ask": plain}) == [2, 2]


def test_a_run_keeps_the_tools_that_it_began_with():
    def forget() -> None:
        del loop.tools["plain"]

    model = ScriptedModel([Plan(["forget()"], None), Plan([], "plain(1)")])
    loop = AgenticLoop(model, [forget, plain], critic=None)
    assert (loop.run("Go").output, list(loop.tools)) == (2, ["forget"])


def test_a_schema_may_be_a_reference_to_its_own_definitions():
    schema = {"$ref": "#/$defs/Node", "$defs": {"Node": NUMBER}}
    assert 'has no argument "y"' in problems_of("echo(y=1)", tools=[Tool("echo", "", schema, dict)])


def listed(x: [int]): ...


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: tools_of(5), "function"),
        (lambda: tools_of(lambda: 1), "name"),
        (lambda: tools_of(listed), "list\\[int\\]"),
        (lambda: tool(plain, readonly=True), "read_only"),
        (lambda: Tool("t", "", {"type": "string"}, dict), "JSON Schema"),
        (lambda: Tool("t", "", {"properties": ["x"]}, dict), "JSON Schema"),
    ],
)
def test_what_is_no_tool_gets_a_clear_error(make, complaint):
    with pytest.raises(UsageError, match=complaint):
        make()
