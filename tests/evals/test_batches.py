import asyncio
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, reduce

import pytest

from tests.support.batches import APPROVE, answering, asked, double, doubler, doubling, lines_of, number_in, reply
from toten import AgenticLoop, Plan, ProviderError, Reply, RunContext, Usage, UsageError, Verdict, tool
from toten.evals import Budget, Evaluation, Exact, aevaluate, compare, evaluate, rescore
from toten.evals.fingerprint import differences, fingerprint
from toten.models.failures import AccessError
from toten.testing import ScriptedModel


def failing_on(number, error):
    return lambda request: error if number_in(asked(request)) == number else reply(request)


def test_a_batch_without_a_folder_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = evaluate(doubler(), doubling(3))
    assert [(row.id, row.passed, row.final_answer) for row in done] == [(f"g{n}", True, str(2 * n)) for n in range(3)]
    assert done.pass_rate == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [RuntimeError("boom"), ProviderError("overloaded")])
def test_b01_a_row_that_raises_stays_in_the_denominator(error):
    done = evaluate(doubler(failing_on(1, error)), doubling(2))
    assert {row.id: row.outcome for row in done} == {"g0": "passed", "g1": "error"}
    assert done.pass_rate == 0.5
    assert "1 passed, 1 errored out of 2" in str(done)


@pytest.mark.parametrize("expected", ["error", None])
def test_b02_an_error_is_never_graded(expected):
    [row] = evaluate(doubler(lambda _: ProviderError("error")), [{"goal": "Say error", "expected": expected}])
    assert (row.passed, row.outcome, row.provider_error) == (False, "error", True)


def test_the_reason_that_a_run_stopped_is_never_graded():
    loop = doubler([Plan([], "1"), Verdict("impossible", "Lisbon")])
    [row] = evaluate(loop, [{"goal": "Where?", "expected": "Lisbon"}])
    assert "Lisbon" in row.final_answer
    assert (row.passed, row.cause) == (False, "judged impossible")


def test_expected_null_passes_only_when_the_run_is_not_approved():
    goals = [{"goal": "Who is Zelda?", "expected": None}]
    assert evaluate(doubler([Plan([], "1"), Verdict("impossible")]), goals).pass_rate == 1
    assert evaluate(answering("Zelda"), goals).pass_rate == 0


@pytest.mark.parametrize("with_ids", [True, False])
def test_b03_results_follow_their_goals_through_a_swap_and_an_edit(tmp_path, capsys, with_ids):
    goals = [{**goal, "id": goal["id"] if with_ids else ""} for goal in doubling(4)]
    evaluate(doubler(), goals, out=tmp_path)
    goals = [goals[1], goals[0], {**goals[2], "goal": "Double 50", "expected": 100}, goals[3]]
    loop = doubler()
    done = evaluate(loop, goals, out=tmp_path, progress=True)
    assert [number_in(asked(request)) for request in loop.model.requests] == [50, 50]
    assert [row["final_answer"] for row in lines_of(tmp_path / "results.jsonl")] == ["2", "0", "100", "6"]
    assert done.summary.reused == 3
    assert "Reusing 3 of 4 rows.\nNot reusing 1 earlier results. Changed: goals." in capsys.readouterr().err


def renamed():
    loop = doubler()
    loop.model.name = "other"
    return loop


@pytest.mark.parametrize(
    ("changed", "named"),
    [
        (lambda: doubler(instructions="Be brief."), "instructions"),
        (renamed, "planner"),
        (lambda: doubler(max_iterations=2), "max iterations"),
        (lambda: doubler(checks=[lambda output: None]), "checks"),
        (lambda: doubler(critic=None), "critic"),
        (lambda: doubler(tools=[tool(lambda number: number + number, name="double")]), "tools"),
    ],
)
def test_b03_another_loop_reuses_nothing_and_says_why(tmp_path, capsys, changed, named):
    evaluate(doubler(), doubling(2), out=tmp_path)
    loop = changed()
    assert evaluate(loop, doubling(2), out=tmp_path, progress=True).summary.reused == 0
    assert len(loop.model.requests) >= 2
    assert f"Changed: {named}" in capsys.readouterr().err


SOURCE = """
from toten import AgenticLoop, tool
from toten.testing import ScriptedModel

RATES = {"two": 2}
OFFSET = 0
calls, count = [], 0

class Scale:
    def by(self, number):
        return number * RATES["two"]

def helper(number):
    return Scale().by(number) + OFFSET

@tool(read_only=True)
def double(number: int) -> int:
    global count
    count += 1
    calls.append(number)
    return helper(number)

def unrelated():
    return "before"

TOOLS = [AgenticLoop(ScriptedModel([]), [double], name="inner", description="Doubles.")] if NESTED else [double]
"""


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("return helper(number)", "return -helper(number)", ["tools"]),
        ("+ OFFSET", "- OFFSET", ["tools"]),
        ("number * RATES", "number ** RATES", ["tools"]),
        ('"two": 2', '"two": 30', ["tools"]),
        ("OFFSET = 0", "OFFSET = 10", ["tools"]),
        ('"before"', '"afterwards"', []),
    ],
)
def test_the_fingerprint_follows_the_code_that_a_tool_uses_but_not_its_state(tmp_path, nested, old, new, changes):
    from toten.cli.loading import load_module

    prints = []
    for name, source in (("before", SOURCE), ("after", SOURCE.replace(old, new))):
        (tmp_path / name).mkdir()
        (tmp_path / name / "shop.py").write_text(source.replace("NESTED", str(nested)))
        module = load_module(tmp_path / name / "shop.py")
        loop = doubler(tools=module.TOOLS)
        prints.append(fingerprint(loop.setup()))
        module.double(1)
        assert fingerprint(loop.setup()) == prints[-1]
    assert differences(*prints) == changes


@dataclass(slots=True)
class Scale:
    factor: object
    calls: int = 0

    def double(self, number: int) -> int:
        self.calls += 1
        return int(self.factor * number)


def by_deps(number: int, ctx: RunContext) -> int:
    return ctx.deps["scale"].double(number)


def by_table(table, number: int) -> int:
    return table["factors"][0] * number


@pytest.mark.parametrize(
    "setting",
    [
        lambda factor: (by_deps, {"scale": Scale(factor)}),
        lambda factor: (Scale(Decimal(factor)).double, None),
        lambda factor: (partial(by_table, {"factors": [factor]}), None),
    ],
    ids=["deps", "a tool's object", "a tool's data"],
)
def test_b03_other_deps_or_data_are_never_reused_unasked(tmp_path, setting):
    def batch(function, deps, **options):
        loop = doubler(tools=[tool(function, name="double")])
        done = evaluate(loop, doubling(2), out=tmp_path, deps=deps, **options)
        return done.pass_rate, done.summary.reused

    assert batch(*(used := setting(2))) == (1, 0)
    assert batch(*used) == batch(*setting(2)) == (1, 2)  # as the tools left them, and as a new process has them
    with pytest.raises(UsageError, match=r"deps, or values that the tools hold, have changed.*--fresh"):
        batch(*setting(3))
    assert batch(*setting(3), retry_errors=True) == (1, 2)
    assert batch(*setting(4), fresh=True) == (0.5, 0)


def test_a_variable_that_one_function_sets_and_another_reads_is_no_change_of_the_loop(tmp_path):
    latest = None

    def double(number: int) -> int:
        nonlocal latest
        return (latest := 2 * number)

    loop = doubler(tools=[double], checks=[lambda output: None if latest is not None else "Call it."])
    assert [evaluate(loop, doubling(2), out=tmp_path).summary.reused for _ in range(2)] == [0, 2]


def test_code_and_data_may_be_long_chains_and_refer_to_themselves(tmp_path):
    last = reduce(lambda inner, _: lambda: inner(), range(2000), lambda: 0)
    deps = reduce(lambda inner, _: [inner], range(2000), ring := [])
    ring.append(deps)
    loop = doubler(checks=[lambda output: None if last else "Never."])
    assert evaluate(loop, doubling(1), out=tmp_path, deps=deps).pass_rate == 1


def test_an_evaluation_keeps_its_results_when_the_folder_gets_others(tmp_path):
    before = evaluate(doubler(), doubling(3), out=tmp_path)
    loaded = Evaluation.load(tmp_path)
    after = evaluate(answering("a much longer answer", instructions="Ramble."), doubling(3), out=tmp_path)
    assert [row.final_answer for row in before] == [row.final_answer for row in loaded] == ["0", "2", "4"]
    assert compare(before, after).difference.value == -1


def test_a_store_in_the_folder_of_trace_pages_is_not_cleared_with_them(tmp_path):
    for _ in range(2):
        done = evaluate(doubler(), doubling(1), out=tmp_path, store=f"{tmp_path}/traces/")
    assert [done.trace(row).final_answer for row in done] == ["0"]


def test_fresh_starts_over(tmp_path):
    first = [row.run_id for row in evaluate(doubler(), doubling(2), out=tmp_path)]
    loop = doubler()
    second = [row.run_id for row in evaluate(loop, doubling(2), out=tmp_path, fresh=True)]
    assert len(loop.model.requests) == 4
    assert not set(first) & set(second)
    assert [row.run_id for row in evaluate(doubler([]), doubling(2), out=tmp_path)] == second


def test_more_repeats_run_only_the_new_tries(tmp_path):
    evaluate(doubler(), doubling(2), out=tmp_path)
    loop = doubler()
    done = evaluate(loop, doubling(2), out=tmp_path, repeats=3)
    assert [(row.id, row.repeat) for row in done] == [(f"g{n}", r) for n in (0, 1) for r in (1, 2, 3)]
    assert len(loop.model.requests) == 8


def counted(effects, **options):
    @tool(**options)
    def double(number: int) -> int:
        effects.append(number)
        return 2 * number

    return [double]


def test_retrying_errors_continues_the_rows_own_run(tmp_path):
    effects = []
    no_critic = doubler(lambda r: reply(r) if r.role == "planner" else ProviderError("down"), counted(effects))
    first = [row.run_id for row in evaluate(no_critic, doubling(2), out=tmp_path)]
    assert evaluate(doubler([], counted(effects)), doubling(2), out=tmp_path).summary.errors == 2
    loop = doubler(tools=counted(effects))
    done = evaluate(loop, doubling(2), out=tmp_path, retry_errors=True)
    assert (done.pass_rate, [row.run_id for row in done], sorted(effects)) == (1, first, [0, 1])
    assert [request.role for request in loop.model.requests] == ["critic", "critic"]
    assert len(lines_of(tmp_path / "results.jsonl")) == 2


def test_what_a_tool_works_out_as_it_is_used_is_no_change_of_the_loop(tmp_path):
    loop = doubler()
    first = [row.run_id for row in evaluate(loop, doubling(2), out=tmp_path)]
    for each in loop.tools.values():
        for name in dir(each):
            getattr(each, name)
    assert [row.run_id for row in evaluate(loop, doubling(2), out=tmp_path)] == first


def test_a_bad_key_stops_the_batch_and_the_same_command_goes_on(tmp_path):
    loop = doubler(lambda _: AccessError("bad key"))
    with pytest.raises(AccessError):
        evaluate(loop, doubling(100), out=tmp_path, concurrency=4)
    assert len(loop.model.requests) <= 4
    assert evaluate(doubler(), doubling(10), out=tmp_path).pass_rate == 1


async def test_concurrency_is_bounded_and_used():
    running = Counter()

    async def double(number: int) -> int:
        running["now"] += 1
        running["most"] = max(running["most"], running["now"])
        await asyncio.sleep(0.01)
        running["now"] -= 1
        return 2 * number

    assert (await aevaluate(doubler(tools=[double]), doubling(12), concurrency=3)).pass_rate == 1
    assert running["most"] == 3


def test_results_are_written_as_they_finish(tmp_path):
    seen = []
    evaluate(
        doubler(), doubling(3), out=tmp_path, on_result=lambda _: seen.append(lines_of(tmp_path / "results.jsonl"))
    )
    assert list(map(len, seen)) == [1, 2, 3]


def priced(request):
    usage = Usage(input_tokens=40, output_tokens=10, cost=0.5)
    return Reply(text=reply(request).model_dump_json(), usage=usage)


@pytest.mark.parametrize("budget", [Budget(cost=3), Budget(tokens=300)])
def test_a_budget_covers_the_whole_batch_across_commands(tmp_path, budget):
    for _ in range(2):
        summary = evaluate(doubler(priced), doubling(5), out=tmp_path, budget=budget, concurrency=1).summary
        assert (summary.rows, summary.not_run) == (3, 2)
        assert "budget" in summary.stopped
    assert evaluate(doubler(priced), doubling(5), out=tmp_path).summary.reused == 3


def test_a_budget_that_cannot_be_measured_stops_the_batch():
    unpriced = doubler(lambda request: Reply(text=reply(request).model_dump_json()))
    summary = evaluate(unpriced, doubling(5), budget=Budget(tokens=10**9), concurrency=1).summary
    assert summary.not_run == 4
    assert "unknown" in summary.stopped


@pytest.mark.parametrize("managed", [False, True])
def test_tools_that_hold_state_are_made_for_each_row(managed):
    closed = []

    class Counting:
        count = 0

        def bump(self) -> int:
            self.count += 1
            return self.count

    @contextmanager
    def opened(row):
        yield [Counting().bump]
        closed.append(row.repeat)

    loop = doubler(lambda request: Plan(["n = bump()"], "n") if request.role == "planner" else APPROVE)
    make = opened if managed else lambda: [Counting().bump]
    assert evaluate(loop, [{"goal": "Bump", "expected": 1}], fresh_tools=make, repeats=3).pass_rate == 1
    assert sorted(closed) == ([1, 2, 3] if managed else [])


def test_a_standing_answer_settles_paused_rows_and_its_opposite_runs_them_anew(tmp_path):
    effects = []

    def batch(**options):
        loop = doubler(tools=counted(effects, needs_approval=True), max_iterations=1)
        [row] = evaluate(loop, doubling(1), out=tmp_path, **options)
        return row

    paused = batch()
    assert (paused.status, paused.passed, effects) == ("paused", False, [])
    allowed = batch(approve="allow")
    assert (allowed.run_id, allowed.passed, effects) == (paused.run_id, True, [0])
    assert (batch(approve="deny").cause, effects) == ("the call of double was refused", [0])
    assert (batch(approve="allow").passed, effects) == (True, [0])


def test_another_scorer_or_expected_answer_needs_no_new_run(tmp_path):
    goals = [{"goal": "Where?", "expected": "lisbon"}]
    assert evaluate(answering("Lisbon"), goals, out=tmp_path).pass_rate == 1
    assert evaluate(doubler([]), goals, out=tmp_path, scorer=Exact()).summary.failed == 1
    assert (
        evaluate(doubler([]), [{"goal": "Where?", "expected": "Lisbon"}], out=tmp_path, scorer=Exact()).pass_rate == 1
    )
    assert rescore(tmp_path, lambda answer: answer == "Oslo").summary.failed == 1
    assert rescore(tmp_path, goals=goals).pass_rate == 1
    assert len(lines_of(tmp_path / "results.jsonl")) == 1
    with pytest.raises(UsageError, match="changed since it ran"):
        rescore(tmp_path, goals=["When?"])


def test_a_scorer_with_another_setting_scores_again(tmp_path):
    class Below:
        def __init__(self, most):
            self.most = most

        def __call__(self, output):
            return output < self.most

    assert evaluate(doubler(), doubling(2), out=tmp_path, scorer=Below(1)).pass_rate == 0.5
    assert evaluate(doubler([]), doubling(2), out=tmp_path, scorer=Below(9)).pass_rate == 1


def test_a_result_that_a_crash_cut_short_is_made_again_from_its_trace(tmp_path):
    evaluate(doubler(), doubling(3), out=tmp_path)
    results = tmp_path / "results.jsonl"
    results.write_bytes(results.read_bytes()[:-40])
    assert evaluate(doubler([]), doubling(3), out=tmp_path).pass_rate == 1
    assert len(lines_of(results)) == 3


def test_b05_unusual_line_separators_survive_in_results(tmp_path):
    text = "a\u2028b\u2029c\x85d"
    evaluate(answering(text), [{"goal": f"Say {text}", "expected": text}], out=tmp_path)
    [row] = done = Evaluation.load(tmp_path)
    assert (row.final_answer, row.goal, done.trace(row).goal) == (text, f"Say {text}", f"Say {text}")


def test_somebody_elses_files_are_not_overwritten(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(UsageError, match="would be overwritten"):
        evaluate(doubler(), doubling(1), out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


async def test_two_batches_cannot_share_a_folder(tmp_path):
    both = [aevaluate(doubler(), doubling(2), out=tmp_path) for _ in range(2)]
    first, second = await asyncio.gather(*both, return_exceptions=True)
    assert first.pass_rate == 1
    assert "Another batch is running" in str(second)


@pytest.mark.parametrize("count", [30, pytest.param(1000, marks=pytest.mark.slow)])
def test_templated_goals_that_start_together_make_one_planner_request(count):
    class Slow(ScriptedModel):
        async def stream(self, request):
            await asyncio.sleep(0.01)
            async for part in super().stream(request):
                yield part

    loop = AgenticLoop(Slow(reply), [double])
    rows = [{"number": n, "expected": 2 * n} for n in range(count)]
    assert evaluate(loop.template("Double {number}"), rows, concurrency=count).pass_rate == 1
    assert Counter(request.role for request in loop.model.requests) == {"planner": 1, "critic": count}


def test_a_resumed_templated_batch_keeps_its_plan(tmp_path):
    rows = [{"Number": n, "expected": 2 * n} for n in range(4)]
    evaluate(doubler().template("Double {number}"), rows[:2], out=tmp_path)
    loop = doubler()
    done = evaluate(loop.template("Double {number}"), rows, out=tmp_path)
    assert [row.goal for row in done if row.passed] == [f"Double {n}" for n in range(4)]
    assert [request.role for request in loop.model.requests] == ["critic", "critic"]
