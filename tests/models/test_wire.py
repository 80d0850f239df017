"""Replies as servers really send them."""

from types import SimpleNamespace

import pytest

from tests.support.chat_server import USAGE, Stream, Whole, call, chunk, completion, error, parts_of, reply_of
from toten import Message, ProviderError, ToolCall
from toten.models.model import ReplySchema, ToolSchema
from toten.models.retries import Retries

DONE = b"data: [DONE]\n\n"
TOOL = ToolSchema("add", "Add.", {"type": "object", "properties": {}})
USER = Message(role="user", content="Hello")


async def calls_from(serve, *fragments, then=()):
    chunks = [chunk(tool_calls=[each]) for each in fragments]
    reply = await reply_of(serve([Stream([*chunks, chunk("tool_calls"), *then, DONE])]).model())
    ids = [each.id for each in reply.tool_calls]
    assert all(ids) and len(set(ids)) == len(ids)
    return [(each.name, each.arguments) for each in reply.tool_calls]


@pytest.mark.parametrize(
    "fragments",
    [
        [call("f", '{"a"', id="1"), call(None, ":1}", id=""), call("g", "", id="2"), call("", "{}")],
        [call("f", '{"a"'), call(None, ":1}"), call("g", "{}")],
        [
            call("f", '{"a"', id="1", index=0),
            call("g", "{", id="2", index=1),
            call(None, ":1}", index=0),
            call(None, "}", index=1),
        ],
        [call("f", '{"a"', id="1", index=0), call("f", ":1}", id="1", index=0), call("g", {}, id="2", index=1)],
        [call("f", '{"a"', id="1", index=0), call(None, ":1}", id="new", index=0), call("g", "{}", id="2", index=0)],
    ],
    ids=["no index", "no ids", "interleaved", "name repeated", "id changes"],
)
async def test_w01_fragments_find_their_calls(serve, fragments):
    assert await calls_from(serve, *fragments) == [("f", '{"a":1}'), ("g", "{}")]


@pytest.mark.parametrize("ids", [("1", "2"), ("", ""), ("1", "1")])
async def test_w02_two_calls_at_one_index_stay_apart(serve, ids):
    fragments = [call("f", f'{{"a":{n}}}', id=each, index=0) for n, each in enumerate(ids)]
    assert await calls_from(serve, *fragments) == [("f", '{"a":0}'), ("f", '{"a":1}')]


@pytest.mark.parametrize("given_id", ["1", ""])
async def test_w02_a_finishing_chunk_that_comes_twice_is_one_call(serve, given_id):
    whole = call("f", '{"a":1}', id=given_id, index=0)
    assert await calls_from(serve, whole, then=[chunk("tool_calls", tool_calls=[whole])]) == [("f", '{"a":1}')]


async def test_w02_calls_that_cannot_be_told_apart_are_not_repaired(serve):
    fragments = [call("f", '{"a":1}', id="1", index=0), call(None, '{"a":2}', index=0)]
    assert await calls_from(serve, *fragments) == [("f", '{"a":1}{"a":2}')]


async def test_w03_the_body_decides_whether_there_are_calls(serve):
    twice = [call("f", "{}", id="1")] * 2
    model = serve(
        [completion(None, "stop", tool_calls=twice), completion("prose", "tool_calls", tool_calls=[])]
    ).model()
    assert len({each.id for each in (await reply_of(model)).tool_calls}) == 2
    assert (await reply_of(model)).as_message() == Message(role="assistant", content="prose")


@pytest.mark.parametrize(
    ("pieces", "tokens"),
    [
        ([chunk("stop", content="a"), {"choices": [], "usage": USAGE}], 110),
        ([chunk(None, {**USAGE, "completion_tokens": 1, "total_tokens": 101}, content="a"), chunk("stop", USAGE)], 110),
        ([chunk(None, USAGE, content="a"), chunk("stop", None)], 110),
        ([chunk("stop", content="a")], None),
        ([chunk("stop", {"prompt_tokens": 0, "completion_tokens": 0}, content="a")], None),
    ],
)
async def test_w04_the_last_usage_counts_and_none_is_unknown(serve, pieces, tokens):
    assert (await reply_of(serve([Stream([*pieces, DONE])]).model())).usage.total_tokens == tokens


@pytest.mark.parametrize(
    "fault",
    [
        Whole({"error": {"code": 502, "message": "upstream is down"}}),
        Whole({"choices": None}),
        Whole({"choices": [{"finish_reason": "error", "message": {"content": "half"}}]}),
        Stream([chunk(content="half"), {"error": {"type": "server_error", "message": "upstream is down"}}]),
        Whole("<html>a proxy's page</html>"),
        Whole([1, 2]),
    ],
)
async def test_w05_a_passing_error_inside_a_200_is_retried(serve, fault):
    assert (await reply_of(serve([fault, "whole"]).model())).text == "whole"


async def test_w05_a_lasting_error_inside_a_200_has_the_servers_message(serve):
    server = serve([Whole({"error": {"code": 400, "message": "the prompt is odd"}}), "unused"])
    with pytest.raises(ProviderError, match="the prompt is odd"):
        await reply_of(server.model())
    assert len(server.requests) == 1


@pytest.mark.parametrize("size", [1, 5, 10_000])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
async def test_w06_comments_and_empty_events_are_skipped_wherever_the_bytes_are_cut(serve, size, newline):
    text = (
        ': ping\n\nretry: 3000\n\ndata:\n\nid: 1\n\nid: 2\ndata:{"choices":[{"delta":{"content":"é\u2028"}}]}\n\n'
        'event: message\ndata: {"choices":\ndata: [{"delta":{"content":"b"}}]}\n\ndata:[DONE]'
    )
    raw = text.replace("\n", newline).encode()
    server = serve([Stream([raw[at : at + size] for at in range(0, len(raw), size)])])
    assert (await reply_of(server.model())).text == "é\u2028b"


@pytest.mark.parametrize("cut", [False, True])
async def test_w07_a_stream_that_stops_short_is_discarded(serve, cut):
    server = serve([Stream([chunk(content="The answer is")], cut=cut), completion("whole", finish=None)])
    *deltas, reply = await parts_of(server.model(), wants_deltas=True)
    assert reply.text == "whole"
    assert [delta.kind for delta in deltas if delta.kind != "text"] == ["restart", "progress"]


async def test_w08_reasoning_is_echoed_unless_switched_off_or_rejected(serve):
    thought = completion("", reasoning_content="hmm", tool_calls=[call("add", "{}", id="1")])
    server = serve([thought, "a", "b", error(400, "property 'reasoning_content' is unsupported"), "c", "d"])
    model = server.model()
    reply = await reply_of(model)
    assert (reply.text, reply.reasoning) == ("", "hmm")
    for each in (model, server.model(echo_reasoning=False), model, model):
        await reply_of(each, USER, reply.as_message())
    assert [body["messages"][1].get("reasoning_content") for body in server.requests[1:]] == [
        "hmm",
        None,
        "hmm",
        None,
        None,
    ]


async def test_w08_streamed_reasoning_blocks_go_back_whole(serve):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [{**block, "text": "a"}, {**block, "text": "b"}, {**block, "signature": "s"}]
    server = serve([Stream([*(chunk(reasoning_details=[each]) for each in pieces), chunk("stop", content="x")]), "y"])
    model = server.model(provider="openrouter")
    await reply_of(model, USER, (await reply_of(model)).as_message())
    assert server.requests[1]["messages"][1]["reasoning_details"] == [{**block, "text": "ab", "signature": "s"}]


async def test_w09_a_signature_in_a_delta_of_its_own_stays_on_the_call(serve):
    signed = {"extra_content": {"google": {"thought_signature": "s"}}}
    server = serve([Stream([chunk(tool_calls=[call("add", "{}", id="1")]), chunk("stop", tool_calls=[signed])])])
    assert [each.opaque for each in (await reply_of(server.model())).tool_calls] == [signed]


async def test_w10_only_what_the_user_set_is_sent(serve):
    server = serve(["a"])
    await reply_of(server.model())
    assert server.requests == [{"model": "m", "messages": [{"role": "user", "content": "Hello"}]}]


async def test_w10_a_rejected_parameter_is_renamed_or_dropped_once_with_a_warning(serve, caplog):
    def reasoning_model(body):
        if "max_tokens" in body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return error(400, "Unsupported value: 'temperature' does not support 0") if "temperature" in body else "a"

    server = serve(reasoning_model)
    model = server.model(options={"max_tokens": 9, "temperature": 0, "seed": 1})
    await reply_of(model)
    await reply_of(model)
    assert len(server.requests) == 4
    assert server.requests[-1].keys() == {"model", "messages", "max_completion_tokens", "seed"}
    assert [record.levelname for record in caplog.records if record.name == "toten"] == ["WARNING"] * 2


@pytest.mark.parametrize(
    ("message", "requests"), [("max_tokens is too large", 1), ("Unsupported: max_tokens, max_completion_tokens", 2)]
)
async def test_w10_a_rejection_that_no_change_mends_is_raised(serve, message, requests):
    server = serve(lambda _: error(400, message))
    with pytest.raises(ProviderError, match=message):
        await reply_of(server.model(options={"max_tokens": 9}))
    assert len(server.requests) == requests


async def test_a_model_that_needs_the_responses_api_gets_it(serve):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "a"}]}]
    refusal = error(400, "Function tools are not supported in /v1/chat/completions. Please use /v1/responses instead.")
    server = serve([refusal, Whole({"status": "completed", "output": output})])
    assert (await reply_of(server.model(provider="openai"), tools=[TOOL])).text == "a"
    assert server.paths == ["/v1/chat/completions", "/v1/responses"]


async def test_the_responses_api_reports_refusals_cuts_and_failures(serve):
    refusal = {"status": "completed", "output": [{"type": "message", "content": [{"refusal": "No."}]}]}
    cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}, "output": []}
    failed = {"type": "response.failed", "response": {"error": {"code": "invalid_prompt", "message": "odd"}}}
    model = serve([Whole(refusal), Whole(cut), Stream([failed])]).model(provider="openai-responses")
    assert (await reply_of(model)).refusal == "No."
    assert (await reply_of(model)).truncated
    with pytest.raises(ProviderError, match="400: odd"):
        await reply_of(model)


async def test_w14_no_tools_means_no_keys_for_them(serve):
    server = serve(["a"])
    await reply_of(
        server.model(options={"tool_choice": "auto"}), USER, Message(role="assistant", content="b"), tools=[]
    )
    assert "tool" not in str(server.requests)


@pytest.mark.parametrize("stream", [False, True])
async def test_w15_content_as_a_list_of_parts(serve, stream):
    parts = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hmm"}]},
        {"type": "text", "text": "a"},
        {"type": "reference", "ids": [1]},
        {"type": "text", "text": "b"},
    ]
    sent = Stream([*(chunk(content=[part]) for part in parts), DONE]) if stream else completion(parts)
    reply = await reply_of(serve([sent]).model())
    assert (reply.text, reply.reasoning) == ("ab", "hmm")


async def test_w16_tools_and_a_schema_never_share_a_request(serve):
    server = serve(["a"])
    await reply_of(server.model(), tools=[TOOL], schema=ReplySchema("Out", {"type": "object"}, False))
    assert "tools" in server.requests[0] and "response_format" not in server.requests[0]


async def test_t05_names_that_differ_only_in_illegal_characters_stay_apart(serve):
    names = ["files.read", "files/read", "files_read", "читать", "x" * 70, "x" * 71]
    server = serve(lambda body: completion(tool_calls=[call(each["function"]["name"], "{}") for each in body["tools"]]))
    reply = await reply_of(server.model(), tools=[ToolSchema(name, "", {}) for name in names])
    assert [each.name for each in reply.tool_calls] == names


@pytest.mark.parametrize("arguments", ["{bad", "[1]", "", '{"a": NaN}'])
async def test_t07_replayed_arguments_are_always_an_object(serve, arguments):
    server = serve(["a"])
    said = Message(role="assistant", content="", tool_calls=[ToolCall(id="1", name="f", arguments=arguments)])
    await reply_of(server.model(), USER, said)
    assert server.requests[0]["messages"][1]["tool_calls"][0]["function"]["arguments"] == "{}"


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("sent", "reasoning", "text"),
    [(" <think>a < b</think>\n\nc <think>", "a < b", "c <think>"), ("<thin ice", "", "<thin ice"), ("<", "", "<")],
)
async def test_a_leading_think_block_streams_as_reasoning(serve, size, sent, reasoning, text):
    pieces = [chunk(content=sent[at : at + size]) for at in range(0, len(sent), size)]
    *deltas, reply = await parts_of(serve([Stream([*pieces, DONE])]).model(), wants_deltas=True)
    assert (reply.reasoning, reply.text) == (reasoning, text)
    assert "".join(delta.text for delta in deltas if delta.kind == "reasoning") == reasoning


@pytest.mark.slow
async def test_a_long_reply_does_not_time_out_while_tokens_flow(serve):
    pieces = [piece for _ in range(30) for piece in (chunk(reasoning_content="."), 0.04)]
    server = serve([Stream([*pieces, chunk("stop", content="done")])])
    model = server.model(thinking="high", timeout=1, retries=Retries(attempts=1))
    assert (await reply_of(model)).text == "done"
    assert server.requests[0]["stream"]


@pytest.mark.parametrize("is_busy", [False, True])
async def test_a_silent_server_times_out_and_is_then_asked_to_stream(serve, is_busy, monkeypatch):
    if is_busy:  # the event loop comes to the response so late that the silence is all but over
        monkeypatch.setattr("toten.models.wire.connection.time", SimpleNamespace(monotonic=lambda: 0))
    server = serve([Stream([5.0]), "a", "a"])
    assert (await reply_of(server.model(timeout=0.3))).text == "a"
    assert [bool(body.get("stream")) for body in server.requests[:2]] == [False, True]


@pytest.mark.parametrize(
    "ending", [Stream([chunk(content="a"), DONE, 30.0]), Stream([chunk(content="a"), DONE], cut=True)]
)
async def test_a_stream_is_whole_at_its_last_event_however_the_connection_ends(serve, ending):
    assert (await reply_of(serve([ending]).model(timeout=20))).text == "a"


async def test_a_server_that_takes_no_tools_is_met_with_the_cure(serve):
    server = serve([error(400, '"auto" tool choice requires --enable-auto-tool-choice')])
    with pytest.raises(ProviderError, match="native_tools=False"):
        await reply_of(server.model(), tools=[TOOL])


async def test_a_prompt_that_an_error_quotes_does_not_decide_what_the_error_means(serve):
    server = serve([error(400, code="tool_use_failed", failed_generation="Your credit balance is 5"), "a"])
    assert (await reply_of(server.model())).text == "a"
