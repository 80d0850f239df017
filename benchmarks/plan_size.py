"""How checking and running a plan grow with its size, and how quickly a huge one is refused.

Run it as `python benchmarks/plan_size.py`. The model is scripted and the tools do nothing, so this is toten's own time.
"""

import time
from functools import partial

from toten import AgenticLoop, Plan, Verdict, tool
from toten.plan.check import check
from toten.plan.expressions import Vocabulary
from toten.plan.nodes import PlanError
from toten.testing import ScriptedModel
from toten.tools.toolset import Tools

SIZES = (100, 1_000, 10_000)


@tool(read_only=True)
async def read(number: int) -> int:
    return number + 1


async def write(number: int) -> int:
    return number + 1


def blocking(number: int) -> int:
    return number + 1


TOOLS = Tools([read, write, blocking])
PLANS = {
    "chained reads": lambda n: Plan(["a = 0", *["a = read(a)"] * n], "a"),
    "chained effects": lambda n: Plan(["a = 0", *["a = write(a)"] * n], "a"),
    "chained sync effects": lambda n: Plan(["a = 0", *["a = blocking(a)"] * n], "a"),
    "independent reads": lambda n: Plan([f"a{i} = read({i})" for i in range(n)], f"a{n - 1}"),
    "comprehension of reads": lambda n: Plan([f"a = [read(i) for i in range({n})]"], "a[-1]"),
    "comprehension of effects": lambda n: Plan([f"a = [write(i) for i in range({n})]"], "a[-1]"),
}
HUGE = {
    "9**9**9": "9**9**9",
    '"a" * 10**10': '"a" * 10**10',
    "a format 10**10 wide": "f'{1:10000000000}'",
    "10,000 nested brackets": "[" * 10_000 + "]" * 10_000,
}


def fastest(work, tries=3):
    """The shortest of a few tries, in microseconds."""
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times) * 1e6


def check_only(plan):
    check(plan, Vocabulary(TOOLS.snapshot.by_alias, {}), {})


def whole_run(plan, size):
    assert AgenticLoop(ScriptedModel([plan, Verdict("approve")]), TOOLS).run("Count").output == size


def refuse(answer):
    try:
        check_only(Plan([], answer))
    except PlanError:
        return
    raise AssertionError(f"{answer[:20]} was not refused")


def main():
    print(f"{'µs a call: check / whole run':28}", *(f"{size:>12,}" for size in SIZES))
    for name, make in PLANS.items():
        cells = []
        for size in SIZES:
            plan = make(size)
            checked, ran = fastest(partial(check_only, plan)), fastest(partial(whole_run, plan, size))
            cells.append(f"{checked / size:.0f} / {ran / size:.0f}".rjust(12))
        print(f"{name:28}", *cells, flush=True)
    for name, answer in HUGE.items():
        print(f"{name} is refused in {fastest(partial(refuse, answer)):.0f} µs")


if __name__ == "__main__":
    main()
