"""Any server that speaks OpenAI's chat protocol."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic_core import from_json, to_json

from toten.errors import ProviderError, UsageError
from toten.messages import Reply
from toten.models.model import Delta, Model, Request
from toten.types import Usage

if TYPE_CHECKING:
    from openai import AsyncOpenAI

OPENAI_URL = "https://api.openai.com/v1"
_ATTEMPTS = 3


class OpenAIModel(Model):
    """A model on OpenAI or, with `base_url`, on any compatible server. `options` go into every request's body."""

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        if base_url is None and not (api_key := api_key or os.environ.get("OPENAI_API_KEY")):
            raise UsageError("OpenAI needs a key: set OPENAI_API_KEY")
        self.name = name
        self.base_url = base_url or OPENAI_URL
        self._api_key = api_key or "none"
        self._options = options or {}
        self._clients: dict[asyncio.AbstractEventLoop, tuple[AsyncOpenAI, object]] = {}

    async def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        import openai
        import tenacity

        client = await self._client()
        transient = (openai.APIConnectionError, openai.RateLimitError, openai.InternalServerError)
        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(transient),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=tenacity.wait_random_exponential(0.5),
            reraise=True,
        )
        headers = {"X-Correlation-ID": quote(request.correlation_id)}
        try:
            body: bytes = await retrying(
                client.post,
                "/chat/completions",
                cast_to=bytes,
                content=to_json(self._body(request)),
                options={"headers": headers},
            )
        except openai.APIConnectionError as error:
            raise ProviderError(f"Cannot reach {self.base_url}; check that the server is running") from error
        except openai.APIError as error:
            raise ProviderError(f"{self.base_url} refused the request: {error.message}") from error
        yield _reply(from_json(body))

    def _body(self, request: Request) -> dict[str, Any]:
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        body = {"model": self.name, "messages": messages, **self._options, **(request.options or {})}
        if request.grammar:
            body["grammar"] = request.grammar
        elif request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": vars(request.schema)}
        return body

    async def _client(self) -> "AsyncOpenAI":
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            # An event loop closes its async generators as it shuts down, and this one closes the client.
            keeper = self._keep_client(loop)
            self._clients[loop] = (await anext(keeper), keeper)
        return self._clients[loop][0]

    async def _keep_client(self, loop: asyncio.AbstractEventLoop) -> "AsyncGenerator[AsyncOpenAI]":
        import openai

        client = openai.AsyncOpenAI(
            base_url=self.base_url, api_key=self._api_key, max_retries=0, http_client=openai.DefaultAioHttpClient()
        )
        try:
            yield client
        finally:
            self._clients.pop(loop, None)
            await client.close()


def _reply(body: dict[str, Any]) -> Reply:
    choice, usage = body["choices"][0], body.get("usage") or {}
    message, finish = choice["message"], choice.get("finish_reason")
    filtered = "The provider's content filter stopped the reply." if finish == "content_filter" else None
    return Reply(
        text=message.get("content") or "",
        refusal=message.get("refusal") or filtered,
        truncated=finish == "length",
        usage=Usage(input_tokens=usage.get("prompt_tokens"), output_tokens=usage.get("completion_tokens")),
    )
