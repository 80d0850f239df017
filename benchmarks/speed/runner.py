"""One library's process. It reads a job from each line of its input, and prints what it measured as a line of JSON."""

import asyncio
import inspect
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count

import shop
from libraries import LIBRARIES
from workloads import WORKLOADS

_numbers = count(1)


@cache
def _build(library, url, tool_count, at_once):
    agents = {"at_once": at_once} if library.startswith("smolagents") else {}
    return LIBRARIES[library](url, shop.tools(tool_count), **agents)


async def _round(answer, workload, at_once):
    """The seconds, by the wall and of CPU, that some goals take side by side. Every answer is checked."""
    numbers = [next(_numbers) for _ in range(at_once)]
    goals = [workload.goal.format(number) for number in numbers]
    began, cpu = time.perf_counter(), time.process_time()
    if inspect.iscoroutinefunction(answer):
        answers = await asyncio.gather(*map(answer, goals))
    elif at_once == 1:
        answers = [answer(*goals)]
    else:
        with ThreadPoolExecutor(at_once) as threads:
            answers = list(threads.map(answer, goals))
    took = time.perf_counter() - began, time.process_time() - cpu
    for number, given in zip(numbers, answers, strict=True):
        if str(given) != str(expected := workload.expected(number)):
            sys.exit(f"{workload.goal.format(number)} The answer is {expected}, not {str(given)[:200]}")
    return took


async def measure(library, url, workload, at_once=1, warm_up=0, seconds=0):
    """The means over as many rounds of goals as begin within `seconds`."""
    workload = WORKLOADS[workload]
    answer = _build(library, url, workload.tool_count, at_once)
    for _ in range(warm_up):
        await _round(answer, workload, 1)
    rounds, end = [], time.perf_counter() + seconds
    while not rounds or time.perf_counter() < end:
        rounds.append(await _round(answer, workload, at_once))
    wall, cpu = (sum(each) / len(rounds) for each in zip(*rounds, strict=True))
    goals = warm_up + len(rounds) * at_once
    return {"seconds": wall, "cpu_ms": cpu / at_once * 1000, "goals": goals, "peak": megabytes("VmHWM")}


def megabytes(field):
    """This process's memory. `ru_maxrss` would not do, as it starts from that of the parent."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) * 1024 / 1e6


async def main():
    for line in sys.stdin:
        print(json.dumps(await measure(**json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
