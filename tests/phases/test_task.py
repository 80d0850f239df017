import asyncio
import json
import re
from dataclasses import replace

import pytest
from pydantic import BaseModel

from toten import AgenticLoop, AgentLoopState, Allow, CodeActor, Limits, Plan, Result, ToolActor, Verdict, tool
from toten.messages import Reply
from toten.models.failures import ContextOverflowError
from toten.models.profiles import CAPABLE, SMALL
from toten.testing import ScriptedModel, ToolCall, tool_call


class Point(BaseModel):
    x: int
    y: int


@tool(read_only=True)
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


@pytest.fixture
def sent():
    return []


@pytest.fixture
def send(sent):
    def send(text: str = "default", tags: list[int] | None = None) -> str:
        """Send a message."""
        sent.append((text, tags) if tags else text)
        return f"sent {text}"

    return send


def alone(replies, tools=(double,), profile=CAPABLE, **options):
    model = ScriptedModel(replies)
    model.profile = profile
    return AgenticLoop(model, tools, **{"planner": None, "critic": None, **options}), model


def told(model, request=-1):
    return model.requests[request].messages[-1].content


class Way:
    """One of the three ways to call a tool, and the replies that a model would write in it."""

    def __init__(self, name):
        self.name = name

    def call(self, name, **arguments):
        if self.name == "native":
            return tool_call(name, **arguments)
        if self.name == "prompted":
            return json.dumps({"name": name, "arguments": arguments})
        return f"```python\nprint({name}(**{arguments!r}))\n```"

    def loop(self, replies, tools=(double,), max_steps=25, **options):
        actor = (CodeActor if self.name == "code" else ToolActor)(max_steps=max_steps)
        profile = replace(CAPABLE, native_tools=self.name != "prompted")
        return alone(replies, tools, profile, actor=actor, **options)


@pytest.fixture(params=["native", "prompted", "code"])
def way(request):
    return Way(request.param)


def test_without_a_planner_the_goal_is_one_open_step(way):
    loop, model = way.loop([way.call("double", number=21), "It is 42."])
    result = loop.run("Double 21", "Be brief.")
    assert (result.done, result.output) == (True, "It is 42.")
    assert "Double 21" in told(model, 0) and "Be brief." in told(model, 0) and "42" in told(model)
    assert bool(model.requests[0].tools) == (way.name == "native")
    assert ("double(number: int)" in model.requests[0].messages[0].content) == (way.name != "native")


def test_a_task_returns_the_type_that_its_consumer_needs(way):
    planner = ScriptedModel([Plan(['n = task("Find the number", 20)', "d = double(n)"], "d")])
    replies = [way.call("final_answer", value="many"), way.call("final_answer", value=21)]
    loop, model = way.loop(replies, planner=planner)
    assert loop.run("Double the number").output == 42
    assert "input_1 = 20" in told(model, 0) and "must be int" in told(model)


def test_the_critic_sends_an_open_step_back_with_its_work_and_feedback(way, send, sent):
    critic = ScriptedModel([Verdict("revise", feedback="Thank them too."), Verdict("approve", answer="Reworded")])
    first = way.call("send", text="a")
    replies = [first, "Done", first, way.call("send", text="a", again=True), "Done twice"]
    loop, model = way.loop(replies, [send], critic=critic)
    result = loop.run("Send a")
    assert (result.final_answer, sent) == ("Done twice", ["a", "a"])
    assert "Thank them too." in told(model, 2) and "sent a" in told(model, 2)
    assert "was not run again" in told(model, 3)


def test_t01_cut_off_arguments_never_run(send, sent):
    cut = ToolCall(name="send", arguments='{"text": "hel')
    whole = tool_call("send", text="first")
    loop, model = alone([Reply(tool_calls=(whole, cut), truncated=True), cut, "Gave up"], [send])
    assert loop.run("Send").done and sent == []
    assert "cut off" in told(model, 1) and "not a JSON object" in told(model, 2)


@pytest.mark.parametrize("name", ["prompted", "code"])
def test_t01_a_cut_off_reply_never_runs(name, send, sent):
    way = Way(name)
    whole = way.call("send", text="hello")
    loop, model = way.loop([Reply(text=whole, truncated=True), whole[: whole.index("llo")], "Gave up"], [send])
    assert loop.run("Send").output == "Gave up" and sent == []
    assert "cut off" in told(model, 1)


@pytest.mark.parametrize("arguments", ["", "  ", "null"])
def test_t02_no_arguments_mean_an_empty_object(arguments, send, sent):
    loop, model = alone([ToolCall(name="send", arguments=arguments), "Done"], [send])
    assert loop.run("Send").done and sent == ["default"]
    assert model.requests[1].messages[-2].tool_calls[0].arguments == "{}"


def test_t03_json_text_is_decoded_only_where_the_schema_wants_it(send, sent):
    twice = json.dumps(json.dumps({"text": "[1, 2]", "tags": "[1, 2]"}))
    assert alone([ToolCall(name="send", arguments=twice), "Done"], [send])[0].run("Send").done
    assert sent == [("[1, 2]", [1, 2])]


def test_t04_an_unknown_tool_is_answered_with_the_known_ones(way):
    loop, model = way.loop([way.call("duble", number=1), way.call("double", number=1), "2"])
    result = loop.run("Double 1")
    assert result.done and re.search("are double", told(model, 1))
    assert [call.tool for call in result.state.calls] == ["task", "double"]


def test_t05_a_name_that_providers_refuse_is_offered_by_its_alias(way):
    loop, model = way.loop([way.call("files_read", number=2), "4"], {"files.read": double})
    assert loop.run("Read").state.calls[-1].tool == "files.read" and "4" in told(model)
    assert all(each.name == "files_read" for each in model.requests[0].tools)


@pytest.mark.parametrize("shared_id", ["", "same"])
def test_t06_calls_that_share_an_id_all_run_and_pair_with_their_results(shared_id):
    calls = [ToolCall(id=shared_id, name="double", arguments=f'{{"number": {n}}}') for n in (1, 2, 3)]
    loop, model = alone([calls[:2], calls[2], "Done"])
    assert loop.run("Double").done
    messages = model.requests[-1].messages
    ids = [call.id for message in messages for call in message.tool_calls]
    assert len(set(ids)) == 3 and all(ids)
    assert [(m.tool_call_id, m.content) for m in messages if m.role == "tool"] == list(zip(ids, "246", strict=True))


@pytest.mark.parametrize("arguments", ["{bad", "[1]", '{"a":1}{"a":2}'])
def test_t07_bad_arguments_are_an_error_and_are_not_sent_back(arguments, send, sent):
    loop, model = alone([ToolCall(name="send", arguments=arguments), "Gave up"], [send])
    events = loop.run("Send").state.events
    assert sent == [] and "not a JSON object" in told(model)
    assert model.requests[1].messages[-2].tool_calls[0].arguments == "{}"
    assert next(e for e in events if e.type == "model_replied").reply.tool_calls[0].arguments == arguments


@pytest.mark.parametrize("fails", [False, True])
def test_t10_a_huge_result_is_cut_for_the_model_and_whole_in_the_trace(way, fails):
    def huge() -> str:
        if fails:
            raise ValueError("x" * 200_000)
        return "x" * 200_000

    loop, model = way.loop([way.call("huge"), "Done"], [huge])
    call = loop.run("Fetch").state.calls[-1]
    assert len(told(model)) < 17_000 and "characters omitted" in told(model)
    assert fails or len(call.result) == 200_000


def test_older_results_shrink_when_the_server_says_that_the_request_is_too_long():
    def page(number: int) -> str:
        return str(number) * 10_000

    replies = [tool_call("page", number=1), tool_call("page", number=2), ContextOverflowError("too long"), "Done"]
    loop, model = alone(replies, [page])
    assert loop.run("Read").done
    older, latest = (len(m.content) for m in model.requests[-1].messages if m.role == "tool")
    assert older < 5_000 and latest == 10_000


def test_w16_an_output_type_never_puts_a_schema_beside_the_tools():
    replies = [tool_call("double", number=1), "Here it is", tool_call("final_answer", value={"x": 2, "y": 3})]
    loop, model = alone(replies, output_type=Point)
    assert loop.run("Make a point").output == Point(x=2, y=3)
    assert all(request.schema is None and len(request.tools) == 2 for request in model.requests)
    assert "final_answer" in told(model)


@pytest.mark.parametrize(
    "reply", [tool_call("final_answer", x=2, y=3), tool_call("final_answer", value='{"x":2,"y":3}'), '{"x":2,"y":3}']
)
def test_a_typed_result_is_taken_however_it_is_written(reply):
    assert alone([reply], output_type=Point)[0].run("Make a point").output == Point(x=2, y=3)


def test_l01_running_out_of_steps_is_no_success(way):
    loop, model = way.loop([way.call("double", number=n) for n in range(9)], max_steps=2)
    result = loop.run("Go on")
    assert (result.status, result.done, len(model.requests)) == ("limit", False, 2)
    assert [call.result for call in result.state.calls if call.tool == "double"] == [0, 2]


def test_l01_the_planner_sees_that_a_task_ran_out_of_steps(way):
    planner = ScriptedModel([Plan(['a = task("Go on")'], "a"), Plan([], "1")])
    loop, _ = way.loop([way.call("double", number=n) for n in range(2)], max_steps=2, planner=planner)
    assert loop.run("Go on").output == 1
    assert "limit of 2 steps" in told(planner)


def test_l02_repeating_a_call_is_warned_of_and_then_stalls(way):
    loop, model = way.loop(lambda _: way.call("double", number=1))
    assert loop.run("Go on").status == "stalled" and len(model.requests) == 3
    assert "done exactly this before" in told(model) and "before" not in told(model, 1)


def test_l02_polling_goes_on_while_its_result_changes(way):
    ticks = iter(range(9))
    loop, _ = way.loop([*[way.call("poll")] * 5, "Ready"], {"poll": lambda: next(ticks)})
    assert loop.run("Wait").done


def test_l02_the_same_check_after_each_change_is_no_stall(send):
    replies = [call for text in "abcd" for call in (tool_call("send", text=text), tool_call("double", number=1))]
    assert alone([*replies, "Done"], [send, double])[0].run("Try").done


@pytest.mark.parametrize(("decision", "charges"), [(Allow(), 2), (Result("paid"), 1)])
async def test_l03_a_resume_repeats_no_finished_effect(way, send, sent, tmp_path, decision, charges):
    started, attempts = asyncio.Event(), []

    async def charge() -> str:
        attempts.append(1)
        started.set()
        await asyncio.sleep(60 * (len(attempts) == 1))
        return "paid"

    events = []
    loop, _ = way.loop([way.call("send", text="a"), way.call("charge")], [send, charge], on_event=events.append)
    running = asyncio.create_task(loop.arun("Send and charge"))
    await started.wait()
    AgentLoopState.from_events(event for event in events if event.stored).save(tmp_path / "trace")
    running.cancel()
    await asyncio.wait([running])

    loop, model = way.loop(["Done"], [send, charge])
    paused = await loop.aresume(AgentLoopState.load(tmp_path / "trace"))
    assert (paused.status, paused.pending[0].tool) == ("paused", "charge")
    result = await loop.aresume(paused.state, decisions={paused.pending[0].id: decision})
    assert (result.done, sent, len(attempts)) == (True, ["a"], charges) and "paid" in told(model)


def test_l03_a_resumed_run_knows_the_effects_of_its_finished_tasks(way, send, sent):
    critic = ScriptedModel([Verdict("revise", feedback="More"), Verdict("approve")])
    loop, _ = way.loop([way.call("send", text="a"), "Done"] * 2, [send], critic=critic, max_iterations=1)
    assert loop.resume(loop.run("Send").state, max_iterations=2).done and sent == ["a"]


def test_l13_every_reply_counts_against_the_limits(way):
    replies = [way.call("nothing"), way.call("double", number=1), "2"]
    assert way.loop(replies)[0].run("Double").usage.requests == 3
    stopped = way.loop(replies, limits=Limits(model_calls=2))[0].run("Double")
    assert (stopped.status, stopped.usage.requests) == ("limit", 2)


def test_reads_of_one_reply_run_together_and_an_effect_waits_for_them(send, sent):
    barrier = asyncio.Barrier(2)

    @tool(read_only=True, timeout=20)
    async def meet(number: int) -> int:
        await barrier.wait()
        sent.append("read")
        return number

    calls = [tool_call("meet", number=1), tool_call("meet", number=2), tool_call("send", text="a")]
    assert alone([calls, "Done"], [meet, send])[0].run("Go").done and sent == ["read", "read", "a"]


def test_an_effect_does_not_run_after_a_failure_in_the_same_reply(send, sent):
    loop, model = alone([[tool_call("double", number="x"), tool_call("send", text="a")], "Gave up"], [double, send])
    assert loop.run("Go").done and sent == [] and "Not run" in told(model)


def test_a_task_does_not_hold_the_slot_that_its_calls_need():
    loop, _ = alone([tool_call("double", number=1), "2"], limits=Limits(parallel_calls=1, seconds=20))
    assert loop.run("Double").done


def test_the_users_own_final_answer_tool_is_an_ordinary_tool(way):
    replies = [way.call("final_answer", number=1), way.call("final_answer_", value=2)]
    loop, _ = way.loop(replies, {"final_answer": double}, output_type=int)
    assert loop.run("Double").output == 2


def test_of_hundreds_of_tools_the_likeliest_are_shown_and_the_rest_can_be_found(way):
    tools = dict.fromkeys([*(f"filler_{n}" for n in range(300)), "count_sheep", "weigh_goats"], double)
    replies = [way.call("find_tools", query="goats"), way.call("weigh_goats", number=2), "4"]
    loop, model = way.loop(replies, tools)
    assert loop.run("Count the sheep").state.calls[-1].result == 4
    first, second = (f"{request.tools} {request.messages[0].content}" for request in model.requests[:2])
    assert "count_sheep" in first and "weigh_goats" not in first and "weigh_goats" in second
    assert "filler_299" not in second


def test_a_model_that_takes_a_grammar_must_answer_once_it_repeats_itself():
    call = Way("prompted").call("double", number=1)
    loop, model = alone([call, f"<tool_call>[{call}]</tool_call>", "2"], profile=SMALL)
    assert loop.run("Double").done
    assert ["double" in request.grammar for request in model.requests] == [True, True, False]


@pytest.mark.slow
@pytest.mark.embedded
@pytest.mark.parametrize("actor", [ToolActor(max_steps=2), CodeActor(max_steps=2)])
def test_llama_cpp_holds_replies_to_the_grammar(tiny_model, actor, send):
    loop = AgenticLoop(tiny_model, [double, send], planner=None, critic=None, actor=actor)
    replies = [event.reply for event in loop.run("Double 21").state.events if event.type == "model_replied"]
    assert replies and all(reply.text.startswith(('{"name": "', "```python\n")) for reply in replies)
