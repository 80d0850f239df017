"""Tool calling in the provider's own format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

from pydantic_core import from_json, to_json

from toten.declared import with_definitions
from toten.messages import Reply, ToolCall
from toten.models.model import ToolSchema
from toten.phases.task.calls import AGAIN, Calls
from toten.phases.task.dialect import CUT_OFF, Dialect
from toten.phases.task.rounds import Finished, Observation, Round
from toten.phases.task.wanted import Wanted, decoded
from toten.plan.evaluate import side_by_side
from toten.plan.expressions import choices
from toten.tools.gate import CallFailed
from toten.tools.shape import ANY
from toten.tools.tool import Tool
from toten.trace.values import Captured

_AGAIN = {"type": "boolean", "description": "True to repeat, on purpose, a call that an earlier attempt made."}


@dataclass(slots=True)
class AskedCall:
    """One call that a reply asks for, and then its result or its error."""

    name: str
    arguments: dict[str, Any]
    error: str | None = None
    tool: Tool | None = None
    result: Captured | None = None

    @property
    def outcome(self) -> Any:
        return self.result.json if self.result else self.error

    def observation(self, label: str = "", call_id: str | None = None) -> Observation:
        files = self.result.recipe.files if self.result and self.result.recipe else ()
        return Observation(self.outcome, label if self.result else f"{label}Error: ", call_id, files)


class Native(Dialect):
    """Tools go in the request. A reply without calls is the result."""

    prompt = "task"

    def __init__(self, calls: Calls, wanted: Wanted) -> None:
        super().__init__(calls, wanted)
        self._ids: set[str] = set()

    def tools(self) -> Sequence[ToolSchema]:
        tools = [self._schema(alias, tool) for alias, tool in self.calls.offer.shown.by_alias.items()]
        if self.wanted.is_typed:
            # As a tool, and not as the reply's schema, which some servers would hold the model to from the start.
            whole = self.wanted.schema
            value = {key: part for key, part in whole.items() if key not in ("$defs", "definitions")}
            parameters = {"type": "object", "properties": {"value": value}, "required": ["value"]}
            about = "Give the result, once the work is done."
            tools.append(ToolSchema(self.calls.finish, about, with_definitions(parameters, whole)))
        return tools

    def _schema(self, alias: str, tool: Tool) -> ToolSchema:
        parameters = tool.parameters
        if self.calls.may_repeat(tool):
            parameters = {**parameters, "properties": {**parameters["properties"], AGAIN: _AGAIN}}
        return ToolSchema(alias, tool.description, parameters)

    async def take(self, reply: Reply, address: str) -> Round | Finished:
        if not reply.tool_calls:
            return self.without_calls(reply)
        batch = [self._read(call.name, call.arguments, reply.truncated) for call in reply.tool_calls]
        if finished := await self._carry_out(batch, address):
            return finished
        echoed = tuple(map(partial(self._echo, address), reply.tool_calls, batch))
        seen = [asked.observation(call_id=call.id) for call, asked in zip(echoed, batch, strict=True)]
        return Round(reply.as_message().model_copy(update={"tool_calls": echoed}), seen, work(batch))

    def _echo(self, address: str, call: ToolCall, asked: AskedCall) -> ToolCall:
        """A call as later requests repeat it: servers refuse ids that repeat, and arguments that are no object."""
        fresh = call.id if call.id and call.id not in self._ids else f"call_{address.replace('/', '_')[-24:]}"
        fresh += f"_{len(self._ids)}" * (fresh != call.id)
        self._ids.add(fresh)
        return call.model_copy(update={"id": fresh, "arguments": to_json(asked.arguments).decode()})

    def _read(self, name: str, arguments: Any, truncated: bool = False) -> AskedCall:
        if truncated:
            return AskedCall(name, {}, CUT_OFF)
        try:
            asked = AskedCall(name, _object(arguments))
        except ValueError as error:
            return AskedCall(name, {}, f"The arguments are not a JSON object ({error}), so nothing was run.")
        toolset = self.calls.toolset
        asked.tool = toolset.by_alias.get(name) or toolset.by_name.get(name)
        if asked.tool:
            asked.arguments = {k: decoded(v, asked.tool.inputs.get(k, ANY)) for k, v in asked.arguments.items()}
        elif name != self.calls.finish:
            asked.error = f'There is no tool "{name}"; {choices(name, toolset.by_alias, "tools")}.'
        return asked

    async def _carry_out(self, batch: Sequence[AskedCall], address: str) -> Finished | None:
        """Reads run side by side. An effect runs after everything before it, and not once any of that has failed."""
        if len(batch) == 1 and batch[0].name == self.calls.finish and not batch[0].error:
            return self._finish(batch[0])
        failed = False
        for reads, group in groupby(enumerate(batch), lambda each: not each[1].tool or each[1].tool.read_only):
            numbered = [(f"{address}/{number}", asked) for number, asked in group]
            if reads and len(numbered) > 1:
                await side_by_side([partial(self._make, *each) for each in numbered])
                failed = failed or any(asked.error for _, asked in numbered)
                continue
            for at, asked in numbered:
                if failed and not reads:
                    asked.error = "Not run, because an earlier call of this reply failed."
                await self._make(at, asked)
                failed = failed or bool(asked.error)
        return None

    async def _make(self, address: str, asked: AskedCall) -> None:
        if asked.error:
            return
        if asked.tool is None:
            asked.error = f"Call {asked.name} by itself, once you have seen the other results."
            return
        try:
            asked.result = await self.calls.make(address, asked.tool, asked.arguments)
        except CallFailed as error:
            asked.error = str(error)

    def _finish(self, asked: AskedCall) -> Finished | None:
        given = asked.arguments
        # Models name the one argument as they like, or spread the fields of an object.
        boxed = len(given) == 1 and ("value" in given or given.keys().isdisjoint(self.wanted.shape.fields))
        try:
            if not given and not self.wanted.is_typed:
                raise ValueError(f'{asked.name} needs the argument "value".')
            return self.wanted.from_value(next(iter(given.values())) if boxed else given)
        except ValueError as error:
            asked.error = str(error)
            return None


def work(batch: Sequence[AskedCall]) -> Any:
    return [[asked.name, asked.arguments, asked.outcome] for asked in batch]


def _object(arguments: Any) -> dict[str, Any]:
    """Nothing at all means no arguments, and text may be encoded twice. Broken JSON is never mended."""
    for _ in range(2):
        if isinstance(arguments, str):
            arguments = from_json(arguments, allow_inf_nan=False) if arguments.strip() else None
    if not isinstance(arguments, dict | None):
        raise ValueError(f"they are a {type(arguments).__name__}")
    return arguments or {}
