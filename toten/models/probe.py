"""What a server supports, found by asking it something small."""

import time
from dataclasses import dataclass, replace

from toten.errors import ProviderError
from toten.messages import Message, Reply
from toten.models.failures import Rejected
from toten.models.model import Model, Request, ToolSchema
from toten.models.openai import OpenAIModel
from toten.models.providers import MODES
from toten.models.structured import model_form
from toten.types import Data, Usage


class Check(Data):
    """A sum."""

    total: int


_QUESTION = Request("ask", [Message(role="user", content="What is 2 plus 3?")], wants_deltas=True, once=True)
_TOOL = ToolSchema("get_secret", "Get the secret word.", {"type": "object", "properties": {}})


@dataclass(frozen=True)
class Support:
    """`structured` is the mode that worked, if any did. `native_tools` is `None` unless it was tried."""

    model: str
    seconds: float
    structured: str | None
    streams: bool
    thinks: bool
    usage: Usage
    native_tools: bool | None


async def probe(model: Model, *, tools: bool = False) -> Support:
    """One request, and one more for each mode that the server ignores, and for `tools`. None is retried."""
    form = model_form(Check)
    request = replace(_QUESTION, schema=form.schema)
    structured = None
    for _ in MODES:
        began, asked_in = time.perf_counter(), _mode(model, request)
        reply, deltas = await _ask(model, request)
        try:
            form.read(reply.text)
            structured = _mode(model, request)
            break
        except ValueError:
            if _mode(model, request) == asked_in:
                break
    return Support(
        model=reply.model or model.name,
        seconds=round(time.perf_counter() - began, 3),
        structured=structured,
        streams=deltas > 1,
        thinks=bool(reply.reasoning or reply.usage.reasoning_tokens),
        usage=reply.usage,
        native_tools=await _calls_tools(model) if tools else None,
    )


def _mode(model: Model, request: Request) -> str | None:
    return model.mode_for(request) if isinstance(model, OpenAIModel) else MODES[0]


async def _calls_tools(model: Model) -> bool:
    message = Message(role="user", content=f"Call {_TOOL.name} now.")
    try:
        reply, _ = await _ask(model, replace(_QUESTION, messages=[message], tools=[_TOOL]))
    except Rejected:
        return False
    return bool(reply.tool_calls)


async def _ask(model: Model, request: Request) -> tuple[Reply, int]:
    parts = [part async for part in model.stream(request)]
    if not parts or not isinstance(reply := parts[-1], Reply):
        raise ProviderError(f"{model!r} ended its stream without a Reply")
    return reply, sum(not isinstance(part, Reply) and part.kind in ("text", "reasoning") for part in parts)
