from toten import AgenticLoop, CodeActor
from toten.testing import ScriptedModel, tool_call


def test_a_tool_named_task_does_not_take_the_open_steps_place():
    made = []

    def task(title: str) -> str:
        made.append(title)
        return "made"

    model = ScriptedModel([tool_call("task", title="Milk"), "Noted."])
    result = AgenticLoop(model, [task], planner=None, critic=None).run("Remind me of the milk.")
    assert (result.output, made) == ("Noted.", ["Milk"])


def test_the_context_keeps_its_keys_goal_and_result():
    model = ScriptedModel(["```python\nfinal_answer(goal - result)\n```"])
    loop = AgenticLoop(model, planner=None, critic=None, actor=CodeActor())
    assert loop.run("How far are sales from the goal?", {"goal": 500, "result": 420}).output == 80
