"""A run's events as OpenTelemetry spans, by the GenAI semantic conventions."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from pydantic_core import from_json

from toten.errors import missing_extra
from toten.messages import Message
from toten.trace import events as ev
from toten.trace.values import as_text
from toten.types import Status

try:
    from opentelemetry import context, trace
    from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider
except ImportError:
    raise missing_extra("otel", "OpenTelemetry export") from None


class OpenTelemetry:
    """A listener for `on_event`, which serves any number of runs. Only with `content` do spans hold what was said."""

    def __init__(self, tracer_provider: TracerProvider | None = None, *, content: bool = False) -> None:
        self._tracer = trace.get_tracer("toten", tracer_provider=tracer_provider)
        self._content = content
        self._runs: dict[str, _RunSpans] = {}

    def __call__(self, event: ev.Event) -> None:
        if not event.stored:
            return
        if isinstance(event, ev.RunStarted | ev.RunResumed):
            self._runs[event.run_id] = _RunSpans(self._tracer, self._content, context.get_current())
        if spans := self._runs.get(event.run_id):
            spans.add(event)
        if isinstance(event, ev.RunFinished):
            self._runs.pop(event.run_id, None)


@dataclass
class _RunSpans:
    """The open spans of one run, under the addresses of their work. That of the run itself is the empty one."""

    tracer: trace.Tracer
    content: bool
    outside: context.Context
    name: str | None = None
    spans: dict[str, Span] = field(default_factory=dict)
    subagents: dict[str, "_RunSpans"] = field(default_factory=dict)
    interrupted: dict[Span, context.Context] = field(default_factory=dict)
    """What was current before each running call's span was."""
    prompts: dict[int, list[Message]] = field(default_factory=dict)

    def add(self, event: ev.Event) -> None:
        if (planning := f"{event.iteration}/plan") in self.spans and not event.address.startswith(planning):
            self._end(planning, event.time)
        match event:
            case ev.RunStarted() | ev.RunResumed():
                self._begin_run(event)
            case ev.ModelStarted():
                self._begin_request(event)
            case ev.ModelReplied():
                self._end(event.address, event.time, self._reply(event))
            case ev.PlanWritten() if not event.problems:
                self._end(planning, event.time)
            case ev.CallStarted():
                self._begin_call(event)
            case ev.CallFinished():
                result = {"gen_ai.tool.call.result": as_text(event.error or event.result)} if self.content else {}
                self._end(event.address, event.time, result, None if event.outcome == "ok" else f"tool_{event.outcome}")
            case ev.VerdictGiven():
                verdict = {
                    "toten.address": event.address,
                    "toten.decision": event.verdict.decision,
                    "toten.by": event.by,
                }
                self.spans[""].add_event("toten.verdict", verdict, _nanoseconds(event.time))
            case ev.SubagentEvent():
                self._pass_on(event)
            case ev.RunFinished():
                self._end_run(event.time, event.status, event.final_answer)

    def _begin_run(self, event: ev.RunStarted | ev.RunResumed) -> None:
        attributes: dict[str, Any] = {"toten.run_id": event.run_id, "toten.correlation_id": event.correlation_id}
        if isinstance(event, ev.RunStarted):
            self.name = event.name
            attributes["gen_ai.conversation.id"] = event.labels.get("session")
            if self.content:
                attributes["gen_ai.input.messages"] = as_text([_message(Message(role="user", content=event.goal))])
        self._begin("", event.time, "invoke_agent", self.name, {"gen_ai.agent.name": self.name, **attributes})

    def _begin_request(self, event: ev.ModelStarted) -> None:
        if event.role == "planner" and (planning := f"{event.iteration}/plan") not in self.spans:
            self._begin(planning, event.time, "plan", self.name, {"gen_ai.agent.name": self.name})
        attributes = {
            "gen_ai.provider.name": event.provider or "openai",  # the protocol, where no more is known
            "gen_ai.request.model": event.model,
            "toten.role": event.role,
        }
        if self.content:
            opening = [] if event.follows is None else self.prompts.pop(event.follows, [])[: event.shared]
            self.prompts[event.sequence] = opening + event.messages
            attributes["gen_ai.input.messages"] = as_text([*map(_message, self.prompts[event.sequence])])
        self._begin(event.address, event.time, "chat", event.model, attributes, SpanKind.CLIENT)

    def _reply(self, event: ev.ModelReplied) -> dict[str, Any]:
        reply, usage = event.reply, event.reply.usage
        reasons = {"content_filter": reply.refusal, "length": reply.truncated, "tool_call": reply.tool_calls}
        reason = next((name for name, holds in reasons.items() if holds), "stop")
        output = as_text([_message(reply.as_message()) | {"finish_reason": reason}]) if self.content else None
        return {
            "gen_ai.response.model": reply.model,
            "gen_ai.response.finish_reasons": [reason],
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
            "gen_ai.output.messages": output,
            "toten.cost": usage.cost,
        }

    def _begin_call(self, event: ev.CallStarted) -> None:
        attributes = {
            "gen_ai.tool.name": event.tool,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": event.address,
            "gen_ai.tool.call.arguments": as_text(event.arguments) if self.content else None,
        }
        span = self._begin(event.address, event.time, "execute_tool", event.tool, attributes)
        # The event comes from the task that is about to call the tool, so the tool's own spans nest under this one.
        self.interrupted[span] = context.get_current()
        context.attach(trace.set_span_in_context(span))

    def _pass_on(self, event: ev.SubagentEvent) -> None:
        if isinstance(event.event, ev.RunStarted | ev.RunResumed):
            self.subagents[event.address] = _RunSpans(self.tracer, self.content, self._above(event.address), event.name)
        if subagent := self.subagents.get(event.address):
            subagent.add(event.event)

    def _end_run(self, time: datetime, status: Status, answer: str) -> None:
        for subagent in self.subagents.values():
            subagent._end_run(time, status, answer)
        for address in [address for address in reversed(self.spans) if address]:
            self._end(address, time, error=None if status is Status.PAUSED else status)
        attributes = {"toten.status": str(status)}
        if self.content:
            output = _message(Message(role="assistant", content=answer)) | {"finish_reason": "stop"}
            attributes["gen_ai.output.messages"] = as_text([output])
        self._end("", time, attributes, None if status in (Status.APPROVED, Status.PAUSED) else status)

    def _above(self, address: str) -> context.Context:
        """The context of the nearest open span at or above an address."""
        while address and address not in self.spans:
            address = address.rpartition("/")[0]
        return trace.set_span_in_context(self.spans[address], self.outside) if self.spans else self.outside

    def _begin(
        self,
        address: str,
        time: datetime,
        operation: str,
        subject: str | None,
        attributes: dict[str, Any],
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        name = f"{operation} {subject}" if subject else operation
        attributes = _given({"gen_ai.operation.name": operation, **attributes})
        span = self.tracer.start_span(name, self._above(address), kind, attributes, start_time=_nanoseconds(time))
        self.spans[address] = span
        return span

    def _end(
        self, address: str, time: datetime, attributes: dict[str, Any] | None = None, error: str | None = None
    ) -> None:
        if (span := self.spans.pop(address, None)) is None:
            return
        # A token for detaching works only in its own task, and a cancelled call is ended from another.
        if (before := self.interrupted.pop(span, None)) is not None and trace.get_current_span() is span:
            context.attach(before)
        span.set_attributes(_given(attributes or {}))
        if error:
            span.set_attribute("error.type", str(error))
            span.set_status(StatusCode.ERROR)
        span.end(_nanoseconds(time))


def _message(message: Message) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    if message.role == "tool":
        parts.append({"type": "tool_call_response", "id": message.tool_call_id, "response": message.content})
    elif message.content:
        parts.append({"type": "text", "content": message.content})
    for call in message.tool_calls:
        parts.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments})
        with suppress(ValueError):
            parts[-1]["arguments"] = from_json(call.arguments)
    return {"role": message.role, "parts": parts}


def _given(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6) * 1000
