import runpy
from pathlib import Path

import pytest

from toten import Plan, Verdict
from toten.testing import ScriptedModel

APPROVE = Verdict("approve")


def run(name, *replies):
    model = ScriptedModel(replies)
    runpy.run_path(str(Path(__file__).parent.parent / "examples" / name))["main"](model)
    assert not model.replies


def test_a_manager_delegates_to_a_researcher_and_a_mathematician(capsys):
    manager = Plan(['n = researcher("Population of Norway?")', 'root = mathematician(f"Square root of {n}?")'], "root")
    researcher, mathematician = Plan(['n = get_population("Norway")'], "n"), Plan(["r = square_root(5600000)"], "r")
    run("manager.py", manager, researcher, APPROVE, mathematician, APPROVE, APPROVE)
    printed = capsys.readouterr().out
    assert "mathematician: Square root of 5600000?\n  square_root(" in printed
    assert printed.endswith("approved: 2366.43 (6 model calls in all)\n")


@pytest.mark.parametrize(
    ("typed", "replies", "payments"), [("y", [APPROVE], 1), ("", [Plan([], '"It was not approved."'), APPROVE], 0)]
)
def test_a_refund_waits_across_a_restart(typed, replies, payments, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("builtins.input", lambda _: typed)
    run("refund.py", Plan(["total = get_order_total(1042)", "done = refund(1042, total)"], "done"))
    assert capsys.readouterr().out == "paused: The run waits for a person: refund needs approval.\n"
    run("refund.py", *replies)
    assert capsys.readouterr().out.count("Paying back 180.00") == payments
    assert not list(tmp_path.iterdir())
