"""Time and memory of `toten eval` as a batch grows: python benchmarks/batch_scale.py 10000 100000

The model is a loopback server in this process that answers at once. Each goal makes two requests and calls no tool,
and the time is that of the whole command, with its traces and reports.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from aiohttp import web


async def complete(request):
    body = await request.json()
    content = {"decision": "approve"}
    if body["response_format"]["json_schema"]["name"] == "Plan":
        number = re.search(r"Double (\d+)", body["messages"][-1]["content"])[1]
        content = {"steps": [], "answer": f"2 * {number}"}
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": json.dumps(content)}}
    return web.json_response({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})


def measure(url, count):
    with tempfile.TemporaryDirectory() as folder:
        goals = ({"id": n, "goal": f"Double {n}", "expected": 2 * n, "tags": [f"t{n % 5}"]} for n in range(count))
        with Path(folder, "goals.jsonl").open("w") as file:
            file.writelines(json.dumps(goal) + "\n" for goal in goals)
        command = [sys.executable, "-m", "toten", "eval", "goals.jsonl", "--out", "out"]
        command += ["--base-url", url, "--model", "loopback", "--min-pass-rate", "1", "--concurrency", "32"]
        began = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        if status:
            sys.exit(f"The batch of {count:,} goals did not pass")
        peak = usage.ru_maxrss * 1024 / 1e6
        print(f"{count:>9,} goals {seconds:7.1f} s {1000 * seconds / count:6.2f} ms a goal {peak:5.0f} MB", flush=True)


async def main(counts):
    app = web.Application()
    app.router.add_post("/v1/chat/completions", complete)
    server = web.AppRunner(app, access_log=None)
    await server.setup()
    await web.TCPSite(server, "127.0.0.1", 0).start()
    for count in counts:
        await asyncio.to_thread(measure, f"http://127.0.0.1:{server.addresses[0][1]}/v1", count)
    await server.cleanup()


if __name__ == "__main__":
    asyncio.run(main(list(map(int, sys.argv[1:])) or [10_000, 100_000]))
