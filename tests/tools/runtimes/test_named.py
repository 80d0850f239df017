import pytest

from toten.errors import UsageError
from toten.tools.runtimes import ConfinedRuntime, HostRuntime, MemoryRuntime, SSHRuntime
from toten.tools.runtimes.named import default_runtime, named_runtime


def test_the_default_is_confined_to_the_current_folder(confined, workspace, monkeypatch):
    confined()
    monkeypatch.chdir(workspace)
    runtime = default_runtime()
    assert (type(runtime), runtime.workspace, runtime.needs_approval) == (ConfinedRuntime, workspace, False)


@pytest.mark.parametrize("broken", [False, True])
def test_without_a_working_bubblewrap_the_default_is_the_host_with_approval(broken, workspace, tmp_path, monkeypatch):
    if broken:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho No permission to make a namespace >&2; exit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    runtime = default_runtime(workspace)
    assert (type(runtime), runtime.needs_approval) == (HostRuntime, True)
    with pytest.raises(UsageError, match="make a namespace" if broken else "bubblewrap"):
        named_runtime("confined", str(workspace))


def test_the_home_folder_is_a_workspace_only_when_it_is_named(workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace))
    monkeypatch.chdir(workspace)
    with pytest.raises(UsageError, match="--workspace"):
        default_runtime()
    assert default_runtime("~").workspace == workspace


@pytest.mark.parametrize(
    ("name", "kind", "asks"),
    [
        ("host", HostRuntime, True),
        ("host-unasked", HostRuntime, False),
        ("memory", MemoryRuntime, False),
        ("ssh://127.0.0.1", SSHRuntime, True),
        ("ssh-unasked://127.0.0.1", SSHRuntime, False),
    ],
)
def test_each_name_gives_its_runtime(name, kind, asks, workspace):
    runtime = named_runtime(name, str(workspace))
    assert (type(runtime), runtime.needs_approval) == (kind, asks)


@pytest.mark.parametrize(
    ("name", "folder", "message"),
    [("docker", ".", "choose confined"), ("host", "missing", "not a folder"), ("ssh://127.0.0.1", None, "--workspace")],
)
def test_a_wrong_choice_says_what_to_do(name, folder, message):
    with pytest.raises(UsageError, match=message):
        named_runtime(name, folder)


async def test_the_memory_runtime_works_on_a_copy(workspace):
    (workspace / "notes").write_text("before")
    runtime = named_runtime("memory", str(workspace))
    assert (await runtime.run("cat notes; echo after > notes")).stdout == "before"
    assert (workspace / "notes").read_text() == "before"
    with pytest.raises(UsageError, match="larger"):
        MemoryRuntime.copy_of(workspace, memory=3)


async def test_the_host_keeps_the_environment_but_not_its_keys(workspace, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "made-up")
    monkeypatch.setenv("COLOUR", "red")
    seen = await HostRuntime(workspace, env={"GIVEN_TOKEN": "given"}).run("echo $SOME_API_KEY $COLOUR $GIVEN_TOKEN")
    assert seen.stdout == "red given\n"


@pytest.mark.slow
async def test_ssh_names_a_missing_workspace_and_an_unknown_host(ssh_options, workspace):
    remote = SSHRuntime("127.0.0.1", str(workspace / "missing"), options=ssh_options)
    with pytest.raises(UsageError, match="not a folder on"):
        await remote.run("true")
    remote.close()
    stranger = SSHRuntime("127.0.0.1", str(workspace), options=ssh_options | {"UserKnownHostsFile": "/dev/null"})
    with pytest.raises(UsageError, match="Host key verification failed"):
        await stranger.read("a")


async def test_a_script_that_is_copied_into_memory_can_still_be_run(workspace):
    (workspace / "check.sh").write_text("#!/bin/bash\necho passed\n")
    (workspace / "check.sh").chmod(0o755)
    assert (await MemoryRuntime.copy_of(workspace).run("./check.sh")).stdout == "passed\n"
