"""One goal, and one exchange of tool calls, against every provider and every structured mode."""

import pytest

from tests.support.chat_server import reply_of
from tests.support.provider_rules import RULES, SIGNATURE, behave
from toten import AgenticLoop, Message, Plan, ProviderError, ToolCall, Verdict
from toten.models.model import ToolSchema
from toten.models.providers import MODES, PROVIDERS

STEPS = [
    'customer = find_customer(name="Bruno")',
    "order = get_order(id=customer.last)",
    "price = get_price(order.item)",
]
ANSWERS = {"Plan": Plan(STEPS, "price * order.quantity"), "Verdict": Verdict("approve")}
FEATURE = {"json_schema": "json_schema", "tools": "forced_tool", "json": "json_object", "prompted": None}


def find_customer(name: str) -> dict:
    return {"last": len(name)}


def get_order(id: int) -> dict:
    return {"item": f"item-{id}", "quantity": 13}


def get_price(item: str) -> float:
    return {"item-5": 29.0}[item]


def run(model):
    loop = AgenticLoop(model, [find_customer, get_order, get_price], max_iterations=1)
    return loop.run("What did Bruno's last order cost?")


def test_every_provider_has_rules_to_be_tested_by():
    assert RULES.keys() == PROVIDERS.keys()


@pytest.mark.parametrize("provider", RULES)
def test_a_provider_by_name_reaches_the_goal_in_two_requests_with_its_own_key(provider, serve, monkeypatch):
    server = serve(behave(RULES[provider], ANSWERS))
    for rules in RULES.values():
        monkeypatch.setenv(rules.key, f"secret-{rules.key}")
    monkeypatch.setenv(f"{PROVIDERS[provider].variable}_BASE_URL", server.url)
    assert run(f"{provider}:some/model:tag").output == 377.0
    assert [body["model"] for body in server.requests] == ["some/model:tag"] * 2
    assert {headers["Authorization"] for headers in server.headers} == {f"Bearer secret-{RULES[provider].key}"}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("provider", RULES)
def test_a_fixed_mode_works_wherever_the_provider_has_it(provider, mode, serve):
    rules = RULES[provider]
    model = serve(behave(rules, ANSWERS)).model(provider=provider, mode=mode, options={"max_tokens": 500})
    if FEATURE[mode] in rules.rejects:
        with pytest.raises(ProviderError, match="Unsupported parameter"):
            run(model)
    elif FEATURE[mode] in rules.ignores and mode != "json":
        assert run(model).status == "max_iterations"
    else:
        assert run(model).output == 377.0


@pytest.mark.parametrize("provider", RULES)
def test_an_unknown_server_is_found_out_once(provider, serve):
    server = serve(behave(RULES[provider], ANSWERS))
    model = server.model()
    assert run(model).output == 377.0
    server.requests.clear()
    assert run(model).output == 377.0
    assert len(server.requests) == 2


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("provider", RULES)
async def test_w08_w09_t05_a_tool_call_goes_there_and_back(provider, stream, serve):
    server = serve(behave(RULES[provider], ANSWERS))
    model = server.model(provider=provider, stream=stream, thinking="low")
    tools = [ToolSchema("files.read", "Read.", {"type": "object", "properties": {}})]
    history = [
        Message(role="user", content="An earlier turn, which another model answered."),
        Message(role="assistant", content="", tool_calls=[ToolCall(id="call_elsewhere", name="no such/tool")]),
        Message(role="tool", content="unknown tool", tool_call_id="call_elsewhere"),
        Message(role="user", content="Read it."),
    ]
    first = await reply_of(model, *history, tools=tools)
    assert [(call.name, call.arguments) for call in first.tool_calls] == [("files.read", "{}")]
    saved = Message.model_validate_json(first.as_message().model_dump_json())
    result = Message(role="tool", content="text", tool_call_id=first.tool_calls[0].id)
    assert (await reply_of(model, *history, saved, result, tools=tools)).text == "Happy to help!"
    assert len(server.requests) == 2
    if RULES[provider].signs:
        assert server.requests[1]["messages"][-2]["tool_calls"][0]["extra_content"] == SIGNATURE
    if RULES[provider].thinks:
        assert server.requests[1]["messages"][-2]["reasoning_content"] == "Let me think."
