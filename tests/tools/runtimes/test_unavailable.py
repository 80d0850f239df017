import pytest

from toten import AgenticLoop, Plan, UsageError
from toten.testing import ScriptedModel
from toten.tools.runtimes.ssh import SSHRuntime


def test_a_folder_that_is_no_workspace_ends_the_run(workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    monkeypatch.chdir(workspace)
    with pytest.raises(UsageError, match="--workspace"):
        AgenticLoop(ScriptedModel([Plan(['page = read(path="a")'], "page.text")]), ["read"]).run("Read a.")


def test_a_command_on_a_lost_host_ends_the_run_and_is_in_doubt(ssh_options, workspace):
    options = ssh_options | {"UserKnownHostsFile": "/dev/null"}
    runtime = SSHRuntime("127.0.0.1", str(workspace), needs_approval=False, options=options)
    loop = AgenticLoop(ScriptedModel([Plan(['ran = shell(command="true")'], "ran")]), ["shell"], runtime=runtime)
    with pytest.raises(UsageError, match="Cannot connect") as caught:
        loop.run("Run it.")
    assert [pending.reason for pending in loop.resume(caught.value.state).pending] == ["unknown_outcome"]
