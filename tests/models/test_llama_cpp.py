"""The wire against a real server: the llama.cpp that the embedded model runs in."""

import pytest

from tests.support.chat_server import parts_of, reply_of
from toten import File, Message, UsageError
from toten.models.failures import ContextOverflowError
from toten.models.named import as_model
from toten.models.probe import probe

pytestmark = [pytest.mark.embedded, pytest.mark.slow]


async def test_a_reply_streams_and_is_counted(tiny_model):
    *deltas, reply = await parts_of(as_model(tiny_model), wants_deltas=True, options={"max_tokens": 8})
    texts = [delta.text for delta in deltas if delta.kind == "text"]
    assert len(texts) > 1 and "".join(texts) == reply.text
    assert reply.usage.input_tokens > 0 and 0 < reply.usage.output_tokens <= 8


async def test_a_schema_is_enforced(tiny_model):
    assert (await probe(as_model(tiny_model))).structured == "json_schema"


async def test_l10_a_real_overflow_is_recognised(tiny_model):
    with pytest.raises(ContextOverflowError):
        await reply_of(as_model(tiny_model), Message(role="user", content="word " * 40_000))


async def test_an_image_is_refused_by_name(tiny_model):
    with pytest.raises(UsageError, match=r"cat\.png"):
        await reply_of(
            as_model(tiny_model), Message(role="user", content="Look", files=[File(b"\x89PNG", name="cat.png")])
        )
