"""Schemas on the wire, and JSON in replies."""

import copy
import json
import random
import re
from contextlib import suppress
from typing import Annotated, Any, Generic, Literal, TypeVar

import pytest
from pydantic import BaseModel, ConfigDict, Field, HttpUrl

from tests.support.plans import APPROVE, run_plan, text_of, value_of
from toten import AgenticLoop, OpenAIModel, Plan, Reply, Status, Verdict
from toten.models.structured import model_form
from toten.testing import ScriptedModel

T = TypeVar("T")


def keeps_strict_rules(node):
    if "$ref" in node:
        return len(node) == 1
    if node.keys() & {"oneOf", "allOf", "default", "uniqueItems"} or node.get("format") == "uri":
        return False
    closed = node.get("additionalProperties") is False and node.get("required") == list(node.get("properties", ()))
    parts = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
    parts += [node["items"]] if "items" in node else []
    return (closed or node.get("type") != "object") and all(map(keeps_strict_rules, parts))


@pytest.fixture
def asked_for(serve):
    """The output and the wire schema of an `ask`, on a server that enforces OpenAI's rules for schemas."""

    def run(reply, *, output_type=None, answer="ask('?')", tools=()):
        replies = [Plan([], answer), reply, APPROVE]

        def strictly(body):
            wire = body["response_format"]["json_schema"]
            legal = re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", wire["name"]) and wire["schema"]["type"] == "object"
            return replies.pop(0) if legal and (not wire["strict"] or keeps_strict_rules(wire["schema"])) else 400

        server = serve(strictly)
        result = AgenticLoop(OpenAIModel("any", base_url=server.url), tools, output_type=output_type).run("Go")
        assert (result.done, len(server.requests)) == (True, 3)
        plan, asked, verdict = (body["response_format"]["json_schema"] for body in server.requests)
        assert [(each["name"], each["strict"]) for each in (plan, verdict)] == [("Plan", True), ("Verdict", True)]
        return result.output, asked

    return run


class Extras(BaseModel):
    model_config = ConfigDict(extra="allow")
    name: str


def test_s01_an_open_object_is_sent_as_it_is(asked_for):
    def submit(arguments: dict[str, Any]):
        return arguments

    output, wire = asked_for({"a": 1}, answer="submit(ask('?'))", tools=[submit])
    assert (output, wire["strict"]) == ({"a": 1}, False)
    output, wire = asked_for({"name": "n", "a": 1}, output_type=Extras)
    assert (output.a, wire["strict"]) == (1, False)


class Cat(BaseModel):
    kind: Literal["cat"]


class Dog(BaseModel):
    kind: Literal["dog"]
    colour: str = "blue"


class Pets(BaseModel):
    pets: list[Annotated[Cat | Dog, Field(discriminator="kind")]]


def test_s02_a_discriminated_union_is_sent_as_any_of(asked_for):
    output, wire = asked_for({"pets": [{"kind": "dog", "colour": "red"}, {"kind": "cat"}]}, output_type=Pets)
    assert ([type(pet) for pet in output.pets], wire["strict"]) == ([Dog, Cat], True)


def test_s03_a_default_is_not_on_the_wire_and_still_applies(asked_for):
    output, wire = asked_for({"kind": "dog"}, output_type=Dog)
    assert (output.colour, wire["strict"], wire["schema"]["required"]) == ("blue", True, ["kind", "colour"])


class Home(BaseModel):
    pet: Cat = Field(description="Who lives here")
    site: HttpUrl
    rooms: set[int]


def test_s04_a_description_beside_a_reference_survives(asked_for):
    output, wire = asked_for({"pet": {"kind": "cat"}, "site": "https://a.test/", "rooms": [1]}, output_type=Home)
    assert (output.rooms, wire["strict"]) == ({1}, True)
    assert wire["schema"]["properties"]["pet"]["description"] == "Who lives here"


class Node(BaseModel):
    children: list[Annotated["Node", Field(description="One level down")]]


def test_s05_a_type_may_refer_to_itself(asked_for):
    output, wire = asked_for({"children": [{"children": [{"children": []}]}]}, output_type=Node)
    assert (output.children[0].children, wire["strict"]) == ([Node(children=[])], True)


class Box(BaseModel, Generic[T]):
    content: T


def test_s06_a_generic_types_name_is_legal_on_the_wire(asked_for):
    assert asked_for({"content": 1}, output_type=Box[int])[0] == Box[int](content=1)


def test_s07_asking_again_changes_neither_earlier_messages_nor_the_callers_context():
    context, seen = ["Prices are in euros."], []

    def noting(reply):
        return lambda request: seen.append(copy.deepcopy(list(request.messages))) or reply

    model = ScriptedModel([noting("not JSON"), noting(Plan([], "1")), APPROVE])
    assert AgenticLoop(model).run("Go", context).done
    assert list(model.requests[0].messages) == seen[0] == seen[1][: len(seen[0])] != seen[1]
    assert context == ["Prices are in euros."]


def test_s08_goals_and_results_are_never_templates(serve):
    text = "Explain {{ name }} and {% x and {goal} and $goal and %s"

    def read() -> str:
        return text.replace("Explain", "Result")

    server = serve([Plan([], "read()"), APPROVE])
    AgenticLoop(OpenAIModel("any", base_url=server.url), [read]).run(text)
    planner, critic = (json.dumps(body["messages"]) for body in server.requests)
    assert text in planner
    assert text in critic
    assert read() in critic


@pytest.mark.parametrize(
    ("reply", "content"),
    [
        ('<think>maybe {"content": "1"}</think>{"content": "2"}', "2"),
        ('maybe\n```json\n{"content": "1"}\n```\n</think>\n{"content": "2"}', "2"),
        ('{"content": "<think>kept</think>"}', "<think>kept</think>"),
    ],
)
def test_s10_leading_reasoning_is_dropped(reply, content):
    assert value_of("ask('?')", output_type=Box[str], asked=[reply]).content == content


@pytest.mark.parametrize("thought", ['<think>{"content": "1"}</think>', '<think>cut off at {"content": "1"}'])
def test_s10_reasoning_with_no_answer_is_asked_again(thought):
    assert value_of("ask('?')", output_type=Box[str], asked=[thought, {"content": "2"}]).content == "2"


@pytest.mark.parametrize(
    ("reply", "content"),
    [
        ('```\nscratch {note}\n```\nSo:\n```json\n{"content": "a"}\n```\nDone.', "a"),
        ('```json\r\n{"content": "a"}\r\n```\r\n```json\r\n{"other": 1}\r\n```', "a"),
        ('{"content": "```json\\n{}\\n```"}', "```json\n{}\n```"),
        ('```json\n{"content": "```py\\nx\\n```"}\n```', "```py\nx\n```"),
        ('\ufeffHere it is: {"content": "a"}.', "a"),
    ],
)
def test_s11_json_is_found_among_fences(reply, content):
    assert value_of("ask('?')", output_type=Box[str], asked=[reply]).content == content


def test_s13_a_refusal_ends_the_run_after_one_request():
    model = ScriptedModel([Reply(refusal="I cannot help with that.")])
    result = AgenticLoop(model).run("Go")
    assert (result.status, len(model.requests)) == (Status.REFUSED, 1)
    assert "I cannot help with that." in result.final_answer


@pytest.mark.parametrize("reply", ['{"reason": "x"}', "approve", "", '{"decision": true}', '{"decision": "approved?"}'])
def test_b08_a_missing_or_unreadable_verdict_never_approves(reply):
    result = AgenticLoop(ScriptedModel([Plan([], "1")]), critic=ScriptedModel(lambda _: reply), max_iterations=1).run(
        "Go"
    )
    assert (result.done, result.output, result.draft) == (False, None, 1)


def test_a_reply_that_was_cut_off_is_not_used():
    model = ScriptedModel([Reply(text="The first half", truncated=True), "The whole"])
    assert run_plan("ask('?')", asked=model).output == "The whole"
    assert "cut off" in text_of(model.requests[1])


def test_any_reply_gives_a_value_or_a_complaint():
    dice, read = random.Random(0), 0
    whole = [Plan(["a = f('x')"], "a").model_dump_json(), Verdict("revise", "why").model_dump_json()]
    pieces = [*'{}[]",:\\\n\0\ud800', "\n```\n", "<think>", "</think>", "null", "NaN", "1e999", "9" * 5000, "[" * 5000]
    pieces += ["\\ud800", '"self":1,', *whole]
    for _ in range(3000):
        text = dice.choice(whole)
        for _ in range(dice.randrange(4)):
            at = dice.randrange(len(text) + 1)
            text = text[:at] + dice.choice(pieces) + text[at + dice.randrange(3) :]
        for kind in (Plan, Verdict):
            with suppress(ValueError):
                value = model_form(kind).read(text)
                read += 1
                assert getattr(value, "decision", "revise") == "revise"
                assert isinstance(value, kind)
    assert 700 < read < 3000
