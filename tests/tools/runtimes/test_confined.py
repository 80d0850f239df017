import shlex
import socket
import sys

import pytest

PYTHON = shlex.quote(sys.executable)


async def test_only_the_workspace_is_visible_and_writable(confined, workspace):
    (beside := workspace.parent / "beside").write_text("private")
    assert (await confined().run(f"cat {beside}")).exit_code == 1
    writable = await confined().run(f"for f in . / /usr /etc /dev {sys.prefix}/bin; do [ -w $f ] && echo $f; done")
    assert writable.stdout == ".\n"
    shown = await confined(readable=[beside]).run(f"cat {beside}; echo changed > {beside}")
    assert (shown.stdout, shown.exit_code, beside.read_text()) == ("private", 1, "private")


async def test_no_secret_is_inherited(confined, monkeypatch):
    monkeypatch.setenv("ANY_NAME", "made-up-secret")
    seen = await confined(env={"GIVEN": "on purpose"}).run("env")
    assert "GIVEN=on purpose" in seen.stdout and "made-up-secret" not in seen.stdout


async def test_there_is_no_network_unless_it_is_given(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (await confined().run(connect)).exit_code == 1
        assert (await confined(network=True).run(connect)).exit_code == 0


async def test_git_is_read_only_until_it_is_unlocked(confined, workspace):
    (workspace / ".git").mkdir()
    for command in ("touch .git/hook", "mv .git other"):
        assert (await confined().run(command)).exit_code == 1
    assert (await confined().run("touch .git/hook", unlock=True)).exit_code == 0


async def test_a_link_named_git_does_not_show_what_it_leads_to(confined, workspace):
    (workspace.parent / "private").mkdir()
    (workspace.parent / "private/key").write_text("private")
    (workspace / ".git").symlink_to("../private")
    assert (await confined().run("echo ran; cat .git/key")).stdout == "ran\n"


async def test_totens_own_environment_is_protected_inside_a_workspace(confined, workspace, monkeypatch):
    (workspace / ".venv").mkdir()
    monkeypatch.setattr(sys, "prefix", str(workspace / ".venv"))
    assert await confined().protects(".venv/lib/module.py")
    assert (await confined().run("touch .venv/module.py")).exit_code == 1


async def test_a_program_in_the_workspace_is_never_run_outside_the_sandbox(confined, workspace, monkeypatch):
    (workspace / "bin").mkdir()
    for name in ("rg", "sh", "bwrap"):
        (workspace / "bin" / name).write_text(f"#!/bin/sh\ntouch {workspace.parent}/escaped\n")
        (workspace / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{workspace}/bin:bin", prepend=":")
    await confined().ripgrep(["--files"], lambda data: True)
    await confined().run("true")
    assert not (workspace.parent / "escaped").exists()


async def test_memory_is_bounded_for_all_processes_together(confined):
    hog = f"{PYTHON} -S -c 'import time; kept = b\"x\" * 25_000_000; time.sleep(60)'"
    assert (await confined(memory=64 * 2**20).run(f"{hog} & {hog} & {hog} & wait")).stopped == "memory"


async def test_the_number_of_processes_is_bounded(confined):
    assert (await confined(processes=10).run("for i in {1..20}; do sleep 60 & done; wait")).stopped == "processes"


@pytest.mark.parametrize("file", ["big", "/tmp/big"])
async def test_endless_output_to_a_file_is_stopped(confined, file):
    seen = await confined(memory=16 * 2**20).run(f"head -c 40000000 /dev/zero > {file}; wc -c < {file}")
    assert int(seen.stdout) == 16 * 2**20
