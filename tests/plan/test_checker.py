"""The checker names what cannot work, and never refuses what would have worked."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict

import pytest
from pydantic import BaseModel, BeforeValidator, Field, FilePath, computed_field

from tests.support.plans import problems_of, run_plan, value_of
from toten import AgenticLoop, Plan, Tool
from toten.testing import ScriptedModel


class Order(TypedDict):
    id: str
    total: float
    late: bool
    tags: list[str]
    coupon: NotRequired[int]


class Point(NamedTuple):
    lat: float
    lon: float


class Size(Enum):
    SMALL = "small"


class User(BaseModel):
    user_id: int = Field(alias="userId")

    @computed_field
    @property
    def handle(self) -> str:
        return f"@{self.user_id}"


class Booking(BaseModel, strict=True):
    day: date


@dataclass
class Tree:
    name: str
    children: list["Tree"]


def order(id: str) -> Order:
    return Order(id=id, total=10.0, late=id == "late", tags=["a", "b"])


def find(id: str) -> Order | None:
    return order(id) if id != "none" else None


def either(as_list: bool) -> list[int] | str:
    return [1, 2] if as_list else "12"


def locate() -> Point:
    return Point(1.5, 2.5)


def north(point: Point) -> float:
    return point.lat


def greet(user: User) -> User:
    return user


def count(tags: Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]) -> int:
    return len(tags)


def tree() -> Tree:
    return Tree("root", [Tree("leaf", [])])


def by_year() -> dict[int, str]:
    return {2030: "new"}


def anything() -> Any:
    return {"deep": [{"down": 3}]}


def prices() -> list[Decimal]:
    return [Decimal("0.10"), Decimal("0.20")]


def book(booking: Booking) -> str:
    return f"{booking.day:%A}"


def double(number: int) -> int:
    return 2 * number


def upper(text: str) -> str:
    return text.upper()


def pack(size: Size, speed: Literal["fast", "slow"] = "slow") -> str:
    return f"{size.name} {speed}"


TOOLS = [order, find, either, locate, north, greet, count, tree, by_year, anything, prices, book, double, upper, pack]
CONTEXT = {"user": {"name": "Chen"}, "nothing": None, "rows": [{"a": 1}, {"a": 2}], "mixed": [1, "x"]}

WORKS = {
    "find('a').total": 10.0,
    "(find('none') or order('b')).id": "b",
    "order('a').get('coupon', 0)": 0,
    "order('a').coupon if 'coupon' in order('a') else 0": 0,
    "double(order('a').total)": 20,
    "double('21')": 42,
    "double(either(False))": 24,
    "[double(x) for x in either(True)]": [2, 4],
    "locate().lon": 2.5,
    "locate()[0]": 1.5,
    "[lon for lat, lon in [locate()]]": [2.5],
    "sum(locate())": 4.0,
    "north(locate())": 1.5,
    "north([double(2), 0])": 4.0,
    "north({'lat': double(2), 'lon': 0})": 4.0,
    "greet({'userId': double(2)}).handle": "@4",
    "greet({'user_id': double(2)}).user_id": 4,
    "greet(greet({'userId': 1})).user_id": 1,
    "count(upper('a,b,c'))": 3,
    "tree().children[0].children": [],
    "by_year()[2030]": "new",
    "[year + 1 for year in by_year()]": [2031],
    "double(anything().deep[0].down)": 6,
    "str(statistics.mean(prices()))": "0.15",
    "book({'day': '2030-03-08'})": "Friday",
    "pack('small', speed='fast')": "SMALL fast",
    "pack(**{'size': 'small'})": "SMALL slow",
    "upper(order('a').tags[0] * 2)": "AA",
    "upper(max([double(x) for x in []], default='none'))": "NONE",
    "upper(mixed[1])": "X",
    "user.email if 'email' in user else 'no email'": "no email",
    "[row.b for row in rows if 'b' in row]": [],
    "[x for x in nothing] if nothing else []": [],
    "nothing and nothing[0]": None,
    "double(nothing) if nothing is not None else 0": 0,
    "attempt(user.email)": None,
    "1 / 0 if nothing else 1": 1,
    "any(order(id).late for id in ['a', 'late'])": True,
    "next(1 / double(x) for x in [1, 0])": 0.5,
    "sorted(['late', 'a'], key=lambda id: order(id).late)": ["a", "late"],
    "len(set(order('a').tags) - {'a'})": 1,
    "{**order('a'), 'extra': 1}.extra": 1,
    "double(dict(n=2).n)": 4,
}


@pytest.mark.parametrize("answer", WORKS)
def test_a_plan_that_would_work_is_never_refused(answer):
    assert value_of(answer, tools=TOOLS, context=CONTEXT) == WORKS[answer]


REFUSED = {
    "ordr('a')": 'unknown tool "ordr"; the tools are order,',
    "order(order_id='a')": 'order has no argument "order_id"; it takes id: str',
    "order()": 'needs the argument "id"',
    "order('a', 'b')": "too many arguments",
    "order('a', id='b')": "twice",
    "order(5)": 'wrong value for "id"',
    "order(5) if user else None": 'wrong value for "id"',
    "pack('large')": "'small'",
    "order('a').totl": 'unknown field "totl"; the fields are total,',
    "order('a').totl if user else 0": 'unknown field "totl"',
    "find('a').totl": 'unknown field "totl"',
    "[row.b for row in rows]": 'unknown field "b"; the fields are a',
    "tree().children.name": "take one element",
    "upper('a').text": "use it as it is",
    "upper(order('a'))": "pass one of its fields: id",
    "upper(double(1))": "it must be str, not int",
    "greet([double(1)]) if user else upper([double(1)])": "it must be str, not list[int]",
    "order('a') * 2": "the numeric fields are total",
    "[x for x in double(1)]": "cannot loop over int",
    "double(1)[0]": "has no elements",
    "Oslo": "Text goes in quotes",
    "order": "call it as order(id: str)",
    "1 / 0": "ZeroDivisionError",
    "again(1)": "directly around one tool call",
    "rows.append(1)": "append",
}


@pytest.mark.parametrize("answer", REFUSED)
def test_a_plan_that_cannot_work_is_told_what_would(answer):
    assert REFUSED[answer] in problems_of("first = double(1)", answer, tools=TOOLS, context=CONTEXT)


def test_all_problems_come_back_together_each_with_its_line():
    lines = problems_of("a = double(b)", "b = order(1)", "for x in b: pass", "c.d", tools=TOOLS).splitlines()
    sources = {line.split("`")[1] for line in lines}
    assert sources == {"a = double(b)", "b = order(1)", "for x in b: pass", "c.d"}


def test_the_answer_is_held_to_the_output_type():
    assert "it must be list[int]" in problems_of("upper('a')", tools=TOOLS, output_type=list[int])
    assert "lon" in problems_of("{'lat': 1}", output_type=Point)
    assert "coupon" in problems_of("{'id': upper('a')}", tools=TOOLS, output_type=Order)


def test_an_unknown_type_is_validated_at_the_call():
    (iteration,) = run_plan("a = anything()", "b = double(a.deep)", "b", tools=TOOLS).state.iterations
    assert not iteration.problems
    assert 'wrong value for "number"' in iteration.steps[1].error


def test_a_validator_that_needs_an_earlier_effect_waits_for_it(tmp_path):
    def write(path: Path) -> None:
        path.write_text("hello")

    def read(path: FilePath) -> str:
        return path.read_text()

    path = repr(str(tmp_path / "new.txt"))
    assert value_of(f"write({path})", f"read({path})", tools=[write, read]) == "hello"


def test_a_loose_result_schema_does_not_get_in_the_way():
    returns = {"type": "object", "properties": {"a": {"type": "dict"}, "b": {"type": "object", "required": True}}}
    loose = Tool("loose", "", {}, lambda: {"a": {"x": 1}, "b": {"y": 2}}, returns)
    assert value_of("r = loose()", "double(r.a.x) + r.b.y", tools=[loose, double]) == 4


def test_a_figure_from_nowhere_is_a_note_and_not_a_problem():
    (iteration,) = run_plan("order('O-4410').id", tools=TOOLS).state.iterations
    assert (iteration.answer, iteration.problems) == ("O-4410", [])
    assert "O-4410" in iteration.notes[0]


def test_a_number_that_the_goal_spells_out_has_a_source_and_vouches_for_no_other():
    loop = AgenticLoop(ScriptedModel([Plan([], "double(2) + double(7)")]), [double], critic=None)
    (note,) = loop.run("Double Two of something").state.iterations[0].notes
    assert "'7'" in note


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["map(max, [1], [2])"], "map takes a function and one list"),
        (["echo(*[1])"], "cannot take * arguments; write echo(value"),
        (["first, *rest = [1, 2]", "rest"], "only names can be assigned"),
    ],
)
def test_a_form_that_plans_lack_is_named_once_as_the_cause(lines, cause):
    def echo(value):
        return value

    [problem] = problems_of(*lines, tools=[echo]).splitlines()
    assert cause in problem
