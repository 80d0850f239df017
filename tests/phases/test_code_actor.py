import os
from datetime import date

import pandas as pd
import pytest
from pydantic import BaseModel

from toten import AgenticLoop, CodeActor, Limits, Plan, UsageError, tool
from toten.testing import ScriptedModel


class Order(BaseModel):
    id: int
    placed: date


@tool(read_only=True)
def get_order(order_id: int) -> Order:
    if order_id < 0:
        raise LookupError("no such order")
    return Order(id=order_id, placed=date(2026, 1, 2))


def coder(blocks, tools=(get_order,), limits=None, output_type=None, planner=None, **settings):
    model = ScriptedModel([f"Thinking.\n```python\n{code}\n```" for code in blocks])
    actor = CodeActor(model, **settings)
    options = {"planner": planner, "critic": None, "limits": limits, "output_type": output_type}
    return AgenticLoop(ScriptedModel([]), tools, actor=actor, **options), model


def told(model, request=-1):
    return model.requests[request].messages[-1].content


def test_variables_last_between_steps_and_the_answer_keeps_its_type():
    loop, model = coder(["import math\nx = math.factorial(n)\nprint('got', x)\nx + 1", "final_answer(x)"])
    assert loop.run("What is n!?", {"n": 10}).output == 3628800
    assert told(model) == "Printed: got 3628800\nValue: 3628801"


def test_tools_are_functions_whose_calls_are_validated_and_recorded():
    blocks = ["get_order('x')", "get_order(1, 2)", "final_answer([get_order(n)['placed'] for n in (1, 2)])"]
    loop, model = coder(blocks)
    result = loop.run("When?")
    assert result.output == ["2026-01-02"] * 2
    assert "wrong value" in told(model, 1) and "too many arguments" in told(model, 2)
    assert [call.outcome for call in result.state.calls[1:]] == ["refused", "ok", "ok"]


def test_the_code_can_catch_a_tools_failure():
    loop, _ = coder(["try:\n    get_order(-1)\nexcept Exception as error:\n    final_answer(str(error))"])
    assert "no such order" in loop.run("Try").output


def test_the_code_cannot_catch_a_limit_or_its_own_answer():
    swallowing = "while True:\n    try:\n        {}\n    except BaseException:\n        pass"
    assert coder([swallowing.format("get_order(1)")], limits=Limits(tool_calls=5))[0].run("Go").status == "limit"
    assert coder([swallowing.format("final_answer(1)")])[0].run("Go").output == 1


def test_code_that_would_hide_final_answer_is_sent_back():
    loop, model = coder(["final_answer = 5", "final_answer(5)"])
    assert loop.run("Go").output == 5 and "do not define it" in told(model)


def test_endless_code_is_stopped_and_the_model_is_told():
    loop, model = coder(["while True: pass", "final_answer(get_order(1)['id'])"], seconds=0.2)
    assert loop.run("Go").output == 1 and "TimeoutError" in told(model)


def test_the_code_does_not_run_in_this_interpreter(tmp_path):
    loop, model = coder([f"open({str(tmp_path / 'made')!r}, 'w').write('x')", "final_answer(1)"])
    assert loop.run("Go").done and "PermissionError" in told(model) and not os.listdir(tmp_path)


def test_an_object_that_is_passed_on_unchanged_stays_itself():
    def load() -> pd.DataFrame:
        return pd.DataFrame({"a": [1, 2]})

    def total(table: pd.DataFrame) -> int:
        return int(table.a.sum())

    assert coder(["rows = load()\nfinal_answer([rows[0]['a'], total(rows)])"], [load, total])[0].run("Go").output == [
        1,
        3,
    ]


def test_an_instance_of_the_codes_own_class_is_a_record():
    code = "from dataclasses import dataclass\n@dataclass\nclass O:\n    id: int\n    placed: str\n"
    loop, _ = coder([code + "final_answer(O(1, '2026-01-02'))"], output_type=Order)
    assert loop.run("Go").output == Order(id=1, placed=date(2026, 1, 2))


def test_a_tasks_inputs_reach_the_code_whole():
    planner = ScriptedModel([Plan(['n = task("Add them up", numbers)'], "n + 1")])
    loop, model = coder(["final_answer(sum(input_1))"], planner=planner)
    assert loop.run("Add", {"numbers": [1] * 50_000}).output == 50_001 and len(told(model)) < 40_000


def test_only_the_first_block_runs_and_a_fence_in_a_string_does_not_end_it():
    loop, _ = coder(["x = '''\n```\n'''\n```\nOutput: 5\n```python\nfinal_answer(5)", "final_answer(x)"])
    assert loop.run("Go").output == "\n```\n"


def test_after_a_resume_the_code_gets_the_same_clock_and_random_numbers():
    made = []

    def stamp(value: str) -> None:
        made.append(value)

    blocks = ["import random, time\nx = f'{time.time()} {random.random()}'\nstamp(x)", "final_answer(x)"]
    loop, _ = coder(blocks, [stamp], limits=Limits(model_calls=1))
    assert [loop.resume(loop.run("Go").state, limits=Limits()).output] == made


def test_code_that_ran_out_of_time_makes_no_new_call_on_a_resume():
    made = []
    tools = {"stamp": lambda: made.append(1)}
    loop, _ = coder(["for n in range(10**6): pass\nstamp()", "1"], tools, Limits(model_calls=2), seconds=0.001)
    state = loop.run("Go").state
    assert coder(["final_answer(1)"], tools)[0].resume(state).done and made == []


@pytest.mark.parametrize("wrong", [{"max_steps": 0}, {"seconds": 0}, {"memory": "1GB"}])
def test_wrong_limits_are_refused(wrong):
    with pytest.raises(UsageError, match="must be"):
        CodeActor(**wrong)
