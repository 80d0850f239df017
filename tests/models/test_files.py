import base64
import random

import pytest

from tests.support.chat_server import Whole, error, reply_of, text_of
from toten import AgenticLoop, AgentLoopState, File, Message, Plan, ToolCall, UsageError, Verdict

PNG = b"\x89PNG\r\n\x1a\n" + random.Random(0).randbytes(3000)
PDF = b"%PDF-1.7\n" + random.Random(1).randbytes(2000)


def encoded(content):
    return base64.b64encode(content).decode()


def asking(*files):
    return Message(role="user", content="Look", files=files)


def test_a_file_is_known_by_its_content_and_then_by_its_name(tmp_path):
    (tmp_path / "photo.PDF").write_bytes(PNG)
    assert File(tmp_path / "photo.PDF").media_type == File(PNG).media_type == "image/png"
    assert File("https://example.com/a%20b.WEBP?size=2").name == "a b.WEBP"
    assert encoded(PNG)[:20] not in repr(File(PNG))


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("missing.png", "Cannot read"),
        (b"", "empty"),
        (b"a,b\n1,2", "Pass text as a string"),
        (7, "path, bytes or a URL"),
    ],
)
def test_what_is_no_image_or_pdf_is_refused(source, why):
    with pytest.raises(UsageError, match=why):
        File(source)


def test_files_reach_planner_ask_and_critic_and_a_trace_holds_each_once(serve, tmp_path):
    def scan() -> File:
        return File(PDF, name="scan.pdf")

    server = serve([Plan(["page = scan()", 'text = ask("Compare", page)'], "text"), "Alike.", Verdict("approve")])
    result = AgenticLoop(server.model(), [scan]).run("Compare them", ["Mine:", File(PNG, name="mine.png")])
    assert result.output == "Alike."
    counts = [(text_of(body).count(encoded(PNG)), text_of(body).count(encoded(PDF))) for body in server.requests]
    assert counts == [(1, 0), (1, 1), (1, 1)]
    result.state.save(tmp_path / "trace.jsonl")
    trace = (tmp_path / "trace.jsonl").read_text()
    assert (trace.count(encoded(PNG)), trace.count(encoded(PDF))) == (1, 1)
    assert AgentLoopState.load(tmp_path / "trace.jsonl").events == result.state.events


@pytest.mark.parametrize(
    ("provider", "kinds"),
    [
        ("openai", ["image_url", "file"]),
        ("gemini", ["image_url"] * 2),
        ("openai-responses", ["input_image", "input_file"]),
    ],
)
async def test_files_are_native_parts(serve, provider, kinds):
    server = serve(lambda body: Whole({"output": []}) if "input" in body else "a")
    await reply_of(server.model(provider=provider), asking(File(PNG), File(PDF)))
    (message,) = server.requests[0].get("messages") or server.requests[0]["input"]
    assert [part["type"] for part in message["content"] if "text" not in part] == kinds


async def test_a_tools_file_follows_all_the_results(serve):
    server = serve(["a"])
    calls = Message(role="assistant", content="", tool_calls=[ToolCall(id=each, name="f") for each in "12"])
    first = Message(role="tool", content="", tool_call_id="1", files=[File(PNG)])
    await reply_of(server.model(), calls, first, Message(role="tool", content="", tool_call_id="2"))
    messages = server.requests[0]["messages"]
    assert [each["role"] for each in messages] == ["assistant", "tool", "tool", "user"]
    assert encoded(PNG) in text_of(messages[-1])


@pytest.mark.parametrize(
    ("provider", "source"), [("anthropic", PDF), ("mlx", PNG), ("openai", "https://example.com/a.pdf")], ids=range(3)
)
async def test_a_file_that_the_provider_would_drop_is_refused_before_any_request(serve, provider, source):
    server = serve([])
    with pytest.raises(UsageError, match=r"takes no.*mine"):
        await reply_of(server.model(provider=provider), asking(File(source, name="mine.pdf")))
    assert not server.requests


@pytest.mark.parametrize("status", [400, 404, 500])
async def test_a_model_that_takes_no_images_is_named_with_the_file(serve, status):
    server = serve([error(status, "image input is not supported")])
    with pytest.raises(UsageError, match=r"The model blind cannot take cat\.png"):
        await reply_of(server.model("blind"), asking(File(PNG, name="cat.png")))
