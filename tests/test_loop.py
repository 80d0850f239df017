"""The loop as its users see it: iterations, outputs, checks, outcomes and deps."""

import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal, TypedDict

import pytest
from pydantic import BaseModel, field_validator

from tests.support.plans import APPROVE, run_plan, text_of, value_of
from toten import (
    AgenticLoop,
    Limits,
    Plan,
    ProviderError,
    RunContext,
    Status,
    UsageError,
    Verdict,
    events,
    tool,
)
from toten.testing import ScriptedModel

REVISE = Verdict("revise", feedback="Not yet.")


@tool(read_only=True)
def search(query: str) -> str:
    """Search."""
    return f"found {query}"


def run(*replies, tools=(search,), goal="Go", **settings):
    model = ScriptedModel(replies)
    result = AgenticLoop(model, tools, **settings).run(goal)
    assert not model.replies
    return result, [text_of(request) for request in model.requests]


def test_the_state_holds_the_plan_the_steps_and_the_verdict():
    plan = Plan(["hit = search(query='tea')"], "hit")
    result, (_, critic) = run(plan, APPROVE)
    (iteration,) = result.state.iterations
    (step,) = iteration.steps
    assert (result.done, result.final_answer, result.draft, result.pending) == (True, "found tea", None, [])
    assert (iteration.plan, iteration.verdict, result.usage.requests) == (plan, APPROVE, 2)
    assert (step.name, step.tool, step.arguments, step.result) == ("hit", "search", {"query": "tea"}, "found tea")
    assert "found tea" in critic


def test_each_phase_can_have_its_own_model_and_sees_the_context():
    planner, actor, critic = ScriptedModel([Plan([], "ask('?')")]), ScriptedModel(["text"]), ScriptedModel([APPROVE])
    loop = AgenticLoop(ScriptedModel([]), planner=planner, actor=actor, critic=critic, instructions="Be brief.")
    assert loop.run("Go", ["Prices are in euros."]).done
    for model in (planner, actor, critic):
        assert "Prices are in euros." in text_of(model.requests[0])
        assert "Be brief." in text_of(model.requests[0])


def test_a_null_answer_plans_on_without_asking_the_critic():
    result, (_, second, _) = run(Plan(["hit = search('a')"], None), Plan([], "hit.upper()"), APPROVE)
    assert (result.output, len(result.state.calls)) == ("FOUND A", 1)
    assert "found a" in second


def test_the_critics_feedback_reaches_the_planner():
    result, requests = run(Plan([], "1"), REVISE, Plan([], "2"), APPROVE)
    assert (result.output, "Not yet." in requests[2]) == (2, True)


def test_t04_an_unknown_tool_runs_nothing_and_the_planner_is_told_what_exists():
    wrong = Plan(["b = search('b')", "c = serch('c')"], "c")
    result, requests = run(Plan(["a = search('a')"], None), wrong, Plan([], "a"), APPROVE)
    assert (result.output, len(result.state.calls)) == ("found a", 1)
    assert 'unknown tool "serch"; the tools are search' in requests[2]


def test_two_repairs_are_allowed_and_then_the_iteration_is_spent():
    wrong = Plan([], "serch('c')")
    result, _ = run(wrong, wrong, wrong, Plan([], "1"), APPROVE)
    assert [bool(iteration.problems) for iteration in result.state.iterations] == [True, False]


def test_t13_one_call_is_one_execution_unless_the_tool_opts_into_retries():
    calls = []

    def flaky() -> int:
        calls.append(1)
        raise ConnectionError("try later")

    result, requests = run(Plan([], "flaky()"), Plan([], "0"), APPROVE, tools=[flaky])
    assert (len(calls), result.state.calls[0].error) == (1, "ConnectionError: try later")
    assert "ConnectionError: try later" in requests[1]
    run_plan("flaky()", tools=[tool(flaky, retries=1)])
    assert len(calls) == 3


def test_t10_models_see_previews_and_the_next_tool_and_the_trace_get_everything():
    def fetch(fail: bool) -> str:
        if fail:
            raise ValueError("e" * 200_000)
        return "x" * 200_000

    plans = Plan(["page = fetch(False)", "other = fetch(True)"], None), Plan(["n = len(search(page))"], "n")
    result, requests = run(*plans, APPROVE, tools=[fetch, search])
    assert (result.output, len(result.state.calls[0].result)) == (200_006, 200_000)
    assert all(len(text) < 30_000 and "characters omitted" in text for text in requests[1:])


def test_l01_running_out_of_iterations_is_no_success_and_keeps_the_work():
    result, _ = run(Plan([], "search('a')"), REVISE, Plan([], "search('b')"), REVISE, max_iterations=2)
    assert (result.done, result.status, result.output) == (False, Status.MAX_ITERATIONS, None)
    assert (result.draft, len(result.state.calls)) == ("found b", 2)
    assert "Not yet." in result.final_answer


def test_l02_the_same_calls_and_results_are_warned_about_and_then_stall():
    spellings = ["a = search('x')", "b = search(query='x')", "c = search('X'.lower())"]
    result, requests = run(*(Plan([step], None) for step in spellings))
    assert result.status is Status.STALLED
    assert ["repeats" in text for text in requests[1:]] == [False, True]


def test_l02_polling_goes_on_while_its_result_changes():
    progress = iter(range(9))
    poll = tool(lambda: next(progress), name="poll", read_only=True)
    result, _ = run(*[Plan(["p = poll()"], None)] * 4, Plan([], "p"), APPROVE, tools=[poll])
    assert result.output == 3


def test_the_critic_can_call_a_goal_impossible():
    result, _ = run(Plan([], "1"), Verdict("impossible", "No tool knows the weather."))
    assert (result.status, result.output) == (Status.IMPOSSIBLE, None)
    assert "No tool knows the weather." in result.final_answer


def test_a_limit_stops_the_run_and_keeps_the_work():
    result = run_plan("[search(q) for q in 'abc']", tools=[search], limits=Limits(tool_calls=2))
    assert (result.status, len(result.state.calls)) == (Status.LIMIT, 2)


def test_a_providers_failure_raises_with_the_state():
    with pytest.raises(ProviderError) as raised:
        run(Plan([], "search('a')"), ProviderError("The server is down"))
    assert (raised.value.state.status, raised.value.state.calls[0].result) == (Status.FAILED, "found a")


@pytest.mark.parametrize(
    "start",
    [
        lambda loop: loop.run(" \n"),
        lambda loop: loop.run(None),
        lambda loop: loop.run("Go", 5),
        lambda loop: loop.run("Go", max_iterations=0),
        lambda loop: loop.run("Go", output_type={"type": "object"}),
        lambda loop: loop.run("Go", correlation_id="two\nlines"),
        lambda loop: AgenticLoop("nobody:nothing"),
    ],
)
def test_a_wrong_argument_raises_before_any_request(start):
    with pytest.raises(UsageError):
        start(AgenticLoop(ScriptedModel([])))


class TestChecks:
    def test_a_rejection_goes_to_the_planner_and_costs_no_critic_call(self):
        async def is_even(output, ctx):
            return f"{output} is odd in iteration {ctx.iteration}" if output % 2 else None

        result, requests = run(Plan([], "1"), Plan([], "2"), APPROVE, checks=[lambda output, ctx: None, is_even])
        assert (result.output, "1 is odd in iteration 1" in requests[1]) == (2, True)

    @pytest.mark.parametrize("check", [lambda output, ctx: "", lambda output, ctx: output["missing"]])
    def test_an_empty_complaint_or_an_exception_never_approves(self, check):
        assert not run_plan("1", checks=[check]).done

    def test_a_boolean_is_not_taken_for_an_answer(self):
        with pytest.raises(UsageError, match="None to pass"):
            run_plan("1", checks=[lambda output, ctx: False])

    def test_the_trace_says_when_no_critic_was_asked(self):
        assert run_plan("1").state.iterations[0].judged_by == "checks"


@pytest.mark.parametrize(
    ("answer", "wording", "final"),
    [
        ("377.0", "Order 12 cost 377 euros.", "Order 12 cost 377 euros."),
        ("1234.5", "It is 1,234.50.", "It is 1,234.50."),
        ("377.0", "It cost 378 euros.", "377.0"),
        ("377.0", "It cost 377 euros, with 20 of tax.", "377.0"),
        ("-5", "It is 5 degrees.", "-5"),
        ("'Oslo'", "He lives in Norway.", "Oslo"),
        ("False", "Yes, it is late.", "false"),
        ("['a', 'b']", "Only a.", '["a","b"]'),
        ("'long ' * 100", "long " * 100 + "indeed", "long " * 100),
    ],
    ids=lambda text: text[:20],
)
def test_the_critics_wording_is_used_only_when_it_is_faithful(answer, wording, final):
    result, _ = run(Plan([], answer), Verdict("approve", answer=wording), goal="What did order 12 cost?")
    assert result.final_answer == final


def test_text_that_ask_wrote_is_never_reworded():
    result, _ = run(Plan([], "ask('Greet')"), "Hello", Verdict("approve", answer="It says Hello"))
    assert result.final_answer == "Hello"


class Day(TypedDict):
    on: date


@dataclass
class Trip:
    days: list[Day]


class Odd(BaseModel):
    n: int

    @field_validator("n")
    @classmethod
    def is_odd(cls, n):
        return [None, n][n % 2] + 0  # raises TypeError, which pydantic lets through


class TestOutputType:
    @pytest.mark.parametrize(
        ("kind", "answer", "output"),
        [
            (int, "'5'", 5),
            (tuple[int, date], "[1, '2030-01-02']", (1, date(2030, 1, 2))),
            (Literal["a", "b"] | None, "None", None),
            (dict[str, set[int]], "{'a': [1, 1]}", {"a": {1}}),
            (Trip, "{'days': [{'on': '2030-01-02'}]}", Trip([{"on": date(2030, 1, 2)}])),
            (Odd, "{'n': 3}", Odd(n=3)),
        ],
    )
    def test_the_output_is_of_any_type_that_pydantic_validates(self, kind, answer, output):
        assert value_of(answer, output_type=kind) == output

    def test_an_answer_that_does_not_fit_goes_back_without_a_critic_call(self):
        result, requests = run(Plan([], "{'n': 2}"), Plan([], "{'n': 3}"), APPROVE, output_type=Odd)
        assert (result.output, "TypeError" in requests[1]) == (Odd(n=3), True)

    def test_a_run_can_have_its_own(self):
        loop = AgenticLoop(ScriptedModel(lambda _: Plan([], "'5'")), output_type=str, critic=None)
        assert [loop.run("Go", output_type=int).output, loop.run("Go").output] == [5, "5"]

    @pytest.mark.slow
    def test_type_checkers_know_it(self, tmp_path):
        (program := tmp_path / "program.py").write_text(
            "from typing import Any, assert_type\n"
            "from toten import AgenticLoop\n"
            "loop = AgenticLoop('local', output_type=list[int])\n"
            "assert_type(loop.run('Go').output, list[int] | None)\n"
            "assert_type(loop.run('Go', output_type=str).output, str | None)\n"
            "assert_type(loop.resume('id').output, list[int] | None)\n"
            "assert_type(AgenticLoop('local').run('Go').output, Any | None)\n"
            "async def main() -> None:\n"
            "    assert_type((await loop.arun('Go')).output, list[int] | None)\n"
        )
        command = [sys.executable, "-m", "mypy", "--follow-imports=silent", program]
        checked = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout


def test_deps_reach_the_users_code_and_no_schema_prompt_or_trace():
    seen = []

    def lookup(ctx: RunContext[dict]) -> int:
        seen.append(ctx.deps)
        return 1

    def instructions(ctx: RunContext[dict]) -> str:
        seen.append(ctx.deps)
        return "Be brief."

    model, deps = ScriptedModel([Plan([], "lookup()"), APPROVE]), {"password": "hunter2"}
    loop = AgenticLoop(model, [lookup], instructions=instructions, checks=[lambda _, ctx: seen.append(ctx.deps)])
    result = loop.run("Go", deps=deps)
    assert [each is deps for each in seen] == [True] * 3
    assert loop.tools["lookup"].parameters["properties"] == {}
    assert "hunter2" not in repr(model.requests) + result.state.model_dump_json()


async def test_a_stream_gives_the_runs_events_and_ends_with_the_result():
    def slow(ctx: RunContext) -> int:
        ctx.progress("halfway")
        return 1

    streamed = [each async for each in AgenticLoop(ScriptedModel([Plan([], "slow()"), APPROVE]), [slow]).stream("Go")]
    result = streamed[-1].result
    assert result.output == 1
    assert [each.type for each in streamed if each.stored] == [each.type for each in result.state.events]
    assert [each.message for each in streamed if isinstance(each, events.Progress)] == ["halfway"]
