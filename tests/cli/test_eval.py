import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter

import pexpect
import pytest

from tests.support.batches import doubling, is_planning, lines_of, number_in, wire_reply
from toten.cli.app import main

TOOLS = """
import os, time
from toten import tool

@tool(needs_approval=bool(os.environ.get("ASK")))
def double(number: int) -> int:
    print("noise")
    with open("effects.txt", "a") as effects:
        effects.write(f"{number}\\n")
    time.sleep(float(os.environ.get("NAP", 0)))
    return 2 * number
"""
LOOP = """
from tests.support.batches import doubler

loop = doubler()

def is_small(output):
    return output < 3
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "doubling.py").write_text(TOOLS)
    (tmp_path / "own_loop.py").write_text(LOOP)
    save(tmp_path / "goals.jsonl", doubling(4))
    return tmp_path


@pytest.fixture
def toten(monkeypatch, capsys):
    """Runs a command in this process, and gives its exit code, standard output and standard error."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["toten", *arguments])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code, *capsys.readouterr()

    return run


def save(path, goals):
    path.write_text("".join(json.dumps(goal) + "\n" for goal in goals))


def against(server, goals="goals.jsonl", out="out"):
    return ["eval", goals, "--out", out, "--tools", "doubling.py", "--base-url", server.url, "--model", "m"]


OWN = ["eval", "goals.jsonl", "--out", "out", "--loop", "own_loop.py:loop"]


def test_a_batch_prints_its_summary_writes_its_reports_and_resumes(toten, serve, folder):
    server = serve(wire_reply)
    code, out, _ = toten(*against(server))
    assert (code, "4 passed out of 4" in out, "noise" in out) == (0, True, False)
    assert {"results.jsonl", "summary.json", "results.csv", "junit.xml", "report.html"} <= set(os.listdir("out"))
    assert {"id", "status", "passed", "final_answer", "run_id"} <= lines_of(folder / "out/results.jsonl")[0].keys()
    code, out, err = toten(*against(server), "--json")
    assert (code, json.loads(out)["reused"], len(server.requests)) == (0, 4, 8)
    assert "Reusing 4 of 4 rows" in err


@pytest.mark.slow
def test_a_batch_with_built_in_tools_is_reused_by_another_process(serve, toten_command):
    command = [*against(serve(wire_reply)), "--tools", "files,shell,python", "--runtime", "memory", "--json"]
    assert [json.loads(toten_command(*command).stdout)["reused"] for _ in range(2)] == [0, 4]


def test_the_minimum_pass_rate_sets_the_exit_code(toten):
    half = [*OWN, "--scorer", "own_loop.py:is_small", "--min-pass-rate"]
    assert (toten(*half, "0.5")[0], toten(*half, "0.51")[0]) == (0, 1)


def test_scoring_again_needs_no_loop(toten):
    toten(*OWN)
    code, out, _ = toten(*OWN[:4], "--rescore", "--scorer", "regex:^[02]$", "--scorer", "numeric:1%")
    assert (code, "2 passed, 2 failed" in out) == (0, True)


def test_a_judge_uses_the_commands_model(toten, serve):
    server = serve(lambda body: {"verdict": "fail"} if "Be kind" in json.dumps(body) else wire_reply(body))
    assert "4 failed" in toten(*against(server), "--scorer", "judge:Be kind")[1]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--model", "x"], "leave out --model"),
        (["--scorer", "fuzzy"], "no scorer fuzzy"),
        (["--scorer", "numeric:close"], "numeric:0.01"),
        (["--scorer", "own_loop.py:absent"], "nothing named absent"),
        (["--column", "expected=answer"], 'no column "answer"'),
        (["--column", "answer"], "FIELD=NAME"),
        (["--template", "Double {size}"], 'has no "size"'),
        (["--plan", "plan.json"], "needs --template"),
        (["--scorer", "calls:steps"], 'no column "steps"'),
        (["--scorer", "judge:rubric.md"], "Cannot read rubric.md"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_written(toten, folder, more, message):
    code, _, err = toten(*OWN, *more)
    assert (code, message in err, (folder / "out").exists()) == (2, True, False), err


def test_a_minimum_pass_rate_needs_expected_answers(toten, folder):
    save(folder / "goals.jsonl", [{"goal": "Double 1"}])
    code, _, err = toten(*OWN, "--min-pass-rate", "1")
    assert (code, "needs expected answers" in err) == (2, True)


def test_b02_with_the_provider_failing_nothing_passes_and_the_exit_code_says_so(toten, serve, folder):
    save(folder / "goals.jsonl", [{"goal": "Double 1", "expected": "400"}, {"goal": "Double 2", "expected": None}])
    assert toten(*against(serve(lambda _: 400)), "--min-pass-rate", "0")[0] == 3
    assert [row["passed"] for row in lines_of(folder / "out/results.jsonl")] == [False, False]


@pytest.mark.slow
def test_b02_with_the_server_down_nothing_passes(toten, serve, folder):
    server = serve([])
    server.close()
    assert toten(*against(server))[0] == 3
    assert [row["outcome"] for row in lines_of(folder / "out/results.jsonl")] == ["error"] * 4


def test_a_bad_key_stops_the_batch_at_once(toten, serve, folder):
    save(folder / "goals.jsonl", doubling(200))
    server = serve(lambda _: 401)
    assert toten(*against(server))[0] == 3
    assert len(server.requests) <= 8


@pytest.mark.parametrize(("answer", "passed"), [("allow", 4), ("deny", 0)])
def test_a_standing_answer_decides_every_approval(toten, serve, folder, monkeypatch, answer, passed):
    monkeypatch.setenv("ASK", "1")
    (folder / "effects.txt").touch()
    command = [*against(serve(wire_reply)), "--json", "--max-iterations", "1"]
    assert json.loads(toten(*command)[1])["statuses"] == {"paused": 4}
    assert json.loads(toten(*command, "--approve", answer)[1])["passed"] == passed
    assert len((folder / "effects.txt").read_text().split()) == passed


def test_a_template_is_planned_once_and_its_plan_can_be_saved_and_pinned(toten, serve, folder):
    (folder / "rows.csv").write_text("Number;Expected\n1;2\n2;4\n3;6\n")
    server, template = serve(wire_reply), ["--template", "Double {number}", "--min-pass-rate", "1"]
    assert toten(*against(server, "rows.csv"), *template, "--save-plan", "plan.json")[0] == 0
    assert toten(*against(server, "rows.csv", "pinned"), *template, "--plan", "plan.json")[0] == 0
    assert toten(*against(server, "rows.csv", "pinned"), *template, "--rescore")[0] == 0
    assert Counter(map(is_planning, server.requests)) == {True: 1, False: 6}


def test_compare_fails_only_on_a_significant_drop(toten, folder):
    save(folder / "goals.jsonl", doubling(7))
    toten(*OWN)
    toten(*OWN[:3], "worse", *OWN[4:], "--scorer", "own_loop.py:is_small")  # five goals drop, so p = 1/16
    code, out, _ = toten("compare", "out", "worse/results.jsonl", "--fail-on-regression")
    assert (code, "could be noise" in out, "Got worse (5)" in out) == (0, True, True)
    assert toten("compare", "out", "worse", "--fail-on-regression", "--alpha", "0.1")[0] == 1
    assert toten("compare", "worse", "out", "--fail-on-regression", "--alpha", "0.1")[0] == 0
    assert json.loads(toten("compare", "out", "worse", "--json")[1])["p_value"] == pytest.approx(1 / 16)
    assert toten("compare", "out", "nowhere")[0] == 2


@pytest.mark.slow
def test_a_terminal_shows_progress_and_ctrl_c_keeps_what_is_done(serve, folder, toten, monkeypatch):
    save(folder / "goals.jsonl", doubling(400))
    command = against(serve(wire_reply))
    child = pexpect.spawn(sys.executable, ["-m", "toten", *command], env=os.environ | {"NAP": "0.2", "TERM": "xterm"})
    child.expect(r"\d+/400 rows .{1,4} 100% pass .* left", timeout=60)
    child.sendintr()
    child.expect("The same command resumes", timeout=60)
    child.expect(pexpect.EOF)
    assert child.wait() == 130
    kept = len(lines_of(folder / "out/results.jsonl"))
    summary = json.loads(toten(*command, "--json")[1])
    assert (summary["rows"], summary["reused"]) == (400, kept)
    assert kept


@pytest.mark.slow
def test_a_batch_that_is_killed_five_times_has_one_result_a_row_and_repeats_nothing(serve, folder, toten_command):
    save(folder / "goals.jsonl", doubling(1000))
    server, results = serve(wire_reply), folder / "out/results.jsonl"
    command, finished = [*against(server), "--approve", "allow"], []

    def written():
        return results.read_bytes().split(b"\n")[:-1] if results.exists() else []

    for goal in (100, 270, 440, 610, 780):
        with subprocess.Popen([sys.executable, "-m", "toten", *command], stderr=subprocess.DEVNULL) as process:
            while len(written()) < goal:
                assert process.poll() is None
                time.sleep(0.01)
            process.send_signal(signal.SIGKILL)
        finished.append(({int(json.loads(line)["id"][1:]) for line in written()}, len(server.requests)))
    assert toten_command(*command).returncode == 0

    rows = lines_of(results)
    assert [row["id"] for row in rows] == [f"g{n}" for n in range(1000)]
    for done, requests in finished:
        assert not done & {number_in(json.dumps(body["messages"][-1])) for body in server.requests[requests:]}
    effects = Counter((folder / "effects.txt").read_text().split())
    assert set(effects.values()) == {1}
    # A call that the kill cut short may or may not have taken effect, so its row waits for a person.
    paused = [row for row in rows if not row["passed"]]
    assert {row["status"] for row in paused} <= {"paused"}
    assert len(paused) <= 5 * 8
    assert all(row["id"][1:] in effects for row in rows if row["passed"])
    print(f"{len(paused)} rows paused; {len(effects)} effects")
