"""What a server's error means: try again, ask in another way, or tell the caller."""

import re
import time
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from toten.errors import ProviderError
from toten.trace.values import as_text

_QUOTED_CHARS = 600
_BILLING = re.compile(
    r"insufficient_quota|credit.balance|(usage|spend)_limit_(exceeded|reached)|budget_exceeded"
    r"|specified (api |workspace api )?usage limits|perday"
)
_BAD_KEY = re.compile(r"invalid_api_key|authentication_error|api key not valid|api_key_invalid|valid api key")
_OVERFLOW = re.compile(
    r"context_length_exceeded|maximum context length|exceeds? the (available |model's )?context"
    r"|(prompt|input) is too long|input token count.{0,40}exceeds|reduce the length|exceed_context_size"
    r"|greater than the context length|context.?window.?exceeded|longer than the maximum model length"
)
_BAD_SAMPLE = re.compile(r"tool_use_failed|json_validate_failed")
UNSUPPORTED = re.compile(
    r"unsupported|not (yet |currently )?support|only support|n't support|no endpoints found that|not permitted"
    r"|not allowed|unknown (field|param|name|arg)|unrecognized|unexpected (key|field)|extra_forbidden|deprecated"
)
_STATUS_OF_KIND = {"rate_limit": 429, "slow_down": 429, "invalid_": 400, "not_found": 404}


class ContextOverflowError(ProviderError):
    """The request does not fit the model's context."""


class AccessError(ProviderError):
    """Every request would fail alike: the key is wrong, the credit is spent, or there is no such model."""


class Rejected(ProviderError):
    """The server will not take the request as it is. `said` is its whole error, in lower case."""

    said = ""


class Transient(ProviderError):
    """The same request may work later."""

    retry_after: float | None = None
    throttled = False
    """Whether the server wants fewer requests, from every run."""
    unreached = False
    """Whether the server has never answered, so that its address is more likely wrong than it is busy."""


def failure(server: str, status: int, body: Any, headers: Mapping[str, str] | None = None) -> ProviderError:
    """The error for an HTTP status and its body, which is JSON or text."""
    body = _without_echoes(body)
    said, headers = to_json(body).decode().lower(), headers or {}
    quoted = f"{server} answered {status}: {_message(body)[:_QUOTED_CHARS].rstrip('. ')}."
    retry_after = _retry_after(headers)
    if _BILLING.search(said) or (status == 402 and retry_after is None):
        return AccessError(f"{quoted} This is a matter of billing; add credit or raise the quota.")
    if status in (401, 403) or _BAD_KEY.search(said):
        return AccessError(f"{quoted} Check the API key, and that it may use this model.")
    if status == 413 or (status != 429 and _OVERFLOW.search(said)):
        return ContextOverflowError(f"{quoted} Send less, or use a model with a larger context.")
    # Some servers answer 404 or 500 to a feature that they lack.
    lacking = status in (404, 500, 501) and UNSUPPORTED.search(said)
    passing = status in (402, 408, 409, 429) or status >= 500 or _BAD_SAMPLE.search(said)
    if passing and not lacking and headers.get("x-should-retry") != "false":
        transient = Transient(quoted)
        transient.retry_after, transient.throttled = retry_after, status == 429 or retry_after is not None
        return transient
    if status == 404 and not lacking:
        return AccessError(f"{quoted} Check the model's name, and the base URL, which often ends in /v1.")
    rejected = Rejected(quoted)
    rejected.said = said
    return rejected


class Embedded(Exception):
    """An error inside a reply that began with HTTP 200."""

    def __init__(self, error: Any) -> None:
        self.error = error
        fields = error if isinstance(error, dict) else {}
        code, kind = str(fields.get("code")), f"{fields.get('type')} {fields.get('code')}"
        by_kind = next((status for word, status in _STATUS_OF_KIND.items() if word in kind), 500)
        self.status = int(code) if re.fullmatch(r"[45]\d\d", code) else by_kind


def _without_echoes(body: Any) -> Any:
    """Errors quote the request or the model's text, whose words must not decide what the error means."""
    if isinstance(body, dict):
        return {key: _without_echoes(part) for key, part in body.items() if key not in ("input", "failed_generation")}
    return list(map(_without_echoes, body)) if isinstance(body, list) else body


def _message(body: Any) -> str:
    while isinstance(body, dict | list) and body:
        inner = body[0] if isinstance(body, list) else body.get("error") or body.get("message") or body.get("detail")
        if not inner:
            break
        body = inner
    return " ".join(as_text(body).split()) or "(no message)"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    from email.utils import parsedate_to_datetime  # slow to import

    try:
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0.0)
    except ValueError:
        return None
