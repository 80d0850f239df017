"""A batch on workers, with real Temporal and PostgreSQL servers on this machine.

python benchmarks/workers.py chaos [GOALS]      a worker is killed, one is frozen, and Temporal is restarted
python benchmarks/workers.py scaling [GOALS]    one worker against four, with a model that takes 1 s for each reply
python benchmarks/workers.py size [GOALS]       100,000 cheap goals on three workers, and the histories that they leave
"""

import json
import shutil
import sys
import tempfile
import time
from collections import Counter, deque
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.support import payments
from tests.support.batches import doubler, doubling, lines_of, wire_reply
from tests.support.chat_server import ChatServer
from tests.support.postgres import PostgresServer, find_programs
from tests.support.temporal import Cluster, TemporalServer, until
from toten.trace.stores import open_store

CONCURRENCY = 10


def chaos(cluster, goals=2_000):
    report = payments.chaos(cluster, goals, CONCURRENCY, patience=600)
    show_histories(cluster, report.pop("batch"))
    print(json.dumps(report, indent=2))


def scaling(cluster, goals=280):
    def slow_reply(body):
        time.sleep(1)
        return wire_reply(body)

    server = ChatServer(slow_reply)
    cluster.callback(server.close)
    write_goals(cluster, goals)
    (cluster.folder / "tools.py").write_text("def double(number: int) -> int:\n    return 2 * number\n")
    flags, workers, rates = ["--tools", "tools.py", "--model", "slow", "--base-url", server.url], [], []
    for count in (1, 4):
        workers += [cluster.worker(*flags, "--concurrency", CONCURRENCY) for _ in range(count - len(workers))]
        for worker in workers:
            worker.until_it_says("is ready")
        started, submitter = time.monotonic(), cluster.submit(*flags, "--min-pass-rate", 1)
        payments.batch_of(submitter)
        handed_over = time.monotonic()
        until(lambda: payments.results(cluster) == goals, 10 * goals)
        seconds = time.monotonic() - handed_over
        submitter.ends_with(0)
        whole = time.monotonic() - started
        assert [row["passed"] for row in lines_of(cluster.out / "results.jsonl")] == [True] * goals
        shutil.rmtree(cluster.out)
        rates.append(goals / seconds)
        print(f"{count} worker(s): {seconds:.1f} s, {rates[-1]:.2f} goals/s; the whole command {whole:.1f} s")
    print(f"Four workers have {rates[1] / rates[0]:.2f} times the throughput of one.")


def cheap_loop():
    loop = doubler()
    loop.model.requests = deque(maxlen=0)  # or each worker would keep every request
    return loop


def size(cluster, goals=100_000):
    write_goals(cluster, goals)
    flags = ["--loop", f"{__file__}:cheap_loop"]
    for worker in [cluster.worker(*flags, "--concurrency", CONCURRENCY) for _ in range(3)]:
        worker.until_it_says("is ready")
    started, submitter = time.monotonic(), cluster.submit(*flags, "--min-pass-rate", 1)
    batch = payments.batch_of(submitter)
    submitter.ends_with(0, seconds=60 + goals / 10)
    seconds = time.monotonic() - started
    print(f"{goals:,} goals took {seconds:.0f} s, which is {goals / seconds:.0f} a second.", flush=True)
    results = lines_of(cluster.out / "results.jsonl")
    assert [(row["id"], row["passed"]) for row in results] == [(goal["id"], True) for goal in doubling(goals)]
    with open_store(cluster.store) as store:
        assert Counter((run.run_id, run.status) for run in store.runs()) == {
            (row["run_id"], "approved"): 1 for row in results
        }
    print("Every goal has one result, which passed, and one approved run in the store.", flush=True)
    show_histories(cluster, batch)


def write_goals(cluster, count):
    (cluster.folder / "goals.jsonl").write_text("".join(json.dumps(goal) + "\n" for goal in doubling(count)))


def show_histories(cluster, batch):
    found = cluster.temporal.histories(batch)
    for kind, is_batch in (("batch", True), ("part", False)):
        sizes = [
            [event.ByteSize() for event in each.events] for each in found if (each.workflow_id == batch) is is_batch
        ]
        print(
            f"{len(sizes):,} {kind} histories: at most {max(map(len, sizes)):,} events and "
            f"{max(map(sum, sizes)):,} bytes; the largest event has {max(map(max, sizes)):,} bytes"
        )


def main(name, *goals):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((postgres := PostgresServer(find_programs())).close)
        stack.callback((temporal := TemporalServer(folder)).kill)
        cluster = stack.enter_context(Cluster(folder, temporal, postgres.new_database()))
        {"chaos": chaos, "scaling": scaling, "size": size}[name](cluster, *map(int, goals))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
