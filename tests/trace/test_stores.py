"""The contract that every store keeps."""

import asyncio
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from toten import (
    AgenticLoop,
    Allow,
    Limits,
    Plan,
    ProviderError,
    Result,
    Status,
    TraceError,
    UsageError,
    Verdict,
    launch,
    tool,
)
from toten.testing import ScriptedModel
from toten.trace.store import RunFilter, Superseded
from toten.trace.stores import default_store_path, find_run, open_store

ROOT = Path(__file__).parents[2]


def echo(text: str) -> str:
    return text


def loop_for(store, steps=('a = echo(text="hi")',), answer="a", tools=(echo,), **options):
    model = ScriptedModel(lambda request: Plan(steps, answer) if request.role == "planner" else Verdict("approve"))
    return AgenticLoop(model, tools, store=store, **options)


def begin(store, goal="Go.", **options):
    """A run that has started, and gets no further."""
    return launch.begin(loop_for(store).setup(), goal, **options)


def goals(store, **where):
    return [run.goal for run in store.runs(RunFilter(**where))]


def test_a_stored_run_loads_as_it_ran(store):
    result = loop_for(store).run("Say hi.", {"name": "Zoë"}, correlation_id="order-7")

    assert store.load(result.state.run_id) == result.state
    (summary,) = store.runs()
    assert (summary.run_id, summary.correlation_id, summary.goal) == (result.state.run_id, "order-7", "Say hi.")
    assert (summary.status, summary.final_answer, summary.tools) == (Status.APPROVED, "hi", ("echo",))
    assert summary.usage == result.usage
    assert summary.started == result.state.started.time
    assert summary.seconds == (result.state.events[-1].time - summary.started).total_seconds()


def test_an_empty_store_has_no_runs_and_makes_no_files(store, tmp_path):
    assert (store.runs(), store.events("nope"), store.prune(RunFilter())) == ([], [], [])
    with pytest.raises(TraceError, match="no run nope"):
        store.load("nope")
    assert not list(tmp_path.iterdir())


def test_a_calls_start_is_stored_before_the_call(spec):
    def peek() -> str:
        with open_store(spec) as reader:
            return reader.events(reader.runs()[0].run_id)[-1].type

    assert loop_for(spec, ["a = peek()"], tools=[peek]).run("Look.").output == "call_started"


def test_filters_pick_runs_newest_first(store):
    loop_for(store).run("Die Straße", correlation_id="a")
    loop_for(store, [], '"100% ÉTÉ"').run("second", correlation_id="b")
    between = datetime.now(UTC)
    loop_for(store, limits=Limits(tool_calls=0)).run("third", correlation_id="a")
    begin(store, "fourth", run_id="batch-1", labels={"session": "s"})

    assert goals(store) == ["fourth", "third", "second", "Die Straße"]
    assert goals(store, limit=2, offset=1) == ["third", "second"]
    assert goals(store, correlation_id="a") == ["third", "Die Straße"]
    assert goals(store, correlation_id="a", status=Status.LIMIT) == ["third"]
    assert goals(store, status="unfinished") == goals(store, session_id="s") == ["fourth"]
    assert goals(store, id_prefix="batch-") == ["fourth"]
    assert goals(store, tool="echo") == goals(store, text="STRASSE") == ["Die Straße"]
    assert goals(store, text="% été") == ["second"]
    assert goals(store, since=between) == goals(store, since=between.astimezone().replace(tzinfo=None))
    assert goals(store, since=between) == ["fourth", "third"]
    assert goals(store, until=between) == ["second", "Die Straße"]
    assert goals(store, since=between + timedelta(days=1)) == goals(store, limit=0) == []


@pytest.mark.parametrize("field", ["id_prefix", "correlation_id", "session_id", "tool", "text"])
def test_a_filters_text_is_only_text(store, field):
    loop_for(store).run("Say hi.")

    for text in ["%", "_", "*", "' OR 1=1 --", "?", "\0", "\udcff", "ech\\o"]:
        assert goals(store, **{field: text}) == []


def test_b05_line_separators_and_control_characters_survive(store):
    text = "a\u2028b\u2029c\u0085d\r\ne\0f\x0b\x1c🙂"
    result = loop_for(store, ["a = echo(text=text)"]).run(text, {"text": text})

    state = store.load(result.state.run_id)
    assert state.goal == state.calls[0].result == store.runs()[0].goal == text


def test_any_id_is_kept_inside_the_store(store, tmp_path):
    ids = ["../escape", "a/b", "..", "é 100%"]
    for run_id in ids:
        begin(store, run_id=run_id)

    assert [store.load(run_id).run_id for run_id in ids] == ids == [run.run_id for run in store.runs()][::-1]
    assert {path.name for path in tmp_path.glob("data/*")} <= {"runs", "runs.db", "runs.db-wal", "runs.db-shm"}


def test_events_are_read_from_any_sequence_number_on(store):
    state = loop_for(store, ["a = echo(text=text)", "b = echo(text=a)"]).run("Go.", {"text": "long " * 999}).state

    for start in range(len(state.events) + 2):
        assert store.events(state.run_id, start) == state.events[start:]


def test_following_a_live_run_gives_each_event_once(store):
    called, seen = threading.Event(), threading.Event()

    def wait() -> bool:
        called.set()
        return seen.wait(30)

    followed = []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(loop_for(store, ["a = wait()"], tools=[wait]).run, "Wait.")
        called.wait(30)
        for event in store.follow(store.runs()[0].run_id, every=0.001):
            followed.append(event)
            if event.type == "call_started":
                seen.set()

    assert running.result().output is True
    assert followed == running.result().state.events
    assert list(store.follow(followed[0].run_id, len(followed))) == []


def test_pruning_deletes_just_the_runs_that_match(store):
    old, new = (loop_for(store).run(goal).state for goal in ("old", "new"))

    assert store.prune(RunFilter(until=new.started.time)) == [old.run_id]
    assert (goals(store), store.events(old.run_id), store.load(new.run_id)) == (["new"], [], new)


def test_an_id_is_begun_only_once(store):
    begin(store, "first", run_id="one")
    with pytest.raises(Superseded):
        begin(store, "second", run_id="one")
    assert goals(store) == ["first"]


async def test_a_superseded_writer_stops_before_its_next_call(store):
    frozen, woken, sent = asyncio.Event(), asyncio.Event(), []

    async def send(to: str) -> str:
        sent.append(to)
        if to == "a":
            frozen.set()
            await woken.wait()
        return to

    loop = loop_for(store, ['a = send(to="a")', 'b = send(to="b")'], "b", [send])
    first = asyncio.create_task(loop.arun("Send."))
    await frozen.wait()
    second = await loop.aresume(store.runs()[0].run_id, decisions={"1/1": Result("a")})
    woken.set()

    with pytest.raises(Superseded, match="another owner"):
        await first
    assert (second.done, sent) == (True, ["a", "b"])
    assert store.load(second.state.run_id) == second.state


def test_a_run_that_is_deleted_while_live_stops_and_leaves_nothing(store):
    def wipe() -> int:
        return len(store.prune(RunFilter()))

    with pytest.raises(Superseded) as caught:
        loop_for(store, ["a = wipe()", "b = again(wipe())"], tools=[wipe]).run("Wipe.")
    assert (store.runs(), store.events(caught.value.state.run_id)) == ([], [])


def test_a_stale_state_cannot_repeat_an_effect(store):
    loop = loop_for(store)
    stale = loop.run("Go.", limits=Limits(tool_calls=0)).state
    assert loop.resume(stale).done

    with pytest.raises(Superseded):
        loop.resume(stale)


def test_resuming_a_saved_run_brings_all_of_it_into_the_store(store, tmp_path):
    loop_for(None).run("Go.", limits=Limits(tool_calls=0)).state.save(tmp_path / "run.jsonl")

    result = loop_for(store).resume(tmp_path / "run.jsonl")
    assert result.done
    assert store.load(result.state.run_id) == result.state
    assert store.runs()[0].usage == result.usage


def test_a_run_resumes_after_its_provider_failed(store):
    model = ScriptedModel([Plan(['a = echo(text="hi")'], "a"), ProviderError("down"), Verdict("approve")])
    loop = AgenticLoop(model, [echo], store=store)
    with pytest.raises(ProviderError):
        loop.run("Go.")
    assert store.runs()[0].status is Status.FAILED

    assert loop.resume("last").done
    assert [event.type for event in find_run("last", store).events].count("call_started") == 1


async def interrupted_in_second_call(store, idempotent=False):

    made, reached = [], asyncio.Event()

    async def send_email() -> str:
        made.append("email")
        return "sent"

    @tool(idempotent=idempotent)
    async def charge() -> str:
        made.append("charge")
        if not reached.is_set():
            reached.set()
            await asyncio.Event().wait()
        return "charged"

    loop = loop_for(store, ["a = send_email()", "b = charge()"], "[a, b]", [send_email, charge])
    running = asyncio.create_task(loop.arun("Go."))
    await reached.wait()
    running.cancel()
    await asyncio.wait([running])
    return loop, made


async def test_l03_a_finished_effect_is_not_repeated_and_an_unfinished_one_needs_a_decision(store):
    loop, made = await interrupted_in_second_call(store)

    paused = await loop.aresume("last")
    assert [(each.tool, each.reason) for each in paused.pending] == [("charge", "unknown_outcome")]
    assert made == ["email", "charge"]
    result = await loop.aresume("last", decisions={paused.pending[0].id: Allow()})
    assert (result.output, made) == (["sent", "charged"], ["email", "charge", "charge"])


async def test_l03_an_idempotent_call_needs_no_decision(store):
    loop, made = await interrupted_in_second_call(store, idempotent=True)

    assert ((await loop.aresume("last")).output, made) == (["sent", "charged"], ["email", "charge", "charge"])


def test_a_resume_with_other_schemas_is_refused(store):
    loop_for(store).run("Go.", limits=Limits(tool_calls=0))

    def echo(text: int) -> int:
        return text

    with pytest.raises(UsageError, match="other schemas now: echo"):
        loop_for(store, tools=[echo]).resume("last")
    assert store.runs()[0].status is Status.LIMIT


def test_a_run_is_found_however_it_is_named(store, tmp_path):
    first = loop_for(store).run("first", correlation_id="order-7").state
    first.save(tmp_path / "saved.jsonl")
    for run_id in ("job-1", "job-10", "job-20"):
        begin(store, run_id=run_id)

    for name in (first, first.run_id, first.run_id[:8], "order-7", tmp_path / "saved.jsonl", f"{tmp_path}/saved.jsonl"):
        assert find_run(name, store) == first
    assert [find_run(name, store).run_id for name in ("last", "job-1", "job-2")] == ["job-20", "job-1", "job-20"]
    with pytest.raises(UsageError, match="job-20, job-10, job-1"):
        find_run("job", store)
    with pytest.raises(TraceError, match="no run nope"):
        find_run("nope", store)


def test_threads_share_a_store(store):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: asyncio.run(loop_for(store).arun(f"goal {n}")), range(12)))

    assert all(store.load(result.state.run_id) == result.state for result in results)


@pytest.mark.slow
def test_processes_make_and_share_a_store_at_once(spec):
    script = f"""
import sys
from tests.trace.test_stores import loop_for
loop = loop_for({spec!r})
print(flush=True), sys.stdin.read()
assert all(loop.run("Go.").done for _ in range(50))
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.close()

    assert [process.wait() for process in processes] == [0] * 4
    with open_store(spec) as store:
        assert [store.load(run.run_id).status for run in store.runs()] == [Status.APPROVED] * 200


@pytest.mark.parametrize("name", ["runs.db", "runs/"])
def test_stored_runs_are_for_their_owner_alone(tmp_path, name):
    with open_store(f"{tmp_path}/new/{name}") as store:
        loop_for(store).run("Go.")

        assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*") if path.is_file()} == {0o600}


def test_the_default_store_is_in_the_users_data_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert default_store_path() == tmp_path / "toten" / "runs.db"


@pytest.mark.parametrize("wrong", ["", 7, "mysql://user:secret@db/runs", "run.jsonl", "postgresql://a:secret@[db/runs"])
def test_a_wrong_name_for_a_store_is_refused(wrong):
    with pytest.raises(UsageError) as caught:
        open_store(wrong)
    assert "secret" not in str(caught.value)


def test_sqlite_leaves_other_files_as_they_are(tmp_path):
    (tmp_path / "notes.txt").write_text("Some notes. " * 100)
    with sqlite3.connect(tmp_path / "shop.db") as shop:
        shop.execute("CREATE TABLE orders (id)")

    for name, cause in [("notes.txt", "not a database"), ("shop.db", "another program's database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(TraceError, match=cause):
            loop_for(tmp_path / name).run("Go.")
        assert (tmp_path / name).read_bytes() == before


def test_sqlite_refuses_tables_from_a_later_release(tmp_path):
    loop_for(tmp_path / "runs.db").run("Go.")
    sqlite3.connect(tmp_path / "runs.db").execute("PRAGMA user_version = 2")

    with pytest.raises(TraceError, match="format version 2; upgrade toten"):
        open_store(tmp_path / "runs.db").runs()


def test_sqlite_gives_back_the_space_and_the_text_of_pruned_runs(tmp_path):
    with open_store(tmp_path / "runs.db") as store:
        loop_for(store).run("confidential " * 50_000)
        store.prune(RunFilter())

        content = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert len(content) < 200_000
    assert b"confidential" not in content


@pytest.mark.slow
def test_postgres_carries_a_run_through_a_restart_of_its_server(postgres_server, postgres_url):
    def restart() -> str:
        postgres_server.stop()
        postgres_server.start()
        return "back"

    with open_store(postgres_url) as store:
        result = loop_for(store, ["a = restart()"], tools=[restart]).run("Go.")
        assert (result.output, store.load(result.state.run_id)) == ("back", result.state)


@pytest.mark.slow
def test_postgres_going_down_stops_the_run_and_loses_nothing(postgres_server, postgres_url):
    def stop() -> str:
        postgres_server.stop()
        return "down"

    url = postgres_url.replace("toten@", "toten:pass-1234@")
    loop = loop_for(url, ["a = stop()", "b = echo(text=a)"], "b", [stop, echo])
    try:
        with pytest.raises(TraceError, match="Cannot write to the store postgresql://127") as caught:
            loop.run("Go.")
    finally:
        postgres_server.start()

    assert "pass-1234" not in str(caught.value)
    assert [call.tool for call in caught.value.state.calls] == ["stop"]
    assert loop.resume(caught.value.state).output == "down"
