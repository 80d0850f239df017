"""The engine's own time in open steps and templates, with a scripted model: `python benchmarks/open_steps.py`."""

import asyncio
import statistics
import time

from toten import AgenticLoop, CodeActor, Plan, ToolActor, Verdict, tool
from toten.testing import ScriptedModel, tool_call


@tool(read_only=True)
async def double(number: int) -> int:
    """Double a number."""
    return 2 * number


async def one_step(actor, replies):
    loop = AgenticLoop(ScriptedModel(replies), [double], planner=None, actor=actor, critic=None)
    began = time.perf_counter()
    assert (await loop.arun("Double")).done
    return time.perf_counter() - began


async def templated(goals):
    planner, critic = ScriptedModel([Plan(["a = double(n)"], "a")]), ScriptedModel(lambda _: Verdict("approve"))
    job = AgenticLoop(planner, [double], critic=critic).template("Double {n}")
    began = time.perf_counter()
    assert all(result.done for result in await asyncio.gather(*(job.arun(n=n) for n in range(goals))))
    return time.perf_counter() - began


def turns(count):
    return one_step(ToolActor(max_steps=999), [*(tool_call("double", number=n) for n in range(count)), "Done"])


def code(calls):
    return one_step(CodeActor(), [f"```python\nfinal_answer(sum([double(n) for n in range({calls})]))\n```"])


async def main():
    cases = [("tool-calling turns", turns, (1, 20, 200)), ("calls from code", code, (1, 100, 2000))]
    for name, case, sizes in [*cases, ("templated goals at once", templated, (100, 1000))]:
        for size in sizes:
            seconds = statistics.median([await case(size) for _ in range(5)])
            print(f"{size:>5} {name}: {seconds * 1000:.1f} ms")


asyncio.run(main())
