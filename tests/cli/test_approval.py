import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from toten import Allow, Deny, Edit, Pending, Plan, Result, Verdict
from toten.cli.approval import parse, render

TOOLS = """
from pathlib import Path
from toten import tool

@tool(needs_approval=True)
def refund(amount: int) -> str:
    with Path(__file__).with_name("paid").open("a") as paid:
        print(amount, file=paid)
    return "refunded"
"""


def pending(reason="approval", **arguments):
    return Pending(id="1/1", tool="send", arguments=arguments, reason=reason, message="send needs approval.")


@pytest.mark.parametrize(
    ("line", "decision"),
    [
        (" Yes\r\n", Allow()),
        ("n", Deny("")),
        ("No, too dear", Deny("too dear")),
        ("e amount=5", Edit({"to": "Ana", "amount": 5})),
        ("e to = 007", Edit({"to": "007", "amount": 30})),
        ('edit {"to": "Bo", "amount": 1}', Edit({"to": "Bo", "amount": 1})),
        ("r sent by hand", Result("sent by hand")),
    ],
)
def test_a_typed_line_is_a_decision(line, decision):
    assert parse(pending(to="Ana", amount=30), line) == decision


@pytest.mark.parametrize("line", ["", "\n", "yes but only 5", "e", "e amout=5", "e amount=five", "e [1]", "maybe"])
def test_an_unclear_line_decides_nothing(line):
    with pytest.raises(ValueError, match=r"Type y|arguments to edit: amount"):
        parse(pending(amount=30), line)


def test_arguments_are_shown_whole_and_cannot_hide_or_fake_anything():
    shown = render(pending(to="a\u200b\u202e\x1b[2Kb", body="x" * 5000 + "\r\n  to = boss\nend"))
    assert all(line.isprintable() for line in shown.split("\n"))
    assert r"a\u200b\u202e\u001b[2Kb" in shown
    assert "x" * 5000 in shown
    assert "\n    │   to = boss\n" in shown


@pytest.fixture
def flags(serve, tmp_path):
    (tmp_path / "shop.py").write_text(TOOLS)

    def reply(body):
        if body["response_format"]["json_schema"]["name"] == "Verdict":
            return Verdict("approve")
        return Plan([], '"denied"') if "denied" in body["messages"][-1]["content"] else Plan(["x = refund(30)"], "x")

    return ["run", "Refund 30", "--tools", str(tmp_path / "shop.py"), "--base-url", serve(reply).url, "--model", "m"]


@pytest.fixture
def paid(tmp_path):
    return lambda: (tmp_path / "paid").read_text().split() if (tmp_path / "paid").exists() else []


def test_with_no_terminal_the_run_pauses_and_says_how_to_go_on(flags, paid, toten_command):
    ended = toten_command(*flags, input="y\n")
    assert (ended.returncode, paid()) == (4, [])
    assert "[1/1] refund needs approval.\n  amount = 30" in ended.stdout
    assert "Continue it with: toten resume " in ended.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "expected"), [("allow", ["30"]), ("deny", [])])
def test_a_standing_answer(answer, expected, flags, paid, toten_command):
    ended = toten_command(*flags, "--approve", answer)
    assert (ended.returncode, paid()) == (0, expected)


@pytest.mark.slow
def test_a_dry_run_only_shows_the_plan(flags, paid, toten_command):
    ended = toten_command(*flags, "--dry-run")
    assert (ended.returncode, ended.stdout, paid()) == (0, "x = refund(30)\nanswer: x\n", [])
    shown = json.loads(toten_command(*flags, "--dry-run", "--json").stdout)
    assert (shown["done"], shown["pending"][0]["arguments"]["steps"]) == (False, ["x = refund(30)"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("more", "typed", "code", "expected"),
    [
        ([], ["y\n"], 0, ["30"]),
        ([], ["what?\n", "e amount=5\n"], 0, ["5"]),
        ([], ["n too dear\n"], 0, []),
        ([], ["\x04"], 4, []),
        ([], [signal.SIGINT], 130, []),
        (["--review"], ['e steps=["x = refund(7)"]\n', "y\n"], 0, ["7"]),
    ],
)
def test_at_a_terminal(more, typed, code, expected, flags, paid):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "toten", *flags, *more]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        for count, keys in enumerate(typed, 1):
            while screen.count(b"\n> ") < count:
                screen += os.read(ours, 4096)
            process.send_signal(keys) if keys is signal.SIGINT else os.write(ours, keys.encode())
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert (process.returncode, paid()) == (code, expected), screen.decode()
    assert b"refund needs approval.\r\n  amount = " in screen
