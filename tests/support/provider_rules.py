"""Each provider's documented behaviour, as a server. It is written apart from toten's own table, so as to test it."""

import json
import re
from dataclasses import dataclass

from tests.support.chat_server import USAGE, Stream, Whole, chunk, completion, error, text_of

SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}
SEALED = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}


@dataclass(frozen=True)
class Rules:
    key: str
    rejects: tuple = ()
    """Fields, and the features json_schema, json_object and forced_tool."""
    ignores: tuple = ()
    closed_messages: bool = False
    thinks: bool = False
    signs: bool = False
    call_ids: str = ".+"
    streams_schemas: bool = True


RULES = {
    "openai": Rules("OPENAI_API_KEY", ("max_tokens",), closed_messages=True),
    "openai-responses": Rules("OPENAI_API_KEY"),
    "azure": Rules("AZURE_OPENAI_API_KEY", ("max_tokens",), closed_messages=True),
    "anthropic": Rules("ANTHROPIC_API_KEY", ("json_object", "forced_tool")),
    "gemini": Rules("GEMINI_API_KEY", signs=True),
    "vertex": Rules("VERTEX_ACCESS_TOKEN", signs=True),
    "bedrock": Rules("AWS_BEARER_TOKEN_BEDROCK"),
    "huggingface": Rules("HF_TOKEN"),
    "openrouter": Rules("OPENROUTER_API_KEY"),
    "groq": Rules("GROQ_API_KEY", closed_messages=True, streams_schemas=False),
    "deepseek": Rules("DEEPSEEK_API_KEY", ("json_schema", "forced_tool"), thinks=True),
    "mistral": Rules("MISTRAL_API_KEY", ("max_completion_tokens",), closed_messages=True, call_ids="[a-zA-Z0-9]{9}"),
    "ollama": Rules("OLLAMA_API_KEY", ignores=("forced_tool",)),
    "vllm": Rules("VLLM_API_KEY", ("guided_json",)),
    "llamacpp": Rules("LLAMA_API_KEY", ignores=("forced_tool",)),
    "lmstudio": Rules("LM_API_TOKEN", ("json_object", "forced_tool")),
    "mlx": Rules("MLX_API_KEY", ignores=("json_schema", "json_object", "forced_tool")),
    "transformers": Rules(
        "TRANSFORMERS_API_KEY",
        ("json_schema", "json_object", "forced_tool", "max_completion_tokens", "reasoning_effort", "stream_options"),
    ),
    "litellm": Rules("LITELLM_API_KEY"),
}
_FIELD_OF = {"json_schema": "response_format", "json_object": "response_format", "forced_tool": "tool_choice"}


def behave(rules, answers):
    """A server whose model gives `answers[name]` if that schema reaches it, and calls a tool that it is offered."""

    def reply(body):
        if "input" in body:
            return _responses(body, answers)
        features = {*body, body.get("response_format", {}).get("type")}
        features |= {"forced_tool"} if isinstance(body.get("tool_choice"), dict) else set()
        if broken := sorted(features & {*rules.rejects}):
            return error(400, f"Unsupported parameter: {_FIELD_OF.get(broken[0], broken[0])}")
        if problem := _problem(rules, body, features):
            return error(400, problem)
        features -= {*rules.ignores}
        message = {"content": "Happy to help!"}
        if "json_schema" in features:
            message["content"] = text_of(answers[body["response_format"]["json_schema"]["name"]])
        elif "forced_tool" in features:
            name = body["tool_choice"]["function"]["name"]
            message = _calling(rules, name, text_of(answers[name]))
        elif name := _in_prompt(body["messages"][0]["content"], answers):
            text = text_of(answers[name])
            message["content"] = text if "json_object" in features else f"Here it is:\n```json\n{text}\n```"
        elif "tools" in body and "tool_choice" not in body and body["messages"][-1]["role"] != "tool":
            message = _calling(rules, body["tools"][0]["function"]["name"], "{}")
        message |= {"reasoning_content": "Let me think."} if rules.thinks else {}
        if not body.get("stream"):
            return completion(**message)
        usage = [{"choices": [], "usage": USAGE}] if body.get("stream_options") else []
        return Stream([chunk(**message), chunk("stop"), *usage, b"data: [DONE]\n\n"])

    return reply


def _in_prompt(prompt, answers):
    return next((name for name in answers if f'"title": "{name}"' in prompt), None)


def _calling(rules, name, arguments):
    call = {"id": "abcDEF123", "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"tool_calls": [call | ({"extra_content": SIGNATURE} if rules.signs else {"index": 0})]}


def _problem(rules, body, features):
    if "json_object" in features and "json" not in json.dumps(body["messages"]).lower():
        return "'messages' must contain the word 'json'"
    if "json_schema" in features:
        if body.get("stream") and not rules.streams_schemas:
            return "response_format cannot be combined with streaming"
        wanted = body["response_format"]["json_schema"]
        if wanted["strict"] and not _is_strict(wanted["schema"]):
            return "Invalid schema for response_format"
    if body.get("tools") == [] or ("tool_choice" in body and "tools" not in body):
        return "tools must not be empty"
    names, waiting = [each["function"]["name"] for each in body.get("tools", ())], []
    for message in body["messages"]:
        calls = message.get("tool_calls", ())
        if rules.closed_messages and message.keys() - {"role", "content", "tool_calls", "tool_call_id"}:
            return "a message has a property that is unsupported"
        if rules.thinks and "tools" in body and message["role"] == "assistant" and "reasoning_content" not in message:
            return "The reasoning_content in the thinking mode must be passed back"
        if rules.signs and calls and not calls[0].get("extra_content", {}).get("google", {}).get("thought_signature"):
            return "Function call is missing a thought_signature"
        if message["role"] == "tool" and message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        elif waiting or message["role"] == "tool":
            return "every call must be followed by its result"
        waiting += [call["id"] for call in calls]
        names += [call["function"]["name"] for call in calls]
        if not all(re.fullmatch(rules.call_ids, call["id"]) for call in calls):
            return "a call's id is not valid"
    return None if all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names) else "a name is not valid"


def _is_strict(node):
    if not isinstance(node, dict):
        return all(map(_is_strict, node)) if isinstance(node, list) else True
    if node.get("type") == "object" and (
        node.get("additionalProperties") is not False or {*node["required"]} != {*node["properties"]}
    ):
        return False
    return "oneOf" not in node and all(map(_is_strict, node.values()))


def _responses(body, answers):
    if unknown := body.keys() & {"messages", "response_format", "max_tokens", "reasoning_effort", "stream_options"}:
        return error(400, f"Unknown parameter: {unknown}")
    if body.get("store") is not False or any("strict" not in tool for tool in body.get("tools", ())):
        return error(400, "this would be stored, or made strict, without the user having asked")
    items, wanted = body["input"], body.get("text", {}).get("format", {})
    if any(item.get("call_id") == "call_1" for item in items) and SEALED not in items:
        return error(400, "function_call was provided without its required reasoning item")
    name = wanted.get("name") or _in_prompt(items[0]["content"], answers)
    text = text_of(answers[name]) if name else "Happy to help!"
    output = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    if "tools" in body and items[-1].get("type") != "function_call_output":
        called = body.get("tool_choice", body["tools"][0])["name"]
        output = {"type": "function_call", "call_id": "call_1", "name": called}
        output["arguments"], text = text_of(answers.get(called, "{}")), ""
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    response = {"status": "completed", "output": [SEALED, output], "usage": usage}
    if not body.get("stream"):
        return Whole(response)
    delta = {"type": "response.output_text.delta", "delta": text}
    return Stream([{"type": "response.created"}, delta, {"type": "response.completed", "response": response}])
