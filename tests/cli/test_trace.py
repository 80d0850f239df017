import json
import signal
import subprocess
import sys
import threading
from urllib.request import ProxyHandler, build_opener

import pytest
from typer.testing import CliRunner

from tests.support import traces
from tests.support.terminal import Terminal
from tests.support.traces import APPROVE, loop_of
from toten import AgentLoopState, Edit, Limits, Plan, TotenError, open_store
from toten.cli.app import build
from toten.trace.stores import default_store_path


@pytest.fixture
def store():
    with open_store(default_store_path()) as opened:
        yield opened


def invoke(*arguments):
    return CliRunner().invoke(build("trace"), ["trace", *map(str, arguments)], catch_exceptions=False)


def trace(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def listed(*arguments):
    return [json.loads(line)["goal"] for line in trace("list", "--json", *arguments).splitlines()]


def echoing(value, store):
    return loop_of(Plan(["got = echo(value=given)"], "len(got)"), APPROVE, store=store).run("Go.", {"given": value})


def test_list_filters_by_status_correlation_id_time_tool_and_text(store):
    cost = traces.revised(store, correlation_id="order-7").state.goal
    refund = traces.paused(store)[1].state.goal
    assert listed() == listed("--since", "1h") == [refund, cost]
    assert listed("--status", "paused") == listed("--tool", "track") == listed("-n", 1) == [refund]
    assert listed("--correlation-id", "order-7") == listed("--text", "BRUNO") == [cost]
    assert listed("--until", "2020-01-31") == listed("--older-than", "2d") == []


def test_the_id_in_a_list_names_its_run(store):
    traces.revised(store)
    heading, row = trace("list").splitlines()
    assert heading.split() == ["RUN", "STARTED", "STATUS", "TIME", "TOKENS", "COST", "GOAL"]
    assert "377.0" in trace("show", row.split()[0])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["list", "--since", "01/02/2027"], "is not a time"),
        (["list", "--since", "99999999999w"], "is not a time"),
        (["list", "--status", "done"], "There is no status"),
        (["list", "--store", "mistyped.db"], "There is no store at"),
        (["show", "nothing"], "There is no run nothing"),
        (["show", "--at", "9/9"], "has nothing at 9/9"),
        (["diff", "last"], "is not a fork"),
        (["export", "--html", "no/such/folder/x.html"], "Cannot write"),
        (["prune", "--yes"], "give a filter"),
        (["prune", "--yes", "--text", ""], "A filter is empty"),
        (["prune", "--since", "1h"], "Add --yes"),
    ],
)
def test_wrong_usage_is_explained_and_loses_nothing(store, arguments, cause):
    traces.revised(store)
    with pytest.raises(TotenError, match=cause):
        invoke(*arguments)
    assert len(store.runs()) == 1


def test_show_prints_the_outcome_and_then_the_tree(store, tmp_path):
    state = traces.revised(store, correlation_id="order-7").state
    state.save(saved := tmp_path / "run.jsonl")
    shown = trace("show")
    parts = ["approved · 2 iterations · 6 calls", f"{state.usage.total_tokens:,} tokens", "377.0", "Iteration 1 revise"]
    parts += ["Plan sent back", "← order_id=1042", "The toaster is missing.", '│  └─ ✓ get_price(sku="toaster")']
    assert [shown.index(part) for part in parts] == sorted(shown.index(part) for part in parts)
    assert shown == trace("show", "order-7") == trace("show", saved)


def test_show_adds_the_exact_prompts_on_request(store):
    state = traces.revised(store).state
    request = [event for event in state.events if event.type == "model_started"][1]
    sent = [message.content for message in state.prompt(request)]
    assert all(text in trace("show", "--at", request.address) for text in sent)
    everything = trace("show", "--prompts")
    assert all(line in everything for text in sent for line in text.split("\n"))
    assert sent[0].split("\n")[0] not in trace("show")


def test_show_nests_subagents_and_open_steps(store):
    traces.delegated(store)
    assert '│     │  ├─ ✓ get_price(sku="kettle")' in trace("show")


def test_show_tells_of_pauses_decisions_and_untrusted_data(store):
    loop, waiting = traces.paused(store)
    assert "[paused, untrusted]" in trace("show")
    assert "Untrusted data from the courier" in trace("show")
    loop.resume("last", decisions={waiting.pending[0].id: Edit({"order_id": 7, "amount": 3})})
    shown = trace("show")
    assert "[untrusted, edited by a person, effect]" in shown
    assert shown.index("Resumed") < shown.index("answer: paid")


def test_show_tells_of_a_plan_that_a_person_changed(store):
    loop = loop_of(Plan(["a = echo(value=1)"], "a"), APPROVE, store=store, review_plans=True)
    loop.resume(loop.run("Go.").state, decisions={"1/plan": Edit({"steps": ["a = echo(value=2)"]})})
    shown = trace("show")
    assert shown.index("Plan edited by a person") < shown.index("✓ a = echo(value=2)")
    assert "a = echo(value=1)" not in shown


def test_show_tells_where_a_run_was_stopped(store):
    loop_of(Plan(["a = echo(value=1)", "b = echo(value=a)"], "b"), store=store).run("Go.", limits=Limits(tool_calls=1))
    shown = trace("show")
    assert "Iteration 1 limit" in shown
    assert "b = echo(value=a) [not run]" in shown


def test_show_cuts_a_long_list_of_calls_but_not_its_failures(store):
    traces.many(800, store)
    assert ("777 is unlucky" in (shown := trace("show")), "number=500" in shown) == (True, False)
    assert "number=500" in trace("show", "--all")


def test_show_follows_a_live_run_to_its_end(store, monkeypatch):
    release, follow = threading.Event(), type(store).follow
    (thread := threading.Thread(target=traces.held(store, release).run, args=["Wait."])).start()
    try:
        traces.until(lambda: store.runs() and "wait" in store.runs()[0].tools)
        assert "second = wait() [running, effect]" in trace("show")
        monkeypatch.setattr(type(store), "follow", lambda *given: release.set() or follow(*given))
        result = invoke("show", "--follow")
    finally:
        release.set()
        thread.join()
    assert "Verdict: approve" in result.stderr
    assert "✓ approved" in result.stdout


def test_diff_sets_a_fork_against_its_parent(store):
    parent = traces.revised(store).state
    loop_of(Plan([traces.PRICES], "max(prices)"), APPROVE, store=store).fork(parent, 2)
    lines = trace("diff", "last").splitlines()
    assert {'+ final answer: "258.0"', "  Iteration 2", "-   answer: sum(prices)"} <= set(lines)
    assert "  Iteration 1" not in lines
    assert invoke("diff", "last", "--check").exit_code == 1
    assert "did the same" in trace("diff", parent.run_id, traces.revised(store).state.run_id, "--check", "--prompts")


@pytest.mark.parametrize(
    ("a", "b", "place"),
    [
        ([*range(900)], [*range(600), -1, *range(601, 900)], "result[600]: -1"),
        ("x" * 999 + "a" + "x" * 999, "x" * 999 + "b" + "x" * 999, "result[979:]"),
        ({"on": 1}, {"on": True}, 'result: {"on": True}'),
    ],
    ids=["list", "text", "type"],
)
def test_diff_finds_a_change_deep_in_a_value(store, a, b, place):
    assert place in trace("diff", echoing(a, store).state.run_id, echoing(b, store).state.run_id)


def test_export_writes_a_private_page_and_a_trace_that_loads(store, tmp_path):
    state = traces.hostile(store).state
    trace("export", "last", "--html", page := tmp_path / "run.html", "--jsonl", saved := tmp_path / "run.jsonl")
    assert state.run_id in page.read_text(encoding="utf-8")
    assert sys.platform == "win32" or page.stat().st_mode & 0o077 == 0
    (piped := tmp_path / "piped.jsonl").write_text(trace("export"))
    assert AgentLoopState.load(saved) == AgentLoopState.load(piped) == store.load(state.run_id)
    for source, target in ((saved, saved), ("last", store.path)):
        with pytest.raises(TotenError, match="is where the run is kept"):
            invoke("export", source, "--html", target)


def test_prune_spares_what_can_go_on_and_never_splits_a_session(store):
    traces.revised(store)
    refund = traces.paused(store)[1].state.goal
    session = loop_of(Plan([], "1"), APPROVE, Plan([], "2"), APPROVE, store=store).session("s")
    session.prompt("One?")
    session.prompt("Two?")
    assert "Bruno" in trace("prune", "--keep", 1, "--dry-run")
    assert len(listed()) == 4
    trace("prune", "--keep", 1, "--yes")
    assert listed() == ["Two?", "One?", refund]
    trace("prune", "--session", "s", "--yes")
    assert listed() == [refund]
    trace("prune", "last", "--yes")
    assert listed() == []


def test_no_command_prints_a_control_character(store):
    first, second = traces.revised(store).state.run_id, traces.hostile(store).state.run_id
    commands = [["list"], ["list", "--json"], ["show", "--prompts"], ["show", "--json"], ["show", "--at", "run"]]
    commands += [["show", "--at", "1/2"], ["diff", first, second, "--prompts"], ["export"]]
    for command in commands:
        printed = trace(*command)
        assert printed.replace("\n", "").isprintable(), command
        assert "[bold]" in printed


@pytest.mark.slow
def test_escapes_show_as_text_on_a_real_terminal(store):
    traces.hostile(store)
    terminal = Terminal("trace", "show", columns=120)
    assert terminal.exit_code() == 0
    assert r"\x1b[2J\x1b]0;hacked\x07\x9b [bold]" in terminal.text
    assert terminal.screen.title == ""


@pytest.mark.slow
def test_view_serves_a_saved_file_until_it_is_interrupted(tmp_path):
    (state := traces.revised().state).save(saved := tmp_path / "run.jsonl")
    command = [sys.executable, "-m", "toten", "trace", "view", saved]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url, _, run_id = process.stdout.readline().strip().partition("#")
            with build_opener(ProxyHandler({})).open(f"{url}runs") as response:
                assert [run["id"] for run in json.load(response)] == [run_id] == [state.run_id]
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_a_page_that_replaces_a_public_file_is_private(store, tmp_path):
    traces.revised(store)
    (page := tmp_path / "run.html").touch(0o644)
    trace("export", "--html", page)
    assert sys.platform == "win32" or page.stat().st_mode & 0o077 == 0


def test_export_spares_its_source_however_that_is_spelled(store, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    traces.revised(store).state.save(saved := tmp_path / "run.jsonl")
    with pytest.raises(TotenError, match="is where the run is kept"):
        invoke("export", saved, "--html", "~/run.jsonl")
