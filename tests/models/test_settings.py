"""Keys, addresses, thinking and options."""

import logging
import traceback

import pytest

from tests.support.chat_server import error, reply_of
from toten import AgenticLoop, OpenAIModel, Plan, ProviderError, UsageError
from toten.testing import ScriptedModel

KEY = "sk-marker-0123456789"


@pytest.mark.parametrize("provider", [None, "openai", "groq"])
async def test_nothing_from_the_environment_goes_to_a_base_url_given_in_code(serve, monkeypatch, provider):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "GROQ_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}")
    server = serve(["a"])
    await reply_of(server.model(provider=provider))
    assert KEY not in str(server.headers[0]) and "Authorization" not in server.headers[0]


def test_s09_a_key_is_in_no_log_trace_repr_or_error(serve, caplog, tmp_path):
    caplog.set_level(logging.DEBUG)
    server = serve([error(500, f"bad {KEY}"), Plan([], "1"), error(401, f"Incorrect API key provided: {KEY}")])
    model, heard = server.model(api_key=f" {KEY}\n", mode="json"), []
    with pytest.raises(ProviderError, match="Check the API key") as raised:
        AgenticLoop(model, on_event=heard.append).run("Say one")
    raised.value.state.save(tmp_path / "trace.jsonl")
    seen = [caplog.text, (tmp_path / "trace.jsonl").read_text(), repr(model), repr(vars(model)), repr(heard)]
    assert KEY not in "".join([*seen, *traceback.format_exception(raised.value), str(model.settings)])
    assert server.headers[0]["Authorization"] == f"Bearer {KEY}"


async def test_a_key_can_be_made_afresh_for_each_request(serve):
    server, tokens = serve(["a", "b"]), iter(["first", "second"])
    model = server.model(api_key=lambda: next(tokens))
    await reply_of(model)
    await reply_of(model)
    assert [each["Authorization"] for each in server.headers] == ["Bearer first", "Bearer second"]


@pytest.mark.parametrize(
    ("typed", "query"), [("/", ""), ("/chat/completions", ""), ("?api-version=1", "?api-version=1")]
)
async def test_a_base_url_works_as_people_paste_it(serve, typed, query):
    server = serve(["a"])
    await reply_of(OpenAIModel("m", base_url=f" {server.url}{typed}\n"))
    assert server.paths == [f"/v1/chat/completions{query}"]


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (lambda: AgenticLoop("groq:x"), "set GROQ_API_KEY"),
        (lambda: AgenticLoop("azure:x"), "Set AZURE_OPENAI_RESOURCE"),
        (lambda: AgenticLoop("gpt-5"), "The providers are openai"),
        (lambda: AgenticLoop([]), "at least one model"),
        (lambda: OpenAIModel("m", base_url="localhost:8000"), "whole address"),
        (lambda: OpenAIModel("m", api_key="a\nb"), "line break"),
        (lambda: OpenAIModel("m", provider="ollama", thinking="hard"), "off, minimal"),
        (lambda: OpenAIModel("m", provider="ollama", mode="xml"), "json_schema"),
        (lambda: OpenAIModel("m", provider="ollama", options={"a": object()}), "JSON"),
    ],
)
def test_a_wrong_setting_names_its_cure(make, cure, monkeypatch):
    monkeypatch.delenv("AZURE_OPENAI_RESOURCE", raising=False)
    with pytest.raises(UsageError, match=cure):
        make()


def test_loops_that_name_one_model_share_it():
    assert AgenticLoop("ollama:a").model is AgenticLoop("ollama:a").model


@pytest.mark.parametrize(
    ("provider", "thinking", "sent"),
    [
        ("openai", "off", {"reasoning_effort": "none"}),
        ("openai", 5000, {"reasoning_effort": "medium"}),
        ("anthropic", "low", {"thinking": {"type": "enabled", "budget_tokens": 3000}, "max_tokens": 11192}),
        ("anthropic", "off", {}),
        ("gemini", "high", {"reasoning_effort": "high"}),
        ("gemini", "low", {"extra_body": {"google": {"thinking_config": {"thinking_budget": 3000}}}}),
        ("openrouter", 700, {"reasoning": {"max_tokens": 700}, "provider": {"require_parameters": True}}),
        ("deepseek", "off", {"thinking": {"type": "disabled"}}),
        ("vllm", "off", {"chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
async def test_thinking_is_said_in_each_providers_way(serve, provider, thinking, sent):
    server = serve(["a"])
    model = server.model(provider=provider, thinking="minimal", thinking_budgets={"low": 3000}, stream=False)
    await reply_of(model.with_thinking(thinking))
    assert {key: value for key, value in server.requests[0].items() if key not in ("model", "messages")} == sent


async def test_a_level_that_the_model_lacks_does_not_cost_it_the_others(serve):
    lacking = error(400, "Unsupported value: 'reasoning_effort' does not support 'minimal'")
    server = serve(lambda body: lacking if body.get("reasoning_effort") == "minimal" else "a")
    model = server.model()
    for level in ("minimal", "high"):
        await reply_of(model.with_thinking(level))
    assert [body.get("reasoning_effort") for body in server.requests] == ["minimal", None, "high"]


async def test_any_model_can_be_asked_at_another_level():
    model = ScriptedModel(["a"])
    await reply_of(model.with_thinking("low").with_thinking("high"))
    assert model.requests[0].thinking == "high"


async def test_a_requests_options_beat_the_models(serve):
    server = serve(["a"])
    await reply_of(server.model(options={"top_k": 1, "seed": 2}), options={"seed": 3})
    assert (server.requests[0]["top_k"], server.requests[0]["seed"]) == (1, 3)
