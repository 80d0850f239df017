"""The loop of one open step: ask the model, do what it says, and show it what happened."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import aclosing
from functools import lru_cache
from typing import Any

from toten.declared import Schema
from toten.messages import Message, Reply
from toten.models.failures import ContextOverflowError
from toten.models.model import Request
from toten.phases import briefing
from toten.phases.ask import files_for
from toten.phases.setup import Setup
from toten.phases.task.actors import CodeActor
from toten.phases.task.calls import Calls
from toten.phases.task.dialect import Dialect
from toten.phases.task.native import Native
from toten.phases.task.offer import Offer
from toten.phases.task.prompted import Prompted
from toten.phases.task.rounds import Finished, Round
from toten.phases.task.wanted import Wanted
from toten.run.consult import Unusable, consult
from toten.run.stops import Stopped
from toten.tools.gate import Gate
from toten.trace.events import ModelReplied
from toten.trace.preview import previews
from toten.trace.values import as_text, capture
from toten.types import Status

_CHARS_PER_TOKEN = 3
_LEAST_ROOM = 200
_WARNING = "You have done exactly this before, with the same result. Do something else, or give your result."

_Opening = Callable[[int, str | None], list[Message]]
"""The messages before the first round, given the room for previews and the listing of tools."""


class OpenStep:
    """One `task(...)`. Round `n` asks the model at `address/actor/n`, and makes its calls beneath `address/n`."""

    def __init__(self, setup: Setup, gate: Gate, address: str, sources: frozenset[str], schema: Schema) -> None:
        self.setup, self.run, self.address = setup, gate.run, address
        self.calls = Calls(gate, Offer(setup.toolset, setup.actor.profile), address, sources)
        self.wanted = Wanted(schema)
        self._rounds: list[Round] = []
        self._repeats = _Repeats()
        self._room = self._older_room = setup.actor.profile.preview_chars

    async def result(self, instruction: Any, inputs: list[Any]) -> Any:
        """Raises `Unusable` if the steps run out, since the planner may find another way."""
        most = self.setup.open_actor.max_steps
        instruction = as_text(capture(instruction).json)
        await self.calls.offer.begin(instruction)
        async with aclosing(self._dialect(inputs)) as dialect:
            opening = self._opening(dialect, instruction, inputs)
            for number in range(1, most + 1):
                reply = await self._reply(f"{self.address}/actor/{number}", dialect, opening)
                self.calls.settled = bool(self.run.journal.find(ModelReplied, f"{self.address}/actor/{number + 1}"))
                taken = await dialect.take(reply, f"{self.address}/{number}")
                if isinstance(taken, Finished):
                    return taken.value
                self.calls.results_were_seen()
                self._rounds.append(taken)
                if (repeats := self._repeats.count(taken.work)) > 1:
                    raise Stopped(Status.STALLED, "The actor kept making the same calls with the same results.")
                taken.warning = _WARNING if repeats else ""
        if self.setup.planner is None:
            raise Stopped(Status.LIMIT, f"The actor reached its limit of {most:,} steps without a result.")
        raise Unusable(f"the task reached its limit of {most:,} steps without a result")

    def _dialect(self, inputs: list[Any]) -> Dialect:
        if isinstance(actor := self.setup.open_actor, CodeActor):
            from toten.phases.task.code import Coding

            names = {name: binding.value for name, binding in self.run.names.items() if name.isidentifier()}
            names |= {f"input_{number}": value for number, value in enumerate(inputs, 1)}
            return Coding(self.calls, self.wanted, actor, names)
        return (Native if self.setup.actor.profile.native_tools else Prompted)(self.calls, self.wanted)

    def _opening(self, dialect: Dialect, instruction: str, inputs: list[Any]) -> _Opening:
        run, given, profile = self.run, capture(inputs), self.setup.actor.profile
        prompt, *examples = (
            text.replace("final_answer", self.calls.finish)
            for text in (self.setup.prompt(dialect.prompt), *(dialect.examples if profile.examples else ()))
        )
        exchanges = [Message(role="assistant" if at % 2 else "user", content=text) for at, text in enumerate(examples)]
        # Code has its inputs whole, as variables. Otherwise what is not shown is out of reach, so they get more room.
        scale = 1 if isinstance(self.setup.open_actor, CodeActor) else profile.context_tokens / profile.preview_chars

        @lru_cache(1)
        def messages(room: int, listing: str | None) -> list[Message]:
            system = briefing.sections(
                prompt, briefing.titled("Tools", listing), briefing.titled("Instructions", run.instructions)
            )
            shown = previews(given.json, int(room * max(scale, 1))) if inputs else []
            request = briefing.sections(
                briefing.context(run, room),
                "\n".join(f"input_{number} = {text}" for number, text in enumerate(shown, 1)),
                instruction,
                self._earlier(room),
            )
            user = Message(role="user", content=request, files=files_for(run, given))
            return [Message(role="system", content=system), *exchanges, *run.history, user]

        return messages

    def _earlier(self, room: int) -> str | None:
        """What earlier iterations did, so that the model builds on it, and why that was not enough."""
        if not (earlier := self.run.earlier):
            return None
        done = briefing.evidence([step for iteration in earlier for step in iteration.steps if step.calls], room)
        verdict = earlier[-1].verdict
        why = (verdict.feedback or verdict.reasoning)[:2000] if verdict else None
        return briefing.sections(
            briefing.titled("Already done in earlier attempts", done),
            briefing.titled("Why that was not approved", why),
        )

    async def _reply(self, address: str, dialect: Dialect, opening: _Opening) -> Reply:
        model, run = self.setup.actor, self.run
        stuck = bool(self._rounds and self._rounds[-1].warning)
        while True:
            messages = [
                *opening(self._room, dialect.listing()),
                *(message for each in self._rounds[:-1] for message in each.messages(self._older_room)),
                *(message for each in self._rounds[-1:] for message in each.messages(self._room)),
            ]
            size = sum(len(message.content) for message in messages)
            if size > model.profile.context_tokens * _CHARS_PER_TOKEN and self._shrink():
                continue
            request = Request(
                "actor",
                messages,
                run.state.correlation_id,
                grammar=dialect.grammar(stuck) if model.profile.takes_grammar else None,
                tools=dialect.tools(),
                wants_deltas=bool(run.journal.listeners),
            )
            try:
                return await consult(run, address, model, request)
            except ContextOverflowError:
                if not self._shrink():
                    raise

    def _shrink(self) -> bool:
        """Show less of older results, and only then less of the rest. False when there is nothing left to cut."""
        if len(self._rounds) > 1 and self._older_room > _LEAST_ROOM:
            self._older_room //= 4
        elif self._room > _LEAST_ROOM:
            self._room //= 4
            self._older_room = min(self._older_room, self._room)
        else:
            return False
        return True


class _Repeats:
    """Anything new starts the count afresh, so running the same tests after each change is no repeat to stop for."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._since_news: Counter[str] = Counter()

    def count(self, work: Any) -> int:
        """How often this work has been repeated since a round last did something new."""
        key = json.dumps(work, sort_keys=True)
        if key in self._seen:
            self._since_news[key] += 1
        else:
            self._seen.add(key)
            self._since_news.clear()
        return self._since_news[key]
