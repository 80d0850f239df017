"""Any server that speaks one of OpenAI's protocols."""

import os
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from toten.errors import UsageError
from toten.messages import Reply
from toten.models import prices
from toten.models.failures import UNSUPPORTED, Rejected, Transient
from toten.models.model import Delta, Model, Request
from toten.models.modes import Ladder, ask_in
from toten.models.prices import Price, Tokens
from toten.models.profiles import Profile
from toten.models.providers import MODES, REASONING_FIELDS, UNKNOWN, Mode, Provider, provider_at, provider_named
from toten.models.quirks import Quirks
from toten.models.retries import Pace, Parts, Retries, retried
from toten.models.thinking import LEVELS, Level, Thinking, checked, effort
from toten.models.wire import chat, responses
from toten.models.wire.connection import Connection, Key, Silent
from toten.models.wire.reader import Reader
from toten.trace.logs import log_warning

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_RETRIES = Retries()
_ABOUT_FILES = re.compile(r"image|\bvision|multi-?modal|pdf|\bfile")


class OpenAIModel(Model):
    """A model of a `provider` (OpenAI by default), on the server at `base_url`, or behind the user's own `client`.

    A key is read from the environment only for the provider's own address. `options` go into every request's body,
    `mode` fixes the way to ask for structured replies, and `timeout` is the longest silence, in seconds.
    """

    def __init__(
        self,
        name: str,
        *,
        provider: str | None = None,
        base_url: str | None = None,
        api_key: Key | None = None,
        client: "AsyncOpenAI | None" = None,
        headers: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
        mode: Mode | None = None,
        native_tools: bool | None = None,
        context_tokens: int | None = None,
        profile: Profile | None = None,
        thinking: Thinking | None = None,
        thinking_budgets: Mapping[Level, int] | None = None,
        echo_reasoning: bool = True,
        stream: bool | None = None,
        timeout: float = 600,
        retries: Retries = _RETRIES,
        requests_per_minute: float | None = None,
        price: Price | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise UsageError(f"A model needs its name, as its server knows it, not {name!r}")
        if mode not in (*MODES, None):
            raise UsageError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
        if client is not None:
            if base_url or api_key or not hasattr(client, "__aenter__"):
                raise UsageError("client must be an AsyncOpenAI, which has its own base URL and key")
            base_url = str(client.base_url)
        self.provider = provider or ("openai" if base_url is None else provider_at(base_url))
        self._row = row = provider_named(self.provider) if self.provider else UNKNOWN
        if base_url is None or (not client and row.needs_key and base_url.rstrip("/") == row.url):
            base_url = base_url or row.base_url()
            api_key, headers = _from_environment(row, api_key, headers)
        self._connection = Connection(base_url, api_key, headers or {}, timeout, client)
        self.name = name
        self.base_url = self._connection.address
        self.options = _json(options or {})
        self.profile = _fitted(profile or row.profile, native_tools, context_tokens)
        self.thinking = None if thinking is None else checked(thinking)
        self.thinking_budgets = _budgets(thinking_budgets or {})
        self.retries = retries
        self.price = price
        self._pace = Pace(requests_per_minute)
        self._ladder = Ladder([mode] if mode else row.modes)
        self._quirks = Quirks()
        self._stream = stream
        self._is_slow = self.provider is not None
        """Whether a reply may take long. One that is streamed cannot time out while its tokens flow."""
        if not echo_reasoning:
            self._stop_echoing()

    @property
    def settings(self) -> dict[str, Any]:
        names = ("provider", "base_url", "options", "thinking", "thinking_budgets")
        return {name: getattr(self, name) for name in names} | {"modes": list(self._ladder.modes)}

    def has_price(self) -> bool:
        return self.price is not None or bool(self._row.prices and prices.is_listed(self._row.prices, self.name))

    def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        return retried(lambda: self._attempt(request), request, self.retries, self._pace)

    def mode_for(self, request: Request) -> Mode | None:
        """How the request's schema would be asked for now."""
        # A server that is given both tools and a schema enforces the schema, and then no tool can be called.
        if request.schema is None or request.tools or request.grammar:
            return None
        return self._ladder.mode(request.schema)

    async def _attempt(self, request: Request) -> Parts:
        """One reply. A request that the server rejects is sent again for as long as there is another way to put it."""
        while True:
            if held := self._pace.held:
                yield self._waiting(request, held)
            if held or self._pace.interval:
                await self._pace.turn()
            row, mode = self._row, self.mode_for(request)
            body = self._body(request, mode)
            path, reader = "/chat/completions", Reader()
            if row.api == "responses":
                path, reader = "/responses", responses.ResponsesReader()
            if row.prices and not self.price:
                prices.load_soon()
            try:
                async with aclosing(self._connection.exchange(path, body, reader, request.correlation_id)) as deltas:
                    async for delta in deltas:
                        if request.wants_deltas:
                            yield delta
                break
            except Silent:
                self._is_slow = True
                raise
            except Rejected as rejected:
                if row is self._row and not self._adapt(request, mode, body, rejected):
                    raise
                yield Delta(str(rejected), "restart")
        yield await self._reply(request, mode, reader)

    def _waiting(self, request: Request, held: float) -> Delta:
        """News of a wait that the server has asked for, unless the request cannot sit it out."""
        busy = Transient(f"{self.base_url} is limiting requests.")
        if request.once:
            busy.retry_after = held
            raise busy
        self.retries.allow(held, request, str(busy))
        return Delta(f"waiting {held:.1f} s: {busy}", "progress")

    def _body(self, request: Request, mode: Mode | None) -> chat.Json:
        row, messages = self._row, request.messages
        body: chat.Json = {"model": self.name, **row.body}
        if request.tools:
            body["tools"] = chat.tools(request.tools)
        elif request.grammar:
            body["grammar"] = request.grammar
        elif mode and request.schema:
            messages, fields = ask_in(mode, request.schema, messages)
            body.update(fields)
        if row.api == "responses":
            row = replace(row, echoes=responses.ECHOES)
        body["messages"] = chat.messages(messages, row, "tools" in body)
        thinking = self.thinking if request.thinking is None else request.thinking
        if thinking is not None:
            body.update(row.dialect(effort(thinking, self.thinking_budgets)))
        helps = request.wants_deltas or self._is_slow or thinking not in (None, "off", 0)
        wanted = helps if self._stream is None else self._stream
        if wanted and (row.streams_schemas or "response_format" not in body):
            body.update(stream=True, stream_options={"include_usage": True})
        body.update(self.options)
        body.update(request.options or ())
        if "tools" not in body:
            body.update(tool_choice=None, parallel_tool_calls=None)
        renamed = ((row.renames.get(key, key), value) for key, value in body.items() if value is not None)
        body = {key: value for key, value in renamed if key}
        return self._quirks.mend(responses.body(body) if row.api == "responses" else body)

    def _adapt(self, request: Request, mode: Mode | None, body: chat.Json, rejected: Rejected) -> bool:
        """Learn from a rejection, and say whether the request will now be different."""
        said, change = rejected.said, None
        files = {file.name: None for message in request.messages for file in message.files}
        echoed = {key for message in body.get("messages", ()) for key in message if key in REASONING_FIELDS}
        if "v1/responses" in said and self._row.api == "chat":
            self._row = replace(self._row, api="responses")
            change = "needs the Responses API, which is used from now on"
        elif UNSUPPORTED.search(said) and any(key in said for key in echoed):
            self._stop_echoing()
            change = "does not take its reasoning back, so that is left out"
        if change := change or self._quirks.learn(body, said):
            log_warning(f"The model {self.name} {change}", request.correlation_id)
            return True
        if files and _ABOUT_FILES.search(said):
            raise chat.UnsupportedFileError(f"The model {self.name} cannot take {', '.join(files)}. {rejected}")
        if request.tools and "tool" in said:
            cure = (
                "If it has no native tool calling, set native_tools=False, or `toten config --tool-calling prompted`."
            )
            raise Rejected(f"{rejected} {cure}") from None
        return bool(mode and request.schema and self._ladder.rejected(mode, request.schema, said))

    def _stop_echoing(self) -> None:
        echoes = tuple(each for each in self._row.echoes if each not in REASONING_FIELDS)
        self._row = replace(self._row, echoes=echoes, with_tools={})

    async def _reply(self, request: Request, mode: Mode | None, reader: Reader) -> Reply:
        reply, tokens = reader.reply({chat.legal_name(each.name): each.name for each in request.tools})
        if mode == "tools" and reply.tool_calls:
            reply.text, reply.tool_calls = reply.tool_calls[0].arguments, ()
        if mode and request.schema and not (reply.truncated or reply.refusal):
            self._ladder.answered(mode, request.schema, reply.text)
        if reply.reasoning or reply.usage.reasoning_tokens:
            self._is_slow = True
        if tokens and (self.price or self._row.prices):
            reply.usage = reply.usage.model_copy(update={"cost": await self._cost(reply, tokens)})
        return reply

    async def _cost(self, reply: Reply, tokens: Tokens) -> float | None:
        if self.price:
            return self.price.cost(tokens)
        if reply.usage.cost is not None or not self._row.prices:
            return reply.usage.cost
        return await prices.listed_cost(self._row.prices, [reply.model or self.name, self.name], tokens)


def _from_environment(
    row: Provider, key: Key | None, headers: Mapping[str, str] | None
) -> tuple[Key | None, Mapping[str, str]]:
    key = os.environ.get(row.key_variable, "").strip() if key is None else key
    if not key and row.needs_key:
        raise UsageError(f"This provider needs a key: set {row.key_variable}")
    found = {header: value for header, variable in row.headers.items() if (value := os.environ.get(variable))}
    return key, {**found, **(headers or {})}


def _json(options: Mapping[str, Any]) -> chat.Json:
    try:
        return dict(to_jsonable_python(dict(options)))
    except (PydanticSerializationError, TypeError, ValueError) as error:
        raise UsageError(f"options must be a mapping of JSON values: {error}") from None


def _fitted(profile: Profile, native_tools: bool | None, context_tokens: int | None) -> Profile:
    if native_tools is not None:
        profile = replace(profile, native_tools=native_tools)
    if context_tokens is not None:
        if not isinstance(context_tokens, int) or context_tokens < 1:
            raise UsageError(f"context_tokens must be a whole number above zero, not {context_tokens!r}")
        room = min(context_tokens, Profile.preview_chars)  # A character for each token is a quarter of the context.
        profile = replace(profile, context_tokens=context_tokens, preview_chars=room)
    return profile


def _budgets(given: Mapping[Level, int]) -> dict[Level, int]:
    if not all(level in LEVELS and type(tokens) is int and tokens >= 0 for level, tokens in given.items()):
        raise UsageError(f"thinking_budgets maps levels ({', '.join(LEVELS)}) to numbers of tokens, not {given!r}")
    return dict(given)
