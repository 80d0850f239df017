import asyncio

import pytest

from tests.support.chat_server import Stream, call, chunk, error
from toten import AgenticLoop, Delta, Model, Plan, ProviderError, Reply, Verdict

POEM, BETTER = "Roses are red, and that is all.", "Violets are blue, and so are you."
APPROVE, WRITE = Verdict("approve"), Plan(['poem = ask("Write a poem")'], "poem")


def shown(events):
    """Each text that an application showed before it had to clear it, and then the one that it shows at the end."""
    texts = [""]
    for event in events:
        if event.type == "answer_delta":
            texts[-1] += event.text
        elif event.type == "answer_withdrawn":
            texts.append("")
    return texts


async def events_of(loop, goal="Write a poem"):
    return [event async for event in loop.stream(goal)]


@pytest.mark.parametrize("plan", [WRITE, Plan([], 'ask("Write a poem")'), Plan([], 'task("Write a poem")')])
async def test_the_answer_streams_in_pieces_and_the_plan_and_verdict_do_not(serve, plan):
    events = await events_of(AgenticLoop(serve([plan, POEM, APPROVE]).model()))
    assert shown(events) == [POEM] and events[-1].result.final_answer == POEM
    assert sum(event.type == "answer_delta" for event in events) == 5
    assert {event.role for event in events if event.type == "text_delta"} > {"planner", "critic"}


async def test_a_piece_is_shown_before_the_model_has_finished():
    seen = asyncio.Event()

    class Hesitant(Model):
        async def stream(self, request):
            if request.role == "ask":
                yield Delta("Roses")
                await asyncio.wait_for(seen.wait(), 20)
            yield Reply(text={"planner": WRITE.model_dump_json(), "ask": POEM}[request.role])

    loop = AgenticLoop(Hesitant(), critic=None, on_event=lambda event: event.type == "answer_delta" and seen.set())
    assert shown(await events_of(loop)) == [POEM]


async def test_a_rejected_answer_is_withdrawn_with_the_reason(serve):
    server = serve([WRITE, POEM, Verdict("revise", feedback="Too bleak."), WRITE, BETTER, APPROVE])
    events = await events_of(AgenticLoop(server.model()))
    assert shown(events) == [POEM, BETTER]
    assert [event.reason for event in events if event.type == "answer_withdrawn"] == ["Too bleak."]


async def test_a_stream_that_breaks_off_is_withdrawn_and_reasoning_is_not_the_answer(serve):
    broken = Stream([chunk(reasoning_content="hmm"), chunk(content="Ros")])
    events = await events_of(AgenticLoop(serve([WRITE, broken, POEM, APPROVE]).model()))
    assert shown(events) == ["Ros", POEM]
    kinds = ("reasoning_delta", "reply_withdrawn", "progress")
    assert [event.type for event in events if event.type in kinds] == list(kinds)


async def test_an_actors_remark_before_a_call_is_withdrawn(serve):
    def rhyme() -> str:
        return "blue"

    remark = Stream([chunk(content="Let me look."), chunk("stop", tool_calls=[call("rhyme", "{}")])])
    events = await events_of(AgenticLoop(serve([Plan([], 'task("Rhyme")'), remark, BETTER, APPROVE]).model(), [rhyme]))
    assert shown(events) == ["Let me look.", BETTER]


async def test_a_value_is_shown_at_once_and_then_in_the_critics_words(serve):
    server = serve([Plan([], "2 + 3"), Verdict("approve", answer="The sum is 5.")])
    assert shown(await events_of(AgenticLoop(server.model()), "Add 2 and 3")) == ["5", "The sum is 5."]


async def test_text_that_only_feeds_the_answer_is_not_shown(serve):
    server = serve([Plan([], 'ask("Improve it", ask("Write a poem"))'), POEM, BETTER, APPROVE])
    assert shown(await events_of(AgenticLoop(server.model()))) == [BETTER]


def test_a_run_that_fails_leaves_no_answer_showing(serve):
    events = []
    with pytest.raises(ProviderError):
        AgenticLoop(serve([WRITE, POEM, error(401)]).model(), on_event=events.append).run("Write a poem")
    assert shown(events) == [POEM, ""] and events[-1].type == "run_finished"
