"""What every runtime promises."""

import asyncio
import fcntl
import sys
import time

import pytest

from tests.support.workspaces import ON_DISK
from toten.tools.runtimes import Completed, Entry

on_disk = pytest.mark.parametrize("runtime", ON_DISK, indirect=True)


async def test_a_command_gives_its_code_and_both_streams(runtime):
    assert await runtime.run('echo "it\'s é"; echo bad >&2; exit 3') == Completed(3, "it's é\n", "bad\n")
    assert await runtime.run("cat; exit 255") == Completed(255, "", "")


async def test_commands_and_file_methods_share_the_files_and_nothing_else_lasts(runtime):
    data = bytes(range(256))
    await runtime.write("a/-b $(c)'/d", data)
    assert (await runtime.run("cp a/*/d copy; cd a; export X=1")).exit_code == 0
    assert await runtime.read("copy") == data
    assert await runtime.read("a/-b $(c)'/d", 250, 3) == data[250:253]
    assert (await runtime.run("echo x$X; ls")).stdout == "x\na\ncopy\n"
    assert await runtime.entries() == [Entry("a", True), Entry("copy", False)]


async def test_a_write_keeps_the_mode_and_the_link_and_leaves_nothing_else(runtime):
    await runtime.run("echo old > script; chmod 751 script; ln -s script link; touch fixed; chmod 444 fixed")
    await runtime.write("link", b"new")
    with pytest.raises(PermissionError):
        await runtime.write("fixed", b"new")
    seen = await runtime.run("stat -c %a script; readlink link; ls -A; cat script fixed")
    assert seen.stdout.split() == ["751", "script", "fixed", "link", "script", "new"]


async def test_no_path_leaves_the_workspace(runtime, workspace):
    (secret := workspace.parent / "secret").write_text("kept")
    await runtime.run("ln -s .. up; ln -s ../secret link; ln -s ../new dangling; mkdir in")
    for path in ["../secret", str(secret), "up/secret", "link", "dangling", "in/../../secret", "../work space2/a"]:
        for attempt in (runtime.read, runtime.entries, lambda path: runtime.write(path, b"changed")):
            with pytest.raises(PermissionError, match="outside the workspace"):
                await attempt(path)
    assert secret.read_text() == "kept"
    assert sorted(path.name for path in workspace.parent.iterdir()) == ["secret", "work space"]


async def test_an_absolute_path_inside_the_workspace_is_accepted(runtime):
    root = (await runtime.run("pwd")).stdout.strip()
    assert await runtime.locate(f"{root}/a/../b") == "b"


async def test_failures_are_the_usual_errors(runtime):
    await runtime.write("folder/file", b"")
    with pytest.raises(FileNotFoundError, match="folder/missing"):
        await runtime.read("folder/missing")
    with pytest.raises(IsADirectoryError):
        await runtime.read("folder")
    with pytest.raises(IsADirectoryError):
        await runtime.write("folder", b"")
    with pytest.raises(NotADirectoryError):
        await runtime.entries("folder/file")


async def test_git_is_protected_however_it_is_spelled(runtime):
    await runtime.run("mkdir -p sub/.git/hooks; ln -s sub/.git/hooks innocent")
    paths = [".git/config", ".GIT/config", "sub/.git", "innocent/pre-commit", ".gitignore", "a.git/b"]
    assert [await runtime.protects(path) for path in paths] == [True, True, True, True, False, False]


async def test_long_output_keeps_its_head_and_its_tail(runtime):
    seen = await runtime.run("seq 1 50000")
    assert seen.stdout.startswith("1\n2\n") and seen.stdout.endswith("\n50000\n")
    assert "[258,894 bytes left out]" in seen.stdout
    assert (seen.exit_code, len(seen.stdout) < 30_100) == (0, True)


async def test_an_endless_loop_is_stopped(runtime):
    seen = await runtime.run("while true; do :; done", timeout=0.1)
    assert (seen.exit_code, seen.stopped) == (None, "time")


async def test_endless_output_is_stopped(runtime):
    seen = await runtime.run('x=$(printf %9000s y); while true; do echo "$x"; done')
    assert (seen.stopped, len(seen.stdout) < 30_100) == ("output", True)


@on_disk
async def test_a_pipe_is_refused_rather_than_waited_on(runtime):
    await runtime.run("mkfifo pipe")
    with pytest.raises(OSError, match="pipe"):
        await runtime.read("pipe")


# A daemon in a session of its own, with no parent, environment or output. It holds a lock for as long as it lives.
DAEMON = "(setsid env -i flock lock sh -c 'touch up; sleep 60' >/dev/null 2>&1 &); until [ -e up ]; do sleep .01; done"


def wait_for_the_daemon_to_end(workspace):
    assert (workspace / "up").exists()
    began = time.monotonic()
    with open(workspace / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert time.monotonic() - began < 30


@on_disk
async def test_nothing_outlives_a_command(runtime, workspace):
    assert await runtime.run(f"{DAEMON}; sleep 60 & echo done") == Completed(0, "done\n", "")
    wait_for_the_daemon_to_end(workspace)


@on_disk
@pytest.mark.slow
async def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(runtime, workspace):
    assert await runtime.run(f"{DAEMON}; echo so far; sleep 60", timeout=3) == Completed(None, "so far\n", "", "time")
    wait_for_the_daemon_to_end(workspace)


@on_disk
async def test_cancelling_ends_the_whole_tree(runtime, workspace):
    running = asyncio.create_task(runtime.run(f"{DAEMON}; sleep 60"))
    while not (workspace / "up").exists() and not running.done():
        await asyncio.sleep(0.01)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    wait_for_the_daemon_to_end(workspace)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["HostRuntime", "ConfinedRuntime"])
async def test_killing_toten_ends_the_whole_tree(kind, workspace, confined):
    confined()
    code = f"import asyncio, sys, toten.tools.runtimes as r; asyncio.run(r.{kind}(sys.argv[1]).run(sys.argv[2]))"
    toten = await asyncio.create_subprocess_exec(sys.executable, "-c", code, workspace, f"{DAEMON}; sleep 60")
    while not (workspace / "up").exists() and toten.returncode is None:
        await asyncio.sleep(0.01)
    toten.kill()
    await toten.wait()
    wait_for_the_daemon_to_end(workspace)


async def test_the_heads_of_many_files_come_only_from_the_workspace(runtime, workspace):
    (workspace.parent / "secret").write_text("secret")
    await runtime.write("in/a", b"inside")
    await runtime.run("ln -s ../secret link")
    paths = ["in/a", "gone", "../secret", "link", str(workspace.parent / "secret")]
    assert await runtime.heads(paths, 2) == [b"in", b"", b"", b"", b""]
