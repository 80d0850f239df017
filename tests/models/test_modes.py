"""Re-asking, stepping down to another mode, and shrinking."""

import copy

import pytest

from tests.support.chat_server import call, completion, error, reply_of, text_of
from toten import AgenticLoop, Message, Plan, Verdict
from toten.models.failures import ContextOverflowError
from toten.models.model import ReplySchema

PLAN, APPROVE = Plan([], "1"), Verdict("approve")


def schema(name):
    return ReplySchema(name, {"type": "object", "properties": {name: {"type": "integer"}}}, strict=False)


def test_s12_prose_in_place_of_a_forced_call_is_asked_again(serve):
    forced = completion(tool_calls=[call("Plan", text_of(PLAN), id="1")])
    server = serve([completion("Sure!", tool_calls=None), forced, APPROVE])
    assert AgenticLoop(server.model(mode="tools")).run("Say one").done


def test_s12_only_prose_spends_the_iteration_and_the_trace_keeps_it(serve):
    server = serve([completion(f"Prose {n}", tool_calls=None) for n in range(3)])
    result = AgenticLoop(server.model(mode="tools"), max_iterations=1).run("Say one")
    assert result.status == "max_iterations"
    assert [each.reply.text for each in result.state.events if each.type == "model_replied"][-1] == "Prose 2"


@pytest.mark.parametrize("mode", ["tools", "json", "prompted"])
async def test_s07_s08_instructors_modes_neither_change_nor_render_messages(serve, mode):
    server, messages = serve(["{}"]), [Message(role="user", content="Explain {{ name }} and {% x")]
    before = copy.deepcopy(messages)
    await reply_of(server.model(mode=mode), *messages, schema=schema("a"))
    assert messages == before
    assert server.requests[0]["messages"][-1]["content"].startswith("Explain {{ name }} and {% x")


async def test_one_schema_that_a_server_rejects_does_not_cost_the_others_their_mode(serve):
    def picky(body):
        name = body.get("response_format", {}).get("json_schema", {}).get("name")
        return error(400, "recursive schemas are not supported") if name == "b" else '{"a": 1, "b": 2}'

    server = serve(picky)
    model = server.model()
    for name in "abab":
        await reply_of(model, schema=schema(name))
    assert ["tools" in body for body in server.requests] == [False, False, True, False, True]


@pytest.mark.parametrize(
    "wording",
    [
        error(400, "Too much.", code="context_length_exceeded"),
        error(400, "This model's maximum context length is 4097 tokens"),
        error(400, "prompt is too long: 210000 tokens > 200000 maximum"),
        error(400, "The input token count (9) exceeds the maximum number of tokens allowed (8)"),
        error(400, "Input is too long for requested model."),
        error(400, "Please reduce the length of the messages"),
        error(500, "too big", type="exceed_context_size_error"),
        error(400, "The number of tokens to keep is greater than the context length"),
        error(413, "Request too large"),
    ],
)
def test_l10_an_overflow_in_any_wording_shrinks_the_prompt(serve, wording):
    replies = iter([PLAN, APPROVE])
    server = serve(lambda body: wording if len(body["messages"][-1]["content"]) > 6000 else next(replies))
    assert AgenticLoop(server.model()).run("Say one", "word " * 10_000).done
    assert len(server.requests) == 4


@pytest.mark.parametrize(("context", "requests"), [("word " * 10_000, 4), (None, 1)], ids=["shrinks", "cannot"])
def test_l10_an_overflow_that_lasts_is_a_typed_error(serve, context, requests):
    server = serve(lambda _: error(400, "prompt is too long"))
    with pytest.raises(ContextOverflowError) as raised:
        AgenticLoop(server.model()).run("Say one", context)
    assert (raised.value.state.status, len(server.requests)) == ("failed", requests)


@pytest.mark.parametrize("mode", ["json_schema", "prompted"])
def test_prompts_open_the_same_for_every_goal_and_iteration(serve, mode):
    def double(x: int) -> int:
        return 2 * x

    plans = [Plan([f"y = double({n})"], "y") for n in (1, 2, 3)]
    server = serve([plans[0], Verdict("revise", feedback="No."), plans[1], APPROVE, plans[2], APPROVE])
    loop = AgenticLoop(server.model(mode=mode), [double], instructions="Be exact.")
    assert loop.run("Double two", "Some context").done and loop.run("Double three").done
    for requests in (server.requests[::2], server.requests[1::2]):
        assert len({text_of({**body, "messages": body["messages"][:-1]}) for body in requests}) == 1


def test_a_lucky_plan_does_not_hide_that_the_server_ignores_schemas(serve):
    def guessing(body):
        if "Verdict" not in text_of(body):
            return PLAN
        return APPROVE if "Verdict" in body["messages"][0]["content"] else "Looks good to me."

    server = serve(guessing)
    loop = AgenticLoop(server.model(), max_iterations=1)
    assert loop.run("Say one").done and loop.run("Say one").done
    assert len(server.requests) == 4 + 2
