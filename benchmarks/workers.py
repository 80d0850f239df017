"""A batch on workers, with real Temporal and PostgreSQL servers on this machine.

python benchmarks/workers.py chaos [GOALS]      a worker is killed, one is frozen, and Temporal is restarted
python benchmarks/workers.py scaling [GOALS]    one worker against four, with a model that takes 1 s for each reply
python benchmarks/workers.py histories [GOALS]  the histories that Temporal keeps for a batch of that size
"""

import json
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from temporalio import activity
from temporalio.worker import Worker

from tests.support import payments
from tests.support.batches import doubling, lines_of, wire_reply
from tests.support.chat_server import ChatServer
from tests.support.postgres import PostgresServer, find_programs
from tests.support.temporal import Cluster, TemporalServer, until
from toten.evals.cluster.workflows import ROW_ACTIVITY, BatchWorkflow, PartWorkflow, Span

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
    (cluster.folder / "goals.jsonl").write_text("".join(json.dumps(goal) + "\n" for goal in doubling(goals)))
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


def histories(cluster, goals=100_000):
    """Runs the real workflows with as many parts as that batch has, but with one row, that does nothing, in each."""
    parts = -(-goals // Span.part_size)

    @activity.defn(name=ROW_ACTIVITY)
    async def nothing(batch: str, position: int) -> bool:
        return True

    async def run(client):
        async with Worker(client, task_queue="empty", workflows=[BatchWorkflow, PartWorkflow], activities=[nothing]):
            await client.execute_workflow(BatchWorkflow.run, span, id=span.batch, task_queue="empty")

    # The id and the row numbers are as long as real ones.
    span = Span(f"toten-{0:024}", goals, goals + parts, 30, part_size=1)
    cluster.temporal.ask(run)
    print(f"{goals:,} goals are {parts:,} parts.")
    show_histories(cluster, span.batch)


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
        {"chaos": chaos, "scaling": scaling, "histories": histories}[name](cluster, *map(int, goals))


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
