"""A reply in OpenAI's chat protocol, read whole or chunk by chunk."""

from collections.abc import Iterator, Mapping
from typing import Any

from toten.messages import Reply
from toten.models.failures import Embedded
from toten.models.model import Delta
from toten.models.prices import Tokens
from toten.models.wire.calls import Calls
from toten.models.wire.chat import Json, text_field
from toten.types import Usage

_OPEN, _CLOSE = "<think>", "</think>"
_BEYOND_BELIEF = 2**53


class Reader:
    """Takes what a server sends, and yields it as deltas. `complete` turns true once the reply has ended."""

    def __init__(self) -> None:
        self.complete = False
        self.model: str | None = None
        self.opaque: Json = {}
        self._said: dict[str, list[str]] = {"text": [], "reasoning": []}
        self._reasoning_field: str | None = None
        self._tags = _ThinkTags()
        self._refusal = self._finish = ""
        self._calls = Calls()
        self._usage: Json = {}

    def whole(self, body: Json) -> list[Delta]:
        """Read a reply that was not streamed."""
        if not body.get("choices") and not body.get("error"):
            raise Embedded(body.get("message") or body.get("detail") or "the reply has no choices")
        deltas = self._read(body, "message")
        self.complete = True
        return deltas

    def chunk(self, body: Json) -> list[Delta]:
        """Read one event of a stream."""
        return self._read(body, "delta")

    def _read(self, body: Json, holder: str) -> list[Delta]:
        choice = (body.get("choices") or [{}])[0]
        finish = choice.get("finish_reason")
        if (error := body.get("error") or choice.get("error")) or finish in ("error", "insufficient_system_resource"):
            raise Embedded(error or "the reply ended in an error")
        self.model = text_field(body, "model") or self.model
        usage = body.get("usage") or (body.get("x_groq") or {}).get("usage")
        self._usage = usage if usage and isinstance(usage, dict) else self._usage
        deltas = [delta for delta in self._message(choice.get(holder) or {}, holder == "message") if delta.text]
        for delta in deltas:
            self._said[delta.kind].append(delta.text)
        if finish:
            self._finish, self.complete = finish, True
        return deltas

    def _message(self, message: Json, whole: bool) -> Iterator[Delta]:
        for field in ("reasoning_content", "reasoning"):
            if isinstance(thought := message.get(field), str):
                self._reasoning_field = self._reasoning_field or field
                if field == self._reasoning_field:  # Some servers send both, with the same text.
                    yield Delta(thought, "reasoning")
        if details := message.get("reasoning_details"):
            _merge_details(self.opaque.setdefault("reasoning_details", []), details)
        if extra := message.get("extra_content"):
            self.opaque["extra_content"] = extra
        content = message.get("content") or ()
        for part in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            if part.get("type") == "text":
                yield from self._tags.split(text_field(part, "text"))
            elif part.get("type") == "thinking":
                inner = part.get("thinking") or ""
                yield Delta(inner if isinstance(inner, str) else "".join(p.get("text", "") for p in inner), "reasoning")
        self._refusal += message.get("refusal") or ""
        for fragment in message.get("tool_calls") or ():
            self._calls.add(fragment, whole=whole, finished=self.complete)

    def reply(self, names: Mapping[str, str]) -> tuple[Reply, Tokens | None]:
        """The reply, and its counts for pricing. `names` gives each tool's real name under its name on the wire."""
        rest = self._tags.rest()
        self._said[rest.kind].append(rest.text)
        reasoning, calls = "".join(self._said["reasoning"]), self._calls.finish(names)
        if self._reasoning_field:
            self.opaque[self._reasoning_field] = reasoning
        filtered = "The provider's content filter stopped the reply." if self._finish == "content_filter" else None
        usage, tokens = _usage(self._usage)
        reply = Reply(
            text="".join(self._said["text"]),
            reasoning=reasoning,
            tool_calls=calls,
            refusal=self._refusal or filtered,
            truncated=self._finish in ("length", "model_length"),
            usage=usage,
            model=self.model,
            opaque=self.opaque or None,
        )
        return reply, tokens


class _ThinkTags:
    """Tells a leading `<think>` block from the text after it, wherever chunks cut the tags."""

    def __init__(self) -> None:
        self._state = "start"
        self._held = ""

    def split(self, text: str) -> Iterator[Delta]:
        text, self._held = self._held + text, ""
        if self._state == "start":
            if _OPEN.startswith(opening := text.lstrip()):
                self._held = text
                return
            self._state, text = ("inside", opening[len(_OPEN) :]) if opening.startswith(_OPEN) else ("text", text)
        if self._state == "inside":
            thought, closed, text = text.partition(_CLOSE)
            if closed:
                self._state = "after"
            elif (cut := thought.rfind("<")) >= 0 and _CLOSE.startswith(thought[cut:]):
                thought, self._held = thought[:cut], thought[cut:]
            yield Delta(thought, "reasoning")
        if self._state == "after" and (text := text.lstrip()):
            self._state = "text"
        yield Delta(text)

    def rest(self) -> Delta:
        return Delta(self._held, "reasoning" if self._state == "inside" else "text")


def _merge_details(kept: list[Json], arrived: list[Json]) -> None:
    """Join the pieces of each streamed reasoning block, since its signature covers the whole."""
    for detail in arrived:
        last = kept[-1] if kept else {}
        field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if field and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index")):
            joined = (last.get(field) or "") + (detail.get(field) or "")
            last.update({key: value for key, value in detail.items() if value} | {field: joined})
        else:
            kept.append(detail)


def _usage(given: Json) -> tuple[Usage, Tokens | None]:
    sent, received = _count(given, "prompt_tokens"), _count(given, "completion_tokens")
    details, cost = given.get("prompt_tokens_details"), given.get("cost")
    cached = _count(details, "cached_tokens")
    cached = _count(given, "prompt_cache_hit_tokens") if cached is None else cached
    reasoning = _count(given.get("completion_tokens_details"), "reasoning_tokens")
    tokens = None
    if sent and received is not None:
        # Gemini leaves thinking out of the completion's count, though not out of the total or the bill.
        if (unlisted := (_count(given, "total_tokens") or 0) - sent - received) > 0:
            received, reasoning = received + unlisted, reasoning or unlisted
        tokens = Tokens(sent, received, cached or 0, _count(details, "cache_write_tokens") or 0)
    elif sent == 0 and not received:
        sent = received = None  # No request is empty: these zeros stand for counts that were not kept.
    usage = Usage(
        input_tokens=sent,
        output_tokens=received,
        cached_tokens=cached,
        reasoning_tokens=reasoning,
        cost=cost if isinstance(cost, int | float) and 0 <= cost < _BEYOND_BELIEF else None,
    )
    return usage, tokens


def _count(holder: Any, name: str) -> int | None:
    count = holder.get(name) if isinstance(holder, dict) else None
    return count if type(count) is int and 0 <= count < _BEYOND_BELIEF else None
