"""Times whole runs that fetch a page or call an MCP tool, against servers on loopback."""

import statistics
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toten import AgenticLoop, Plan
from toten.testing import ScriptedModel
from toten.tools.builtin.web.pages import fetch_tool
from toten.tools.mcp.server import MCPServer

PARAGRAPH = b'<p>Some <b>text</b> about a subject, with <a href="/more">a link</a>.</p>\n'


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(PARAGRAPH * (int(self.path[1:]) * 1000 // len(PARAGRAPH)))

    def log_message(self, *_):
        pass


def report(label, tools, call, repeats):
    loop = AgenticLoop(ScriptedModel(lambda _: Plan([f"x = {call}"], "x")), tools, critic=None)
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        assert loop.run("Go").done
        times.append(time.perf_counter() - began)
    print(f"{label}: {statistics.median(times) * 1000:.1f} ms")


if __name__ == "__main__":
    site = ThreadingHTTPServer(("127.0.0.1", 0), Pages)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    host = f"127.0.0.1:{site.server_port}"
    for size, repeats in [(10, 51), (100, 21), (1000, 7), (10_000, 3)]:
        report(f"fetch, {size:,} KB of HTML", [fetch_tool(allow=[host])], f'fetch("http://{host}/{size}")', repeats)
    with MCPServer("time", sys.executable, ["-m", "mcp_server_time"]) as server:
        report("an MCP call over stdio", server.tools(), 'time_get_current_time("UTC")', 51)
