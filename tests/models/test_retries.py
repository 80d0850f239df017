import asyncio
import random
import socket
import threading
import time
from collections import Counter
from email.utils import formatdate

import pytest

from tests.support.chat_server import QUICK, RESET, Stream, Whole, chunk, completion, error, reply_of, text_of
from toten import AgenticLoop, Limits, OpenAIModel, Plan, ProviderError, Verdict
from toten.models.failures import AccessError
from toten.models.groups import Fallback, Pool
from toten.models.retries import Retries
from toten.testing import ScriptedModel


def test_w11_three_attempts_means_three_requests(serve):
    server = serve(lambda _: error(500, "on fire"))
    with pytest.raises(ProviderError, match=r"on fire.*3 attempts") as raised:
        AgenticLoop(server.model(retries=Retries(3, first_wait=0))).run("Say hello")
    assert len(server.requests) == 3
    assert raised.value.state.status == "failed"


async def test_w11_a_users_own_client_adds_no_retries(serve):
    from openai import AsyncOpenAI

    server = serve([error(500), error(500), "unused"])
    async with AsyncOpenAI(base_url=server.url, api_key="mine", default_headers={"X-Team": "a"}) as client:
        model = OpenAIModel("m", client=client, retries=Retries(2, first_wait=0))
        with pytest.raises(ProviderError):
            await reply_of(model)
        assert len(server.requests) == 2
        assert (await reply_of(model, wants_deltas=True)).text == "unused"
    assert (server.headers[0]["Authorization"], server.headers[0]["X-Team"]) == ("Bearer mine", "a")


@pytest.mark.parametrize("headers", [{"Retry-After": "0.2"}, {"retry-after-ms": "200", "Retry-After": "9999"}])
async def test_w12_a_retry_waits_as_long_as_the_server_asks(serve, headers):
    server = serve([error(429, headers=headers), "a"])
    await reply_of(server.model())
    assert server.times[1] - server.times[0] >= 0.2


@pytest.mark.parametrize("value", ["soon", "-1", "nan", "", formatdate(0, usegmt=True)])
async def test_w12_an_unreadable_or_past_time_gets_the_usual_wait(serve, value):
    assert (await reply_of(serve([error(429, headers={"Retry-After": value}), "a"]).model())).text == "a"


@pytest.mark.parametrize(("as_date", "seconds", "why"), [(True, 3600, "longest_wait"), (False, 100, "time limit")])
def test_w12_a_wait_that_is_of_no_use_fails_at_once(serve, as_date, seconds, why):
    value = formatdate(time.time() + seconds, usegmt=True) if as_date else seconds
    server = serve([error(429, headers={"Retry-After": value})])
    with pytest.raises(ProviderError, match=why):
        AgenticLoop(server.model(), limits=Limits(seconds=50)).run("Say hello")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("fault", "cure"),
    [
        (error(429, type="insufficient_quota", code="brand_new"), "billing"),
        (error(429, code="project_spend_limit_exceeded"), "billing"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "billing"),
        (Whole([{"error": {"details": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}}], 429), "billing"),
        (error(422, type="budget_exceeded"), "billing"),
        (error(402), "billing"),
        (error(401), "API key"),
        (error(400, "API key not valid."), "API key"),
        (error(404, "no such model"), "model's name"),
    ],
)
async def test_w13_billing_and_authentication_errors_are_never_retried(serve, fault, cure):
    server = serve([fault, "unused"])
    with pytest.raises(AccessError, match=cure):
        await reply_of(server.model())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        error(429, "You exceeded your current quota, please check your plan and billing details.", code=429),
        error(429, code="rate_limit_exceeded"),
        error(402, headers={"Retry-After": "0"}),
        error(400, code="tool_use_failed"),
        error(529),
        RESET,
    ],
)
async def test_w13_passing_errors_are_retried(serve, fault):
    assert (await reply_of(serve([fault, "a"]).model())).text == "a"


async def test_a_server_that_is_not_running_is_named_after_few_attempts():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        with pytest.raises(ProviderError, match=f"Cannot reach {url}.*is running.*3 attempts"):
            await reply_of(OpenAIModel("m", base_url=url, retries=QUICK))


async def test_runs_that_share_a_model_share_its_back_off(serve):
    from toten import Message, Request

    server = serve([error(429, headers={"Retry-After": "0.3"}), "a", "b"])
    model = server.model()
    first = model.stream(Request("ask", [Message(role="user", content="Hello")]))
    assert (await anext(first)).kind == "restart"
    await reply_of(model.with_thinking("off"))
    await first.aclose()
    assert server.times[1] - server.times[0] >= 0.3


async def test_a_rate_limit_spaces_the_requests_of_all_runs(serve):
    server = serve(lambda _: "a")
    model, began = server.model(requests_per_minute=1200), time.monotonic()
    await asyncio.gather(*(reply_of(model) for _ in range(6)))
    assert max(server.times) - began >= 0.25


async def test_many_requests_at_once_do_not_queue_for_connections(serve):
    together = threading.Barrier(150, timeout=60)
    model = serve(lambda _: str(together.wait())).model(retries=Retries(1))
    replies = await asyncio.gather(*(reply_of(model) for _ in range(150)))
    assert len({reply.text for reply in replies}) == 150


def test_a_list_of_models_falls_back_at_once_and_rests_the_one_that_is_down(serve):
    down, up = serve(lambda _: error(503)), serve([Plan([], "1"), Verdict("approve")])
    result = AgenticLoop([down.model("a"), up.model("b")]).run("Say one")
    assert result.done and (len(down.requests), len(up.requests)) == (1, 2)
    assert {event.reply.model for event in result.state.events if event.type == "model_replied"} == {"b"}


async def test_a_chain_retries_in_rounds_and_then_names_every_failure(serve):
    down, locked = serve(lambda _: error(503, "busy")), serve(lambda _: error(401, "who?"))
    with pytest.raises(ProviderError, match="Every model failed") as raised:
        await reply_of(Fallback([down.model(), locked.model()], retries=Retries(2, first_wait=0)))
    assert "busy" in str(raised.value) and "who?" in str(raised.value)
    assert len(down.requests) == 2


async def test_a_chain_whose_keys_are_all_wrong_says_so(serve):
    locked = serve(lambda _: error(401))
    with pytest.raises(AccessError):
        await reply_of(Fallback([locked.model(), locked.model()]))


async def test_a_pool_spreads_its_requests():
    members = [ScriptedModel(lambda _: "a") for _ in range(3)]
    pool = Pool(members)
    await asyncio.gather(*(reply_of(pool) for _ in range(30)))
    assert [len(each.requests) for each in members] == [10, 10, 10]


@pytest.mark.parametrize(("runs", "least"), [(50, 48), pytest.param(1000, 990, marks=pytest.mark.slow)])
async def test_runs_survive_a_server_that_fails_three_requests_in_ten(serve, runs, least):
    paid, dice = Counter(), random.Random(3)
    cut = Stream([chunk(content='{"steps": [')], cut=True)
    faults = [error(429), error(500), RESET, cut, Whole('{"choices": [{"mess'), completion('{"steps": ["x = pay(')]

    def pay(order: str) -> str:
        paid[order] += 1
        return "paid"

    def unreliable(body):
        if dice.random() < 0.3:
            return dice.choice(faults)
        is_plan = "Verdict" not in text_of({**body, "messages": body["messages"][:1]})
        return Plan(["x = pay(order)"], "x") if is_plan else Verdict("approve")

    server, gate = serve(unreliable), asyncio.Semaphore(50)
    loop = AgenticLoop(server.model(), [pay])

    async def status(number):
        async with gate:
            try:
                return (await loop.arun("Pay the order", {"order": f"o{number}"})).status
            except ProviderError as failure:
                return failure.state.status

    statuses = Counter(await asyncio.gather(*map(status, range(runs))))
    print(dict(statuses), len(server.requests), "requests")
    assert statuses["approved"] >= least and statuses.keys() <= {"approved", "failed"}
    assert set(paid.values()) == {1} and len(server.requests) > 2.3 * runs
