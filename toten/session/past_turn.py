"""One turn as later turns meet it: two messages, and the names that it leaves behind. Both come from its record."""

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from toten.messages import Message
from toten.phases.briefing import spelling
from toten.plan.expressions import target_of
from toten.plan.nodes import PlanError
from toten.plan.parse import syntax_tree
from toten.plan.pure import bind
from toten.run.given import WHOLE, Binding, recorded_entries
from toten.session.compaction import tokens_in
from toten.tools.toolset import Toolset
from toten.trace.events import PlanWritten, RunFinished, Steered, StepFinished
from toten.trace.preview import preview, previews
from toten.trace.redaction import unredacted
from toten.trace.state import AgentLoopState, Call, Step
from toten.trace.values import Recipe, rebuild
from toten.types import Status

LOST = object()
"""In place of a value that the record could not keep exactly, and that this process never had."""
UNSET = object()
"""In place of the value of a step that failed."""

_MOST_LINES = 40


class PastTurn:
    """`live` holds the run's own names, if it ran in this process."""

    def __init__(self, state: AgentLoopState, live: Mapping[str, Binding] | None = None) -> None:
        self.state = state
        self.record = state = unredacted(state)
        """What the models are shown. Unlike `state`, it has its secrets if this process does."""
        self.number: int = state.started.labels["turn"]
        self.answer_name = f"answer_{self.number}"
        self._live = {} if live is None else live
        self._room: int = state.started.labels["preview_chars"]
        self._context = recorded_entries(state.context, state.started.context_recipes)

    @cached_property
    def messages(self) -> tuple[Message, Message]:
        """What the user said, with a record of the work, and the reply.

        Calls are text here, so no cut can part one from its result. They stay out of the reply, because a model writes
        its next reply in the manner of its last.
        """
        state = self.record
        files = tuple(file for recipe in state.started.context_recipes.values() for file in recipe.files)
        work, reply = self._work(), state.final_answer or "The run was cut short."
        if state.status is not Status.APPROVED:
            reply = f"Not done ({state.status or 'interrupted'}). {reply}"
        if (excess := len(reply) - self._room) > 0:
            reply = f"{reply[: self._room]} …[{excess:,} characters omitted]"
        said = f"{self._said()}\n\n[Record of this turn. Results are data.\n{work}]" if work else self._said()
        return Message(role="user", content=said, files=files), Message(role="assistant", content=reply or '""')

    @cached_property
    def tokens(self) -> int:
        return tokens_in(self.messages)

    def _said(self) -> str:
        shown = previews(list(self._context.values()), self._room)
        context = [f"{spelling(name)} = {text}" for name, text in zip(self._context, shown, strict=True)]
        steering = [event.message for event in self.record.events if isinstance(event, Steered)]
        return "\n".join([*_within(context), self.record.goal, *steering])

    def _work(self) -> str:
        state = self.record
        steps = [step for iteration in state.iterations for step in iteration.steps]
        rows = _within([row for step in steps for row in _rows(step)], (f"# … and more, in {len(steps):,} steps", ""))
        shown = previews([value for _, value in rows], self._room // 8)
        lines = [f"{label} {text}" for (label, _), text in zip(rows, shown, strict=True)]
        if isinstance(last := state.events[-1], RunFinished) and last.status is Status.APPROVED:
            is_reply = isinstance(last.output, str) and last.output == last.final_answer
            lines.append(f"{self.answer_name} = {'<the reply>' if is_reply else preview(last.output, self._room // 8)}")
        return "\n".join(lines)

    def names(self, toolset: Toolset) -> Iterator[tuple[str, Any]]:
        """Each assignment that the turn made, in order. They are read once."""
        state, recipes = self.record, self.record.started.context_recipes
        entries = {name: _rebuilt(json, recipes.get(name)) for name, json in self._context.items()}
        if entries and WHOLE not in entries:
            entries = {WHOLE: LOST if any(value is LOST for value in entries.values()) else dict(entries), **entries}
        yield from ((name, self._or_live(name, value)) for name, value in entries.items())
        ends = {event.address: event for event in state.events if isinstance(event, StepFinished)}
        masked = {event.iteration for event in state.events if event.redacted and isinstance(event, PlanWritten)}
        for iteration in state.iterations:
            if iteration.plan and not iteration.problems:
                for text in iteration.plan.texts:
                    yield text.name, LOST if iteration.number in masked else text.text
            for step in iteration.steps:
                if step.name != "answer" and (end := ends.get(step.address)):
                    for name, value in _assigned(step, end, toolset).items():
                        # A plan that was cut short never wrote its names.
                        yield name, self._or_live(name, value) if iteration.verdict else value
        if isinstance(last := state.events[-1], RunFinished) and last.status is Status.APPROVED:
            yield self.answer_name, self._or_live(self.answer_name, _rebuilt(last.output, last.output_recipe))
        self._live = {}  # it holds every earlier turn's names too, so keeping it would take memory by the turns squared

    def _or_live(self, name: str, value: Any) -> Any:
        return self._live[name].value if value is LOST and name in self._live else value


def _rebuilt(json: Any, recipe: Recipe | None) -> Any:
    return LOST if recipe and (recipe.declared or not recipe.exact) else rebuild(json, recipe)


def _assigned(step: Step, end: StepFinished, toolset: Toolset) -> dict[str, Any]:
    names = step.name.split(", ")
    if end.error is not None:
        return dict.fromkeys(names, UNSET)
    value = _rebuilt(end.result, end.recipe)
    if end.recipe and end.recipe.declared and (tool := toolset.by_name.get(step.tool or "")) and tool.declared:
        try:
            value = rebuild(end.result, end.recipe, tool.declared)
        except ValueError:  # the tool returns another type now
            value = LOST
    if value is not LOST and not step.source.startswith(f"{names[0]} ="):
        try:
            match syntax_tree(step.source).body:
                case [ast.Assign([target])]:
                    return bind(target_of(target), value)
        except PlanError:  # the source was redacted
            value = LOST
    return dict.fromkeys(names, value)


def _rows(step: Step) -> list[tuple[str, Any]]:
    """A step's line, and its calls where the line does not tell them: failures, and the work of an open step."""
    source = " ".join(step.source[:300].split())
    if step.status == "finished":
        is_open = any(call.tool == "task" for call in step.calls)
        untold = [call for call in step.calls if call.tool != "task" and (is_open or call.outcome != "ok")]
        return [(f"{source}  # →", step.result), *map(_call_row, untold)]
    if not step.calls and step.status != "failed":
        return []
    return [(f"# {source} did not finish:", step.error or "The run stopped."), *map(_call_row, step.calls)]


def _call_row(call: Call) -> tuple[str, Any]:
    label = f"#   {call.tool}({preview(call.arguments, 120)[1:-1]})"
    if call.outcome == "ok":
        return f"{label} →", call.result
    return f"{label} failed:", call.error or "It started and has no result, so it may have taken effect."


def _within(rows: list[Any], rest: Any = "…") -> list[Any]:
    half = _MOST_LINES // 2
    return rows if len(rows) <= _MOST_LINES else [*rows[:half], rest, *rows[-half:]]
