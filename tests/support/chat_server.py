"""A loopback server that speaks OpenAI's protocol, and sends exactly what a test tells it to, faults included."""

import json
import socket
import struct
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_json

from toten import Message, OpenAIModel, Reply, Request, Retries, ToolCall

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
QUICK = Retries(first_wait=0.001)
RESET = object()


@dataclass
class Whole:
    """One response. A body that is not text is sent as JSON."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Each piece is an event's JSON, raw bytes, or seconds to pause. `cut` closes without ending the HTTP body."""

    pieces: list
    cut: bool = False


def error(status, message="failed", headers=None, **fields):
    return Whole({"error": {"message": message, **fields}}, status, headers or {})


def text_of(value):
    return value if isinstance(value, str) else to_json(value).decode()


def completion(content=None, finish="stop", usage=USAGE, **message):
    choice = {"message": {"role": "assistant", "content": content, **message}, "finish_reason": finish}
    return Whole({"choices": [choice], "usage": usage})


def chunk(finish=None, usage=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}], "usage": usage}


def streamed(text, size=7):
    pieces = [chunk(content=text[at : at + size]) for at in range(0, len(text), size)]
    return Stream([*pieces, chunk("stop"), {"choices": [], "usage": USAGE}, b"data: [DONE]\n\n"])


def call(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def schema_name(body):
    """The schema that a request asks for, such as "Plan" or "Verdict"."""
    forced = body["tool_choice"]["function"] if isinstance(body.get("tool_choice"), dict) else {}
    return body.get("response_format", {}).get("json_schema", forced).get("name")


class ChatServer:
    """Replies are a list, or a function of the request's body.

    Each is a `Whole`, a `Stream`, `RESET`, an HTTP status, or what the model says: text, tool calls or any JSON value.
    """

    def __init__(self, replies):
        self.requests, self.headers, self.paths, self.times = [], [], [], []
        queue = None if callable(replies) else deque(replies)
        self.reply_to = replies if callable(replies) else lambda _: queue.popleft() if queue else error(400, "no more")
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.chat = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=[0.002], daemon=True).start()

    def model(self, name="m", **settings):
        return OpenAIModel(name, base_url=self.url, **{"retries": QUICK, **settings})

    def close(self):
        self._http.shutdown()
        self._http.server_close()


async def parts_of(model, *messages, **fields):
    request = Request("actor", messages or [Message(role="user", content="Hello")], **fields)
    return [part async for part in model.stream(request)]


async def reply_of(model, *messages, **fields):
    *deltas, reply = await parts_of(model, *messages, **fields)
    assert isinstance(reply, Reply) and not any(isinstance(each, Reply) for each in deltas)
    return reply


def _response(reply, stream):
    if isinstance(reply, int):
        return error(reply, f"status {reply}")
    given = [each for each in (reply if isinstance(reply, list) else [reply]) if isinstance(each, ToolCall)]
    calls = [call(each.name, each.arguments, id=each.id or f"call_{at}", index=at) for at, each in enumerate(given)]
    if calls:
        return Stream([chunk("tool_calls", USAGE, tool_calls=calls)]) if stream else completion(None, tool_calls=calls)
    return streamed(text_of(reply)) if stream else completion(text_of(reply))


class _Server(ThreadingHTTPServer):
    request_queue_size = 4096

    def handle_error(self, request, client_address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        chat = self.server.chat
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chat.requests.append(body)
        chat.headers.append(self.headers)
        chat.paths.append(self.path)
        chat.times.append(time.monotonic())
        reply = chat.reply_to(body)
        if reply is RESET:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return self.connection.close()
        if not isinstance(reply, Whole | Stream):
            reply = _response(reply, body.get("stream"))
        return self._whole(reply) if isinstance(reply, Whole) else self._stream(reply)

    def _whole(self, reply):
        content = text_of(reply.body).encode()
        self._open(reply.status, {"Content-Type": "application/json", "Content-Length": len(content), **reply.headers})
        self.wfile.write(content)

    def _stream(self, reply):
        self._open(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for piece in reply.pieces:
            if isinstance(piece, float):
                time.sleep(piece)
            else:
                data = piece if isinstance(piece, bytes) else b"data: %s\n\n" % to_json(piece)
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _open(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
