"""A run never goes on in another place than it began in, nor without the files that it changed."""

import asyncio

import pytest

from toten import AgenticLoop, Allow, Plan, RunContext, UsageError, tool
from toten.testing import ScriptedModel
from toten.tools.runtimes import HostRuntime, MemoryRuntime, SSHRuntime

WAIT, READ = "confirm()", 'text = read("a").text'


@tool(needs_approval=True)
def confirm() -> None:
    """Waits for a person."""


def jot(text: str, ctx: RunContext) -> None:
    asyncio.run(ctx.runtime.write("a", text.encode()))


def loop_on(runtime, *plans, helper=None, **options):
    """Every call makes the loop anew, as another process would."""
    scribe = ScriptedModel(
        lambda request: (
            Plan([READ], "text") if "Goal: Read" in request.messages[-1].content else Plan(['jot("new")'], "1")
        )
    )
    scribe = AgenticLoop(scribe, [jot, "read"], critic=None, name="scribe", description="Writes.", runtime=helper)
    tools = ["files", "shell", confirm, jot, scribe]
    return AgenticLoop(ScriptedModel(plans), tools, critic=None, runtime=runtime, **options)


def go_on(loop, paused):
    return loop.resume(paused.state, decisions={paused.pending[0].id: Allow()})


def memory():
    return MemoryRuntime({"a": "old"})


@pytest.mark.parametrize("step", ['write("a", "new")', 'shell("echo new > a")', 'jot("new")', 'scribe("Write")'])
def test_files_that_were_changed_in_memory_are_never_silently_old_again(step):
    loop = loop_on(memory(), Plan([step, WAIT, READ], "text.strip()"))
    paused = loop.run("Go")
    with pytest.raises(UsageError, match="those files are gone"):
        go_on(loop_on(memory()), paused)
    assert go_on(loop, paused).output == "new"


def test_a_subagents_own_memory_runtime_is_held_apart_from_its_parents():
    own = memory()
    plan = Plan(['scribe("Write")', WAIT, READ, 'theirs = scribe("Read")'], "[text, theirs]")
    paused = loop_on(memory(), plan, helper=own).run("Go")
    with pytest.raises(UsageError, match="those files are gone"):
        go_on(loop_on(memory(), helper=memory()), paused)
    assert go_on(loop_on(memory(), helper=own), paused).output == ["old", "new"]


@pytest.mark.parametrize(
    ("steps", "text"), [(['read("a")', WAIT, READ], "old"), (['write("a", "new")', READ, WAIT], "new")]
)
def test_a_run_on_memory_goes_on_if_it_changed_nothing_or_needs_its_files_no_more(steps, text):
    assert go_on(loop_on(memory()), loop_on(memory(), Plan(steps, "text")).run("Go")).output == text


def test_a_reopened_session_can_talk_but_never_reads_files_that_it_has_lost(tmp_path):
    store, read = tmp_path / "runs.db", Plan([READ], "text")
    session = loop_on(memory(), Plan(['write("a", "new")'], "1"), read, Plan([], "2"), store=store).session("s")
    assert [session.prompt(message).output for message in ("Write", "Read", "Count")] == [1, "new", 2]

    reopened = loop_on(memory(), Plan([], "text"), read, store=store).session("s")
    assert reopened.prompt("What did it say?").output == "new"
    with pytest.raises(UsageError, match="those files are gone"):
        reopened.prompt("Read")


@pytest.mark.parametrize("kind", ["ssh", "confined", "host", "memory"])
def test_a_run_does_not_move_from_its_runtime_to_the_default(kind, confined, workspace, tmp_path, monkeypatch):
    made = {"ssh": lambda: SSHRuntime("127.0.0.1", str(tmp_path)), "host": lambda: HostRuntime(workspace)}
    runtime = (made | {"confined": confined, "memory": memory})[kind]()
    paused = loop_on(runtime, Plan([WAIT, 'shell("touch ran")'], "1")).run("Go")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=f"began in {kind}.*--runtime"):
        go_on(loop_on(None), paused)
    assert not list(tmp_path.rglob("ran"))


def test_a_run_on_the_default_runtime_goes_on_only_in_its_own_folder(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(workspace)
    plans = Plan([WAIT, 'write("a", "new")'], "1"), Plan([WAIT], "2")
    writing, counting = (loop_on(None, plan).run("Go") for plan in plans)
    monkeypatch.chdir(tmp_path)
    assert go_on(loop_on(None), counting).done
    with pytest.raises(UsageError, match="began in") as refused:
        go_on(loop_on(None), writing)
    assert loop_on(HostRuntime(workspace)).resume(refused.value.state).done
    assert list(tmp_path.rglob("a")) == [workspace / "a"]
