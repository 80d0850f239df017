"""Usage, cost, and the limits on them."""

import asyncio

import pytest

from tests.support.chat_server import USAGE, completion, error, reply_of, text_of
from toten import AgenticLoop, Limits, Plan, ProviderError, UsageError, Verdict
from toten.models.prices import Price

PLAN, APPROVE = Plan(["a = note(1)", "b = note(2)"], "b"), Verdict("approve")
PRICE = Price(input=1000, output=2000)  # 12 cents a request
DETAILED = {
    "prompt_tokens": 1000,
    "completion_tokens": 100,
    "prompt_tokens_details": {"cached_tokens": 800},
    "completion_tokens_details": {"reasoning_tokens": 60},
}


def note(n: int) -> int:
    return n


async def test_a_listed_price_counts_cached_tokens_at_their_own_rate(serve):
    from genai_prices import Usage, calc_price

    usage = (await reply_of(serve([completion("a", usage=DETAILED)]).model("gpt-4o", provider="openai"))).usage
    uncached = calc_price(Usage(input_tokens=1000, output_tokens=100), "gpt-4o", provider_id="openai").total_price
    assert (usage.cached_tokens, usage.reasoning_tokens) == (800, 60)
    assert 0 < usage.cost < uncached


@pytest.mark.parametrize(
    ("settings", "usage", "cost"),
    [
        ({"price": Price(2, 10, cached=1)}, DETAILED, 0.0022),
        ({"price": Price(2, 10, cached=1)}, {**USAGE, "prompt_cache_hit_tokens": 50}, 0.00025),
        ({"price": Price(0, 10)}, {**USAGE, "total_tokens": 200}, 0.001),
        ({"price": PRICE}, None, None),
        ({"provider": "openrouter"}, {**USAGE, "cost": 0.5}, 0.5),
        ({"provider": "openai"}, USAGE, None),
        ({}, USAGE, None),
    ],
    ids=["own price", "deepseek", "unlisted thinking", "no counts", "server's own", "unlisted", "unknown server"],
)
async def test_cost_is_right_or_unknown(serve, settings, usage, cost):
    assert (await reply_of(serve([completion("a", usage=usage)]).model(**settings))).usage.cost == pytest.approx(cost)


def test_l13_rejected_replies_count_even_when_the_run_fails(serve):
    server = serve(["not a plan", PLAN, "not a verdict", error(401)])
    with pytest.raises(ProviderError) as raised:
        AgenticLoop(server.model(price=PRICE), [note]).run("Note two things")
    state = raised.value.state
    assert (state.usage.requests, state.usage.total_tokens, state.usage.cost) == (3, 330, pytest.approx(0.36))
    assert {role: usage.requests for role, usage in state.usage_by_role.items()} == {"planner": 2, "critic": 1}


def test_l13_a_subagent_counts_in_its_parents_usage_and_limit(serve):
    def parent(**settings):
        child = AgenticLoop(serve([Plan([], "7"), APPROVE]).model(), name="helper", description="Helps.")
        return AgenticLoop(serve([Plan(['x = helper("Say 7")'], "x"), APPROVE]).model(), [child], **settings)

    assert parent().run("Delegate").state.usage.total_tokens == 440
    assert parent(limits=Limits(tokens=300)).run("Delegate").status == "limit"


@pytest.mark.parametrize(
    ("limits", "results"),
    [
        (Limits(tokens=100), [1, 2]),
        (Limits(cost=0.1), [1, 2]),
        (Limits(model_calls=1), [1, 2]),
        (Limits(tool_calls=1), [1]),
    ],
)
def test_a_limit_keeps_the_work_and_a_higher_one_carries_on(serve, limits, results):
    loop = AgenticLoop(serve([PLAN, APPROVE]).model(price=PRICE), [note], limits=limits)
    stopped = loop.run("Note two things")
    assert stopped.status == "limit" and "limit of" in stopped.final_answer
    assert [call.result for call in stopped.state.calls if call.outcome == "ok"] == results
    assert loop.resume(stopped.state, limits=Limits()).output == 2


def test_a_limit_on_time_keeps_the_work(serve):
    from toten.testing import ScriptedModel

    async def forever() -> None:
        await asyncio.Event().wait()

    model = ScriptedModel([Plan(["a = note(1)", "b = forever()"], "a")])
    stopped = AgenticLoop(model, [note, forever], limits=Limits(seconds=0.5)).run("Note and wait")
    assert (stopped.status, stopped.state.calls[0].result) == ("limit", 1)


def test_a_cost_limit_with_no_known_price_is_an_error_at_the_start(serve):
    server = serve([])
    for model in (
        server.model(),
        server.model("unlisted", provider="openai"),
        [server.model(price=PRICE), server.model()],
    ):
        with pytest.raises(UsageError, match="needs a price"):
            AgenticLoop(model).run("Say one", limits=Limits(cost=1))
    assert not server.requests


def test_a_limit_is_not_passed_unseen_when_a_server_gives_no_counts(serve):
    server = serve([completion(text_of(PLAN), usage=None)])
    stopped = AgenticLoop(server.model(), [note], limits=Limits(tokens=10**6)).run("Note two things")
    assert stopped.status == "limit" and "no count of tokens" in stopped.final_answer
    assert stopped.state.usage.total_tokens is None
