"""Killed processes, full disks and read-only stores, all of them real."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def kill_runs(spec, folder, seeds):
    command = [sys.executable, "-m", "tests.support.ledger", spec, folder, "0", str(seeds)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_l03_a_killed_run_resumes_and_has_each_effect_once(tmp_path):
    assert kill_runs(tmp_path / "runs.db", tmp_path, 6)["approved with each effect once"] == 6


@pytest.mark.slow
def test_l03_sigkill_at_200_seeded_points(spec, tmp_path):
    tally = kill_runs(spec, tmp_path, 200)

    print(tally)
    assert tally["killed"] == tally["approved with each effect once"] == 200
    assert tally["Allow"] and tally["Result"], "some kills must land on each side of an effect"


ON_A_SMALL_DISK = """
import os, subprocess, sys
from contextlib import suppress
from pathlib import Path
from toten import AgenticLoop, Plan, Status, TraceError
from toten.testing import ScriptedModel
from toten.trace.stores import open_store

disk, name = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=True)
store, paid = open_store(f"{disk}/{name}"), []

def make_loop(pay):
    plan = Plan(["a = pay(n=1)", "b = attempt(pay(n=2))", "c = pay(n=3)"], "len(c)")
    return AgenticLoop(ScriptedModel(lambda _: plan), [pay], critic=None, store=store)

def fails(work):
    try:
        work()
    except TraceError as error:
        print(error)
        return error
    raise AssertionError("no error")
"""
FULL = """
def pay(n: int) -> str:
    paid.append(n)
    if n == 1:
        with suppress(OSError):
            Path(disk, "filler").write_bytes(bytes(2_000_000))
    return str(n) * 10_000

loop = make_loop(pay)
state = fails(lambda: loop.run("Pay.")).state
assert (paid, state.status) == ([1], Status.FAILED)
Path(disk, "filler").unlink()
assert store.load(state.run_id).calls[0].outcome is None
result = loop.resume(state)
assert (result.output, paid) == (10_000, [1, 2, 3])
assert store.load(state.run_id) == result.state
"""
READ_ONLY = """
from toten import Limits

def pay(n: int) -> str:
    paid.append(n)
    return "paid"

loop = make_loop(pay)
state = loop.run("Pay.", limits=Limits(tool_calls=1)).state
store.close()
subprocess.run(["mount", "-o", "remount,ro,bind", disk], check=True)
fails(lambda: loop.run("Pay."))
fails(lambda: loop.resume(state.run_id))
assert paid == [1]
assert store.load(store.runs()[0].run_id) == state
"""


@pytest.fixture
def on_a_small_disk(absent, tmp_path):
    """Runs a script that has a 1 MB disk of its own, in a mount namespace that ends with it."""
    unshare = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        absent("unshare cannot make a mount namespace")

    def run(script, name):
        command = [*unshare, sys.executable, "-c", ON_A_SMALL_DISK + script, tmp_path, name]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("name", "cause"), [("runs.db", "disk is full"), ("runs/", "No space left on device")])
def test_a_full_disk_stops_the_run_before_its_next_effect_and_loses_nothing(on_a_small_disk, name, cause):
    said = on_a_small_disk(FULL, name)

    assert said.startswith("Cannot write to the store /")
    assert cause in said


@pytest.mark.parametrize(("name", "cause"), [("runs.db", "readonly database"), ("runs/", "Read-only file system")])
def test_a_read_only_store_allows_no_effect_and_can_still_be_read(on_a_small_disk, name, cause):
    said = on_a_small_disk(READ_ONLY, name)

    assert said.count("Cannot write to the store /") == said.count(cause) == 2
