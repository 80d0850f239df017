import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.support.chat_server import schema_name
from toten import AgenticLoop, Limits, Plan, Verdict
from toten.testing import ScriptedModel
from toten.tools.runtimes import HostRuntime
from toten.trace.stores import default_store_path, find_run, open_store

TOOLS = """
import os, pathlib, time

def pay(amount: int) -> str:
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    if amount == 2 and (fuse := pathlib.Path("fuse")).exists():
        number = int(fuse.read_text())
        fuse.unlink()
        os.kill(os.getpid(), number)
        time.sleep(60)
    return f"paid {amount}"
"""
PLAN = Plan(["a = pay(amount=1)", "b = pay(amount=2)", "c = pay(amount=3)"], "[a, b, c]")


class Shop:
    def __init__(self, folder, serve, command):
        self.folder, self.command, self.replies = folder, command, []
        folder.mkdir()
        (folder / "shop.py").write_text(TOOLS)
        self.server = serve(self.reply)

    def reply(self, body):
        return self.replies.pop(0) if self.replies else PLAN if schema_name(body) == "Plan" else Verdict("approve")

    def run(self, *flags, fuse=None):
        if fuse:
            (self.folder / "fuse").write_text(str(int(fuse)))
        model = ["--base-url", self.server.url, "--model", "m"]
        return self.command("run", "Pay.", "--tools", "shop.py", *model, *flags, cwd=self.folder)

    def resume(self, *flags):
        """From another folder than the run's own."""
        return self.command("resume", *flags, cwd=self.folder.parent, stdin=subprocess.DEVNULL)

    @property
    def ledger(self):
        return (self.folder / "ledger").read_text().split()


@pytest.fixture
def shop(tmp_path, serve, toten_command, monkeypatch, pytestconfig):
    monkeypatch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
    return Shop(tmp_path / "shop", serve, toten_command)


def test_l03_a_killed_command_resumes_with_its_own_tools_model_and_folder(shop):
    assert shop.run(fuse=signal.SIGKILL).returncode == -signal.SIGKILL

    done = shop.resume("--result", "1/2=paid before")
    assert (done.returncode, json.loads(done.stdout)) == (0, ["paid 1", "paid before", "paid 3"])
    assert shop.ledger == ["1", "2", "3"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "ledger"),
    [(["--allow", "1/2"], "1223"), (["--edit", '1/2={"amount": 9}'], "1293")],
    ids=["allow", "edit"],
)
def test_a_call_in_doubt_waits_for_its_own_decision(shop, flags, ledger):
    assert shop.run(fuse=signal.SIGINT).returncode == 130

    paused = shop.resume("--approve", "allow")
    assert (paused.returncode, shop.ledger) == (4, ["1", "2"])
    assert "[1/2] pay started and has no result" in paused.stdout
    assert (shop.resume("last", *flags).returncode, "".join(shop.ledger)) == (0, ledger)


@pytest.mark.slow
def test_a_denied_call_fails_and_the_planner_hears_why(shop):
    shop.run(fuse=signal.SIGKILL)
    shop.replies.append(Plan([], '"Only one was paid."'))

    assert shop.resume("--deny", "1/2=The card was declined.").stdout == "Only one was paid.\n"
    assert "The card was declined." in json.dumps(shop.server.requests[1])
    assert shop.ledger == ["1", "2"]


@pytest.mark.slow
@pytest.mark.timeout(60)
def test_a_person_at_a_terminal_settles_a_call_in_doubt(shop):
    shop.run(fuse=signal.SIGKILL)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "toten", "resume"]
    with subprocess.Popen(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE) as process:
        os.close(theirs)
        shown = b""
        while b"Ctrl-D" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"r paid by hand\n\x04")
        answer = process.stdout.read()
    os.close(ours)

    assert b"amount = 2" in shown
    assert (json.loads(answer), shop.ledger) == (["paid 1", "paid by hand", "paid 3"], ["1", "2", "3"])


@pytest.mark.slow
def test_a_run_goes_on_after_its_provider_failed_and_after_a_raised_limit(shop, tmp_path):
    store = ["--store", f"{tmp_path}/runs/"]
    shop.replies += [PLAN, 401, Verdict("revise", feedback="Count them."), Plan([], "len([a, b, c])")]
    assert shop.run("--max-iterations", 1, "--correlation-id", "order-7", *store).returncode == 3

    assert "(limit)" in shop.resume("order-7", "--limit", "model-calls=1", *store).stdout
    assert "(max_iterations)" in shop.resume("order-7", *store).stdout
    assert shop.resume("order-7", "--max-iterations", 2, *store).stdout == "3\n"
    assert shop.ledger == ["1", "2", "3"]


@pytest.mark.slow
def test_wrong_resumes_are_refused_and_change_nothing(shop):
    assert "no run yet" in shop.resume().stderr
    shop.run(fuse=signal.SIGKILL)
    store = open_store(default_store_path())
    before = find_run("last", store)

    for flags, cause in [
        (["nope"], "no run nope"),
        (["--allow", "1/1"], "waiting: 1/2"),
        (["--allow", "1/2", "--deny", "1/2"], "two decisions"),
        (["--allow", "1/2=9"], "takes only an id"),
        (["--result", "1/2"], "needs a value"),
        (["--edit", "1/2=5"], "as JSON"),
        (["--limit", "speed=5"], "no limit speed"),
        (["--limit", "tokens=many"], "must be a number"),
    ]:
        refused = shop.resume(*flags)
        assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr
    (shop.folder / "shop.py").write_text(TOOLS.replace("amount: int", "amount: float"))
    assert "other schemas now: pay" in shop.resume().stderr
    assert find_run("last", store) == before


@pytest.mark.slow
def test_a_saved_file_names_code_only_when_it_is_trusted(shop, tmp_path):
    shop.run("--store", tmp_path / "other.db", fuse=signal.SIGKILL)
    find_run("last", open_store(tmp_path / "other.db")).save(tmp_path / "run.jsonl")

    assert "--trust-file" in shop.resume("run.jsonl", "--allow", "1/2").stderr
    assert shop.resume("run.jsonl", "--allow", "1/2", "--trust-file").returncode == 0


@pytest.mark.slow
def test_a_run_from_the_library_is_given_its_model(shop):
    AgenticLoop(ScriptedModel([]), store=default_store_path()).run("Count.", limits=Limits(model_calls=0))
    shop.replies.append(Plan([], "1 + 1"))

    assert "Give --model" in shop.resume().stderr
    assert shop.resume("--base-url", shop.server.url, "--model", "m").stdout == "2\n"


@pytest.mark.slow
def test_a_run_whose_files_ended_with_the_memory_runtime_is_not_resumed(shop):
    steps = ['write(path="a", text="new")', 'shell(command="true", unlock=True)', 'page = read(path="a")']
    shop.replies = [Plan(steps, "page.text")]
    (shop.folder / "a").write_text("old")
    assert shop.run("--tools", "write,read,shell", "--runtime", "memory", "--workspace", ".").returncode == 4
    done = shop.resume("--approve", "allow")
    assert (done.returncode, done.stdout) == (2, "")
    assert "memory runtime" in done.stderr


@pytest.mark.slow
def test_a_run_from_the_library_goes_on_only_in_its_own_runtime(shop, tmp_path):
    model = ScriptedModel([Plan(['shell(command="touch ran")'], "1")])
    AgenticLoop(model, ["shell"], runtime=HostRuntime(shop.folder), store=default_store_path()).run("Touch it.")
    flags = ["--base-url", shop.server.url, "--model", "m", "--tools", "shell", "--approve", "allow"]

    refused = shop.resume(*flags, "--allow", "1/1")
    assert (refused.returncode, f"began in host:{shop.folder}" in refused.stderr) == (2, True), refused.stderr
    shop.replies.append(Verdict("approve"))
    assert shop.resume(*flags, "--runtime", "host", "--workspace", "shop").returncode == 0
    assert list(tmp_path.rglob("ran")) == [shop.folder / "ran"]
