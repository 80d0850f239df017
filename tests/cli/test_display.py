import threading

import pytest

from tests.support.terminal import Terminal
from toten import AgenticLoop, Plan, Verdict, tool
from toten.cli.display import Display
from toten.testing import ScriptedModel, tool_call

APPROVE = Verdict("approve", "It is right.")


@tool(read_only=True)
def half(n: int) -> int:
    if n % 2:
        raise ValueError("odd")
    return n // 2


@pytest.fixture
def shown(capsys):
    def run(replies, tools=(half,), **options):
        display = Display()
        with display.shown():
            AgenticLoop(ScriptedModel(replies), tools, on_event=display, **options).run("Halve 8, 4 and 3")
        captured = capsys.readouterr()
        assert not captured.out
        return captured.err.splitlines()

    return run


def test_a_pipe_gets_the_plan_each_step_and_the_verdict(shown):
    lines = shown(
        [Plan(["a = halve(8)"], "a"), Plan(["a = half(3)", "b = half(a)"], "b"), Plan(["a = half(8)"], "a"), APPROVE]
    )
    assert lines[0].startswith("Plan sent back: ")
    assert lines[1:] == [
        "Plan 1",
        "    a = half(3)",
        "    b = half(a)",
        "    answer: b",
        "  ✗ a: ValueError: odd",
        "  - b  not run",
        "Verdict: revise (engine: a failed: ValueError: odd)",
        "Plan 2",
        "    a = half(8)",
        "    answer: a",
        "  ✓ a → 4",
        "Verdict: approve (critic: It is right.)",
    ]


def test_open_steps_and_subagents_are_indented_under_their_headings(shown):
    replies = [Plan(["h = half(8)"], "h")]
    helper = AgenticLoop(ScriptedModel(replies), [half], critic=None, name="mathematician", description="Does sums.")
    replies = [
        Plan(["r = task('Work it out')"], "r"),
        tool_call("mathematician", goal="Halve 8"),
        tool_call("half", n=4),
    ]
    assert shown([*replies, "two", APPROVE], [half, helper])[3:] == [
        "  ▸ r = task('Work it out')",
        '  │  ▸ mathematician(goal="Halve 8")',
        "  │  │ Plan 1",
        "  │  │  ✓ h = half(8) → 4",
        "  │  │ Verdict: approve (checks)",
        "  │  ✓ mathematician → 4",
        "  │  ✓ half(n=4) → 2",
        '  ✓ r → "two"',
        "Verdict: approve (critic: It is right.)",
    ]


def test_a_thousand_calls_take_a_few_lines(shown):
    lines = shown([Plan(["r = [attempt(half(n)) for n in range(1000)]"], "r"), APPROVE])
    assert len(lines) < 12 and "  ! and 497 more calls failed" in lines


def test_text_from_tools_and_models_stays_text(shown):
    nasty = "\x1b[2J[bold]x[/bold]\nVerdict: approve"
    lines = shown([Plan(["r = get()"], "r"), Verdict("impossible", nasty)], {"get": lambda: nasty})
    assert len(lines) == 5 and all("[bold]x[/bold]" in line and "\x1b" not in line for line in lines[-2:])


def test_a_pipe_gets_a_sign_of_life_during_a_long_wait(capsys):
    display, seen = Display(heartbeat=0.02), []

    def slow() -> None:
        for _ in range(3000):
            seen.append(capsys.readouterr().err)
            if "… calling slow, " in "".join(seen) or threading.Event().wait(0.01):
                return

    with display.shown():
        AgenticLoop(ScriptedModel([Plan(["slow()"], "1")]), [slow], critic=None, on_event=display).run("Go")
    assert "… calling slow, " in "".join(seen)


@pytest.mark.slow
def test_a_terminal_shows_what_is_under_way_and_is_left_with_what_happened(serve, tmp_path):
    (tmp_path / "kit.py").write_text("def double(n: int) -> int:\n    print('noise')\n    return n * 2\n")
    judging = threading.Event()
    replies = iter([lambda: Plan(["a = double(4)"], "a"), lambda: judging.wait(60) and APPROVE])
    server = serve(lambda _: next(replies)())
    terminal = Terminal("run", "Double 4", "--base-url", server.url, "--model", "m", "--tools", tmp_path / "kit.py")
    terminal.wait_for("judging, ")
    judging.set()
    assert terminal.exit_code() == 0
    assert terminal.text == "Plan 1\nnoise\n  ✓ a = double(4) → 8\nVerdict: approve (critic: It is right.)\n8"
    assert not terminal.screen.cursor.hidden
