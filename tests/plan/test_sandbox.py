"""A plan reaches nothing of Python's, and cannot build anything huge."""

import pytest

from tests.support.plans import problems_of, run_plan, value_of
from toten.plan.expressions import MAX_NESTING
from toten.plan.parse import MAX_PLAN_CHARS, MAX_STEPS


class Vault:
    secret = "hunter2"

    def open(self):
        raise AssertionError("a plan called a method")


def vault():
    return Vault()


def same(value):
    return value


@pytest.mark.parametrize(
    "step",
    [
        "import os",
        "from os import path",
        "x = __import__('os')",
        "x = eval('1')",
        "x = exec('1')",
        "x = open('file')",
        "x = getattr('', 'upper')",
        "x = globals()",
        "x = type(1)",
        "x = __builtins__",
        "x = ''.__class__",
        "x = ().__class__.__bases__",
        "x = len.__self__",
        "x = math.__loader__",
        "x = json.codecs.open('file')",
        "x = statistics.sys.exit()",
        "x = vault().open()",
        "x = '{0.__class__}'.format(1)",
        "x = f'{(1).real}'",
        "x = (lambda: 1)()",
        "x = map(eval, ['1'])",
        "x = sorted(['1'], key=eval)",
        "x = (y := 1)",
        "def f(): pass",
    ],
)
def test_python_is_out_of_reach(step):
    problems_of(step, "1", tools=[vault])


@pytest.mark.parametrize(
    "answer", ["v.secret", "v.__class__", "v.original", "v['secret']", "'{0.secret}'.format(v)", "'%(secret)s' % v"]
)
def test_a_dot_never_reads_an_objects_attribute(answer):
    result = run_plan("v = vault()", answer, tools=[vault])
    assert not result.done
    assert "hunter2" not in result.state.model_dump_json()


def test_a_dot_reads_keys_whatever_they_are_called():
    assert value_of("[d.items, d.__class__]", context={"d": {"items": 1, "__class__": 2}}) == [1, 2]


HUGE = [
    "9**9**N",
    "pow(N, 10**9)",
    "N << 10**10",
    "'a' * 10**(N + 1)",
    "[0] * 10**(N + 1)",
    "[[0] * 10**4] * 10**(N - 4)",
    "f'{N:10000000000}'",
    "f'{N:.{10**9}f}'",
    "format(N, '9999999999')",
    "'%9999999999d' % N",
    "'%*d' % (10**10, N)",
    "'{:9999999999}'.format(N)",
    "'a'.ljust(10**(N + 1))",
    "range(10**(N + 9))",
    "round(1, -10**N)",
    "math.factorial(10**N)",
    "('a' * 10**6).replace('a', 'b' * 10**(N - 3))",
    "('a' * 10**6).join(['b'] * 10**(N - 4))",
    "json.dumps([1], indent=10**N)",
    "attempt(9**9**N)",
]


@pytest.mark.parametrize("expression", HUGE)
def test_a_huge_value_is_refused_before_anything_runs(expression):
    problems_of("same(1)", expression.replace("N", "9"), tools=[same])


@pytest.mark.parametrize("expression", [*HUGE, "[2**12000 for _ in range(10**(N - 3))]"])
def test_a_huge_value_is_refused_when_it_depends_on_a_result(expression):
    result = run_plan("N = same(9)", f"x = {expression}", "1", tools=[same])
    assert any(words in result.state.iterations[0].steps[1].error for words in ("too", "more than", "at most"))


def test_a_value_cannot_be_doubled_step_by_step():
    assert not run_plan("a = same([1])", *["a = [a, a]"] * 60, "1", tools=[same]).done


@pytest.mark.parametrize(
    "answer",
    [
        "(" * 10_000 + "1" + ")" * 10_000,
        "[" * 10_000 + "]" * 10_000,
        "-" * 10_000 + "1",
        "1" + "+1" * 10_000,
        "a" + ".a" * 10_000,
        "1" + " < 1" * 10_000,
        "[1 " + "for a in [1] " * 10_000 + "]",
        "1" * 10_000,
    ],
    ids=lambda answer: answer[:12],
)
def test_deep_nesting_is_refused(answer):
    assert len(problems_of(answer)) < 5000


@pytest.mark.parametrize(
    "wrap",
    [
        "same(%s)",
        "same(**{'value': %s})",
        "(%s,)[0]",
        "abs(*[%s])",
        "attempt(%s)",
        "(0 < 1 < 2 < 3 < 4 < 5 < 6 < 7 < %s)",
        "max([1], key=lambda x: %s)",
        "len({1: %s for x in [1]})",
        "len({%s,})",
    ],
)
def test_the_deepest_plan_that_is_accepted_runs(wrap):
    nested = ["same(1)"]
    for _ in range(MAX_NESTING):
        nested.append(wrap % nested[-1])
    low, high = 1, MAX_NESTING
    while high - low > 1:
        middle = (low + high) // 2
        result = run_plan(nested[middle], tools=[same])
        assert result.done or result.state.iterations[0].problems
        low, high = (middle, high) if result.done else (low, middle)
    assert low >= 3


def test_a_plan_past_the_size_limits_is_refused():
    assert "too long" in problems_of(*["a = 1"] * (MAX_STEPS + 1), "a")
    assert "too long" in problems_of(repr("a" * MAX_PLAN_CHARS))


def test_large_results_raise_the_allowance():
    def rows():
        return [{"n": n, "text": "x" * 1000} for n in range(20_000)]

    assert value_of("r = rows()", "sorted(r, key=lambda x: -x.n)[0].n", tools=[rows]) == 19_999
