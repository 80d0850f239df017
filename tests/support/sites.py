"""A web of loopback servers, with a fake resolver, from which no connection can leave."""

import json
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.workspaces import Failed
from toten import AgenticLoop, Plan
from toten.testing import ScriptedModel


@dataclass
class Visit:
    method: str
    target: str
    headers: object
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


def reply(body="", kind="text/html; charset=utf-8", status=200, **headers):
    """`body` is text, bytes, JSON, or an iterator of bytes."""
    if isinstance(body, dict):
        body, kind = json.dumps(body), "application/json"
    body = body.encode() if isinstance(body, str) else body
    return status, {"Content-Type": kind, **headers}, [body] if isinstance(body, bytes) else body


def redirect(to, status=302):
    return reply(status=status, Location=to)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        visit = Visit(self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.visits.append(visit)
        answer = self.server.answer
        status, headers, pieces = answer(visit) if callable(answer) else answer
        with suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name.replace("_", "-"), value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Web:
    """`names` gives each host's addresses. Only `ports`, on 127.0.0.1, can be connected to."""

    def __init__(self):
        self.names, self.ports, self.stopped, self._servers = {}, set(), [], []

    def site(self, answer, *hosts, certificate=None):
        """Start a server, which the hosts lead to whatever their port."""
        server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        server.socket.bind(server.server_address)  # the server's own way looks its name up
        server.server_activate()
        server.answer, server.visits, server.port = answer, [], server.socket.getsockname()[1]
        server.url = f"http://127.0.0.1:{server.port}"
        if certificate:
            certificate.configure_cert(context := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH))
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        self._servers.append(server)
        self.ports.add(server.port)
        self.names |= {host: [("127.0.0.1", server.port)] for host in hosts}
        return server

    def resolve(self, host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        found = [(host, port)] if host == "127.0.0.1" else self.names.get(host.lower())
        if not found:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [
            (socket.AF_INET6, socket.SOCK_STREAM, 6, "", (*place, 0, 0))
            if ":" in place[0]
            else (socket.AF_INET, socket.SOCK_STREAM, 6, "", place)
            for place in (found() if callable(found) else found)
        ]

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()


@pytest.fixture
def web(monkeypatch):
    """A test fails if anything but the product's guard had to stop a connection."""
    made, connect = Web(), socket.socket.connect

    def fenced(sock, place):
        if place[0] != "127.0.0.1" or place[1] not in made.ports:
            made.stopped.append(place)
            raise ConnectionRefusedError("stopped by the test")
        return connect(sock, place)

    monkeypatch.setattr(socket, "getaddrinfo", made.resolve)
    monkeypatch.setattr(socket.socket, "connect", fenced)
    monkeypatch.setattr(socket.socket, "connect_ex", fenced)
    for name in ("http_proxy", "https_proxy", "all_proxy", "searxng_url", "google_cse_id"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    yield made
    made.close()
    assert not made.stopped


def run(tools, *steps, **settings):
    """The result of a run with this one plan, whose answer is its last step."""
    model = ScriptedModel([Plan(list(steps), steps[-1].partition(" ")[0])])
    return AgenticLoop(model, tools, critic=None, max_iterations=1, **settings).run("Use the tools")


def use(tool, *positional, runtime=None, **named):
    """One call's result, as the trace holds it."""
    [name] = AgenticLoop(ScriptedModel([]), [tool]).tools
    spelled = ", ".join([*map(repr, positional), *(f"{key}={value!r}" for key, value in named.items())])
    [step] = run([tool], f"result = {name}({spelled})", runtime=runtime).state.iterations[0].steps
    if step.error:
        raise Failed(step.error)
    return step.result
