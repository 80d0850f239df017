"""A loopback server that plays a perfect model in OpenAI's chat protocol, in whichever way a request asks.

It never calls a tool. Each turn's arguments, and the answer, come from the results that the request holds.
"""

import ast
import asyncio
import json
import re
from collections import Counter
from contextlib import asynccontextmanager, suppress
from urllib.parse import unquote

from workloads import WORKLOADS

_NUMBER = re.compile(r"(?:user|P|day)-(\d+)")
_USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class PerfectModel:
    """Counts the requests, and the bytes of their bodies."""

    def __init__(self):
        self.seen = Counter()

    @asynccontextmanager
    async def serving(self):
        async with await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=4096, limit=2**22) as server:
            self.address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            yield self

    async def _serve(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                _, workload, seconds, _ = head.split("/", 3)
                body = await reader.readexactly(int(head.lower().split("content-length:")[1].split()[0]))
                self.seen.update(requests=1, bytes=len(body))
                request = json.loads(body)
                response = _response(request, _message(WORKLOADS[unquote(workload)], request))
                await asyncio.sleep(float(seconds))
                writer.write(response)
        writer.close()


def _response(request, message):
    choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
    reply = {"id": "reply", "created": 1, "model": "perfect", "usage": _USAGE}
    message = {"role": "assistant", **message}
    if request.get("stream"):
        chunk = json.dumps({**reply, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]})
        kind, body = "text/event-stream", f"data: {chunk}\n\ndata: [DONE]\n\n"
    else:
        whole = {**reply, "object": "chat.completion", "choices": [{**choice, "message": message}]}
        kind, body = "application/json", json.dumps(whole)
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def _message(workload, request):
    form = request.get("response_format", {}).get("json_schema", {}).get("name")
    if form == "Verdict":
        verdict = {"reasoning": "The calls give the answer.", "decision": "approve", "feedback": "", "answer": None}
        return {"content": json.dumps(verdict)}
    asked = [_text(message) for message in request["messages"] if message["role"] == "user"]
    number = _NUMBER.findall(asked[-1 if form else 0])[-1]
    steps = [step.replace("NUMBER", number) for step in workload.steps]
    if form == "Plan":
        return {
            "content": json.dumps({"reasoning": "Call them.", "texts": [], "steps": steps, "answer": workload.answer})
        }
    if "tools" not in request:
        code = "\n".join([*steps, f"final_answer({workload.answer})"])
        return {"content": f"Thought: Call them.\n<code>\n{code}\n</code>"}
    if any(tool["function"]["name"] == "final_answer" for tool in request["tools"]):
        return _turn(workload.turns(int(number)), _observations(asked[1:]), ends_with_call=True)
    results = [_value(_text(message)) for message in request["messages"] if message["role"] == "tool"]
    return _turn(workload.turns(int(number)), results, ends_with_call=False)


def _turn(turns, results, ends_with_call):
    """All the calls that can be made next, in one reply, or else the answer."""
    calls, used = next(turns), 0
    try:
        while used < len(results):
            calls, used = turns.send(results[used : used + len(calls)]), used + len(calls)
    except StopIteration as end:
        if not ends_with_call:
            return {"content": str(end.value)}
        calls, used = [("final_answer", {"answer": str(end.value)})], len(results)
    written = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    listed = [{"id": f"call_{used + at}", "type": "function", "function": each} for at, each in enumerate(written)]
    return {"content": None, "tool_calls": listed}


def _observations(texts):
    """smolagents sends results as text, with a line for each short one."""
    bodies = [text.partition("Observation:\n")[2].strip() for text in texts]
    return [_value(part) for body in bodies for part in (body.splitlines() if len(body) < 10_000 else [body])]


def _text(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _value(text):
    with suppress(ValueError, SyntaxError):
        return ast.literal_eval(text) if len(text) < 10_000 else text
    return text
