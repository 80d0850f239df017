"""A fake model, for tests of code that uses toten."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

from toten.errors import ProviderError
from toten.messages import Reply, ToolCall
from toten.models.model import Delta, Model, Request
from toten.trace.values import as_text
from toten.types import Usage

__all__ = ["ScriptedModel", "ToolCall", "tool_call"]


def tool_call(name: str, /, **arguments: Any) -> ToolCall:
    """A reply that calls one tool. A list of these calls several at once."""
    return ToolCall(name=name, arguments=as_text(arguments))


class ScriptedModel(Model):
    """Gives its replies in order, keeps its `requests`, and fails when it runs out.

    A reply is a `Plan`, a `Verdict`, text, tool calls, a whole `Reply`, any other value to send as JSON, an exception
    to raise, or a function from the request to one of these. A function in place of the list answers every request.
    """

    name = "scripted"

    def __init__(self, replies: Iterable[Any] | Callable[[Request], Any]) -> None:
        self._always = replies if callable(replies) else None
        self.replies = deque(() if callable(replies) else replies)
        self.requests: list[Request] = []

    async def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        self.requests.append(request)
        if not self._always and not self.replies:
            raise ProviderError(f"ScriptedModel ran out of replies at request {len(self.requests)} ({request.role})")
        scripted = self._always or self.replies.popleft()
        reply = _as_reply(scripted(request) if callable(scripted) else scripted, request)
        if reply.text:
            yield Delta(reply.text)
        yield reply


def _as_reply(scripted: Any, request: Request) -> Reply:
    if isinstance(scripted, BaseException):
        raise scripted
    if isinstance(scripted, Reply):
        return scripted
    items = scripted if isinstance(scripted, list | tuple) else [scripted]
    calls = tuple(item for item in items if isinstance(item, ToolCall))
    text = "" if calls else as_text(scripted)
    sent = sum(len(message.content) for message in request.messages)
    usage = Usage(input_tokens=sent // 4, output_tokens=len(text) // 4, cost=0.0)  # about four characters a token
    return Reply(text=text, tool_calls=calls, usage=usage)
