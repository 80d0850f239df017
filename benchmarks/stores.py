"""What a store adds to a goal, how quickly a large one answers, and how a trace grows.

python benchmarks/stores.py [--runs 100000] [--postgres URL_OF_AN_EMPTY_DATABASE]
"""

import argparse
import asyncio
import tempfile
import time
from pathlib import Path

from toten import AgenticLoop, AgentLoopState, Plan, Verdict
from toten.testing import ScriptedModel
from toten.trace.store import RunFilter
from toten.trace.stores import find_run, open_store

AT_ONCE = 200
CHAIN = Plan(["a = customer(key=1)", "b = order(key=a)", "c = product(key=b)", "d = price(key=c)"], "d")


async def step(key: int) -> int:
    return key + 1


def loop_for(plan, store):
    model = ScriptedModel(lambda request: plan if request.role == "planner" else Verdict("approve"))
    return AgenticLoop(model, dict.fromkeys(["customer", "order", "product", "price"], step), store=store)


async def cost_of_a_goal(spec, rounds=5):
    """Milliseconds of CPU and of waiting, with 200 goals at once."""
    loop = loop_for(CHAIN, spec)
    await loop.arun("Warm up.")
    cpu, wall = time.process_time(), time.perf_counter()
    for _ in range(rounds):
        results = await asyncio.gather(*(loop.arun("What did Bruno's last order cost?") for _ in range(AT_ONCE)))
        assert all(result.output == 5 for result in results)
    return [spent * 1000 / rounds / AT_ONCE for spent in (time.process_time() - cpu, time.perf_counter() - wall)]


def fill(spec, runs):
    """Store one real run's events many times over, each under ids and a goal of its own."""
    events = loop_for(CHAIN, None).run("Go.").state.events
    with open_store(spec) as store:
        for number in range(runs):
            write, run_id = store.writer(), f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"
            vars(events[0])["goal"] = f"What did customer {number}'s last order cost?"
            for event in events:
                vars(event).update(run_id=run_id, correlation_id=f"order-{number}")
                write(event)


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def time_queries(spec, runs):
    queries = {
        "the newest 50": lambda store: store.runs(RunFilter(limit=50))[49],
        "one run by correlation id": lambda store: find_run(f"order-{runs // 2}", store),
        "one run by id prefix": lambda store: find_run("9e3779b97f", store),
        "text that one run has": lambda store: store.runs(RunFilter(text="customer 7's", limit=50))[0],
        "a tool that no run called": lambda store: store.runs(RunFilter(tool="refund", limit=50)),
        "every run": lambda store: store.runs()[runs - 1],
    }
    for name, query in queries.items():
        with open_store(spec) as store:
            print(f"  {name}: {seconds(query, store) * 1000:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--postgres")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        specs = {"memory": ":memory:", "SQLite": f"{folder}/goals.db", "folder": f"{folder}/goals/"}
        bare = asyncio.run(cost_of_a_goal(None))
        print(f"A goal of four calls with no store: {bare[0]:.2f} ms of CPU. A store adds:")
        for name, spec in (specs | ({"PostgreSQL": given.postgres} if given.postgres else {})).items():
            cpu, wall = asyncio.run(cost_of_a_goal(spec))
            print(f"  {name}: {cpu - bare[0]:.2f} ms of CPU, {wall - bare[1]:.2f} ms in all")
        for calls in (100, 1_000, 10_000):
            path = Path(folder, "run.jsonl")
            loop_for(Plan([f"a = [price(key=n) for n in range({calls})]"], "sum(a)"), None).run("Go.").state.save(path)
            loading = seconds(AgentLoopState.load, path) * 1000
            print(f"A trace of {calls:,} calls: {path.stat().st_size / 1000:,.0f} kB, loaded in {loading:.0f} ms")
        fill(large := Path(folder, "large.db"), given.runs)
        print(f"SQLite with {given.runs:,} runs, {large.stat().st_size / 1e6:,.0f} MB, newly opened each time:")
        time_queries(large, given.runs)


if __name__ == "__main__":
    main()
