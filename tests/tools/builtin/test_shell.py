import shlex
import subprocess
import sys

import pytest

from tests.support.workspaces import run_plan
from toten import AgenticLoop, Limits, Plan, RunContext, Verdict
from toten.testing import ScriptedModel
from toten.tools.runtimes import HostRuntime, MemoryRuntime

PYTHON = shlex.quote(sys.executable)


def test_a_run_repairs_a_failing_test_in_a_git_repository(confined, workspace):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *who, *arguments], cwd=workspace, text=True)

    (workspace / "stats.py").write_text("def mean(values):\n    return sum(values) / (len(values) + 1)\n")
    (workspace / "test_stats.py").write_text("import stats\n\ndef test_mean():\n    assert stats.mean([2, 4]) == 3\n")
    (workspace / ".gitignore").write_text("__pycache__/\n")
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add mean"]):
        git(*command)
    pytest_ = f"shell({f'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q'!r})"
    look = [f"before = {pytest_}", 'hit = grep("def mean").matches[0]', "source = read(hit.path)"]
    mend = ['fix = edit(hit.path, "(len(values) + 1)", "len(values)")', f"after = again({pytest_})"]
    mend.append('changes = shell("git diff --name-only")')
    model = ScriptedModel([Plan(look, None), Plan(mend, "[after.exit_code, changes.stdout]"), Verdict("approve")])

    result = AgenticLoop(model, ["files", "shell"], runtime=confined()).run("Fix the failing test")

    before = result.state.iterations[0].steps[0].result
    assert before["exit_code"] == 1 and "assert 2.0 == 3" in before["stdout"]
    assert (result.done, result.output) == (True, [0, "stats.py\n"])
    assert git("status", "--short") == " M stats.py\n"


@pytest.mark.parametrize("kind", ["memory", "confined"])
def test_a_run_goes_on_after_an_endless_loop_a_memory_hog_and_endless_output(kind, confined):
    runtime = MemoryRuntime(memory=2**20) if kind == "memory" else confined(memory=64 * 2**20)
    result = run_plan(
        runtime,
        'loop = shell("while true; do :; done", timeout=0.1)',
        'hog = shell("x=a; for i in {1..28}; do x=$x$x; done; echo survived")',
        'flood = shell("x=$(printf %9000s y); while true; do echo \\"$x\\"; done")',
        'seen = [loop.stopped, hog.stdout, hog.exit_code == 0, flood.stopped, shell("echo alive").stdout]',
    )
    assert result.output == ["time", "", False, "output", "alive\n"]


def test_each_command_on_the_host_waits_for_a_person_unless_that_is_turned_off(workspace):
    result = run_plan(HostRuntime(workspace), 'made = shell("touch made")')
    assert (result.status, (workspace / "made").exists()) == ("paused", False)
    assert "not confined" in result.pending[0].message
    result = run_plan(HostRuntime(workspace, needs_approval=False), 'made = shell("touch made")')
    assert (result.status, (workspace / "made").exists()) == ("approved", True)


def test_unlocking_git_waits_for_a_person(confined):
    assert run_plan(confined(), 'made = shell("true", unlock=True)').status == "paused"


def test_a_command_ends_before_the_runs_own_timeout_so_its_outcome_is_known():
    result = run_plan(MemoryRuntime(), 'seen = shell("sleep 60").stopped', limits=Limits(tool_timeout=1))
    assert result.output == "time"


def test_a_users_own_tool_works_through_the_runtime():
    async def count_lines(path: str, ctx: RunContext) -> int:
        return (await ctx.runtime.read(path)).count(b"\n")

    model = ScriptedModel([Plan(['made = shell("seq 3 > n")', 'count = count_lines("n")'], "count")])
    assert AgenticLoop(model, ["shell", count_lines], runtime=MemoryRuntime(), critic=None).run("Count").output == 3
