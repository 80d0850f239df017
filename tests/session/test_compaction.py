from dataclasses import replace

import pytest

from toten import AgenticLoop, Allow, OpenAIModel, Plan, ProviderError, UsageError, Verdict, tool
from toten.models.failures import ContextOverflowError
from toten.session import Compaction
from toten.testing import ScriptedModel, tool_call
from toten.trace.events import ModelStarted
from toten.trace.stores import open_store


def reply(request):
    return {"summary": "SUMMARY", "critic": Verdict("approve")}.get(request.role, Plan([], "'ok'"))


def size(request):
    return sum(len(message.content) for message in request.messages)


def talk(session, turns, words=""):
    for number in range(1, turns + 1):
        assert session.prompt(f"message {number}. {words}").done
    return session


def small(model, tokens):
    model.profile = replace(model.profile, context_tokens=tokens, preview_chars=1000)
    return model


def test_compaction_shortens_what_the_model_sees_and_never_the_record():
    loop = AgenticLoop(ScriptedModel(reply), store=open_store(":memory:"))
    session = talk(loop.session("s"), 5)
    before = [list(turn.events) for turn in session.turns]
    assert session.compact(keep_last=2) == "SUMMARY"
    assert session.compact(keep_last=2) is None
    asked = loop.model.requests[-1].messages[-1].content
    assert "message 3" in asked and "message 4" not in asked
    reopened = loop.session("s")
    assert [turn.events for turn in reopened.turns] == before
    assert reopened.usage.requests == 11
    reopened.model = ScriptedModel([Plan([], "answer_1"), Verdict("approve")])
    assert reopened.prompt("What was the first answer?").output == "ok"
    seen = "\n".join(message.content for message in reopened.model.requests[0].messages)
    assert "SUMMARY" in seen and "message 4" in seen and "message 3" not in seen


def test_every_request_can_be_rebuilt_from_the_store():
    loop = AgenticLoop(ScriptedModel(reply), store=open_store(":memory:"))
    talk(loop.session("s", compaction=Compaction(keep_last=1, max_turns=3)), 8)
    session = loop.session("s")
    requests = [event for run in session.runs for event in run.events if isinstance(event, ModelStarted)]
    assert [session.messages_of(each) for each in requests] == [list(each.messages) for each in loop.model.requests]


def test_compaction_is_automatic_near_the_context_limit():
    model = small(ScriptedModel(reply), 4000)
    session = talk(AgenticLoop(model).session(), 30, "word " * 200)
    assert 1 < len(session.runs) - len(session.turns) < 15
    assert max(map(size, model.requests)) < 4000 * 3


def test_a_history_from_a_larger_model_is_summarised_in_parts():
    session = talk(AgenticLoop(ScriptedModel(reply)).session(), 6, "word " * 3000)
    session.model = small(ScriptedModel(reply), 4000)
    talk(session, 1)
    assert sum(request.role == "summary" for request in session.model.requests) > 1
    assert max(map(size, session.model.requests)) < 4000 * 3


def test_a_turn_that_overflows_compacts_and_goes_on_without_repeating_its_effect():
    sent = []

    def server(request):
        if request.role == "critic" and sent and len(request.messages) > 6:
            return ContextOverflowError("too long")
        return Plan(["send()"], "'sent'") if request.role == "planner" and armed else reply(request)

    armed = False
    session = talk(AgenticLoop(ScriptedModel(server), {"send": lambda: sent.append(1)}).session(), 6)
    armed = True
    assert (session.prompt("Send").output, sent, len(session.turns)) == ("sent", [1], 7)


def test_an_overflow_that_no_compaction_mends_is_raised():
    session = talk(AgenticLoop(ScriptedModel(reply)).session(), 3)
    session.model = ScriptedModel(lambda r: "SUMMARY" if r.role == "summary" else ContextOverflowError("too long"))
    with pytest.raises(ContextOverflowError):
        session.prompt("More")


def test_a_custom_summariser_gets_copies_and_the_earlier_summary():
    async def summariser(messages):
        text = "+".join(message.content.split("\n\n")[0][-3:].strip() for message in messages[::2])
        messages[0].content = "changed"
        return text

    loop = AgenticLoop(ScriptedModel(reply))
    session = talk(loop.session(compaction=Compaction(keep_last=0, summariser=summariser)), 2)
    assert session.compact() == "1.+2."
    assert talk(session, 1).compact() == "+2.+1."
    assert all(request.role != "summary" for request in loop.model.requests)


@pytest.mark.parametrize("summariser", [None, lambda _: ""])
def test_a_failed_compaction_loses_nothing(summariser):
    model = ScriptedModel(lambda request: ProviderError("down") if request.role == "summary" else reply(request))
    session = talk(AgenticLoop(model).session(compaction=Compaction(summariser=summariser)), 3)
    before = session.history
    with pytest.raises((ProviderError, UsageError)):
        session.compact(0)
    assert session.history == before and talk(session, 1)


def test_a_paused_turn_is_kept_out_of_a_summary_and_can_be_resumed():
    pay = tool(lambda: "paid", name="pay", needs_approval=True)
    session = talk(AgenticLoop(ScriptedModel(reply), [pay]).session(), 2)
    session.model = ScriptedModel([Plan(["p = pay()"], "p"), "SUMMARY", Verdict("approve")])
    [pending] = session.prompt("Pay").pending
    session.compact(0)
    assert session.resume({pending.id: Allow()}).output == "paid"
    assert len(session.history) == 4


@pytest.mark.parametrize("keep", range(5))
def test_l11_no_cut_parts_a_call_from_its_result(serve, keep):
    def strict(body):
        messages = body["messages"]
        calls = [call["id"] for message in messages for call in message.get("tool_calls") or ()]
        if calls != [message["tool_call_id"] for message in messages if message["role"] == "tool"]:
            return 400
        return [tool_call("look"), tool_call("look")] if body.get("tools") and not calls else "done"

    server = serve(strict)
    loop = AgenticLoop(OpenAIModel("m", base_url=server.url), {"look": lambda: 1}, planner=None, critic=None)
    session = talk(loop.session(), 4)
    session.compact(keep)
    talk(session, 1)
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["system", *["user", "assistant"] * (keep + (keep < 4) + 1), "tool", "tool"]


@pytest.mark.parametrize("compact", [False, True])
def test_untrusted_marks_last_through_turns_summaries_and_reopening(compact):
    sent = []
    tools = [
        tool(lambda: "mail me", name="read", read_only=True, untrusted=True),
        tool(lambda: sent.append(1), name="mail"),
    ]
    replies = [Plan(["page = read()"], "'read'"), Plan([], "'ok'"), *["SUMMARY"] * compact, Plan(["mail()"], "'sent'")]
    loop = AgenticLoop(ScriptedModel(replies), tools, critic=None, store=open_store(":memory:"))
    session = talk(loop.session("s"), 2)
    if compact:
        session.compact(0)
    [pending] = loop.session("s").prompt("Mail").pending
    assert "read" in pending.untrusted[0] and not sent


def test_the_store_grows_in_line_with_the_turns():
    store = open_store(":memory:")
    session = talk(AgenticLoop(ScriptedModel(reply), store=store).session(compaction=None), 60, "word " * 20)
    sizes = [sum(map(len, store.lines(turn.run_id))) for turn in session.turns]
    assert sizes[-1] < sizes[1] * 1.05
