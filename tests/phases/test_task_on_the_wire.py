"""Open steps against a server that streams as real ones have been seen to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from toten import AgenticLoop, AgentLoopState, Limits, OpenAIModel
from toten.testing import tool_call

DONE = [({"content": "Done"}, "stop")]


@pytest.fixture
def added():
    return []


@pytest.fixture
def agent(added):
    """`agent(*replies)` gives a loop and its requests. A reply is a list of deltas, each with its finish reason."""
    replies, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            chunks = [{"choices": [{"index": 0, "delta": d, "finish_reason": why}]} for d, why in replies.pop(0)]
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write("".join(f"data: {each}\n\n" for each in [*map(json.dumps, chunks), "[DONE]"]).encode())

        def log_message(self, *_):
            pass

    def add(a: int) -> int:
        added.append(a)
        return a + 100

    def start(*scripted):
        replies.extend(scripted)
        model = OpenAIModel("any", base_url=f"http://127.0.0.1:{server.server_port}/v1")
        return AgenticLoop(model, [add], planner=None, critic=None, on_event=lambda _: None), requests

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield start
        server.shutdown()


def fragment(arguments, name=None, why=None, **fields):
    return {"tool_calls": [{**fields, "function": {"name": name, "arguments": arguments}}]}, why


def test_w01_fragments_without_index_or_id_make_whole_calls(agent, added):
    deltas = [
        fragment('{"a"', "add", id="x"),
        fragment(": 1}", id=""),
        fragment("{", "add", id="y"),
        fragment('"a":2}'),
    ]
    loop, requests = agent([*deltas, ({}, "tool_calls")], [fragment('{"a":3}', "add", "tool_calls")], DONE)
    assert loop.run("Add").done and added == [1, 2, 3]
    results = [(m["tool_call_id"], m["content"]) for m in requests[-1]["messages"] if m["role"] == "tool"]
    assert results[:2] == [("x", "101"), ("y", "102")] and results[2][0]


def test_w02_calls_that_share_an_index_run_once_each(agent, added):
    last = fragment('{"a":2}', "add", "tool_calls", id="y", index=0)
    loop, _ = agent([fragment('{"a":1}', "add", id="x", index=0), last, last], DONE)
    assert loop.run("Add").done and added == [1, 2]


def test_w02_calls_that_cannot_be_told_apart_do_not_run(agent, added):
    loop, requests = agent([fragment('{"a":1}{"a":2}', "add", "tool_calls", id="x", index=0)], DONE)
    assert loop.run("Add").done and added == [] and "Error" in requests[1]["messages"][-1]["content"]


def test_w03_the_body_decides_whether_there_are_calls(agent, added):
    loop, _ = agent(
        [fragment('{"a":1}', "add", "stop", id="x")], [({"content": "One", "tool_calls": []}, "tool_calls")]
    )
    assert (loop.run("Add").output, added) == ("One", [1])


def test_w08_w09_reasoning_and_signatures_go_back_also_after_a_resume(agent, added, tmp_path):
    signature = {"google": {"thought_signature": "c2ln"}}
    own_delta = {"tool_calls": [{"index": 0, "extra_content": signature}]}, "tool_calls"
    first = [({"reasoning_content": "Hmm"}, None), fragment('{"a":1}', "add", id="x", index=0), own_delta]
    loop, requests = agent(first, [({"reasoning_content": "So"}, None), *DONE])
    loop.run("Add", limits=Limits(model_calls=1)).state.save(tmp_path / "trace")
    assert (loop.resume(AgentLoopState.load(tmp_path / "trace")).output, added) == ("Done", [1])
    said = requests[1]["messages"][-2]
    assert (said["reasoning_content"], said["tool_calls"][0]["extra_content"]) == ("Hmm", signature)


def test_t01_arguments_cut_at_the_length_limit_do_not_run(agent, added):
    loop, requests = agent([fragment('{"a": 1', "add", "length", id="x")], DONE)
    assert loop.run("Add").done and added == [] and "cut off" in requests[1]["messages"][-1]["content"]


async def test_the_answer_streams(agent):
    loop, _ = agent([({"content": "Do"}, None), ({"content": "ne"}, "stop")])
    assert [event.text async for event in loop.stream("Go") if event.type == "text_delta"] == ["Do", "ne"]


def test_w16_t05_no_request_has_a_schema_beside_its_tools_or_an_illegal_name(serve):
    server = serve([tool_call("no such.tool"), tool_call("files_read"), tool_call("final_answer", value=7)])
    model = OpenAIModel("any", base_url=server.url)
    result = AgenticLoop(model, {"files.read": lambda: 7}, planner=None, critic=None, output_type=int).run("Read")
    assert (result.output, result.state.calls[-1].result) == (7, 7)
    assert all("tools" in body and "response_format" not in body for body in server.requests)
    calls = [call for message in server.requests[-1]["messages"] for call in message.get("tool_calls", ())]
    assert len(calls) == 2 and not any(set(call["function"]["name"]) & {" ", "."} for call in calls)
