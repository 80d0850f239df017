"""One library's process. It reads a job from each line of its input, and prints what it measured as a line of JSON."""

import asyncio
import inspect
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

from libraries import LIBRARIES
from workloads import WORKLOADS

_numbers = count(1)


def _build(library, url, workload, at_once):
    setup = LIBRARIES[library]
    return setup(url, workload.tools(), **{"at_once": at_once} if library.startswith("smolagents") else {})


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


async def measure(library, url, workload, at_once=1, warm_up=0, seconds=0, least=1):
    """Rounds of goals, until there are `least` of them and they have taken `seconds`."""
    workload = WORKLOADS[workload]
    answer = _build(library, url, workload, at_once)
    for _ in range(warm_up):
        await _round(answer, workload, 1)
    rounds, end = [], time.perf_counter() + seconds
    while len(rounds) < least or time.perf_counter() < end:
        rounds.append(await _round(answer, workload, at_once))
    walls, cpus = zip(*rounds, strict=True)
    return {"walls": walls, "cpu": sum(cpus) / len(cpus) / at_once, "goals": warm_up + len(rounds) * at_once}


def peak_megabytes():
    """Of this program alone. `ru_maxrss` would start from that of the process that started it."""
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


async def main():
    for line in sys.stdin:
        print(json.dumps(await measure(**json.loads(line)) | {"megabytes": peak_megabytes()}), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
