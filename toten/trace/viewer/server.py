"""Serves a store to a browser on this machine. It only reads."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, quote

from pydantic_core import to_json

from toten.errors import TotenError, UsageError
from toten.trace.store import RunFilter, Store
from toten.trace.viewer.changes import run_changes
from toten.trace.viewer.outline import outline
from toten.trace.viewer.pages import served_page
from toten.trace.viewer.payload import row_payload, run_payload

MOST_LISTED = 2_000
_OWN_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Viewer(ThreadingHTTPServer):
    """Listens on loopback from the start, and answers during `serve_forever()`. Only who has `url` can read it."""

    def __init__(self, store: Store, port: int = 0) -> None:
        self.store = store
        # The token is part of the path: a cookie would go to every other port of this host too.
        self.token = secrets.token_urlsafe(24)
        self.tickets: set[str] = set()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise UsageError(f"Cannot listen on port {port}: {error.strerror}. Choose another, or none") from None

    def url(self, run_id: str | None = None, *, once: bool = False) -> str:
        """With `once`, an address that works a single time: other users can read a browser's command line."""
        key = self.token
        if once:
            self.tickets.add(key := secrets.token_urlsafe(24))
        return f"http://127.0.0.1:{self.server_port}/{key}/" + (f"#{quote(run_id, safe='')}" if run_id else "")


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # a tab was closed
            super().handle()

    def log_message(self, *_: Any) -> None:
        """Paths hold the token, so none is logged."""

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        key, slash, name = path.removeprefix("/").partition("/")
        # Any port passes, since a tunnel may change it.
        if self.headers.get("Host", "").partition(":")[0].lower() not in _OWN_NAMES:
            self._send(HTTPStatus.FORBIDDEN, "This viewer answers only as 127.0.0.1 or localhost.")
        elif key in self.server.tickets:
            self.server.tickets.discard(key)
            self._send(HTTPStatus.FOUND, "", Location=f"/{self.server.token}/")
        elif not (slash and secrets.compare_digest(key.encode(), self.server.token.encode())):
            self._send(HTTPStatus.FORBIDDEN, "Open the whole address that `toten trace view` printed.")
        elif not name:
            self._send(HTTPStatus.OK, served_page(str(self.server.store)), "text/html")
        elif name not in _ANSWERS:
            self._send(HTTPStatus.NOT_FOUND, "There is no such page.")
        else:
            self._answer(_ANSWERS[name], dict(parse_qsl(query)))

    def _answer(self, answer: Callable[[Store, dict[str, str]], object], query: dict[str, str]) -> None:
        try:
            json = to_json(answer(self.server.store, query), inf_nan_mode="null")
        except TotenError as error:
            self._send(HTTPStatus.BAD_REQUEST, str(error))
        else:
            self._send(HTTPStatus.OK, json, "application/json")

    def _send(self, status: HTTPStatus, body: str | bytes, kind: str = "text/plain", **headers: str) -> None:
        body = body.encode(errors="backslashreplace") if isinstance(body, str) else body
        self.send_response(status)
        headers |= {**_HEADERS, "Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


def _runs(store: Store, query: dict[str, str]) -> object:
    """`search` is a correlation id, the start of a run's id, or part of a goal or an answer."""
    names = {"status": "status", "tool": "tool", "session": "session_id", "parent": "parent_run_id"}
    where: dict[str, Any] = {field: query.get(name) for name, field in names.items()}
    where["limit"] = limit = min(_count(query, "limit") or 50, MOST_LISTED)
    search = query.get("search")
    ways: list[dict[str, Any]] = [{way: search} for way in ("correlation_id", "id_prefix", "text")] if search else [{}]
    found = {run.run_id: run for way in ways for run in store.runs(RunFilter(**where, **way))}
    return [row_payload(run) for run in found.values()][:limit]


def _run(store: Store, query: dict[str, str]) -> object:
    """The run, or nothing if it still has just the `known` number of events."""
    run_id, known = query.get("id", ""), _count(query, "known")
    if known and len(store.lines(run_id, known - 1)) == 1:
        return None
    return run_payload(store.load(run_id))


def _changes(store: Store, query: dict[str, str]) -> object:
    a, b = (outline(store.load(query.get(side, ""))) for side in "ab")
    return run_changes(a, b, prompts="prompts" in query)


def _count(query: dict[str, str], name: str) -> int:
    if not (text := query.get(name, "0")).isdecimal() or len(text) > 9:
        raise UsageError(f"{name} must be a count, not {text!r}")
    return int(text)


_ANSWERS = {"runs": _runs, "run": _run, "changes": _changes}
