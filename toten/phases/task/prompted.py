"""Tool calling through the prompt, for a model whose server takes no tools."""

import json
import re
from typing import Any

from toten.messages import Message, Reply
from toten.models.structured import read_json
from toten.phases.task.calls import AGAIN
from toten.phases.task.examples import PROMPTED
from toten.phases.task.native import Native, work
from toten.phases.task.rounds import Finished, Round
from toten.tools.shape import BOOLEAN, TEXT, Shape
from toten.tools.tool import Tool

_LOOKS_LIKE_A_CALL = re.compile(r'<tool_call>|"arguments"\s*:')
_JSON_RULES = r"""
value ::= object | array | string | number | boolean | "null"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
array ::= "[" (value (", " value)*)? "]"
string ::= "\"" ([^"\\\x00-\x1F] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,30})
number ::= integer ("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
"""


class Prompted(Native):
    """A reply is `{"name": ..., "arguments": ...}`, or a list of those. Any other reply is the result."""

    prompt = "task_prompted"
    examples = PROMPTED

    def tools(self) -> tuple[()]:
        return ()

    def listing(self) -> str:
        finish = f"{self.calls.finish}(value: {self.wanted.shape.spell(True) if self.wanted.is_typed else 'str'})"
        return "\n".join([*self.calls.offer.shown.entries.values(), f"{finish}\n  Give the result."])

    def grammar(self, stuck: bool) -> str:
        value = self.wanted.shape if self.wanted.is_typed else TEXT
        options = [_call_rule(self.calls.finish, {"value": value}, {})]
        # A small model that is told to stop repeating itself repeats itself, though it usually has its result by then.
        if not stuck:
            options += [self._tool_rule(alias, tool) for alias, tool in self.calls.offer.shown.by_alias.items()]
        return f"root ::= {' | '.join(options)}{_JSON_RULES}"

    def _tool_rule(self, alias: str, tool: Tool) -> str:
        if tool.arguments.takes_extras or (tool.inputs and not tool.required):
            return f'{_opening(alias)} object "}}"'
        required: dict[str, Shape] = {}
        optional = {AGAIN: BOOLEAN} if self.calls.may_repeat(tool) else {}
        for spelled, name in tool.parameter_names.items():
            (required if name in tool.required else optional)[spelled] = tool.inputs.get(name, Shape())
        return _call_rule(alias, required, optional)

    async def take(self, reply: Reply, address: str) -> Round | Finished:
        if reply.truncated:
            return self.without_calls(reply)
        try:
            written = read_json(re.sub(r"^\s*<tool_call>|</tool_call>\s*$", "", reply.text), _calls)
        except ValueError:
            if _LOOKS_LIKE_A_CALL.search(reply.text):
                return Round.unusable(
                    reply, 'Nothing was run. Reply with valid JSON: {"name": ..., "arguments": {...}}'
                )
            return self.without_calls(reply)
        batch = [self._read(call["name"], call["arguments"]) for call in written]
        if finished := await self._carry_out(batch, address):
            return finished
        seen = [asked.observation(f"{asked.name[:64]} returned: ") for asked in batch]
        return Round(Message(role="assistant", content=reply.text, opaque=reply.opaque), seen, work(batch))


def _calls(written: Any) -> list[dict[str, Any]]:
    calls = written if isinstance(written, list) and written else [written]
    if not all(isinstance(call, dict) and isinstance(call.get("name"), str) and "arguments" in call for call in calls):
        raise ValueError("not a call")
    return calls


def _opening(name: str) -> str:
    return json.dumps(f'{{"name": "{name}", "arguments": ')


def _call_rule(name: str, required: dict[str, Shape], optional: dict[str, Shape]) -> str:
    members = ' ", " '.join(map(_member_rule, required, required.values()))
    comma = '", " ' * bool(required)
    more = " ".join(f"({comma}{_member_rule(key, shape)})?" for key, shape in optional.items())
    return f'{_opening(name)} "{{" {members} {more} "}}}}"'


def _member_rule(key: str, shape: Shape) -> str:
    kinds = ['"null"' if kind == "null" else kind for kind in sorted(shape.kinds)] or ["value"]
    return f"{json.dumps(f'{json.dumps(key)}: ')} ({' | '.join(kinds)})"
