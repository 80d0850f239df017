"""The one gate for tool calls: validate, ask whoever must be asked, record the start, call, record the result."""

import asyncio
import time
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass
from typing import Any

from toten.errors import TotenError, TraceError, UsageError, describe
from toten.run.context import RunContext
from toten.run.run import Run
from toten.run.stops import Paused, Stopped
from toten.tools.effects import Effect, Effects, Repeated
from toten.tools.tool import Tool
from toten.trace.events import CallFinished, CallStarted, Outcome
from toten.trace.values import Captured, capture, rebuild
from toten.types import Decision, Deny, Edit, Pending, Result


class CallFailed(Exception):
    """An observation for the model: the call was refused, or the tool raised."""


@dataclass(frozen=True)
class Lost:
    """In place of a value that the record could not keep exactly. Using it pauses the run."""

    pending: Pending


class Gate:
    """Serves one run. A call that the record already holds is answered from it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.effects = Effects()
        self._results: dict[str, Captured] = {}

    async def call(
        self, address: str, tool: Tool, arguments: Mapping[str, Any], sources: frozenset[str], again: bool = False
    ) -> Captured:
        """The call's result. Raises `CallFailed` or `Repeated` for the model, or `Paused` for a person."""
        call = _Call(self.run, address, tool, dict(arguments), sorted(sources))
        effect = None if tool.repeatable else Effect(tool, call.json, address)
        try:
            earlier = self.effects.admit(effect, again) if effect else None
        except Repeated as repeated:
            self.run.journal.note(call.ending("refused", error=str(repeated)))
            raise
        if earlier:
            result = self._results[earlier.address]
            self.run.journal.note(call.ending("ok", result, reused_from=earlier.address))
            return result
        finished, result = call.recall() or await call.make(effect is not None and self.effects.is_in_doubt(effect))
        if effect:
            effect.value, effect.made_with = result.json, finished.arguments
            self._remember(effect, finished.outcome, result)
        if finished.error is not None:
            raise CallFailed(finished.error)
        if result.recipe:
            self.run.files += result.recipe.files
        return result

    def _remember(self, effect: Effect, outcome: Outcome, result: Captured) -> None:
        if outcome == "unknown":
            self.effects.timed_out(effect)
        elif outcome == "ok":
            self.effects.settle(effect)
            self.effects.succeeded(effect)
            self._results[effect.address] = result


_Ending = tuple[CallFinished, Captured]
_NOTHING = Captured(None, None)


class _Call:
    def __init__(self, run: Run, address: str, tool: Tool, arguments: dict[str, Any], sources: list[str]) -> None:
        self.run, self.address, self.tool, self.sources = run, address, tool, sources
        self.arguments = arguments
        self.json: dict[str, Any] = capture(arguments).json
        self.edited = False

    def recall(self) -> _Ending | None:
        """The recorded ending, unless there is none or the call must be made afresh."""
        finished = self.run.journal.find(CallFinished, self.address)
        if finished is None:
            return None
        if finished.tool != self.tool.name or (finished.arguments != self.json and not finished.edited):
            if self.tool.read_only:
                return None
            raise TraceError(f"Cannot resume: call {self.address} of {finished.tool} now has other arguments")
        if finished.recipe is None or finished.recipe.exact:
            data = rebuild(finished.result, finished.recipe, self.tool.declared)
            return finished, Captured(data, finished.result, finished.recipe)
        if self.tool.read_only or self.run.decisions.on(self.address):
            return None
        lost = self._pending("lost_value", "ran, but its result could not be stored; give it with Result(value)")
        return finished, Captured(Lost(lost), finished.result, finished.recipe)

    async def make(self, in_doubt: bool) -> _Ending:
        decision = self._decision(in_doubt)
        if isinstance(decision, Deny):
            return self._finish("refused", error=f"A person denied the call. {decision.reason}".strip())
        if isinstance(decision, Result):
            return self._finish("ok", capture(decision.value, self.tool.declared))
        if isinstance(decision, Edit):
            edited = capture(dict(decision.arguments))
            self.arguments, self.json, self.edited = edited.data, edited.json, True
        try:
            valid = self.tool.validate(self.arguments)
        except UsageError:
            raise
        except ValueError as error:
            return self._finish("refused", error=str(error))
        if not self.tool.read_only:
            return await self._execute(valid)
        async with self.run.slots:
            return await self._execute(valid)

    def _decision(self, in_doubt: bool) -> Decision | None:
        decision = self.run.decisions.on(self.address)
        started = self.run.journal.find(CallStarted, self.address)
        if started and started.edited:
            self.arguments, self.json, self.edited = started.arguments, started.arguments, True
        if decision is None and not self.tool.repeatable and (started or in_doubt):
            what = "started and has no result" if started else "timed out earlier"
            raise Paused([self._pending("unknown_outcome", f"{what}, so it may or may not have taken effect")])
        return decision

    async def _execute(self, arguments: dict[str, Any]) -> _Ending:
        self.run.meter.start_tool_call()
        self.run.journal.record(CallStarted(**self._description()))
        began = time.perf_counter()
        try:
            result = await (self._with_retries(arguments) if self.tool.retries else self._once(arguments))
        except _TimedOut as error:
            outcome: Outcome = "error" if self.tool.repeatable else "unknown"
            return self._finish(outcome, error=str(error), seconds=time.perf_counter() - began)
        except CallFailed as error:
            return self._finish("error", error=str(error), seconds=time.perf_counter() - began)
        return self._finish("ok", result, seconds=time.perf_counter() - began)

    async def _with_retries(self, arguments: dict[str, Any]) -> Captured:
        import tenacity

        retrying = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type((CallFailed, _TimedOut) if self.tool.repeatable else CallFailed),
            stop=tenacity.stop_after_attempt(self.tool.retries + 1),
            wait=tenacity.wait_random_exponential(0.1, max=10),
            reraise=True,
        )
        return await retrying(self._once, arguments)

    async def _once(self, arguments: dict[str, Any]) -> Captured:
        seconds = self.tool.timeout or (None if self.tool.runs_models else self.run.limits.tool_timeout)
        deadline = asyncio.timeout(seconds)
        try:
            async with deadline:
                value = await self.tool.invoke(arguments, lambda: RunContext(self.run, self.address))
                if hasattr(type(value), "__aiter__") and isinstance(value, AsyncIterable):
                    value = [item async for item in value]
            return capture(value, self.tool.declared)
        except Stopped:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise asyncio.CancelledError from None
            if self.tool.runs_models and isinstance(error, TotenError):
                raise
            if deadline.expired():
                doubt = "" if self.tool.repeatable else "; whether it took effect is unknown"
                raise _TimedOut(f"{self.tool.name} timed out after {seconds:g} s{doubt}") from None
            raise CallFailed(describe(error)) from error

    def _finish(self, outcome: Outcome, result: Captured = _NOTHING, **details: Any) -> _Ending:
        return self.run.journal.record(self.ending(outcome, result, **details)), result

    def ending(self, outcome: Outcome, result: Captured = _NOTHING, **details: Any) -> CallFinished:
        return CallFinished(**self._description(), outcome=outcome, result=result.json, recipe=result.recipe, **details)

    def _description(self) -> dict[str, Any]:
        return {
            "address": self.address,
            "tool": self.tool.name,
            "arguments": self.json,
            "sources": self.sources,
            "repeatable": self.tool.repeatable,
            "edited": self.edited,
        }

    def _pending(self, reason: Any, what: str) -> Pending:
        message = f"{self.tool.name} {what}."
        return Pending(id=self.address, tool=self.tool.name, arguments=self.json, reason=reason, message=message)


class _TimedOut(Exception):
    """The engine's own timeout, as opposed to a `TimeoutError` that a tool raises."""
