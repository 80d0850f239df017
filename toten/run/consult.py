"""Every model call of a run: metered, recorded, and asked again when the reply cannot be used."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from toten.errors import ProviderError
from toten.messages import Message, Reply, Role
from toten.models.failures import ContextOverflowError
from toten.models.model import Delta, Model, Request
from toten.models.structured import Form
from toten.run.conversation import abridged
from toten.run.hooks import before_model
from toten.run.run import Run
from toten.run.stops import Stopped
from toten.trace import events as ev
from toten.types import Status

T = TypeVar("T")

TRIES = 3
_SHRINKS = 3
_ECHOED_CHARS = 20_000

Compose = Callable[[int], Sequence[Message]]
"""Writes a request's messages, given the characters that previews may take."""


class Unusable(Exception):
    """No reply could be used, even after the model was told why."""


async def obtain(
    run: Run,
    address: str,
    role: Role,
    model: Model,
    compose: Compose,
    form: Form[T],
    *,
    tries: int = TRIES,
    options: Mapping[str, Any] | None = None,
) -> T:
    """A value in the given form. A reply that does not read is sent back, with the complaint, within `tries`.

    A request that overflows the model's context is written again with a quarter of the room.
    """
    room, attempt, shrinks = model.profile.preview_chars, 0, 0
    opening = tuple(compose(room))
    rejected: list[tuple[str, str]] = []
    while attempt < tries:
        request = Request(
            role,
            (*opening, *_re_asks(rejected, _ECHOED_CHARS >> 2 * shrinks)),
            run.state.correlation_id,
            schema=form.schema,
            grammar=form.grammar if model.profile.takes_grammar else None,
            wants_deltas=bool(run.journal.listeners),
            options=options,
        )
        try:
            reply = await consult(run, f"{address}/{attempt}", model, request)
        except ContextOverflowError:
            shrinks += 1
            opening = tuple(compose(room >> 2 * shrinks))
            shorter = (*opening, *_re_asks(rejected, _ECHOED_CHARS >> 2 * shrinks))
            if shrinks > _SHRINKS or _size(shorter) >= _size(request.messages):
                raise
            continue
        try:
            if reply.truncated:
                raise ValueError("The reply was cut off at the length limit. Write a shorter one.")
            return form.read(reply.text)
        except ValueError as error:
            rejected.append((reply.text, str(error)))
        attempt += 1
    raise Unusable(rejected[-1][1])


def _re_asks(rejected: list[tuple[str, str]], room: int) -> Iterator[Message]:
    for text, complaint in rejected:
        yield Message(role="assistant", content=text[:room] or "(nothing)")
        yield Message(role="user", content=complaint)


def _size(messages: Sequence[Message]) -> int:
    return sum(len(message.content) for message in messages)


async def consult(run: Run, address: str, model: Model, request: Request) -> Reply:
    """One reply, from the record if it is there. A refusal ends the run."""
    replied = await run.journal.once(ev.ModelReplied, address, lambda: _request(run, address, model, request))
    if replied.reply.refusal:
        raise Stopped(Status.REFUSED, f"The model refused: {replied.reply.refusal}")
    return replied.reply


async def _request(run: Run, address: str, model: Model, request: Request) -> ev.ModelReplied:
    run.meter.start_model_call()
    if run.steering.said:
        request = replace(request, messages=run.steering.into(address, request.messages))
    if run.policy.at["before_model"]:
        request = await before_model(run, address, request)
    if run.meter.deadline is not None:
        request = replace(request, deadline=run.meter.deadline)
    _record_start(run, address, model, request)
    began, reply, has_spoken = time.perf_counter(), None, False
    async for part in model.stream(request):
        if isinstance(part, Reply):
            reply = part
        elif run.journal.listeners and (has_spoken or part.kind != "restart"):
            run.journal.record(_live_event(address, request.role, part))
            has_spoken = has_spoken if part.kind == "progress" else part.kind != "restart"
    if reply is None:
        raise ProviderError(f"{model!r} ended its stream without a Reply")
    run.meter.spend(reply.usage)
    seconds = time.perf_counter() - began
    return ev.ModelReplied(address=address, role=request.role, model=model.name, reply=reply, seconds=seconds)


def _record_start(run: Run, address: str, model: Model, request: Request) -> None:
    follows, earlier = run.requests.get(request.role, (None, ()))
    messages, shared = abridged(request.messages, run.history), 0
    for old, new in zip(earlier, messages, strict=False):
        if old is not new and old != new:
            break
        shared += 1
    started = ev.ModelStarted(
        address=address,
        role=request.role,
        model=model.name,
        provider=model.provider,
        follows=follows if shared else None,
        shared=shared,
        messages=list(messages[shared:]),
    )
    run.requests[request.role] = (run.journal.record(started).sequence, messages)


def _live_event(address: str, role: Role, delta: Delta) -> ev.LiveEvent:
    if delta.kind == "progress":
        return ev.Progress(address=address, message=delta.text)
    if delta.kind == "restart":
        return ev.ReplyWithdrawn(address=address, reason=delta.text)
    kind = ev.TextDelta if delta.kind == "text" else ev.ReasoningDelta
    return kind(address=address, role=role, text=delta.text)
