"""Long plans neither recurse nor swell. `benchmarks/plan_size.py` times them."""

import pytest

from tests.support.plans import run_plan, value_of
from toten import tool

SIZES = [1200, pytest.param(10_000, marks=pytest.mark.slow)]


@tool(read_only=True)
async def following(number: int) -> int:
    return number + 1


@pytest.mark.parametrize("size", SIZES)
def test_a_chain_of_calls(size):
    assert value_of("a = 0", *["a = following(a)"] * size, "a", tools=[following]) == size


@pytest.mark.parametrize("size", SIZES)
def test_one_comprehension_whose_results_feed_another(size):
    steps = [f"a = [following(x) for x in range({size})]", "b = [following(x) for x in a]"]
    result = run_plan(*steps, "b[-1]", tools=[following])
    assert result.output == size + 1
    assert max(len(call.sources) for call in result.state.calls) < 10


@pytest.mark.parametrize("step", ["a = a if a else 0", "a = [a, 0][0]", "a = {'k': a or 0}.k", "a = attempt(a)"])
def test_a_chain_of_shapes(step):
    assert value_of("a = following(0)", *[step] * 1200, "following(a)", tools=[following]) == 2
