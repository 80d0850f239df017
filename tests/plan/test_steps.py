"""What a plan's forms do when they run."""

import asyncio
import json
from typing import Literal

import pytest
from pydantic import BaseModel

from tests.support.plans import run_plan, text_of, value_of
from toten import AgenticLoop, Limits, Plan, tool
from toten.testing import ScriptedModel


def same(value):
    return value


def fail() -> int:
    raise LookupError("no such thing")


def calls_of(*lines, **settings):
    return [(call.tool, *call.arguments.values()) for call in run_plan(*lines, **settings).state.calls]


@pytest.mark.parametrize(
    "expression",
    [
        "a.keys() - {'x'}",
        "['x', 'z'] - a.keys()",
        "a.keys() & b.keys()",
        "a.keys() | ['z']",
        "a.keys() ^ {'y', 'z'}",
        "a.keys() == b.keys()",
        "a.keys() != None",
        "[b.keys() >= saved == b.keys() for saved in [a.keys()]]",
        "a.keys() in [a.keys()] != 1",
        "{'y'} < a.keys() <= b.keys()",
        "'x' in a.keys()",
    ],
)
def test_keys_are_a_set_to_operators_as_in_python(expression):
    names = {"a": {"x": 1, "y": 2}, "b": {"y": 3, "x": 4}}
    assert value_of(expression, context=names) == eval(expression, dict(names))


def test_only_the_branch_taken_runs():
    assert calls_of("same(1) if same(0) else same(2) or same(3)", tools=[same]) == [("same", 0), ("same", 2)]


def test_any_stops_calling_as_soon_as_it_knows():
    assert calls_of("any(same(x) for x in [0, 1, 2])", tools=[same]) == [("same", 0), ("same", 1)]


@pytest.mark.parametrize(
    "answer", ["any(map(same, xs))", "next(filter(same, xs))", "next(iter(x for x in xs if same(x)))"]
)
def test_map_and_filter_make_no_call_after_the_answer_is_known(answer):
    result = run_plan("xs = [0, 1, 2]", answer, tools=[same])
    assert (result.output, [call.result for call in result.state.calls]) == (1, [0, 1])


def test_attempt_gives_none_and_records_the_error():
    result = run_plan("a = attempt(fail())", "[a, same(1)]", tools=[fail, same])
    assert result.output == [None, 1]
    assert result.state.calls[0].error == "LookupError: no such thing"


def test_a_failed_attempt_names_what_its_failure_depended_on():
    steps = ["page = same('a b')", "x = attempt(same(page.split()[99]))", "same('sent') if x is None else None"]
    first, last = run_plan(*steps, tools=[same]).state.calls
    assert first.address in last.sources


def test_a_call_names_where_its_arguments_and_conditions_came_from():
    a, b, _, last = run_plan(
        "a = same(1)", "b = same(2)", "c = same(3)", "same([a]) if b else c", tools=[same]
    ).state.calls
    assert last.sources == [a.address, b.address]


def test_no_effect_runs_after_a_failure():
    steps = run_plan("a = same(1)", "b = fail()", "c = same(3)", "c", tools=[same, fail]).state.iterations[0].steps
    assert [step.status for step in steps] == ["finished", "failed", "skipped"]


def test_a_name_whose_latest_assignment_failed_is_gone():
    plans = [Plan(["a = same(1)"], None), Plan(["a = fail()"], "a"), Plan([], "a"), Plan([], "2")]
    model = ScriptedModel(plans)
    assert AgenticLoop(model, [same, fail], critic=None).run("Go").output == 2
    assert 'unknown name "a"' in text_of(model.requests[-1])


def test_reads_run_side_by_side_up_to_the_limit():
    running, seen = set(), []

    @tool(read_only=True)
    async def read(n: int) -> int:
        running.add(n)
        for _ in range(20):
            await asyncio.sleep(0)
            seen.append(len(running))
        running.remove(n)
        return n

    steps = ["a = read(10)", "b = [read(n) for n in range(2)]", "c = [read(20), read(21)]", "[a, b, c]"]
    assert (value_of(*steps, tools=[read]), max(seen)) == ([10, [0, 1], [20, 21]], 5)
    seen.clear()
    value_of(*steps, tools=[read], limits=Limits(parallel_calls=3))
    assert max(seen) == 3


def test_texts_arrive_byte_for_byte():
    text = "line\r\n\t'''\"\"\" \\n {x} \0 😀\n\n"
    assert value_of("same(body)", tools=[same], texts=[{"name": "body", "text": text}]) == text


def test_the_keys_of_a_context_are_names():
    assert value_of("rate * context['unit price']", context={"rate": 2, "unit price": 21}) == 42


def test_ask_gives_text_and_sees_its_whole_input():
    model, page = ScriptedModel(["A summary"]), " ".join(map(str, range(20_000)))
    assert value_of("ask('Sum up', same(page))", tools=[same], context={"page": page}, asked=model) == "A summary"
    assert page in text_of(model.requests[0])
    assert (model.requests[0].schema, model.requests[0].tools) == (None, ())


def test_ask_fails_when_its_input_does_not_fit():
    result = run_plan("ask('Sum up', 'word ' * 400_000)", asked=["never asked"])
    assert (result.done, result.usage.requests) == (False, 1)


class Ticket(BaseModel):
    urgency: Literal["low", "high"]


def file_ticket(ticket: Ticket, copies: int = 1) -> str:
    return ticket.urgency * copies


@pytest.mark.parametrize(
    ("answer", "replies", "expected"),
    [
        ("file_ticket(ask('?'))", [{"urgency": "high"}], "high"),
        ("file_ticket({'urgency': ask('?')})", ['"low"'], "low"),
        ("file_ticket(**ask('?'))", [{"ticket": {"urgency": "low"}, "copies": 2}], "lowlow"),
        ("ask('?') * 2", ["21"], 42),
        ("int(ask('?')) + 1", ['{"value": 1}'], 2),
        ("sum(ask('?', x) for x in 'aa')", ["2", "2"], 4),
        ("['a', 'b'][ask('?')]", ["1"], "b"),
        ("[x.name for x in ask('?')]", [[{"name": "a"}]], ["a"]),
        ("1 if ask('?') else 2", ["false"], 2),
        ("1 if not ask('?') else 2", ["false"], 1),
        ("1 if ask('?') and ask('?') else 2", ["true", "false"], 2),
        ("1 if ask('?') or ask('?') else 2", ["false", "false"], 2),
        ("ask('?') and same(1)", ["false"], False),
        ("any(ask('?', x) for x in 'ab')", ["false", "false"], False),
        ("[x for x in 'a' if ask('?', x)]", ["false"], []),
        ("[text if text else 'none' for text in [ask('?')]]", ["words"], ["words"]),
    ],
)
def test_ask_is_decoded_as_the_type_that_its_consumer_needs(answer, replies, expected):
    replies = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
    assert value_of(answer, tools=[file_ticket, same], asked=replies) == expected


def test_ask_is_decoded_as_the_output_type_and_asked_again_when_it_is_not():
    replies = [{"urgency": "medium"}, {"urgency": "low"}]
    assert value_of("a = ask('?')", "a", output_type=Ticket, asked=replies) == Ticket(urgency="low")


@pytest.mark.parametrize("form", ["str([s])", "repr([s])", "'%s' % ([s],)", "'{!r}'.format([s])", "f'{[s]}'"])
def test_a_set_reads_the_same_in_every_process(form):
    assert value_of(f"[{form} for s in [set('fedcba')]][0]") == "[{'a', 'b', 'c', 'd', 'e', 'f'}]"
