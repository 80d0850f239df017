"""Tools whose effects land in a file, a model that uses them, and a script that kills their run again and again.

python -m tests.support.ledger STORE FOLDER FIRST_SEED COUNT
"""

import asyncio
import json
import os
import random
import signal
import sys
import warnings
from collections import Counter
from pathlib import Path

from toten import AgenticLoop, Allow, Plan, Result, RunContext, Verdict, tool
from toten.testing import ScriptedModel
from toten.trace.store import RunFilter
from toten.trace.stores import open_store

EFFECTS = ["pay 10", "pay 20", "pay 30", "pay 60", "mail 4 payments", "mail thanks"]


def enter(ctx, what):
    with ctx.deps.open("a") as ledger:
        ledger.write(json.dumps([ctx.call_key, what]) + "\n")
    return what


def entries(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@tool(read_only=True)
async def price(item: int) -> int:
    return item * 10


async def pay(ctx: RunContext, amount: int) -> str:
    await asyncio.sleep(0)
    receipt = enter(ctx, f"pay {amount}")
    await asyncio.sleep(0)
    return receipt


def mail(ctx: RunContext, text: str) -> str:
    return enter(ctx, f"mail {text}")


FIRST = Plan(
    [
        "prices = [price(item=i) for i in [1, 2, 3]]",
        "paid = [pay(amount=p) for p in prices]",
        "total = pay(amount=sum(prices))",
        'told = mail(text=f"{len(paid) + 1} payments")',
    ],
    "told",
)
SECOND = Plan(['thanked = mail(text="thanks")'], "[total, thanked]")


def reply(request):
    said = request.messages[-1].content
    if request.role == "planner":
        return SECOND if "Say thanks" in said else FIRST
    return Verdict("approve") if "mail thanks" in said else Verdict("revise", feedback="Say thanks too.")


def make_loop(store):
    return AgenticLoop(ScriptedModel(reply), [price, pay, mail], store=store)


async def finish(store, ledger):
    """Start the run, or take it up, and decide each pause from the ledger. Returns the result and the decisions."""
    loop, decided = make_loop(store), []
    if stored := store.runs(RunFilter(correlation_id=ledger.name)):
        result = await loop.aresume(stored[0].run_id, deps=ledger)
    else:
        result = await loop.arun("Pay for the items.", deps=ledger, correlation_id=ledger.name)
    while result.pending:
        done, (pending,) = dict(entries(ledger)), result.pending
        key = f"{result.state.run_id}/{pending.id}"
        decided.append(Result(done[key]) if key in done else Allow())
        result = await loop.aresume(result.state.run_id, decisions={pending.id: decided[-1]}, deps=ledger)
    return result, decided


def in_child(spec, ledger, fatal_point):
    """Work on the run in a new process, which gets SIGKILL at that function call or return.

    Returns how many points it passed if it lived, and otherwise `None`.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        points = 0

        def tick(*_):
            nonlocal points
            points += 1
            if points == fatal_point:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            store = open_store(spec)
            sys.setprofile(tick)
            asyncio.run(finish(store, ledger))
            sys.setprofile(None)
            os.write(writing, str(points).encode())
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        said = pipe.read()
    return None if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL else int(said)


def main(spec, folder, first_seed, count):
    warnings.simplefilter("ignore")
    tally = Counter()

    def complete(name):
        with open_store(spec) as store:
            result, decided = asyncio.run(finish(store, folder / name))
            assert result.done, result
            assert store.load(result.state.run_id).events == result.state.events
        assert [what for _, what in entries(folder / name)] == EFFECTS, name
        return decided

    complete("warm-up")
    points = in_child(spec, folder / "measure", None)
    for seed in range(first_seed, first_seed + count):
        dice, name = random.Random(seed), f"seed-{seed}"
        # The length of a run varies a little, so a point past its end is drawn again.
        while in_child(spec, folder / name, dice.randrange(1, points)) is not None:
            name += "+"
        tally["killed"] += 1
        tally["killed again while resuming"] += seed % 2 and not in_child(
            spec, folder / name, dice.randrange(1, points)
        )
        tally.update(type(decision).__name__ for decision in complete(name))
        tally["approved with each effect once"] += 1
    print(json.dumps(tally))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
