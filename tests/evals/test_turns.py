import asyncio

import pytest

from toten import AgenticLoop, Plan, evaluate
from toten.testing import ScriptedModel


@pytest.mark.parametrize("takes_turns", [True, False])
def test_rows_run_one_at_a_time_only_on_a_model_that_takes_turns(takes_turns):
    running, counts = [], []

    async def work() -> int:
        running.append(1)
        await asyncio.sleep(0.05)
        counts.append(len(running))
        return running.pop()

    model = ScriptedModel(lambda request: Plan(["done = work()"], "done"))
    model.takes_turns = takes_turns
    evaluate(AgenticLoop(model, [work], critic=None), [{"goal": f"Work {n}", "expected": "1"} for n in range(4)])
    assert (max(counts) == 1) is takes_turns
