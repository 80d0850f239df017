import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from toten import AgenticLoop, AgentLoopState, Edit, Limits, Plan, ProviderError, UsageError, Verdict, tool
from toten.testing import ScriptedModel

GOAL = "How long is the name {name}?"
PLAN = Plan(["n = length(text=name)"], "n")


@tool(read_only=True)
async def length(text: str) -> int:
    """Count characters."""
    await asyncio.sleep(0)
    return len(text)


def make(plans=lambda _: PLAN, verdicts=lambda _: Verdict("approve"), **options):
    planner, critic = ScriptedModel(plans), ScriptedModel(verdicts)
    return AgenticLoop(planner, [length], critic=critic, **options), planner, critic


def text_of(request):
    return "\n".join(message.content for message in request.messages)


async def test_a_thousand_goals_that_start_together_make_one_planner_request():
    loop, planner, critic = make()
    job = loop.template(GOAL)
    results = await asyncio.gather(*(job.arun(name="x" * n) for n in range(1000)))
    assert [result.output for result in results] == list(range(1000))
    assert (len(planner.requests), len(critic.requests)) == (1, 1000)
    assert sum(result.usage.requests for result in results) == 1001


def test_threads_share_one_plan():
    loop, planner, _ = make()
    job = loop.template(GOAL)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: job.run(name="x" * n).output, range(16))) == list(range(16))
    assert len(planner.requests) == 1


def test_the_planner_sees_no_value_even_in_a_repair_and_the_critic_sees_them_all():
    plans = [Plan(["n = lenth(context.nope)"], "n"), PLAN]
    loop, planner, critic = make(plans, instructions=lambda ctx: f"Mind: {ctx.goal}")
    result = loop.template(GOAL, {"unit": "letters"}).run(name="Bruno", context={"card": {"Secret": 1}})
    assert (result.output, result.state.goal) == (5, "How long is the name Bruno?")
    asked = text_of(planner.requests[-1])
    assert "{name}" in asked and "letters" in asked and "Bruno" not in asked and "Secret" not in asked
    assert "Bruno" in text_of(critic.requests[0]) and "Secret" in text_of(critic.requests[0])


@pytest.mark.parametrize(("written", "expected"), [('"{name}"', 5), ('"Dr {name}"', 8), ('f"{name}!"', 6)])
def test_a_placeholder_that_the_planner_copied_means_its_value(written, expected):
    loop, _, _ = make([Plan([f"n = length({written})"], "n")])
    assert loop.template(GOAL).run(name="Bruno").output == expected


def test_a_value_is_never_read_as_a_template_or_as_code():
    value = '{name}") + length("{0.__class__}'
    assert make()[0].template(GOAL).run(name=value).output == len(value)


def test_a_plan_that_saw_values_or_was_rejected_is_not_reused():
    plans = [Plan([], "0"), Plan([], "5"), PLAN]
    loop, planner, _ = make(plans, [Verdict("revise", feedback="No"), *[Verdict("approve")] * 3])
    job = loop.template(GOAL)
    assert job.run(name="Bruno").output == 5 and job.plan is None
    assert "Bruno" in text_of(planner.requests[1])
    assert [job.run(name=name).output for name in ("Al", "Eve")] == [2, 3] and job.plan == PLAN


def test_a_later_run_plans_for_itself_on_a_rejection_and_leaves_the_plan_as_it_is():
    loop, _, _ = make([PLAN, Plan([], "7")], [Verdict("approve"), Verdict("revise", feedback="No"), Verdict("approve")])
    job = loop.template(GOAL)
    assert [job.run(name=name).output for name in ("Al", "Eve")] == [2, 7] and job.plan == PLAN


async def test_runs_do_not_wait_in_single_file_for_a_plan_that_never_serves():
    together = asyncio.Barrier(7)

    async def wait(output, ctx):
        if int(ctx.state.context["name"]) >= 3:
            await asyncio.wait_for(together.wait(), 20)
        return "No"

    job = make(checks=[wait], max_iterations=1)[0].template(GOAL)
    results = await asyncio.gather(*(job.arun(name=str(n)) for n in range(10)))
    assert all(result.final_answer.endswith("No") for result in results)


async def test_when_the_first_run_fails_or_a_waiter_is_cancelled_the_others_go_on():
    loop, planner, _ = make([ProviderError("down"), PLAN])
    job = loop.template(GOAL)
    runs = [asyncio.create_task(job.arun(name="Al")) for _ in range(5)]
    await asyncio.sleep(0)
    runs[-1].cancel()
    first, *rest, _ = await asyncio.gather(*runs, return_exceptions=True)
    assert isinstance(first, ProviderError) and [r.output for r in rest] == [2] * 3 and len(planner.requests) == 2


def test_a_templated_run_resumes_without_its_template(tmp_path):
    job = make()[0].template(GOAL)
    job.pin(PLAN)
    job.run(name="Bruno", limits=Limits(tool_calls=0)).state.save(tmp_path / "trace")
    loop, _, _ = make([])
    result = loop.resume(AgentLoopState.load(tmp_path / "trace"))
    fresh = loop.template(GOAL)
    fresh.learn(result.state)
    assert (result.output, fresh.plan) == (5, PLAN)


def test_a_draft_runs_nothing_and_can_be_pinned_saved_and_pinned_again(tmp_path):
    loop, _, critic = make([PLAN])
    job = loop.template(GOAL)
    draft = job.draft()
    assert (draft, job.plan, critic.requests) == (PLAN, None, [])
    job.pin(draft)
    job.save(tmp_path / "plan.json")
    other = loop.template(GOAL)
    other.pin(tmp_path / "plan.json")
    assert other.run(name="Eve").output == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_edited_on_windows_is_the_same_plan(tmp_path, encoding):
    saved = json.dumps({"goal": GOAL, "plan": PLAN.model_dump()}, indent=2)
    (tmp_path / "plan.json").write_text(saved, encoding, newline="\r\n")
    job = make()[0].template(GOAL)
    job.pin(tmp_path / "plan.json")
    assert job.plan == PLAN


def test_a_plan_that_does_not_fit_is_not_pinned(tmp_path):
    loop, _, _ = make()
    job = loop.template(GOAL)
    with pytest.raises(UsageError, match='unknown tool "size"'):
        job.pin(Plan(["n = size(name)"], "n"))
    for text, complaint in [("{", "not a saved plan"), (json.dumps({"goal": "x", "plan": vars(PLAN)}), "another goal")]:
        (tmp_path / "plan.json").write_text(text)
        with pytest.raises(UsageError, match=complaint):
            job.pin(tmp_path / "plan.json")
    job.pin(PLAN)
    del loop.tools["length"]
    with pytest.raises(UsageError, match='unknown tool "length"'):
        job.run(name="Al")


def test_other_tools_get_a_new_plan():
    loop, planner, _ = make([PLAN, Plan([], "len(name)")])
    job = loop.template(GOAL)
    job.run(name="Al")
    del loop.tools["length"]
    assert [job.run(name="Eve").output for _ in range(2)] == [3, 3] and len(planner.requests) == 2


def test_a_placeholder_can_be_any_column_name():
    job = make([Plan([], "First_name")])[0].template("Greet {First name} {{kindly}}")
    result = job.run({"First name": "Al", "other": 1})
    assert (result.output, result.state.goal) == ("Al", "Greet Al {kindly}")
    assert job.run(First_name="Eve").output == "Eve"


@pytest.mark.parametrize("goal", ["No blanks", "Open {", "Empty {}", 'JSON {"a": 1} {name}', "{context}"])
def test_an_unclear_template_is_refused(goal):
    with pytest.raises(UsageError, match="placeholder"):
        make()[0].template(goal)


@pytest.mark.parametrize(
    ("values", "complaint"), [({}, "needs a value for name"), ({"nmae": 1}, "no placeholder nmae")]
)
def test_wrong_values_are_refused_before_any_request(values, complaint):
    with pytest.raises(UsageError, match=complaint):
        make([])[0].template(GOAL).run(**values)


def test_a_plan_is_reused_as_written_and_never_as_redacted(tmp_path):
    def copied(**options):
        plan = Plan(['n = length(text=name + "boss@example.com")'], "n")
        loop, planner, _ = make(lambda _: plan, redact=lambda text: text.replace("boss@example.com", "*"), **options)
        return loop.template(GOAL), planner

    job, planner = copied()
    first = job.run(name="a")
    assert (first.output, job.run(name="b").output, len(planner.requests)) == (17, 17, 1)

    first.state.save(tmp_path / "run.jsonl")
    later, _ = copied()
    later.learn(AgentLoopState.load(tmp_path / "run.jsonl"))
    assert later.run(name="c").output == 17


def test_a_plan_that_a_person_changed_for_one_value_is_not_reused():
    decisions = [Edit({"steps": ['n = length(text="Bruno Silva")']}), True]
    loop, _, _ = make(review_plans=True, approve=lambda _: decisions.pop(0))
    job = loop.template(GOAL)
    assert [job.run(name=name).output for name in ("Bruno", "Al")] == [11, 2]


@pytest.mark.parametrize("own", ["She is a member.", ["She is a member."]])
def test_the_text_of_one_run_joins_the_templates_own(own):
    loop, planner, critic = make()
    result = loop.template(GOAL, "Never count spaces.").run(name="Ada", context=own)
    assert result.done
    assert "Never count spaces." in text_of(critic.requests[0])
    assert "She is a member." in text_of(critic.requests[0])
    assert "She is a member." not in text_of(planner.requests[0])
