"""A loopback server that speaks OpenAI's chat protocol, streamed and not."""

import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic_core import to_json

from toten import ToolCall

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


class ChatServer:
    """Replies are a list, or a function of the request's body: text, tool calls, an HTTP status, or any JSON value."""

    def __init__(self, replies):
        self.requests, self.headers = [], []
        queue = None if callable(replies) else deque(replies)
        self.reply_to = replies if callable(replies) else lambda _: queue.popleft() if queue else 400
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.chat = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()


def schema_name(body):
    """The schema that a request asks for, such as "Plan" or "Verdict"."""
    forced = body["tool_choice"]["function"] if isinstance(body.get("tool_choice"), dict) else {}
    return body.get("response_format", {}).get("json_schema", forced).get("name")


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        """Tests kill clients on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        chat = self.server.chat
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        chat.requests.append(body)
        chat.headers.append(self.headers)
        reply = chat.reply_to(body)
        if isinstance(reply, int):
            return self._send(reply, "application/json", json.dumps({"error": {"message": f"status {reply}"}}))
        message = _message(reply)
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        if not body.get("stream"):
            whole = {"model": body["model"], "choices": [{**choice, "message": message}], "usage": USAGE}
            return self._send(200, "application/json", json.dumps(whole))
        chunks = [{"choices": [{"index": 0, "delta": message}]}, {"choices": [{**choice, "delta": {}}], "usage": USAGE}]
        events = "".join(f"data: {data}\n\n" for data in [*map(json.dumps, chunks), "[DONE]"])
        return self._send(200, "text/event-stream", events)

    def _send(self, status, content_type, text):
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _message(reply):
    calls = [each for each in (reply if isinstance(reply, list) else [reply]) if isinstance(each, ToolCall)]
    if not calls:
        return {"role": "assistant", "content": reply if isinstance(reply, str) else to_json(reply).decode()}
    wire = [
        {
            "index": index,
            "id": call.id or f"call_{index}",
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments},
        }
        for index, call in enumerate(calls)
    ]
    return {"role": "assistant", "content": None, "tool_calls": wire}
