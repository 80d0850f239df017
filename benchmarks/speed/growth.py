"""How CPU time and memory grow when one thing is made ten times larger, twice over.

A try builds a loop with a scripted model, runs it, saves the trace and loads it again.
"""

import time
import tracemalloc

import shop
from libraries import KEY
from table import print_head, print_row

from toten import AgenticLoop, AgentLoopState, OpenAIModel, Plan, Verdict
from toten.testing import ScriptedModel


def attempt(goal="Count", context=None, tools=(), steps=(), answer="1", expected=1, runs=1):
    plan = Plan(list(steps), answer)
    loop = AgenticLoop(ScriptedModel(lambda asked: plan if asked.role == "planner" else Verdict("approve")), tools)
    for _ in range(runs):
        result = loop.run(goal, context)
        assert result.output == expected, result.final_answer
        result.state.save("trace.jsonl")
        assert AgentLoopState.load("trace.jsonl").status == "approved"


def records(size: int) -> list[shop.Order]:
    return [shop.get_order(f"O-{number}") for number in range(size)]


def successor(number: int) -> int:
    return number + 1


GROWING = {
    "characters of goal": (9_000, lambda n: attempt(goal="Count 12. " * (n // 10))),
    "records of context": (500, lambda n: attempt(context={"rows": records(n)}, answer="len(rows)", expected=n)),
    "tools": (20, lambda n: attempt(tools=list(map(shop.branch_tool, range(n))))),
    "steps": (
        50,
        lambda n: attempt(tools=[successor], steps=["a = 0", *["a = successor(a)"] * n], answer="a", expected=n),
    ),
    "records of result": (
        500,
        lambda n: attempt(tools=[records], steps=[f"rows = records({n})"], answer="len(rows)", expected=n),
    ),
    "runs": (5, lambda n: attempt(runs=n)),
}


def cpu_ms(work, size):
    """The mean over a fifth of a second, or over one try if that takes longer."""
    began, tries = time.process_time(), 0
    while (spent := time.process_time() - began) < 0.2:
        work(size)
        tries += 1
    return spent / tries * 1000


def peak_megabytes(work, size):
    tracemalloc.start()
    work(size)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


if __name__ == "__main__":
    OpenAIModel("unused", base_url="http://127.0.0.1", api_key=KEY)  # so that traces are searched for a key
    print_head(*(f"{what}, ×{times}" for what in ("CPU ms", "peak MB") for times in (1, 10, 100)))
    for name, (usual, work) in GROWING.items():
        work(usual)
        sizes = (usual, usual * 10, usual * 100)
        print_row(f"{usual:,} {name}", *(each(work, size) for each in (cpu_ms, peak_megabytes) for size in sizes))
