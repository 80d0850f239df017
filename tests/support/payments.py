"""A loop for workers, whose effects land in `ledger.jsonl`, and a batch of it during which everything goes wrong."""

import asyncio
import json
import os
import re
import signal
import time
from collections import Counter
from pathlib import Path

from tests.support.batches import APPROVE, asked, lines_of
from tests.support.ledger import entries
from tests.support.temporal import until
from toten import AgenticLoop, Allow, Plan, Result, RunContext
from toten.testing import ScriptedModel
from toten.trace.events import RunResumed
from toten.trace.stores import open_store

LOOP = ("--loop", f"{__file__}:make_loop")


async def enter(ctx, what):
    """While the file `hold-PID-WHEN` is there, that worker waits just before, or just after, each effect."""
    folder = Path(os.environ.get("LEDGER_FOLDER", "."))

    async def hold(when):
        while (folder / f"hold-{os.getpid()}-{when}").exists():
            (folder / f"held-{os.getpid()}-{ctx.run_id}").touch()
            await asyncio.sleep(0.02)

    await hold("before")
    with (folder / "ledger.jsonl").open("a") as ledger:
        ledger.write(json.dumps([ctx.call_key, what]) + "\n")
    await hold("after")
    return what


async def pay(ctx: RunContext, invoice: int) -> str:
    """Pay an invoice."""
    return await enter(ctx, f"paid {invoice}")


async def mail(ctx: RunContext, text: str) -> str:
    """Send a receipt."""
    return await enter(ctx, f"mailed {text}")


def reply(request):
    if request.role != "planner":
        return APPROVE
    invoice = re.findall(r"Pay invoice (\d+)", asked(request))[-1]
    return Plan([f"receipt = pay(invoice={invoice})", "sent = mail(text=receipt)"], "sent")


def make_loop():
    return AgenticLoop(ScriptedModel(reply), [pay, mail])


def write_goals(cluster, count):
    goals = ({"id": f"g{n}", "goal": f"Pay invoice {n}", "expected": f"mailed paid {n}"} for n in range(count))
    (cluster.folder / "goals.jsonl").write_text("".join(json.dumps(goal) + "\n" for goal in goals))


def effects(cluster):
    return Counter(what for _, what in entries(cluster.folder / "ledger.jsonl"))


def each_once(count):
    return Counter(what for n in range(count) for what in (f"paid {n}", f"mailed paid {n}"))


def results(cluster):
    path = cluster.out / "results.jsonl"
    return path.read_bytes().count(b"\n") if path.exists() else 0


def hold(cluster, worker, when):
    """Make a worker wait inside its tools. Returns the function that lets it go on."""
    (flag := cluster.folder / f"hold-{worker.pid}-{when}").touch()
    return flag.unlink


def held(cluster, worker):
    """The runs that have waited so."""
    return [path.name.rpartition("-")[2] for path in cluster.folder.glob(f"held-{worker.pid}-*")]


def batch_of(submitter):
    return re.search(r"batch (toten-\w+)", submitter.until_it_says("the batch toten-").said)[1]


def decide_from_ledger(cluster):
    """Resume each paused run: with the ledger's entry if the effect happened, and by making the call if not."""
    decided, done = Counter(), dict(entries(cluster.folder / "ledger.jsonl"))
    os.environ["LEDGER_FOLDER"] = str(cluster.folder)
    try:
        with open_store(cluster.store) as store:
            loop = AgenticLoop(ScriptedModel(reply), [pay, mail], store=store)
            for row in lines_of(cluster.out / "results.jsonl"):
                if row["status"] == "paused":
                    (pending,) = store.load(row["run_id"]).pending
                    key = f"{row['run_id']}/{pending.id}"
                    decision = Result(done[key]) if key in done else Allow()
                    decided[type(decision).__name__] += 1
                    loop.resume(row["run_id"], decisions={pending.id: decision})
    finally:
        del os.environ["LEDGER_FOLDER"]
    return decided


def chaos(cluster, count, concurrency, patience=120):
    """Three workers: one is killed and one frozen, each with all its rows inside a tool. Temporal is killed too.

    Checks that every goal is approved once, and that every effect happens once. Returns what happened on the way.
    """
    write_goals(cluster, count)
    workers = killed, frozen, healthy = [cluster.worker(*LOOP, "--concurrency", concurrency) for _ in range(3)]
    for worker in workers:
        worker.until_it_says("is ready")
    began, submitter = time.monotonic(), cluster.submit(*LOOP, "--worker-timeout", 5)
    batch = batch_of(submitter)

    until(lambda: results(cluster) >= count // 10, patience)
    release_healthy = hold(cluster, healthy, "before")  # so that rows are left for the other two
    let_go = hold(cluster, frozen, "before")
    hold(cluster, killed, "after")
    until(lambda: held(cluster, killed))
    hold(cluster, killed, "before")
    until(lambda: len(held(cluster, killed)) == len(held(cluster, frozen)) == concurrency)
    killed.kill()
    frozen.send_signal(signal.SIGSTOP)
    let_go()
    release_healthy()

    until(lambda: results(cluster) >= count // 2, patience)
    cluster.temporal.kill()
    at_restart = results(cluster)
    assert at_restart < count - 2 * concurrency, "Temporal was killed too late to matter"
    cluster.temporal.start()

    with open_store(cluster.store) as store:

        def was_taken_up(run_id):
            return any(isinstance(event, RunResumed) for event in store.events(run_id))

        until(lambda: all(map(was_taken_up, held(cluster, frozen))), patience)
        frozen.send_signal(signal.SIGCONT)
        until(lambda: frozen.said.count("under another owner") >= len(held(cluster, frozen)))
        submitter.ends_with(0, patience)
        decided = decide_from_ledger(cluster)
        cluster.submit(*LOOP).ends_with(0, patience)
        seconds = time.monotonic() - began

        rows = lines_of(cluster.out / "results.jsonl")
        assert [(row["id"], row["status"], row["passed"]) for row in rows] == [
            (f"g{n}", "approved", True) for n in range(count)
        ]
        assert effects(cluster) == each_once(count)
        assert len(store.runs()) == count
        for row in rows:
            assert [getattr(event, "status", None) for event in store.events(row["run_id"])].count("approved") == 1
        resumed = sum(was_taken_up(row["run_id"]) for row in rows)
    assert frozen.poll() is None and healthy.poll() is None
    return {
        "batch": batch,
        "goals approved once": len(rows),
        "effects made once": len(effects(cluster)),
        "results when Temporal was killed": at_restart,
        "runs taken up again": resumed,
        "pauses decided from the ledger": dict(decided),
        "seconds": round(seconds),
    }
