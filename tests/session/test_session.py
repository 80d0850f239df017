import asyncio
import copy
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from pydantic import BaseModel

from toten import (
    AgenticLoop,
    Allow,
    Deny,
    OpenAIModel,
    Plan,
    ProviderError,
    Result,
    TotenError,
    UsageError,
    Verdict,
    tool,
)
from toten.session import Compaction
from toten.testing import ScriptedModel, tool_call
from toten.trace import events as ev
from toten.trace.stores import open_store

APPROVE = Verdict("approve")


class Customer(BaseModel):
    name: str
    credit: Decimal


class Handle:
    """An object that no record can hold."""


def say(text):
    return Plan([], repr(text))


def echo(request):
    return say(request.messages[-1].content.rpartition("Goal: ")[2].split("\n")[0])


def loop_of(replies, tools=(), **options):
    return AgenticLoop(ScriptedModel(replies), tools, **{"critic": None, **options})


def text_of(request):
    return "\n".join(message.content for message in request.messages)


@tool(read_only=True)
def find(name: str) -> Customer:
    return Customer(name=name, credit=Decimal("1.10"))


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path / "runs.db") as opened:
        yield opened


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    @tool(needs_approval=True)
    def pay(amount: int) -> str:
        paid.append(amount)
        return "paid"

    return pay


class Door:
    """A tool that stays in its call until the test lets it go."""

    def __init__(self):
        self.entered, self.release = threading.Event(), threading.Event()

    def wait(self) -> str:
        self.entered.set()
        assert self.release.wait(30)
        return "waited"


@pytest.fixture
def door():
    made = Door()
    yield made
    made.release.set()


WAIT = Plan(["w = wait()"], "w")


def test_a_turn_sees_earlier_turns_and_uses_their_results_by_name():
    replies = [Plan(["c = find(name='Ada')"], "c.name"), APPROVE, Plan([], "f'{answer_1} {c.credit}'"), APPROVE]
    loop = AgenticLoop(ScriptedModel(replies), [find])
    session = loop.session()
    session.prompt("Find Ada")
    assert session.prompt("And her credit?").output.startswith("Ada 1.1")
    for request in loop.model.requests[2:]:
        assert "Find Ada" in text_of(request) and "answer_1" in text_of(request)
        assert request.messages[2].content == "Ada"
    assert session.usage.requests == 4
    assert session.usage.input_tokens == sum(turn.usage.input_tokens for turn in session.turns)


def test_a_later_turn_sees_the_calls_of_an_open_step():
    session = loop_of([tool_call("find", name="Ada"), "She is known."], [find], planner=None).session()
    session.prompt("Find Ada")
    said, reply = session.history
    assert 'find("name": "Ada") → {"name": "Ada"' in said.content and reply.content == "She is known."


def test_sessions_of_one_loop_share_nothing():
    loop = loop_of(echo)
    loop.session().prompt("my secret")
    loop.session().prompt("hello")
    assert "my secret" not in text_of(loop.model.requests[-1])


def test_an_effect_can_be_asked_for_again_in_a_later_turn(pay, paid):
    session = loop_of(lambda _: Plan(["pay = pay(amount=5)"], "pay"), [pay], approve=lambda _: True).session()
    assert session.prompt("Pay 5").done and session.prompt("Pay 5").done
    assert paid == [5, 5]


def test_a_name_whose_latest_step_failed_is_gone():
    replies = [Plan(["x = 5"], "x"), Plan(["x = 1 / (x - 5)"], "x"), say("no"), Plan([], "x"), say("unknown")]
    session = loop_of(replies).session()
    assert [session.prompt(goal).output for goal in "abc"] == [5, "no", "unknown"]


@pytest.mark.parametrize("place", ["runs.db", "runs/"])
def test_a_reopened_session_has_the_same_history_names_and_usage(tmp_path, place):
    got = []

    def keep(value: Customer, price: Decimal) -> None:
        got.append((value, price))

    steps = ["c = find(name='Ada')", "a, (b, d) = [1, (2, 3)]"]
    first = loop_of([Plan(steps, "a", texts=[{"name": "note", "text": "hi"}])], [find], store=f"{tmp_path}/{place}")
    session = first.session()
    session.prompt("Find Ada", {"price": Decimal("2.50")})
    second = loop_of([Plan(["keep(c, price)"], "[a, b, d, note, answer_1]")], [find, keep], store=f"{tmp_path}/{place}")
    reopened = second.session(session.id)
    assert (reopened.history, reopened.usage) == (session.history, session.usage)
    assert reopened.prompt("Keep her").output == [1, 2, 3, "hi", 1]
    assert got == [(find("Ada"), Decimal("2.50"))]


def test_an_object_lasts_in_its_process_and_its_stand_in_never_reaches_a_tool(store):
    handle, got = Handle(), []
    tools = {"make": lambda: handle, "use": lambda thing: got.append(thing)}
    use = Plan(["use(thing=h)"], "'used'")
    session = loop_of([Plan(["h = make()"], "'made'"), use], tools, store=store).session("s")
    session.prompt("Make")
    session.prompt("Use")
    assert got == [handle]
    result = loop_of([use, say("it is gone")], tools, store=store).session("s").prompt("Use again")
    assert (result.output, got) == ("it is gone", [handle])


def test_a_resumed_turn_pauses_for_an_earlier_object_that_the_record_lacks(store, pay):
    got, other = [], Handle()
    tools = {"make": lambda: Handle(), "use": lambda thing: got.append(thing), "pay": pay}
    replies = [Plan(["h = make()"], "'made'"), Plan(["pay(amount=1)", "use(thing=h)"], "'used'")]
    session = loop_of(replies, tools, store=store).session("s")
    session.prompt("Make")
    session.prompt("Pay and use")
    session = loop_of([], tools, store=store).session("s")
    [lost] = session.resume({session.pending[0].id: Allow()}).pending
    assert (lost.reason, got) == ("lost_value", [])
    assert session.resume({lost.id: Result(other)}).done and got == [other]


@pytest.mark.parametrize("place", ["runs.db", "runs/"])
def test_b05_line_separators_survive_in_a_stored_session(tmp_path, place):
    text = "a\u2028b\u2029c\x85d\r\ne"
    session = loop_of([say(text)], store=f"{tmp_path}/{place}").session("s")
    session.prompt(text)
    reopened = loop_of([Plan([], "answer_1")], store=f"{tmp_path}/{place}").session("s")
    assert reopened.history[0].content.startswith(text) and reopened.history[1].content == text
    assert reopened.prompt("Again").output == text


@pytest.mark.parametrize("mode", ["json_schema", "tools", "json", "prompted"])
def test_s07_a_reask_leaves_the_history_as_it_was(serve, mode):
    replies = iter([say("one"), "not a plan", say("two")])

    def reply(body):
        value = next(replies)
        return tool_call("Plan", **value.model_dump()) if body.get("tools") and isinstance(value, Plan) else value

    server = serve(reply)
    session = AgenticLoop(OpenAIModel("m", base_url=server.url, mode=mode), critic=None).session()
    session.prompt("First")
    before = copy.deepcopy(session.history)
    assert session.prompt("Second").output == "two"
    assert len(server.requests) == 3
    assert session.history[:2] == before and len(session.history) == 4


def test_two_openings_of_a_session_take_turns(store):
    loop = loop_of(echo, store=store)
    one, two = loop.session("s"), loop.session("s")
    for session, goal in zip([one, two, one], "abc", strict=True):
        session.prompt(goal)
    assert [turn.goal for turn in one.turns] == ["a", "b", "c"] == [turn.goal for turn in loop.session("s").turns]


def test_a_session_goes_on_after_an_old_turn_is_deleted(store):
    loop = loop_of(echo, store=store)
    session = loop.session("s")
    for goal in "abc":
        session.prompt(goal)
    store.delete(session.turns[1].run_id)
    loop.session("s").prompt("d")
    assert [turn.goal for turn in loop.session("s").turns] == ["a", "c", "d"]


@pytest.mark.parametrize("through", ["session", "loop"])
def test_a_paused_turn_resumes_elsewhere_with_its_history_and_names(store, pay, paid, through):
    session = loop_of([Plan(["n = 7"], "n"), Plan(["p = pay(amount=n)"], None)], [pay], store=store).session("s")
    session.prompt("Choose seven")
    paused = session.prompt("Pay it")
    decisions = {paused.pending[0].id: Allow()}
    loop = loop_of([Plan([], "p")], [pay], store=store)
    resume = (
        loop.session("s").resume if through == "session" else lambda d: loop.resume(paused.state.run_id, decisions=d)
    )
    assert (resume(decisions).output, paid) == ("paid", [7])
    assert "Choose seven" in text_of(loop.model.requests[0])
    session.model = ScriptedModel([Plan([], "answer_2")])
    assert session.prompt("What came of it?").output == "paid"


def test_a_refused_message_leaves_a_paused_turn_as_it_was(pay, paid):
    session = loop_of([Plan(["n = 1"], "n"), Plan(["n = n + 1", "p = pay(amount=n)"], "p")], [pay]).session()
    session.prompt("One")
    [pending] = session.prompt("Add one and pay").pending
    with pytest.raises(UsageError):
        session.prompt("With a wrong context", 5)
    assert session.resume({pending.id: Allow()}).done and paid == [2]


def test_a_redacted_value_serves_its_own_process_and_its_mask_never_reaches_a_tool(store):
    got, use = [], Plan(["use(key=k)"], "'used'")
    tools = {"issue": lambda: "key-123", "use": lambda key: got.append(key)}
    options = {"store": store, "redact": lambda text: text.replace("key-123", "***")}
    session = loop_of([Plan(["k = issue()"], "'issued'"), use], tools, **options).session("s")
    session.prompt("Issue"), session.prompt("Use")
    assert "key-123" not in "".join(turn.model_dump_json() for turn in session.turns)
    assert loop_of([use, say("gone")], tools, **options).session("s").prompt("Again").output == "gone"
    assert got == ["key-123"]


def test_a_turn_can_be_replayed_and_forked_without_joining_the_session(store):
    loop = loop_of([Plan(["n = 7"], "n"), Plan([], "n + 1"), Plan([], "n + 2")], store=store)
    session = loop.session("s")
    session.prompt("Seven")
    turn = session.prompt("Add").state.run_id
    assert (loop.replay(turn).output, loop.fork(turn).output) == (8, 9)
    assert len(loop.session("s").turns) == 2


def test_a_killed_turn_resumes_in_another_process(tmp_path):
    script = """
        import os, sys
        from toten import AgenticLoop, Plan, tool
        from toten.testing import ScriptedModel

        def charge(amount: int) -> int:
            print("charged", amount, flush=True)
            return amount

        @tool(read_only=True)
        def receipt(amount: int) -> str:
            if sys.argv[1] == "die":
                os.kill(os.getpid(), 9)
            return f"receipt for {amount}"

        model = ScriptedModel([Plan(["n = 7"], "n"), Plan(["c = charge(n)", "r = receipt(c)"], "r")])
        session = AgenticLoop(model, [charge, receipt], critic=None, store="runs.db").session("s")
        if sys.argv[1] == "die":
            session.prompt("Choose"), session.prompt("Charge it")
        print(session.resume(), len(model.requests))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    outputs = [subprocess.run([*command, how], cwd=tmp_path, capture_output=True, text=True) for how in ("die", "live")]
    assert [each.stdout for each in outputs] == ["charged 7\n", "receipt for 7 0\n"]


def test_a_new_message_leaves_a_paused_call_unmade(pay, paid):
    loop = loop_of([Plan(["pay(amount=5)"], "'ok'"), say("fine")], [pay])
    session = loop.session()
    session.prompt("Pay")
    assert session.prompt("Never mind").done and not paid and not session.pending
    assert "Not done (paused)" in text_of(loop.model.requests[-1])


def test_follow_ups_wait_for_a_paused_turn(pay):
    session = loop_of([Plan(["attempt(pay(amount=5))"], "'ok'"), say("later")], [pay]).session()
    session.send("Pay")
    later = session.follow_up("Then this")
    session.wait_for_idle(30)
    assert not later.done()
    session.resume({session.pending[0].id: Deny()})
    assert later.result(30).output == "later"


def test_resume_retries_a_failed_turn_and_continues_a_finished_one():
    session = loop_of([ProviderError("down"), say("one"), say("more")]).session()
    with pytest.raises(UsageError, match="send a message first"):
        session.resume()
    with pytest.raises(ProviderError):
        session.prompt("Go")
    assert [session.resume().output, session.resume().output] == ["one", "more"]
    assert [turn.goal for turn in session.turns] == ["Go", "Continue."]


def test_resume_gives_more_iterations_to_a_turn_that_ran_out():
    session = loop_of([Plan(["x = 1"], None), Plan([], "x")], max_iterations=1).session()
    assert session.prompt("Go").status == "max_iterations"
    assert session.resume().output == 1


def test_sent_turns_run_in_order_and_one_at_a_time(door):
    session = loop_of([WAIT, Plan([], "w + '!'"), say("three")], [door.wait]).session()
    turns = [session.send("1"), session.follow_up("2"), session.send("3")]
    assert door.entered.wait(30) and session.busy and len(session.turns) == 1 and session.history == []
    door.release.set()
    session.wait_for_idle(30)
    assert [turn.result().output for turn in turns] == ["waited", "waited!", "three"]


def test_many_threads_share_a_session():
    session = loop_of(echo).session()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: session.prompt(f"m{n}").output, range(40))) == [f"m{n}" for n in range(40)]
    assert len(session.history) == 80


def test_the_error_of_a_sent_turn_is_not_lost():
    session = loop_of([ProviderError("down")]).session()
    session.send("Go")
    with pytest.raises(ProviderError, match="down"):
        session.wait_for_idle(30)
    session.wait_for_idle(30)


def test_steering_is_heard_before_the_next_step_and_recorded(door, store):
    sent = []
    tools = {"wait": door.wait, "email": lambda to: sent.append(to)}
    loop = loop_of(
        [Plan(["w = wait()", "email(to='Ada')"], "'sent'"), Plan(["email(to='Bo')"], "w")], tools, store=store
    )
    session = loop.session("s")
    turn = session.send("Write to Ada")
    assert door.entered.wait(30)
    session.steer("No, to Bo")
    door.release.set()
    assert (turn.result(30).output, sent) == ("waited", ["Bo"])
    assert "No, to Bo" in loop.model.requests[1].messages[-1].content
    assert loop.session("s").history[0].content.startswith("Write to Ada\nNo, to Bo")


def test_steering_during_the_critics_call_still_changes_the_answer():
    def approve(_):
        session.steer("In French")
        return APPROVE

    session = AgenticLoop(ScriptedModel([say("hello"), approve, say("bonjour"), APPROVE])).session()
    assert session.prompt("Greet").output == "bonjour"
    assert len(session.turns) == 1


def test_steering_reaches_an_open_step_once_and_in_its_place():
    def look(n: int) -> int:
        if n == 1:
            session.steer("Skip two")
        seen.append(n)
        return n

    seen, replies = [], [[tool_call("look", n=1), tool_call("look", n=2)], tool_call("look", n=3), "done"]
    loop = loop_of(replies, [look], planner=None)
    session = loop.session()
    assert (session.prompt("Look").output, seen) == ("done", [1, 3])
    last = loop.model.requests[-1].messages
    assert [message.role for message in last[2:]] == ["assistant", "tool", "tool", "user", "assistant", "tool"]
    assert "Skip two" in last[5].content


def test_a_steered_turn_resumes_the_same(store, pay, paid):
    def first() -> None:
        session.steer("Pay 2 instead")

    replies = [Plan(["first()", "pay(amount=1)"], "'one'"), Plan(["pay(amount=2)"], "'two'")]
    session = loop_of(replies, [first, pay], store=store).session("s")
    [pending] = session.prompt("Pay 1").pending
    result = loop_of([], [first, pay], store=store).session("s").resume({pending.id: Allow()})
    assert (result.output, paid) == ("two", [2])


def test_steering_that_no_model_can_hear_begins_a_turn():
    def late(_):
        session.steer("too late")
        return say("one")

    session = loop_of([late, say("two"), say("three")], max_iterations=1).session()
    session.prompt("Go")
    session.wait_for_idle(30)
    session.steer("while idle")
    session.wait_for_idle(30)
    assert [turn.goal for turn in session.turns] == ["Go", "too late", "while idle"]


def test_cancel_stops_the_turn_and_the_queue_but_not_the_session(door):
    loop = loop_of([WAIT, say("next")], [door.wait])
    session = loop.session()
    running, queued = session.send("Wait"), session.follow_up("Never")
    assert door.entered.wait(30)
    session.cancel()
    assert running.result(30).status == "cancelled"
    with pytest.raises(TotenError, match="before it began"):
        queued.result(30)
    assert session.prompt("Next").output == "next"
    assert "may have taken effect" in text_of(loop.model.requests[-1])


async def test_cancelling_the_callers_task_cancels_the_turn_and_propagates(door):
    session = loop_of([WAIT], [door.wait]).session()
    waiting = asyncio.create_task(session.aprompt("Wait"))
    await asyncio.to_thread(door.entered.wait, 30)
    with pytest.raises(UsageError, match="await"):
        session.wait_for_idle()
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert session.turns[0].status == "cancelled" and not session.busy


async def test_async_and_sync_forms_work_inside_an_event_loop():
    session = loop_of(echo).session()
    assert (await session.send("a")).output == "a"
    assert session.prompt("b").output == "b"
    events = [event async for event in session.stream("c")]
    assert (events[0].goal, events[-1].result.output) == ("c", "c")
    session.send("d")
    await session.await_idle()
    assert len(session.turns) == 4


def test_a_session_outlives_an_event_loop_that_closed_on_its_turns(door):
    session = loop_of([WAIT, say("alive")], [door.wait]).session()

    async def abandon():
        session.send("Wait"), session.send("Queued")
        await asyncio.to_thread(door.entered.wait, 30)

    asyncio.run(abandon())
    assert session.prompt("Hello").output == "alive"


def test_a_tool_that_waits_on_its_own_session_gets_an_error_and_no_deadlock():
    async def inner() -> str:
        return str(await session.aprompt("inside"))

    session = loop_of([Plan(["x = inner()"], "x")], [inner], max_iterations=1).session()
    assert "follow_up" in session.prompt("Go").final_answer


def test_subscribers_get_one_kind_or_all_until_they_leave():
    session, everything, steps = loop_of(lambda _: Plan(["x = 1"], "x")).session(), [], []
    session.subscribe(everything.append)
    leave = session.subscribe(steps.append, ev.StepFinished)
    first = session.prompt("a")
    leave()
    second = session.prompt("b")
    assert [step.name for step in steps] == ["x"]
    assert [event for event in everything if event.stored] == first.state.events + second.state.events


def test_model_tools_instructions_and_thinking_change_between_turns():
    critic, other = ScriptedModel(lambda _: APPROVE), ScriptedModel([Plan([], "answer_1")])
    loop = loop_of([say("one")], critic=critic, instructions="Be brief.")
    session = loop.session()
    session.prompt("First")
    session.model, session.instructions, session.thinking = other, "Be formal.", "high"
    session.tools.add(find)
    assert session.prompt("Second").output == "one"
    [request] = other.requests
    assert "Be formal." in text_of(request) and "Be brief." not in text_of(request) and "find(" in text_of(request)
    assert request.thinking == "high" and len(critic.requests) == 2 and not loop.tools


@pytest.mark.parametrize(
    "wrong",
    [
        lambda loop: loop.session(""),
        lambda loop: loop.session("a\nb"),
        lambda loop: loop.session(compaction=3),
        lambda loop: loop.session().send("  "),
        lambda loop: loop.session().steer("x" * 1_000_001),
        lambda loop: loop.session().prompt("Go", 5),
        lambda loop: loop.session().subscribe(print, "step_finished"),
        lambda loop: loop.session().compact(-1),
        lambda loop: setattr(loop.session(), "thinking", "very"),
        lambda loop: Compaction(keep_last=5, max_turns=5),
    ],
)
def test_wrong_arguments_are_refused(wrong):
    with pytest.raises(UsageError):
        wrong(loop_of([]))
