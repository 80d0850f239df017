"""`Template`: one plan for a goal with placeholders, run for many values."""

import asyncio
import json
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import replace
from os import PathLike
from pathlib import Path
from string import Formatter
from typing import Any, Generic
from unicodedata import normalize

from pydantic import ValidationError

from toten import launch
from toten.declared import explain
from toten.errors import ProviderError, UsageError
from toten.phases.setup import Setup
from toten.phases.templated import LABEL, Blanks, TemplatePlanner
from toten.result import AgentLoopResult, Output
from toten.run.blocking import block_on
from toten.run.consult import Unusable
from toten.run.given import WHOLE, Context, capture_context
from toten.run.run import Run
from toten.tools.aliases import aliases
from toten.tools.toolset import Toolset
from toten.trace.atomic import replacing
from toten.trace.events import PlanWritten
from toten.trace.redaction import unredacted
from toten.trace.state import AgentLoopState
from toten.trace.values import as_text, capture
from toten.types import Data, Plan, Status

MAX_FILLED_CHARS = 2_000
"""A longer value stays a placeholder in the goal, and reaches the models as context."""
_AWAITED_TRIALS = 3
_OPTIONS = {"context", "deps", "max_iterations", "limits", "correlation_id"}
_on_trial: ContextVar[tuple[object, ...]] = ContextVar("on_trial", default=())


class _Saved(Data):
    goal: str
    plan: Plan


class Template(Generic[Output]):
    """What `loop.template(goal)` gives. One template serves many runs and threads.

    The first run's plan is written from the placeholders alone. Once the critic has approved it, later runs start from
    that plan, face the critic too, and plan for themselves if it rejects.
    """

    def __init__(self, setup: Callable[..., Setup], goal: str, context: Context = None) -> None:
        self.goal = goal
        self.setup = setup
        self._parts = _parts(goal)
        self.placeholders = list(dict.fromkeys(name for _, name in self._parts if name))
        self._variables = {name: variable for variable, name in aliases(self.placeholders).items()}
        self.context = _entries(context)
        if clash := {*self._variables.values()} & {WHOLE, *self.context}:
            raise UsageError(f"The name {min(clash)} belongs to the context; give the placeholder another")
        self._lock = threading.Lock()
        self.pinned: Plan | None = None
        self._approved: tuple[Plan, dict[str, str]] | None = None
        self._checked: Toolset | None = None
        self._trial: Future[None] | None = None
        self._trials = 0

    def __repr__(self) -> str:
        return f"Template({self.goal!r})"

    @property
    def plan(self) -> Plan | None:
        """The plan that the next run starts from: the pinned one, or else the one that the critic approved."""
        return self._plan_for(self.setup())

    def fill(self, values: Mapping[str, Any]) -> str:
        """The goal for these values. Keys that are no placeholder are passed over."""
        if missing := [name for name in self.placeholders if name not in values]:
            given = ", ".join(map(str, values)) or "none"
            raise UsageError(f"The template needs a value for {', '.join(missing)}; it was given {given}")
        return "".join(text + (self._filled(name, values[name]) if name else "") for text, name in self._parts)

    def run(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> AgentLoopResult[Output]:
        """Run the goal for some values, given as a mapping or by keyword. Other keywords are those of `loop.run`."""
        return block_on(self.arun(values, **named))

    async def arun(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> AgentLoopResult[Output]:
        """Run the goal for some values, given as a mapping or by keyword. Other keywords are those of `loop.run`."""
        if not isinstance(values, Mapping | None):
            raise UsageError(f"Give the values by name, as in run({self._variables[self.placeholders[0]]}=...)")
        values = dict(values or {})
        for name, variable in self._variables.items():
            if name not in values and (key := name if name in named else variable) in named:
                values[name] = named.pop(key)
        if unknown := named.keys() - _OPTIONS:
            raise UsageError(f"The template has no placeholder {min(unknown)}; it has {', '.join(self.placeholders)}")
        context, deps = named.pop("context", None), named.pop("deps", None)
        return await self.drive(self.setup(**named), values, context, deps=deps)

    async def drive(
        self, setup: Setup, values: Mapping[str, Any], context: Context = None, **options: Any
    ) -> AgentLoopResult[Output]:
        """One run under a setup of the caller's own. `options` are those of `launch.begin`."""
        goal = self.fill(values)
        hidden = _entries(context)
        if WHOLE in hidden and WHOLE in self.context:  # two texts, and neither is meant to replace the other
            hidden[f"run_{WHOLE}"] = hidden.pop(WHOLE)
        hidden |= {variable: values[name] for name, variable in self._variables.items()}
        if setup.planner is None:
            raise UsageError("A template reuses a plan, so its loop needs a planner")
        if self.pinned and self._checked is not setup.toolset:
            await self._check(setup, self.pinned)
        trial = await self._take_turn(setup)
        if (plan := self._plan_for(setup)) is None and trial is None:
            return await launch.drive(setup, launch.begin(setup, goal, self.context | hidden, **options))
        token = _on_trial.set((*_on_trial.get(), self)) if trial else None
        try:
            result = await launch.drive(setup, self._begin(setup, goal, hidden, plan, **options))
            if trial:
                self.learn(result.state)
            return result
        finally:
            if trial and token:
                _on_trial.reset(token)
                self._trial = None
                trial.set_result(None)

    def learn(self, state: AgentLoopState) -> None:
        """Reuse the plan of one of this template's runs, such as a resumed one, if it was approved at the first try."""
        state = unredacted(state)
        blanks = state.started.labels.get(LABEL)
        if not isinstance(blanks, dict) or blanks["goal"] != self.goal or state.status is not Status.APPROVED:
            return
        written = next(event for event in reversed(state.events) if isinstance(event, PlanWritten))
        # A mask would reach the tools, and a person's changes were made with one run's values in view.
        if written.iteration == 1 and not written.redacted and not written.address.endswith("/edited"):
            self._approved = written.plan, state.started.tools

    def draft(self) -> Plan:
        """A plan to review, written from the placeholders. Nothing runs, and it is not used unless it is pinned."""
        return block_on(self._first_plan(self.setup(), None))

    def pin(self, plan: Plan | str | PathLike[str]) -> None:
        """Start every run from this plan, or from the one saved in this file. It is checked against the tools now."""
        plan = plan if isinstance(plan, Plan) else self._load(Path(plan).expanduser())
        self.pinned = block_on(self._check(self.setup(), plan))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the plan as JSON, to review, edit and pin."""
        if (plan := self.plan) is None:
            raise UsageError("There is no plan to save yet: run the template until one is approved, or pin a draft")
        with replacing(path) as file:
            file.write(_Saved(goal=self.goal, plan=plan).model_dump_json(indent=2).encode() + b"\n")

    def _load(self, path: Path) -> Plan:
        try:
            saved = _Saved.model_validate(json.loads(path.read_bytes()))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            why = explain(error) if isinstance(error, ValidationError) else error
            raise UsageError(f"{path} is not a saved plan, in JSON and UTF-8: {why}") from None
        if normalize("NFC", saved.goal) != normalize("NFC", self.goal):
            raise UsageError(f"The plan in {path} is for another goal: {saved.goal!r}")
        return saved.plan

    def _filled(self, name: str, value: Any) -> str:
        captured = capture(value)
        text = as_text(captured.json)
        fits = len(text) <= MAX_FILLED_CHARS and not (captured.recipe and captured.recipe.files)
        return text if fits else f"{{{self._variables[name]}}}"

    def _plan_for(self, setup: Setup) -> Plan | None:
        approved = self._approved
        return self.pinned or (approved[0] if approved and approved[1] == setup.toolset.digests else None)

    async def _take_turn(self, setup: Setup) -> Future[None] | None:
        """Wait while another run tries a plan. If it falls to this run to try one, the future to settle afterwards.

        Where no plan serves every value, waiting would put all runs in single file, so only a few trials are awaited.
        """
        while True:
            with self._lock:
                if self._plan_for(setup):
                    return None
                if (trial := self._trial) is None:
                    trial = self._trial = Future()
                    trial.set_running_or_notify_cancel()  # so that a waiter's cancellation leaves it alone
                    self._trials += 1
                    return trial
            if self._trials > _AWAITED_TRIALS or self in _on_trial.get():
                return None
            await asyncio.wrap_future(trial)

    def _begin(self, setup: Setup, goal: str, hidden: Mapping[str, Any], plan: Plan | None, **options: Any) -> Run:
        blanks = Blanks(
            goal=self.goal,
            shown="".join(text + (f"{{{self._variables[name]}}}" if name else "") for text, name in self._parts),
            hidden={name: "" if value is None else type(value).__name__ for name, value in hidden.items()},
            plan=plan,
        )
        options["labels"] = {**(options.get("labels") or {}), LABEL: blanks.model_dump(mode="json")}
        return launch.begin(setup, goal, {**self.context, **hidden}, **options)

    async def _check(self, setup: Setup, plan: Plan) -> Plan:
        checked = await self._first_plan(setup, plan)
        self._checked = setup.toolset
        return checked

    async def _first_plan(self, setup: Setup, plan: Plan | None) -> Plan:
        """The plan as a run would begin with it, in a run that goes no further and is not kept."""
        setup = replace(setup, store=None, listeners=())
        run = self._begin(setup, self.goal, dict.fromkeys(self._variables.values()), plan)
        run.iteration = 1
        run.instructions = setup.instructions if isinstance(setup.instructions, str) else ""
        outcome = await TemplatePlanner(setup, Blanks.model_validate(run.started.labels[LABEL])).plan(run)
        if not isinstance(outcome, Unusable) and run.current.plan:
            return run.current.plan
        if plan:
            raise UsageError("The plan cannot be pinned:\n" + "\n".join(run.current.problems))
        raise ProviderError(f"The planner wrote no valid plan. {outcome}")


def _parts(goal: str) -> list[tuple[str, str | None]]:
    """Each stretch of text, with the placeholder that follows it."""
    cure = "a placeholder is {name}, and a brace of the text itself is written twice"
    try:
        parsed = list(Formatter().parse(goal))
    except (ValueError, TypeError) as error:
        raise UsageError(f"The template cannot be read ({error}); {cure}") from None
    for _, name, spec, conversion in parsed:
        if name is not None and (spec or conversion or not name.strip()):
            raise UsageError(f"The template cannot be read at {{{name}…; {cure}")
    if not any(name for _, name, _, _ in parsed):
        raise UsageError(f"The template has no placeholder; {cure}")
    return [(text, name and name.strip()) for text, name, _, _ in parsed]


def _entries(context: Context) -> dict[str, Any]:
    return {name: entry.data for name, entry in capture_context(context).items()}
