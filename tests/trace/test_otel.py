import asyncio
import json

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from toten import AgenticLoop, Limits, OpenAIModel, Plan, ProviderError, Verdict, tool
from toten.testing import ScriptedModel
from toten.trace.otel import OpenTelemetry


class Collector:
    def __init__(self):
        self.provider, self._exporter = TracerProvider(), InMemorySpanExporter()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.tracer = self.provider.get_tracer("test")

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def tree(self, parent=None):
        children = [span for span in self.spans if (span.parent and span.parent.span_id) == parent]
        return [(span.name, *self.tree(span.context.span_id)) for span in sorted(children, key=lambda s: s.start_time)]

    def loop(self, model, tools=(), content=False, **options):
        model = ScriptedModel(model) if isinstance(model, list) else model
        return AgenticLoop(model, tools, on_event=OpenTelemetry(self.provider, content=content), **options)


@pytest.fixture
def collector(caplog):
    yield Collector()
    assert not caplog.get_records("call"), "the SDK has a complaint"


@tool(read_only=True)
def find(name: str) -> str:
    return f"customer {name}"


REPLIES = [Plan(['a = find(name="Bruno")'], "a"), Verdict("approve")]


def test_spans_nest_under_the_callers_and_a_tools_own_nest_under_its_call(collector):
    @tool(read_only=True)
    def query(n: int) -> int:
        with collector.tracer.start_as_current_span(f"select {n}"):
            return n

    helper = AgenticLoop(ScriptedModel(REPLIES), [find], name="helper", description="Finds customers.")
    plan = Plan(["a = [query(n=n) for n in [1, 2]]", "b = helper(str(a))"], "b")
    loop = collector.loop([Plan([], "unknown"), plan, Verdict("approve")], [query, helper], name="shop")
    with collector.tracer.start_as_current_span("request"):
        loop.run("Find Bruno.")

    chat = ("chat scripted",)
    helped = ("invoke_agent helper", ("plan helper", chat), ("execute_tool find",), chat)
    queries = [("execute_tool query", (f"select {n}",)) for n in (1, 2)]
    run = ("invoke_agent shop", ("plan shop", chat, chat), *queries, ("execute_tool helper", helped), chat)
    assert collector.tree() == [("request", run)]


def test_attributes_follow_the_conventions_and_hold_no_content(collector, serve):
    model = OpenAIModel("m", base_url=serve(REPLIES).url)
    result = collector.loop(model, [find], name="shop").run("Find Bruno.", correlation_id="order-7")

    chat, (call,), (run,) = (
        collector.named("chat m")[0],
        *map(collector.named, ["execute_tool find", "invoke_agent shop"]),
    )
    assert (chat.kind, call.kind, run.kind) == (SpanKind.CLIENT, SpanKind.INTERNAL, SpanKind.INTERNAL)
    assert chat.attributes["gen_ai.provider.name"]
    assert (
        dict(chat.attributes).items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "m",
            "gen_ai.response.finish_reasons": ("stop",),
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 10,
        }.items()
    )
    assert dict(call.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "find",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "1/1",
    }
    assert (run.attributes["toten.run_id"], run.attributes["toten.correlation_id"]) == (result.state.run_id, "order-7")
    assert [event.attributes["toten.decision"] for event in run.events] == ["approve"]
    assert not any("Bruno" in span.to_json() for span in collector.spans)


def test_content_is_whole_when_asked_for_and_is_redacted(collector):
    loop = collector.loop(
        [Plan([], "unknown"), *REPLIES], [find], content=True, redact=lambda t: t.replace("Bruno", "B.")
    )
    loop.run("Find Bruno.")

    (call,), repair = collector.named("execute_tool find"), collector.named("chat scripted")[1]
    assert call.attributes["gen_ai.tool.call.arguments"] == '{"name":"B."}'
    assert call.attributes["gen_ai.tool.call.result"] == "customer B."
    sent = json.loads(repair.attributes["gen_ai.input.messages"])
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "user"]
    assert "Find B." in sent[1]["parts"][0]["content"]


def test_failures_are_marked_and_every_span_ends(collector):
    def fail() -> None:
        raise OSError("Bruno's disk")

    with pytest.raises(ProviderError):
        collector.loop([Plan(["a = fail()"], "a"), ProviderError("Bruno's key")], [fail]).run("Go.")

    errors = {
        span.name: span.attributes["error.type"]
        for span in collector.spans
        if span.status.status_code is StatusCode.ERROR
    }
    assert errors == {"execute_tool fail": "tool_error"} | dict.fromkeys(
        ["chat scripted", "plan", "invoke_agent"], "failed"
    )
    assert not any("Bruno" in span.to_json() for span in collector.spans)


async def test_a_run_that_stops_inside_a_call_leaves_the_callers_span_current(collector):
    async def hang() -> None:
        await asyncio.Event().wait()

    with collector.tracer.start_as_current_span("request") as request:
        await collector.loop([Plan(["a = hang()"], "a")], [hang]).arun("Go.", limits=Limits(seconds=0.2))
        assert trace.get_current_span() is request


async def test_runs_at_once_and_resumed_runs_each_have_their_own_spans(collector):
    loop = collector.loop(ScriptedModel(lambda request: REPLIES[request.role == "critic"]), [find])
    stopped, _ = await asyncio.gather(loop.arun("One.", limits=Limits(tool_calls=0)), loop.arun("Two."))
    await loop.aresume(stopped.state)

    plan, call, chat = ("plan", ("chat scripted",)), ("execute_tool find",), ("chat scripted",)
    assert collector.tree() == [
        ("invoke_agent", plan),
        ("invoke_agent", plan, call, chat),
        ("invoke_agent", call, chat),
    ]
