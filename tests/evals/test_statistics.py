import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest

from tests.support.batches import APPROVE, REVISE, doubler, doubling, lines_of
from toten import Plan, Usage, UsageError, Verdict
from toten.evals import RowResult, compare, evaluate, statistics, summarize


def result(name, passed, repeat=1, **more):
    fields = {"status": "approved", "final_answer": "", "run_id": "", "goal": f"Goal {name}", **more}
    return RowResult(id=str(name), repeat=repeat, passed=passed, outcome="passed" if passed else "failed", **fields)


def results(pattern, **more):
    return [result(number, mark == "+", **more) for number, mark in enumerate(pattern)]


def test_the_gsm8k_reference_values(shared):
    rows = lines_of(shared / "public/gsm8k-four-models.jsonl")
    models = {name: [result(row["id"], row[name]) for row in rows] for name in list(rows[0])[1:]}
    summaries = list(map(summarize, models.values()))
    assert [summary.passed for summary in summaries] == [286, 515, 458, 742]
    assert (round(summaries[3].pass_rate.low, 4), round(summaries[3].pass_rate.high, 4)) == (0.5356, 0.5891)
    change = compare(models["6b_verification"], models["175b_finetuning"])
    assert (len(change.regressed), len(change.improved), round(change.p_value, 5)) == (209, 152, 0.00315)
    assert change.regression
    assert change.difference.low < -57 / 1319 == change.difference.value < change.difference.high < 0


def test_the_tau_bench_reference_values(shared):
    rows = lines_of(shared / "public/tau-airline-trials.jsonl")
    summary = summarize(result(row["id"], row["passed"], row["trial"] + 1) for row in rows)
    assert [round(value, 3) for value in summary.pass_hat_k.values()] == [0.420, 0.273, 0.220, 0.200]
    assert summary.pass_at_k[4] == pytest.approx(len({row["id"] for row in rows if row["passed"]}) / 50)


def test_repeats_that_only_echo_each_other_do_not_narrow_the_interval():
    once = summarize(results("++++++----")).pass_rate
    often = summarize(row for repeat in range(20) for row in results("++++++----", repeat=repeat)).pass_rate
    assert often.value == once.value
    assert often.high - often.low >= once.high - once.low


def test_the_interval_by_goal_covers_the_true_rate():
    chance, covered = random.Random(5), 0
    for _ in range(400):
        difficulties = [chance.betavariate(0.7, 0.3) for _ in range(30)]
        estimate = statistics.rate_by_goal(
            Counter((sum(chance.random() < p for _ in range(5)), 5) for p in difficulties)
        )
        covered += estimate.low <= 0.7 <= estimate.high
    assert 0.94 <= covered / 400 < 1


def test_the_exact_test_with_repeats_is_that_of_trying_every_sign():
    changes = [Fraction(n, 4) for n in (4, 3, 3, 1, -1, 2, 0, -2, 4, 1)]
    sums = [sum(signed) for signed in itertools.product(*[(each, -each) for each in changes])]
    assert statistics.exact_p(changes) == pytest.approx(sum(abs(s) >= sum(changes) for s in sums) / len(sums))


def test_a_comparison_says_in_words_whether_it_could_be_noise():
    small, large = compare(results("++++--"), results("+++---")), compare(results("-" * 9), results("+" * 9))
    assert "16.7 points worse than A, but that could be noise" in small.verdict
    assert ([flip.id for flip in small.regressed], small.regression) == (["3"], False)
    assert "100.0 points better than A, and that is unlikely to be noise" in large.verdict
    assert (large.significant, large.regression) == (True, False)
    same = compare(results("++-"), results("++-"))
    assert (same.p_value, same.difference.low < 0 < same.difference.high) == (1, True)


def test_a_comparison_pairs_by_id_and_names_what_it_leaves_out():
    a = [result("x", True), result("y", False), result("gone", True), result("edited", True, content="old")]
    b = [result("new", True), result("edited", False, content="new"), result("y", False), result("x", True)]
    change = compare(a, b)
    assert (change.goals, change.difference.value) == (2, 0)
    assert (change.only_in_a, change.only_in_b, change.changed) == (["gone"], ["new"], ["edited"])
    with pytest.raises(UsageError, match="no scored goal in common"):
        compare(a, [result("other", True)])


def test_a_comparison_shows_the_change_in_cost_and_latency():
    change = compare(results("++", usage=Usage(cost=0.5), seconds=4), results("++", usage=Usage(cost=0.75), seconds=2))
    assert (change.cost.a, change.cost.b, change.latency.a, change.latency.b) == (0.5, 0.75, 4, 2)
    assert "+50%" in str(change)
    assert "-50%" in str(change)


def test_figures_by_tag_and_latency_percentiles():
    summary = summarize(result(n, n < 25, seconds=n, tags=["all", "low" if n < 50 else "high"]) for n in range(101))
    assert {tag: each.passed / each.rows for tag, each in summary.tags.items()} == {
        "all": 25 / 101,
        "high": 0,
        "low": 0.5,
    }
    assert (summary.latency.p50, summary.latency.p90, summary.latency.max) == (50, 90, 100)


def test_the_critics_report_sets_every_verdict_against_the_score():
    right, wrong = Plan([], "2"), Plan([], "3")
    scripts = [
        [right, APPROVE],
        [wrong, APPROVE],
        [wrong, REVISE, right, APPROVE],  # rescued
        [Plan(["x = 1 / double(0)"], "x"), right, APPROVE],  # rescued
        [right, REVISE, wrong, APPROVE],  # spoiled
        [Plan(["x = double(1)"], None), right, APPROVE],  # only looked first
        [right, Verdict("impossible")],
    ]
    goals = [{**goal, "expected": 2} for goal in doubling(len(scripts))]
    summary = evaluate(doubler(list(itertools.chain(*scripts))), goals, concurrency=1).summary
    critic = summary.critic
    assert (critic.approved_right, critic.approved_wrong, critic.rejected_right, critic.rejected_wrong) == (4, 2, 2, 1)
    assert (critic.false_approval_rate.value, critic.false_rejection_rate.value) == (2 / 3, 2 / 6)
    assert (critic.rescued, critic.spoiled, summary.iterations) == (2, 1, {1: 3, 2: 4})
    causes = {cause.cause: cause.examples for cause in summary.causes}
    assert causes == {"approved a wrong answer": ["g1", "g4"], "judged impossible": ["g6"]}
