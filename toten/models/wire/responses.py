"""OpenAI's Responses protocol, as a translation to and from the chat protocol."""

from collections.abc import Iterator
from typing import Literal

from toten.models.failures import Embedded
from toten.models.model import Delta
from toten.models.wire.chat import Json, text_field
from toten.models.wire.reader import Reader

ECHOES = ("reasoning_items", "phase")

_LIMITS = ("max_tokens", "max_completion_tokens")
_DELTAS: dict[str, Literal["text", "reasoning"]] = {
    "response.output_text.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


def body(chat: Json) -> Json:
    """The request that says what a chat request does. The provider is asked to store nothing."""
    written: Json = {"store": False, "include": ["reasoning.encrypted_content"]}
    written.update(("max_output_tokens" if key in _LIMITS else key, value) for key, value in chat.items())
    written.pop("stream_options", None)
    written["input"] = [item for message in written.pop("messages") for item in _items(message)]
    if effort := written.pop("reasoning_effort", None):
        written["reasoning"] = {"effort": effort, **written.get("reasoning", {})}
    if wanted := written.pop("response_format", None):
        written["text"] = {
            **written.get("text", {}),
            "format": {"type": wanted["type"], **wanted.get("json_schema", {})},
        }
    if "tools" in written:
        written["tools"] = [_flat(tool, strict=False) for tool in written["tools"]]
    if isinstance(written.get("tool_choice"), dict):
        written["tool_choice"] = _flat(written["tool_choice"])
    return written


def _flat(tool: Json, **defaults: bool) -> Json:
    return {"type": "function", **defaults, **tool["function"]} if "function" in tool else tool


def _items(message: Json) -> Iterator[Json]:
    role, content = message["role"], message["content"]
    if role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
        return
    yield from message.get("reasoning_items", ())
    if content:
        phase = {"phase": message["phase"]} if "phase" in message else {}
        yield {"role": role, "content": content if isinstance(content, str) else list(map(_part, content)), **phase}
    for call in message.get("tool_calls", ()):
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"type": "input_text", "text": part["text"]}
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    source = part["file"]["file_data"]
    return {"type": "input_file", **(part["file"] if source.startswith("data:") else {"file_url": source})}


class ResponsesReader(Reader):
    """A stream ends with the whole response, so the events before it are only for show."""

    def chunk(self, body: Json) -> list[Delta]:
        kind = body.get("type", "")
        if kind in _DELTAS:
            return [Delta(text_field(body, "delta"), _DELTAS[kind])]
        if kind == "error" or body.get("error"):
            raise Embedded(body.get("error") or body)
        if kind in _ENDINGS:
            self.whole(body["response"])
        return []

    def whole(self, body: Json) -> list[Delta]:
        if body.get("error") or body.get("status") not in ("completed", "incomplete", None) or "output" not in body:
            raise Embedded(body.get("error") or f"the response's status is {body.get('status')}")
        items: dict[str, list[Json]] = {"reasoning": [], "message": [], "function_call": []}
        for item in body["output"]:
            items.get(item["type"], []).append(item)
        # Where a model comments on its work before it answers, the answer is its last phase.
        phase = items["message"][-1].get("phase") if items["message"] else None
        said = [part for item in items["message"] if item.get("phase") == phase for part in item["content"]]
        thoughts = (
            part["text"] for item in items["reasoning"] for part in item.get("summary") or item.get("content") or ()
        )
        sealed = [item for item in items["reasoning"] if item.get("encrypted_content")]
        self.opaque.update((key, value) for key, value in zip(ECHOES, (sealed, phase), strict=True) if value)
        message = {
            "content": [
                {"type": "thinking", "thinking": "\n\n".join(thoughts)},
                {"type": "text", "text": "".join(part.get("text", "") for part in said)},
            ],
            "refusal": "".join(part.get("refusal", "") for part in said),
            "tool_calls": [{"id": item.get("call_id"), "function": item} for item in items["function_call"]],
        }
        filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
        finish = "content_filter" if filtered else "length" if body.get("status") == "incomplete" else "stop"
        usage = {
            key.replace("input", "prompt").replace("output", "completion"): value
            for key, value in (body.get("usage") or {}).items()
        }
        choices = [{"message": message, "finish_reason": finish}]
        return super().whole({"model": body.get("model"), "choices": choices, "usage": usage})
