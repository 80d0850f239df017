"""Seeded damage to what a server streams, in both protocols."""

import json
import math
import random
from copy import deepcopy
from itertools import pairwise

import pytest

from tests.support.chat_server import USAGE, Stream, Whole, call, chunk, parts_of
from tests.support.fuzz import ODD_VALUES, places
from toten import Delta, ProviderError, Reply, Retries

TEXT, THOUGHT, ARGUMENTS = "Grüße, 世界 🌍\u2028", "Hm…", '{"a": "é"}'
RESPONSE = {
    "status": "completed",
    "model": "m",
    "output": [
        {"type": "reasoning", "summary": [{"text": THOUGHT}], "encrypted_content": "sealed"},
        {"type": "message", "phase": "final_answer", "content": [{"type": "output_text", "text": TEXT}]},
        {"type": "function_call", "call_id": "c1", "name": "f", "arguments": ARGUMENTS},
    ],
    "usage": {"input_tokens": 100, "output_tokens": 10, "input_tokens_details": {"cached_tokens": 5}},
}
EVENTS = {
    "openrouter": [
        chunk(reasoning=THOUGHT, reasoning_details=[{"type": "reasoning.text", "index": 0, "text": THOUGHT}]),
        chunk(content=TEXT[:5], refusal=None),
        chunk(content=[{"type": "text", "text": TEXT[5:]}]),
        chunk(tool_calls=[call("f", ARGUMENTS[:4], id="c1", index=0)]),
        chunk(tool_calls=[call(None, ARGUMENTS[4:], index=0, extra_content={"signature": "s"})]),
        {**chunk("tool_calls"), "model": "m"},
        {"choices": [], "usage": {**USAGE, "cost": 0.1, "prompt_tokens_details": {"cached_tokens": 5}}},
    ],
    "openai-responses": [
        {"type": "response.reasoning_summary_text.delta", "delta": THOUGHT},
        {"type": "response.output_text.delta", "delta": TEXT},
        {"type": "response.completed", "response": RESPONSE},
    ],
}
ODD_BYTES = [b"", b"\n", b"\r", b"\n\n", b"data:", b": ping\n", b"[DONE]", b"\xff", b"\0", b'"', b"}", b"[" * 5000]

protocols = pytest.mark.parametrize("provider", EVENTS)


def encoded(events, newline=b"\n"):
    lines = [json.dumps(event, ensure_ascii=False).encode(errors="backslashreplace") for event in events]
    return b"".join(b"data: " + line + newline * 2 for line in lines)


def in_pieces(dice, content):
    cuts = sorted({0, len(content), *(dice.randrange(len(content) + 1) for _ in range(dice.randrange(12)))})
    return Stream([content[start:end] for start, end in pairwise(cuts)])


def damaged(dice, events):
    events = deepcopy(events)
    for _ in range(dice.randrange(3)):
        holder, key = dice.choice(list(places(events)))
        holder[key] = deepcopy(dice.choice([*ODD_VALUES, math.nan, math.inf]))
    if not dice.randrange(5):
        events.insert(dice.randrange(len(events)), dice.choice(events))
    if not dice.randrange(10):
        return Whole(json.dumps(dice.choice(events)))
    content = encoded(events)
    if not dice.randrange(4):
        at = dice.randrange(len(content))
        content = content[:at] + dice.choice(ODD_BYTES) + content[at + dice.choice([0, 1, 8, len(content)]) :]
    return in_pieces(dice, content)


@protocols
async def test_a_stream_gives_the_same_reply_wherever_its_bytes_are_cut(serve, provider):
    dice = random.Random(0)
    server = serve(lambda _: in_pieces(dice, encoded(EVENTS[provider], dice.choice([b"\n", b"\r\n", b"\r"]))))
    model = server.model(provider=provider, retries=Retries(attempts=1))
    for _ in range(30):
        reply = (await parts_of(model))[-1]
        assert (reply.text, reply.reasoning, reply.usage.cached_tokens) == (TEXT, THOUGHT, 5)
        assert [(each.name, each.arguments) for each in reply.tool_calls] == [("f", ARGUMENTS)]


@protocols
@pytest.mark.parametrize("seeds", [range(150), pytest.param(range(150, 4000), marks=pytest.mark.slow)])
async def test_a_damaged_stream_gives_a_reply_that_can_be_stored_or_a_provider_error(serve, provider, seeds):
    server, outcomes = serve(lambda _: sent), set()
    model = server.model("gpt-4o", provider=provider, retries=Retries(attempts=1))
    for seed in seeds:
        sent = damaged(random.Random(seed), EVENTS[provider])
        try:
            *deltas, reply = await parts_of(model)
            assert all(isinstance(each, Delta) and isinstance(each.text, str) for each in deltas)
            Reply.model_validate_json(reply.model_dump_json())
            outcomes.add("read")
        except ProviderError:
            outcomes.add("refused")
        except Exception as error:
            error.add_note(f"with seed {seed}: {sent}")
            raise
    assert outcomes == {"read", "refused"}
