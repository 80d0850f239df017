"""The wall time of each way to call toten, on a small job and a large one. The model answers at once."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import shop
from libraries import KEY, MODEL
from table import print_head, print_row
from workloads import WORKLOADS, url

from toten import AgenticLoop, AgentLoopState, OpenAIModel

SIZES = ["4 calls", "50 independent", "1 MB result"]


def milliseconds(work, expected, times=31):
    """The median of several tries."""
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        answer = work()
        seconds.append(time.perf_counter() - began)
        assert answer == expected, answer
    return median(seconds) * 1000


def measure(name, runner):
    workload, base_url = WORKLOADS[name], url(sys.argv[1], name)
    loop = AgenticLoop(OpenAIModel(MODEL, base_url=base_url, api_key=KEY), shop.TOOLS)
    goal, answer, session = workload.goal.format(7), workload.expected(7), loop.session()
    loop.run(goal).state.save("trace.jsonl")
    Path("goals.jsonl").write_text(
        "".join(
            f"{json.dumps({'goal': workload.goal.format(n), 'expected': workload.expected(n)})}\n" for n in range(100)
        )
    )

    async def streamed():
        return [event async for event in loop.stream(goal)][-1].result

    def command(*words):
        options = ["--tools", shop.__file__, "--base-url", base_url, "--model", MODEL]
        return subprocess.run([sys.executable, "-m", "toten", *words, *options], capture_output=True, text=True)

    def evaluate():
        return command("eval", "goals.jsonl", "--out", f"out-{time.time_ns()}", "--min-pass-rate", "1").returncode

    return {
        "`arun`": milliseconds(lambda: runner.run(loop.arun(goal)).output, answer),
        "`run`": milliseconds(lambda: loop.run(goal).output, answer),
        "`asyncio.run(arun)`, a new event loop each time": milliseconds(
            lambda: asyncio.run(loop.arun(goal)).output, answer
        ),
        "`stream`": milliseconds(lambda: runner.run(streamed()).output, answer),
        "a turn of a session": milliseconds(lambda: session.prompt(goal).output, answer),
        "loading the trace": milliseconds(lambda: AgentLoopState.load("trace.jsonl").final_answer, str(answer)),
        "`toten run`": milliseconds(lambda: command("run", goal, "--store", "runs.db").stdout.strip(), str(answer), 3),
        "`toten eval`, 100 goals": milliseconds(evaluate, 0, 1),
    }


if __name__ == "__main__":
    with asyncio.Runner() as runner:
        columns = [measure(name, runner) for name in SIZES]
    print_head(*SIZES)
    for interface in columns[0]:
        print_row(interface, *(column[interface] for column in columns))
