"""The flags that every command which makes a loop has in common."""

import pytest

from tests.support.plans import APPROVE
from toten import Limits, Plan, UsageError
from toten.cli.loop_flags import limits_from

ANSWER = Plan([], "6 * 7")


@pytest.mark.slow
def test_a_limit_stops_a_run_and_holds_on_resume_until_it_is_raised(toten_command, serve):
    server = serve([ANSWER, APPROVE])
    ran = toten_command("run", "6 times 7?", "--limit", "model_calls=1", "--base-url", server.url, "--model", "any")
    assert (ran.returncode, ran.stdout.startswith("Not approved (limit)")) == (1, True)
    assert toten_command("resume").stdout == ran.stdout
    assert toten_command("resume", "--limit", "model_calls=none").stdout == "42\n"
    assert len(server.requests) == 2


@pytest.mark.slow
@pytest.mark.parametrize("source", ["environment", "default profile", "--profile"])
def test_eval_takes_its_model_from_where_run_does(source, toten_command, serve, tmp_path, monkeypatch):
    server, flags = serve([ANSWER, APPROVE]), ["--profile", "work"] if source == "--profile" else []
    if source == "environment":
        monkeypatch.setenv("TOTEN_MODEL", "any")
        monkeypatch.setenv("TOTEN_BASE_URL", server.url)
    else:
        if flags:
            toten_command("config", "--profile", "home", "--base-url", serve([]).url, "--model", "other")
        toten_command("config", "--profile", "work", "--base-url", server.url, "--model", "any")
    (goals := tmp_path / "goals.csv").write_text("goal,expected\n6 times 7?,42\n")
    ran = toten_command("eval", goals, "--out", tmp_path / "out", "--min-pass-rate", 1, *flags)
    assert (ran.returncode, len(server.requests)) == (0, 2), ran.stderr


def test_limits_are_read_as_people_type_them():
    typed = ["tokens=1", "tokens = 50_000", "model-calls=1e3", "cost=.5", "tool_timeout=None"]
    assert repr(limits_from(typed)) == repr(Limits(tokens=50_000, model_calls=1000, cost=0.5, tool_timeout=None))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("time=5", "no limit time; they are tokens, cost"),
        ("cost", "as in cost=100"),
        ("cost=0,5", "not '0,5'"),
        ("seconds=-1", "zero or more"),
        ("seconds=nan", "zero or more"),
    ],
)
def test_a_wrong_limit_is_refused_with_its_cause(typed, cause):
    with pytest.raises(UsageError, match=cause):
        limits_from([typed])
