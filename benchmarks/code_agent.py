"""smolagents' CodeAgent on a toten model, with the same tools and the same scorer, for `accuracy.py`."""

import json
import time

import smolagents
from pydantic_core import to_jsonable_python

from toten import Message, Reply, Request
from toten.evals.scoring.matching import matches
from toten.models.named import as_model
from toten.run.blocking import block_on
from toten.tools.function import as_tool

MAX_STEPS = 4
MAX_TOKENS = 200


class SameModel(smolagents.Model):
    def __init__(self, name):
        super().__init__(model_id=name, flatten_messages_as_text=True)
        self.model = as_model(name)

    def generate(self, messages, stop_sequences=None, **_):
        plain = self._prepare_completion_kwargs(messages)["messages"]
        sent = [Message(role=getattr(each["role"], "value", each["role"]), content=each["content"]) for each in plain]
        request = Request("actor", sent, options={"stop": stop_sequences, "max_tokens": MAX_TOKENS})

        async def reply():
            return [part async for part in self.model.stream(request) if isinstance(part, Reply)][-1]

        return smolagents.ChatMessage(role="assistant", content=block_on(reply()).text)


class SameTool(smolagents.Tool):
    """Results are plain dictionaries, and the agent is shown their schema."""

    skip_forward_signature_validation = True

    def __init__(self, function):
        tool = as_tool(function)
        self.name, self.description, self.function = tool.name, tool.description, function
        self.inputs = {
            name: {"type": min(shape.kinds - {"null"}, default="any"), "description": shape.description or name}
            | ({} if name in tool.required else {"nullable": True})
            for name, shape in tool.inputs.items()
        }
        self.output_type = min(tool.output.kinds - {"null"}, default="any")
        self.output_schema = tool.returns if tool.output.fields or tool.output.item.fields else None
        super().__init__()

    def forward(self, *args, **kwargs):
        return to_jsonable_python(self.function(*args, **kwargs))


def run_code_agent(model, make_tools, goals, record):
    """A result for each answerable goal. Those already in `record` are not run again."""
    results = [json.loads(line) for line in record.read_text("utf-8").splitlines()] if record.exists() else []
    for goal in [each for each in goals if each["expected"] is not None][len(results) :]:
        tools = [SameTool(each) for each in make_tools()]
        agent = smolagents.CodeAgent(tools=tools, model=SameModel(model), max_steps=MAX_STEPS, verbosity_level=-1)
        began = time.perf_counter()
        answer = agent.run(goal["goal"])
        seconds = time.perf_counter() - began
        results.append(
            {"answer": str(answer), "passed": matches(str(answer), goal["expected"], goal["goal"]), "seconds": seconds}
        )
        with record.open("a", encoding="utf-8") as file:
            print(json.dumps(results[-1]), file=file)
    return results
