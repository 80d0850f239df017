"""The one gate for tool calls: screen the call, record its start, make it, record its result."""

import asyncio
import time
from collections.abc import AsyncIterable, Awaitable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from toten.errors import TotenError, TraceError, describe
from toten.run.context import RunContext
from toten.run.hooks import HookFailed
from toten.run.marks import is_trusted
from toten.run.pace import Pace
from toten.run.relay import home
from toten.run.run import Run
from toten.run.runtime import Unavailable
from toten.run.stops import Stopped
from toten.tools.effects import Effect, Effects, Repeated
from toten.tools.screening import Proposal, Refused
from toten.tools.tool import Tool
from toten.trace.events import CallFinished, CallStarted, Outcome
from toten.trace.preview import preview
from toten.trace.state import Call, merged
from toten.trace.values import NOTHING, Captured, capture, rebuild
from toten.types import Pending


class CallFailed(Exception):
    """An observation for the model: the call was refused, or the tool raised."""


@dataclass(frozen=True)
class Lost:
    """In place of a value that the record could not keep exactly. Using it pauses the run."""

    pending: Pending


_Ending = tuple[CallFinished, Captured]
_STILL_TO_COME = (Awaitable, AsyncIterable)


class Gate:
    """Serves one run. A call that the record already holds is answered from it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.effects = run.effects = Effects(run.parent.effects if run.parent else None)
        self._open_step: str | None = None
        self._pace = Pace()

    async def call(
        self, address: str, tool: Tool, arguments: Mapping[str, Any], sources: frozenset[str], again: bool = False
    ) -> Captured:
        """The call's result. Raises `CallFailed` or `Repeated` for the model, or `Paused` for a person.

        It must be awaited within `relay`.
        """
        has_effects = not tool.read_only
        if self._pace.is_due(has_effects or tool.is_quick) or (has_effects and self.run.journal.listeners):
            await self._pace.give_way()
        is_errand = self._pace.is_alone and tool.is_quick
        stays_away = is_errand and not _needs_loop_thread(self.run, tool)
        if not stays_away:
            await home()
        # The model of an open step has read whatever that step has seen, whether or not this call uses it.
        ordered = sorted(sources)
        read = [*ordered, self._open_step] if self._open_step else ordered
        marked = self.run.marks.on_call(self.run.iteration, read)
        proposal = Proposal(self.run, address, tool, dict(arguments), capture(arguments).json, marked)
        call = _Call(proposal, ordered, is_errand, stays_away)
        if tool.is_engines and has_effects:
            finished, result = await self._open(call)
        elif tool.repeatable:
            finished, result = call.recall() or await call.make(in_doubt=False)
        else:
            finished, result = await self._effect(call, again)
        if finished.error is not None:
            raise CallFailed(finished.error)
        if result.recipe and not finished.reused_from:
            self.run.files += result.recipe.files
        return result

    async def _effect(self, call: "_Call", again: bool) -> _Ending:
        effect = Effect(call.tool, call.proposal.written, call.address)
        try:
            earlier = self.effects.admit(effect, again)
        except Repeated as repeated:
            self.run.journal.note(call.ending("refused", error=str(repeated)))
            raise
        if earlier:
            reused = call.ending("ok", earlier.result, error=earlier.error, reused_from=earlier.address)
            return self.run.journal.note(reused), earlier.result
        finished, result = call.recall() or await call.make(self.effects.is_in_doubt(effect))
        effect.result, effect.error, effect.made_with = result, finished.error, finished.arguments
        if call.tool.is_subagent:
            self.effects.delegated(_effects_in(call.record().within), counts=finished.outcome != "ok")
        if finished.outcome == "unknown":
            self.effects.timed_out(effect)
        elif finished.outcome == "ok":
            self.effects.settle(effect)
            if not self._open_step:
                self.effects.succeeded(effect)
        return finished, result

    async def _open(self, call: "_Call") -> _Ending:
        """An open step. Its effects are learnt from the record, since a resume does not enter a finished one."""
        outer, self._open_step = self._open_step, self._open_step or call.address
        try:
            ending = call.recall() or await call.make(in_doubt=False)
        finally:
            self._open_step = outer
        with suppress(Repeated):  # the step itself has reported it
            self.effects.end_opening()
        self.effects.delegated(_effects_in(call.record().within), counts=True)
        return ending


def _needs_loop_thread(run: Run, tool: Tool) -> bool:
    """Whether code around a call may count on its thread: the user's may, and that of tenacity does."""
    return bool(run.policy.hooks or tool.retries) or tool.calls_back or run.journal.calls_back


def _effects_in(calls: Iterable[Call]) -> Iterator[Call]:
    for call in calls:
        if call.subagent:
            yield from _effects_in(call.subagent.calls)
        elif not call.repeatable and not call.reused and call.outcome in ("ok", "unknown"):
            yield call


class _Call:
    def __init__(self, proposal: Proposal, sources: list[str], is_errand: bool, stays_away: bool) -> None:
        self.proposal, self.sources = proposal, sources
        self._is_errand, self._stays_away = is_errand, stays_away
        self.run, self.address, self.tool = proposal.run, proposal.address, proposal.tool
        self._context: RunContext | None = None

    def record(self) -> Call:
        return self.run.call_at(self.address)

    def recall(self) -> _Ending | None:
        """The recorded ending, unless there is none or the call must be made afresh."""
        finished = self.run.journal.find(CallFinished, self.address)
        if finished is None:
            return None
        written = finished.written if finished.edited else finished.arguments
        comparable = not {"arguments", "written"}.intersection(finished.redacted or ())
        if finished.tool != self.tool.name or (comparable and written != self.proposal.written):
            if self.tool.read_only:
                return None
            raise TraceError(
                f"Cannot resume: call {self.address} of {finished.tool} now has other arguments. "
                f"They were {preview(written, 300)}, and are {preview(self.proposal.written, 300)}"
            )
        if finished.recipe is None or finished.recipe.exact:
            data = rebuild(finished.result, finished.recipe, self.tool.declared)
            return finished, Captured(data, finished.result, finished.recipe)
        if self.tool.read_only or self.run.decisions.on(self.address):
            return None
        lost = self.proposal.pending(
            "lost_value", "ran, but its result could not be stored; give it with Result(value)"
        )
        return finished, Captured(Lost(lost), finished.result, finished.recipe)

    async def make(self, in_doubt: bool) -> _Ending:
        try:
            given = await self.proposal.screen(in_doubt)
        except Refused as refusal:
            return self._finish("refused", error=capture(str(refusal)).json)
        if given:
            return self._finish("ok", capture(given.value, self.tool.declared))
        return await (self._in_a_slot() if self.tool.read_only else self._execute())

    async def _in_a_slot(self) -> _Ending:
        """Only the event loop's thread can queue for a slot, or hand one on."""
        if (slots := self.run.slots).locked():
            await home()
        async with slots:
            try:
                return await self._execute()
            finally:
                if slots.locked():
                    await home()

    async def _execute(self) -> _Ending:
        if not (self.tool.runs_models and self.run.journal.find(CallStarted, self.address)):  # or it only carries on
            self.run.meter.start_tool_call()
        marked = self.proposal.untrusted
        spills = bool(marked) and not (self.tool.read_only or self.tool.runs_models)
        self.run.marks.add(self.run.journal.record(CallStarted(**self._description(marked), spills=spills)))
        began = time.perf_counter()
        try:
            result = await (self._with_retries() if self.tool.retries else self._once())
        except _NoResult as error:
            outcome: Outcome = "error" if self.tool.repeatable else "unknown"
            return self._finish(outcome, error=str(error), seconds=time.perf_counter() - began)
        except CallFailed as error:
            return self._finish("error", error=str(error), seconds=time.perf_counter() - began)
        seconds = time.perf_counter() - began
        if self.run.policy.at["after_call"] and not self.tool.is_engines:
            try:
                result = await self.proposal.review(result)
            except TotenError as failure:
                # The hook's own message may quote the very result that it was to hide.
                cause = type(failure.__cause__).__name__ if isinstance(failure, HookFailed) else failure
                withheld = f"{self.tool.name} ran, but its result is withheld: an after_call hook failed ({cause})."
                return self._finish("ok", error=withheld, seconds=seconds)
        return self._finish("ok", result, seconds=seconds, web=self.tool.web)

    async def _with_retries(self) -> Captured:
        import tenacity

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((CallFailed, _NoResult) if self.tool.repeatable else CallFailed),
            stop=tenacity.stop_after_attempt(self.tool.retries + 1),
            wait=tenacity.wait_random_exponential(0.1, max=10),
            reraise=True,
        )
        return await retrying(self._once)

    async def _once(self) -> Captured:
        seconds = self.tool.timeout or (None if self.tool.runs_models else self.run.limits.tool_timeout)
        deadline = None
        try:
            if self._is_errand:
                value = await self.tool.errand(self.proposal.valid)
                if not self._stays_away:
                    await home()
            else:
                value = self.tool.invoke(self.proposal.valid, self._own_context)
            if isinstance(value, _STILL_TO_COME):
                await home()
                async with asyncio.timeout(seconds) as deadline:
                    value = await value if isinstance(value, Awaitable) else value
                    value = [item async for item in value] if isinstance(value, AsyncIterable) else value
            return capture(value, self.tool.declared)
        except (Stopped, CallFailed):
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            await home()
            task = asyncio.current_task()
            if task and task.cancelling():
                raise asyncio.CancelledError from None
            if isinstance(error, TotenError if self.tool.runs_models else Unavailable):
                raise
            if deadline and deadline.expired():
                doubt = "" if self.tool.repeatable else "; whether it took effect is unknown"
                raise _NoResult(f"{self.tool.name} timed out after {seconds:g} s{doubt}") from None
            if isinstance(error, ConnectionResetError) and not self.tool.repeatable:
                raise _NoResult(f"{describe(error)}; whether it took effect is unknown") from None
            raise CallFailed(describe(error)) from error

    def _own_context(self) -> RunContext:
        self._context = self._context or RunContext(self.run, self.address)
        return self._context

    def _finish(self, outcome: Outcome, result: Captured = NOTHING, **details: Any) -> _Ending:
        finished = self.run.journal.record(self.ending(outcome, result, runtime=self.run.runtime_identity, **details))
        self.run.marks.add(finished)
        return finished, result

    def ending(self, outcome: Outcome, result: Captured = NOTHING, **details: Any) -> CallFinished:
        marked, tool, spilled = self.proposal.untrusted, self.tool, self.run.marks.spilled
        if outcome != "refused" and (spilled or tool.untrusted or tool.runs_models or self._context):
            marked = merged(self._origins(), marked, () if tool.runs_models else spilled)
        return CallFinished(
            **self._description(marked), outcome=outcome, result=result.json, recipe=result.recipe, **details
        )

    def _origins(self) -> list[str]:
        """Where the untrusted data in this call's result, or in its error, came from."""
        run, tool, trusted = self.run, self.tool, self.run.policy.trust.sources
        if tool.is_engines:
            return run.marks.on(self.address)
        if tool.name in trusted or tool.untrusted in trusted:
            return []
        if tool.is_subagent and not tool.untrusted:
            subagent = self.record().subagent if run.journal.find(CallStarted, self.address) else None
            return subagent.untrusted if subagent else []
        sources = list(self._context.sources) if self._context else []
        if tool.untrusted:
            url = self.proposal.json.get(tool.leaks) if isinstance(tool.leaks, str) else None
            sources.append(str(url or (tool.name if tool.untrusted is True else tool.untrusted)))
        call = f"call {run.place}{self.address} of run {run.root.state.run_id}"
        return [
            f"{'' if source == tool.name else f'{source[:300]} through '}{tool.name} ({call})"
            for source in sources
            if not is_trusted(source, trusted)
        ]

    def _description(self, untrusted: list[str]) -> dict[str, Any]:
        proposal = self.proposal
        return {
            "address": self.address,
            "tool": self.tool.name,
            "arguments": proposal.json,
            "sources": self.sources,
            "repeatable": self.tool.repeatable,
            "written": proposal.written if proposal.edited else None,
            "untrusted": untrusted,
        }


class _NoResult(Exception):
    """The engine's own timeout, or a connection that broke after an effect was sent."""
