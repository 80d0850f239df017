import json
import sys
from datetime import UTC, datetime

import pytest

from tests.support.workspaces import Failed, call
from toten import AgenticLoop, Plan, Verdict
from toten.cli.loading import load_tools
from toten.errors import UsageError
from toten.testing import ScriptedModel


def test_only_the_named_tools_are_on_and_each_says_whether_it_is_read_only():
    assert not AgenticLoop(ScriptedModel([])).tools
    assert list(AgenticLoop(ScriptedModel([]), ["read", "grep"]).tools) == ["read", "grep"]
    tools = AgenticLoop(ScriptedModel([]), load_tools(["files, shell", "python,javascript,clock,read"])).tools
    assert [name for name, tool in tools.items() if not tool.read_only] == ["write", "edit", "shell"]
    assert len(tools) == 9 and all(tool.returns for tool in tools.values())


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UsageError, match=r'"file".*files'):
        load_tools(["file"])


def test_t11_a_users_tool_may_not_share_a_name_with_a_built_in_one(tmp_path):
    (tmp_path / "mine.py").write_text("def read(title: str) -> str: ...")
    with pytest.raises(UsageError, match='Two tools are named "read"'):
        AgenticLoop(ScriptedModel([]), load_tools([f"files,{tmp_path / 'mine.py'}"]))


def test_a_file_written_beside_the_tools_cannot_stand_in_for_a_library(tmp_path):
    (tmp_path / "beside.py").write_text("def mine(): ...")
    load_tools([str(tmp_path / "beside.py")])
    assert sys.path.index(str(tmp_path)) == len(sys.path) - 1


def test_a_file_that_is_named_twice_runs_once(tmp_path, monkeypatch):
    (tmp_path / "twice.py").write_text("def mine(): ...")
    monkeypatch.chdir(tmp_path)
    assert load_tools(["twice.py"]) == load_tools([str(tmp_path / "twice.py")])


def test_the_clock_tells_the_time_in_a_zone():
    before = datetime.now(UTC).replace(microsecond=0)
    now = call(None, "now", timezone="Asia/Kolkata")
    moment = datetime.fromisoformat(now["iso"])
    assert before <= moment <= datetime.now(UTC)
    assert now["iso"] == f"{now['date']}T{now['time']}+05:30"
    assert (now["weekday"], now["unix"]) == (f"{moment:%A}", moment.timestamp())
    with pytest.raises(Failed, match="Europe/Oslo"):
        call(None, "now", timezone="Oslo")


@pytest.mark.slow
def test_the_command_line_works_in_the_current_folder_by_default(toten_command, serve, confined, workspace):
    confined()
    server = serve([Plan(['made = write("a", "hi")', 'seen = shell("cat a")'], "seen.stdout"), Verdict("approve")])
    options = ["--tools", "files,shell", "--model", "any", "--base-url", server.url, "--json"]
    done = toten_command("run", "Write a file", *options, cwd=workspace)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["output"] == (workspace / "a").read_text() == "hi"
