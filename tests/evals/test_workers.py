"""Batches on real workers, with real Temporal and PostgreSQL servers."""

import asyncio
import json
import shutil
import signal
import socket
from contextlib import asynccontextmanager, suppress
from datetime import date
from decimal import Decimal

import pytest
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from tests.support import payments
from tests.support.batches import APPROVE, asked, double, doubler, doubling, lines_of, reply, wire_reply
from tests.support.payments import LOOP, batch_of, each_once, effects, held, hold, results, write_goals
from tests.support.postgres import postgres_server, postgres_url  # noqa: F401
from tests.support.temporal import Cluster, TemporalServer, until
from toten import AgenticLoop, File, OpenAIModel, Plan, tool
from toten.errors import ProviderError, UsageError
from toten.evals import Budget, Exact, Goal, aevaluate, evaluate
from toten.evals.cluster import worker as workers
from toten.evals.cluster import workflows
from toten.evals.cluster.worker import Worker
from toten.trace.stores import open_store

slow = pytest.mark.slow
KEYS = ("sk-a-stale-key", "sk-a-working-key")


@pytest.fixture(scope="module")
def temporal(absent, tmp_path_factory):
    if not shutil.which("temporal"):
        absent("Temporal's command line is not installed")
    server = TemporalServer(tmp_path_factory.mktemp("temporal"))
    yield server
    server.kill()


@pytest.fixture
def cluster(tmp_path, temporal, postgres_url):  # noqa: F811
    with Cluster(tmp_path, temporal, postgres_url) as cluster:
        yield cluster


@pytest.fixture
def nowhere():
    """An address of our own at which nothing listens."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@asynccontextmanager
async def working(cluster, loop, **options):
    worker = Worker(loop, cluster.temporal.address, store=cluster.store, **options)
    running = asyncio.create_task(worker.run())
    try:
        async with asyncio.timeout(60):
            yield running
    finally:
        worker.stop()
        await asyncio.wait([running])


def handed_over(cluster, loop, goals, **options):
    return aevaluate(loop, goals, out=cluster.out, store=cluster.store, temporal=cluster.temporal.address, **options)


async def on_a_worker(cluster, loop, goals, scorer=None, **options):
    async with working(cluster, loop, scorer=scorer):
        return await handed_over(cluster, loop, goals, scorer=scorer, **options)


def requests(loop):
    return len(loop.model.requests)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": None}, "needs a folder"),
        ({}, "through PostgreSQL"),
        ({"temporal": None, "stop": True}, "give its --temporal"),
        ({"worker_timeout": 0}, "worker_timeout is from 1"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_connection(tmp_path, nowhere, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate(doubler(), doubling(1), **{"out": tmp_path, "temporal": nowhere, **options})


@slow
async def test_workers_give_the_results_and_files_of_a_local_batch(cluster):
    goals = [*doubling(6), {"id": "wrong", "goal": "Double 9", "expected": 1, "tags": "odd", "owner": "ops"}]
    goals += [{"id": "none", "goal": "Double 4", "expected": None}, {"id": "unscored", "goal": "Double 5"}]
    goals += [{"id": "error", "goal": "No number here", "expected": 1}]
    local = cluster.folder / "local"
    await aevaluate(doubler(), goals, out=local, repeats=2)
    submitter = doubler()
    async with working(cluster, doubler()):
        await handed_over(cluster, submitter, goals, repeats=2)

    def comparable(folder):
        return [row | {"run_id": "", "seconds": 0} for row in lines_of(folder / "results.jsonl")]

    assert comparable(cluster.out) == comparable(local)
    assert {row["outcome"] for row in comparable(local)} == {"passed", "failed", "unscored", "error"}
    assert {each.name for each in cluster.out.iterdir()} == {
        each.name for each in local.iterdir() if not each.name.startswith("runs.db")
    }
    assert requests(submitter) == 0


@slow
async def test_a_context_arrives_as_it_was_and_may_be_larger_than_temporals_payloads(cluster):
    context = {"day": date(2026, 2, 3), "sum": Decimal("1.10"), "text": "é\0" * 1_500_000, "scan": File(b"%PDF-1.4")}
    seen = []

    def look(day: date, sum: Decimal, text: str, scan) -> int:
        seen.append({"day": day, "sum": sum, "text": text, "scan": scan})
        return 1

    plan = Plan(["n = look(day=day, sum=sum, text=text, scan=scan)"], "n")
    loop = doubler(lambda request: plan if request.role == "planner" else APPROVE, [look])
    evaluation = await on_a_worker(cluster, loop, [Goal("Look", 1, context=context)])
    assert evaluation.pass_rate == 1 and seen == [context]


@slow
async def test_a_goal_that_cannot_travel_is_refused_and_nothing_is_left_behind(cluster):
    with pytest.raises(UsageError, match="odd holds an object"):
        await handed_over(cluster, doubler(), [Goal("Double 1", id="odd", context={"thing": object()})])
    assert (await aevaluate(doubler(), doubling(1), out=cluster.out)).pass_rate == 1


@slow
async def test_workers_keep_the_budget_and_a_larger_one_finishes_the_batch(cluster, serve):
    server = serve(wire_reply)
    loop = AgenticLoop(OpenAIModel("m", base_url=server.url), [double])
    async with working(cluster, loop, concurrency=1):
        summary = (await handed_over(cluster, loop, doubling(150), budget=Budget(tokens=3 * 220))).summary
        assert (summary.rows, summary.not_run) == (3, 147) and "660 tokens" in summary.stopped
        summary = (await handed_over(cluster, loop, doubling(5), budget=Budget(tokens=9999))).summary
    assert (summary.rows, summary.stopped) == (5, None)
    assert len(server.requests) <= 2 * (3 + 5)


@slow
async def test_new_scorers_are_run_by_workers_with_no_new_run_even_when_the_budget_is_spent(cluster):
    loop = doubler()
    await on_a_worker(cluster, loop, doubling(3))
    evaluation = await on_a_worker(cluster, loop, doubling(4), lambda attempt: False, budget=Budget(seconds=0))
    assert (evaluation.pass_rate, evaluation.summary.rows, evaluation.summary.not_run) == (0, 3, 1)
    assert requests(loop) == 6
    stopped = await handed_over(cluster, loop, doubling(3), scorer=Exact(), stop=True)
    assert stopped.summary.rows == 0


@slow
async def test_the_submitters_standing_answer_ends_a_pause_on_the_worker(cluster):
    loop = doubler(tools=[tool(needs_approval=True)(double)])
    async with working(cluster, loop):
        assert (await handed_over(cluster, loop, doubling(2))).summary.statuses == {"paused": 2}
        assert (await handed_over(cluster, loop, doubling(2), approve="allow")).pass_rate == 1
    assert requests(loop) == 4


@slow
async def test_a_templates_plan_reaches_the_submitter_and_later_workers(cluster):
    rows = [{"id": n, "number": n, "expected": 2 * n} for n in range(6)]
    loops = [doubler() for _ in range(3)]
    submitter, *others = (loop.template("Double {number}") for loop in loops)
    for template, count in zip(others, (3, 6), strict=True):
        async with working(cluster, template):
            assert (await handed_over(cluster, submitter, rows[:count])).pass_rate == 1
    assert [sum(request.role == "planner" for request in loop.model.requests) for loop in loops] == [0, 1, 0]
    assert submitter.plan == others[0].plan


@slow
async def test_a_worker_with_a_bad_key_leaves_its_rows_to_the_others(cluster, serve):
    server = serve(lambda body: 401 if "stale" in server.headers[-1]["Authorization"] else wire_reply(body))
    bad, good = (AgenticLoop(OpenAIModel("m", base_url=server.url, api_key=key), [double]) for key in KEYS)
    submitted = asyncio.create_task(handed_over(cluster, good, doubling(4)))
    async with working(cluster, bad) as running:
        with pytest.raises(ProviderError, match="401"):
            await running
    async with working(cluster, good):
        assert (await submitted).pass_rate == 1


@slow
async def test_an_outage_of_the_database_is_no_rows_error(cluster, postgres_server):  # noqa: F811
    outages = []

    def reply_during_an_outage(request):
        if "Double 2" in asked(request) and not outages:
            postgres_server.stop()
            outages.append(asyncio.get_running_loop().call_later(1, postgres_server.start))
        return reply(request)

    loop = doubler(reply_during_an_outage, [tool(read_only=True)(double)])
    evaluation = await on_a_worker(cluster, loop, doubling(5), worker_timeout=2)
    assert outages and evaluation.pass_rate == 1


@slow
async def test_a_row_that_no_worker_finishes_ends_as_an_error(cluster, monkeypatch):
    monkeypatch.setattr(workers, "MAX_TRIES", 1)
    await on_a_worker(cluster, doubler(), doubling(1))
    with open_store(cluster.store) as store:
        store.delete(*(run.run_id for run in store.runs()))
    evaluation = await on_a_worker(cluster, doubler(), doubling(1), Exact(), worker_timeout=1)
    assert evaluation.summary.errors == 1
    assert "none finished it" in lines_of(cluster.out / "results.jsonl")[0]["final_answer"]


@slow
async def test_a_worker_that_stops_within_a_task_of_several_rows_leaves_the_rest_to_another(cluster, monkeypatch):
    monkeypatch.setattr(workflows, "_ENOUGH_TASKS", 2)
    first, second = doubler(on_event=lambda _: leaving.stop()), doubler()
    leaving = Worker(first, cluster.temporal.address, store=cluster.store, concurrency=1)
    batch = asyncio.create_task(handed_over(cluster, doubler(), doubling(25)))
    await asyncio.wait_for(leaving.run(), 60)
    async with working(cluster, second):
        assert (await batch).pass_rate == 1
    assert (requests(first), requests(second)) == (2, 48)


@slow
async def test_a_long_batch_continues_as_new(cluster, monkeypatch, capsys):
    monkeypatch.setattr(workflows, "PARTS_IN_A_HISTORY", 1)
    async with working(cluster, doubler()):
        assert (await handed_over(cluster, doubler(), doubling(101), progress=True)).pass_rate == 1
    batch = capsys.readouterr().err.partition("as the batch ")[2].partition(".")[0]
    histories = await asyncio.to_thread(cluster.temporal.histories, batch)
    assert [each.workflow_id.removeprefix(batch) for each in histories] == ["", "/0", "", "/100"]


@slow
def test_keys_stay_on_the_workers_and_goals_stay_out_of_temporal(cluster, serve):
    server = serve(wire_reply)
    (cluster.folder / "goals.jsonl").write_text(json.dumps(doubling(8)[7]))
    flags = ["--tools", "tools.py", "--model", "openai:gpt-5.4-mini"]
    (cluster.folder / "tools.py").write_text("def double(number: int) -> int:\n    return 2 * number\n")
    cluster.worker(*flags, OPENAI_BASE_URL=server.url, OPENAI_API_KEY="sk-only-on-the-worker")
    submitter = cluster.submit(*flags, "--min-pass-rate", 1, OPENAI_BASE_URL=server.url).ends_with(0)
    assert {headers["Authorization"] for headers in server.headers} == {"Bearer sk-only-on-the-worker"}
    histories = cluster.temporal.histories(batch_of(submitter))
    in_temporal = b"".join(event.SerializeToString() for history in histories for event in history.events)
    with open_store(cluster.store) as store:
        traced = b"".join(store.lines(store.runs()[0].run_id))
    assert b"Double 7" in traced and b"Double 7" not in in_temporal
    assert b"sk-only" not in traced + in_temporal


@slow
def test_a_worker_with_another_loop_refuses_the_batch_and_both_sides_say_why(cluster):
    write_goals(cluster, 2)
    (cluster.folder / "other.py").write_text(
        "from tests.support.payments import make_loop\nloop = make_loop()\ndel loop.tools['mail']\n"
    )
    other, submitter = cluster.worker("--loop", "other.py", "--scorer", "exact"), cluster.submit(*LOOP)
    other.until_it_says("which differs in: tools, scorers.")
    submitter.until_it_says("refuses the batch, since it differs in: tools, scorers.")
    submitter.until_it_says("Waiting for a worker")
    assert not effects(cluster)
    cluster.worker(*LOOP)
    submitter.ends_with(0)
    assert effects(cluster) == each_once(2)


@slow
def test_the_batch_goes_on_without_its_submitter_and_is_rejoined(cluster):
    write_goals(cluster, 30)
    submitter = cluster.submit(*LOOP)
    batch = batch_of(submitter)
    submitter.send_signal(signal.SIGINT)
    assert "The workers go on" in submitter.ends_with(130).said
    with pytest.raises(UsageError, match="Workers have the batch"):
        evaluate(payments.make_loop(), cluster.folder / "goals.jsonl", out=cluster.out)

    worker = cluster.worker(*LOOP)
    until(lambda: cluster.temporal.status(batch) == "COMPLETED")
    worker.terminate()
    worker.ends_with(0)
    assert f"Rejoining the batch {batch}" in cluster.submit(*LOOP, "--min-pass-rate", 1).ends_with(0).said
    assert results(cluster) == 30 and effects(cluster) == each_once(30)


@slow
def test_stopping_lets_the_rows_under_way_finish_and_the_same_command_does_the_rest(cluster):
    write_goals(cluster, 20)
    worker = cluster.worker(*LOOP, "--concurrency", 2)
    let_go = hold(cluster, worker, "after")
    submitter = cluster.submit(*LOOP)
    batch = batch_of(submitter)
    until(lambda: len(held(cluster, worker)) == 2)
    submitter.kill()
    submitter.wait()

    stopper = cluster.submit(*LOOP, "--stop").until_it_says("Stopping the batch")
    let_go()
    assert "the batch was stopped" in stopper.ends_with(1).said
    assert results(cluster) == 2 and effects(cluster).total() == 4
    assert cluster.temporal.status(batch) != "RUNNING"
    cluster.submit(*LOOP).ends_with(0)
    assert effects(cluster) == each_once(20)


@slow
def test_a_healthy_worker_keeps_its_row_through_an_outage_of_temporal_and_its_own_shutdown(cluster):
    write_goals(cluster, 1)
    first = cluster.worker(*LOOP)
    let_go = hold(cluster, first, "after")
    submitter = cluster.submit(*LOOP, "--worker-timeout", 4, "--min-pass-rate", 1)
    until(lambda: held(cluster, first))
    cluster.temporal.kill()
    submitter.until_it_says("Waiting for Temporal")
    cluster.temporal.start()
    cluster.worker(*LOOP)
    first.terminate()

    async def was_turned_away(client):
        part = await client.get_workflow_handle(f"{batch_of(submitter)}/0").describe()
        for pending in part.raw_description.pending_activities:
            if pending.attempt == 1:  # a heartbeat may beat the restarted server's timer, so give up on its behalf
                row = client.get_async_activity_handle(
                    workflow_id=part.id, run_id=part.run_id, activity_id=pending.activity_id
                )
                with suppress(RPCError):  # the timer came first after all
                    await row.fail(ApplicationError("no heartbeat"))
        return "Another worker holds" in str(part.raw_description.pending_activities)

    until(lambda: cluster.temporal.ask(was_turned_away))
    let_go()
    submitter.ends_with(0)
    first.ends_with(0)
    assert effects(cluster) == each_once(1)


@slow
def test_a_temporal_that_is_not_there_is_named(cluster, nowhere):
    with pytest.raises(UsageError, match=f"Cannot reach Temporal at {nowhere}"):
        evaluate(doubler(), doubling(1), out=cluster.out, store=cluster.store, temporal=nowhere)


@slow
def test_every_effect_happens_once_though_workers_die_and_freeze_and_temporal_restarts(cluster):
    decided = payments.chaos(cluster, count=400, concurrency=3)["pauses decided from the ledger"]
    assert decided["Result"] >= 4 and decided["Result"] + decided.get("Allow", 0) >= 6
