"""What one process holds as it goes through 50,000 runs over HTTP, with a SQLite store, 20 at a time."""

import asyncio
import os
import sys
import threading

import shop
from libraries import KEY, MODEL
from runner import megabytes
from table import print_head, print_row
from workloads import WORKLOADS, url

from toten import AgenticLoop, OpenAIModel

WORKLOAD = WORKLOADS["1 call"]
AT_ONCE, RUNS, RUNS_A_ROW = 20, 50_000, 10_000


async def one(loop, number):
    """Of every ten runs, one is streamed, one is sync, and the rest are async."""
    goal = WORKLOAD.goal.format(number)
    if number % 10 == 0:
        result = [event async for event in loop.stream(goal)][-1].result
    else:
        result = await (asyncio.to_thread(loop.run, goal) if number % 10 == 1 else loop.arun(goal))
    assert result.output == WORKLOAD.expected(number), result.final_answer


async def main():
    model = OpenAIModel(MODEL, base_url=url(sys.argv[1], "1 call"), api_key=KEY)
    loop = AgenticLoop(model, shop.TOOLS, store="runs.db")
    print_head("resident MB", "threads", "open files")
    for done in range(AT_ONCE, RUNS + 1, AT_ONCE):
        await asyncio.gather(*(one(loop, number) for number in range(done - AT_ONCE, done)))
        if done % RUNS_A_ROW == 0:
            files = len(os.listdir("/proc/self/fd"))
            print_row(f"{done:,} runs", f"{megabytes('VmRSS'):.1f}", threading.active_count(), files)


if __name__ == "__main__":
    asyncio.run(main())
