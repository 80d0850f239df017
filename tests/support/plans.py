"""Runs hand-written plans through a real loop, with no critic."""

from toten import AgenticLoop, Plan, Verdict
from toten.testing import ScriptedModel

APPROVE = Verdict("approve")


def run_plan(*lines, tools=(), context=None, texts=(), asked=(), **settings):
    """The result of one iteration. The last line is the answer, and `asked` holds the replies to `ask`."""
    plan = Plan(lines[:-1], lines[-1], texts=texts)
    actor = asked if isinstance(asked, ScriptedModel) else ScriptedModel(asked)
    loop = AgenticLoop(ScriptedModel(lambda _: plan), tools, actor=actor, critic=None, max_iterations=1, **settings)
    return loop.run("Follow the plan", context)


def value_of(*lines, **settings):
    """The answer of a plan that must work."""
    result = run_plan(*lines, **settings)
    assert result.done, result.state.iterations[0].problems or result.final_answer
    return result.output


def problems_of(*lines, **settings):
    """What the checker says of a plan that it must refuse."""
    state = run_plan(*lines, **settings).state
    assert state.iterations[0].problems, "the checker passed the plan"
    assert not state.calls
    return "\n".join(state.iterations[0].problems)


def text_of(request):
    """All that a model was sent."""
    return "\n".join(message.content for message in request.messages)
