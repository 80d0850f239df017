"""The ways in which a model can come to call a tool, each as a loop whose model writes the same call."""

from toten import AgenticLoop, AgentLoopState, CodeActor, Plan
from toten.testing import ScriptedModel, tool_call

WAYS = ["plan step", "open step", "no planner", "code", "subagent", "subagent's subagent", "subagent in an open step"]


def scripted(*plans, actor=()):
    """A model that goes by how far the run has come, so that a new one can take over after a restart."""

    def reply(request):
        if request.role == "planner":
            done = request.messages[-1].content.count("Not approved:")
            return plans[done] if done < len(plans) else Plan([], '"gave way"')
        if request.role == "actor":
            turn = sum(message.role == "assistant" for message in request.messages)
            return actor[turn] if turn < len(actor) else "finished"
        return "some text"

    return ScriptedModel(reply)


def loop_of(*plans, tools=(), replies=(), **settings):
    return AgenticLoop(scripted(*plans, actor=replies), tools, critic=None, **settings)


def helper(*plans, tools=(), name="helper", **settings):
    return loop_of(*plans, tools=tools, name=name, description="Helps.", **settings)


def calling(way, tools, *calls, **settings):
    """A loop that makes the calls in turn. Each is a tool's name and its arguments."""
    lines = [f"{name}({', '.join(f'{k}={v!r}' for k, v in arguments.items())})" for name, arguments in calls]
    steps = Plan([f"step_{number} = {line}" for number, line in enumerate(lines)], '"finished"')
    task, delegate = Plan(['done = task("Do it")'], "done"), Plan(['done = helper(goal="Do it")'], "done")
    if way == "plan step":
        return loop_of(steps, tools=tools, **settings)
    if way in ("open step", "no planner"):
        settings |= {"planner": None} if way == "no planner" else {}
        return loop_of(task, tools=tools, replies=[tool_call(name, **given) for name, given in calls], **settings)
    if way == "code":
        code = "```python\n" + "\n".join(lines) + "\n```"
        return loop_of(task, tools=tools, replies=[code], actor=CodeActor(), **settings)
    inner = helper(steps, tools=tools)
    if way == "subagent in an open step":
        return loop_of(task, tools=[inner], replies=[tool_call("helper", goal="Do it")], **settings)
    return loop_of(delegate, tools=[inner if way == "subagent" else helper(delegate, tools=[inner])], **settings)


def every_call(state):
    return [each for call in state.calls for each in [call, *(every_call(call.subagent) if call.subagent else ())]]


def saved(state, folder):
    """The state as another process would find it."""
    state.save(folder / "run.jsonl")
    return AgentLoopState.load(folder / "run.jsonl")
