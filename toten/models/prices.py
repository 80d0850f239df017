"""What a request costs, by the user's own price or by the list that ships in genai-prices."""

import asyncio
import os
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache
from typing import Any

from toten.errors import UsageError


@dataclass(frozen=True)
class Tokens:
    """A server's counts for one request. Cached and written tokens are part of the input."""

    input: int
    output: int
    cached: int = 0
    written: int = 0


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens. Cached input costs as much as other input, unless `cached` is given."""

    input: float
    output: float
    cached: float | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(each, int | float) and each >= 0 for each in (self.input, self.output, self.cached or 0)):
            raise UsageError(f"A price is in dollars for a million tokens, zero or more, not {self!r}")

    def cost(self, tokens: Tokens) -> float:
        saved = 0 if self.cached is None else tokens.cached * (self.input - self.cached)
        return (tokens.input * self.input - saved + tokens.output * self.output) / 1e6


def load_soon() -> None:
    """Load the list once the request that is being made has gone."""
    if not load.cache_info().currsize:
        asyncio.get_running_loop().call_soon(load)


@cache
def load() -> Future[Any]:
    """The list. It takes a few tenths of a second to load, which a thread spends while the first request is away."""
    loading: Future[Any] = Future()
    loading.set_running_or_notify_cancel()  # so that a cancelled run cannot cancel it for the others

    def work() -> None:
        try:
            from genai_prices.data_snapshot import get_snapshot

            loading.set_result(get_snapshot())
        except Exception as error:
            loading.set_exception(error)

    threading.Thread(target=work, name="toten-prices", daemon=True).start()
    return loading


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=load.cache_clear)  # A child has no thread to finish the loading.


def is_listed(provider: str, model: str) -> bool:
    return _cost(provider, model, Tokens(1, 1)) is not None


async def listed_cost(provider: str, names: list[str], tokens: Tokens) -> float | None:
    """The cost under the first of a model's names that the list has."""
    if not load().done():
        await asyncio.wrap_future(load())
    return next((cost for name in names if (cost := _cost(provider, name, tokens)) is not None), None)


def _cost(provider: str, model: str, tokens: Tokens) -> float | None:
    prices = load().result()
    from genai_prices import Usage

    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.written,
    )
    try:
        calculated = prices.calc(
            usage, model.removeprefix("google/") if provider == "google" else model, provider, None, None
        )
    except (LookupError, ValueError):  # not listed, or counts that contradict each other
        return None
    has_price = any(price is not None for price in vars(calculated.model_price).values())
    return float(calculated.total_price) if has_price else None
