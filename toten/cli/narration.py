"""A run's events as lines for a person, each written once it has happened.

Open steps and subagents are headings, with their work indented beneath. Work that runs side by side interleaves, so a
heading is repeated whenever the lines return to it.
"""

from collections.abc import Callable
from itertools import islice

from rich.text import Text

from toten.cli.underway import Heading, LiveRun, Underway, highlighted, spelled, step_of
from toten.trace import events as ev
from toten.trace.preview import preview
from toten.trace.terminal import one_line

_JUDGES = {"person": "you"}
_BAR = "  │"
_MOST_LISTED = 40
_MOST_SAID = 10
_MOST_FAILURES = 3


class Narration:
    """A listener that writes lines. Given a terminal's `width`, it leaves the steps still to come to `underway`."""

    def __init__(self, write: Callable[[Text], object], width: Callable[[], int] | None = None) -> None:
        self._write, self._width = write, width
        self._path: tuple[Heading, ...] = ()
        self.underway = Underway()

    def __call__(self, event: ev.Event) -> None:
        self._tell(*self.underway.follow(event))

    def _tell(self, run: LiveRun, event: ev.Event) -> None:
        match event:
            case ev.PlanWritten(problems=[first, *rest]):
                more = f" (and {len(rest)} more)" * bool(rest)
                self._line(run.path, ("Plan sent back: ", "yellow"), one_line(first, 300), (more, "dim"))
            case ev.PlanWritten():
                self._plan(run, event)
            case ev.ModelReplied(role="actor", reply=reply) if reply.tool_calls or "```" in reply.text:
                said = [line for line in reply.text.splitlines() if line.strip() and not line.startswith("```")]
                for line in said if len(said) <= _MOST_SAID else [*said[: _MOST_SAID - 1], "…"]:
                    indent = " " * min(len(line) - len(line.lstrip()), 16)
                    self._line(run.path_to(event.address), (f"  {indent}{one_line(line)}", "dim italic"))
            case ev.CallFinished():
                self._call(run, event)
            case ev.StepFinished():
                self._step(run, event)
            case ev.AnswerProposed() if run.answer and event.sources:
                self._outcome(run.path, f"answer: {run.answer}", event.value, None)
            case ev.VerdictGiven(verdict=verdict):
                style = "bold green" if verdict.decision == "approve" else "bold yellow"
                is_routine = verdict.decision == "approve" and event.by != "critic"
                why = "" if is_routine else one_line(verdict.feedback or verdict.reasoning, 300)
                by = f" ({_JUDGES.get(event.by, event.by)}{': ' * bool(why)}{why})"
                self._line(run.path, (f"Verdict: {verdict.decision}", style), (by, "dim"))
            case ev.Steered():
                self._line((), ("Steered: ", "magenta"), one_line(event.message))
            case ev.RunResumed() if not run.path:
                self._line((), ("Resumed", "bold"))
            case ev.RunFinished():
                self._finish(run)

    def _plan(self, run: LiveRun, event: ev.PlanWritten) -> None:
        run.steps = {step.address: step.source for step in event.steps}
        plan, is_live = event.plan, self._width and not run.path
        is_shown = (plan.answer or "").isidentifier() or plan.answer in run.steps.values()
        run.answer = plan.answer if plan.steps and not is_shown and (is_live or run.path) else None
        if plan.steps or event.steps or event.iteration != 1:
            self._line(run.path, (f"Plan {event.iteration}", "bold"))
            if not (is_live or run.path):
                for source in plan.steps[:_MOST_LISTED]:
                    self._line(run.path, "    ", highlighted(source))
                if len(plan.steps) > _MOST_LISTED:
                    self._line(run.path, (f"    and {len(plan.steps) - _MOST_LISTED:,} more", "dim"))
                if plan.answer is not None:
                    self._line(run.path, ("    answer: ", "dim"), highlighted(plan.answer))
        for note in event.notes:
            self._line(run.path, ("    note: ", "yellow"), one_line(note))

    def _call(self, run: LiveRun, event: ev.CallFinished) -> None:
        """A plan's calls are told as their steps, so only those of open steps, and failures, have lines."""
        heading, path = run.calls.pop(event.address, None), run.path_to(event.address)
        run.subagents.pop(event.address, None)
        step = step_of(event.address)
        if event.address == step:
            if heading and heading.shown:
                run.steps.pop(step, None)
            if event.reused_from:
                self._line(path, (f"  ↺ {one_line(spelled(event))} was not run again", "dim"))
        elif path != run.path or (heading and heading.shown):
            title = event.tool if heading and heading.shown else spelled(event)
            self._outcome(path, title, event.result, event.error)
        elif event.error is not None:
            run.failures[step] = run.failures.get(step, 0) + 1
            if run.failures[step] <= _MOST_FAILURES:
                self._line(path, ("  ! ", "yellow"), highlighted(spelled(event)), f": {one_line(event.error)}")

    def _step(self, run: LiveRun, event: ev.StepFinished) -> None:
        source = run.steps.pop(event.address, None)
        title = source if source and (self._width or run.path) else event.name
        if (failures := run.failures.pop(event.address, 0)) > _MOST_FAILURES:
            self._line(run.path, ("  ! ", "yellow"), f"and {failures - _MOST_FAILURES:,} more calls failed")
        if event.skipped:
            self._line(run.path, (f"  - {one_line(title)}  not run", "dim"))
        else:
            self._outcome(run.path, title, event.result, event.error)

    def _finish(self, run: LiveRun) -> None:
        for source in islice(run.steps.values(), _MOST_LISTED if self._width and not run.path else 0):
            self._line((), (f"  · {one_line(source)}", "dim"))
        if not run.path:
            self.underway = Underway()

    def _outcome(self, path: tuple[Heading, ...], title: str, result: object, error: str | None) -> None:
        """One line if it fits, and otherwise the result on a second."""
        head = Text.assemble(("  ✓ ", "green") if error is None else ("  ✗ ", "red"), highlighted(title))
        tail = (
            Text(f"→ {one_line(preview(result, 150), 150)}", "dim")
            if error is None
            else Text(one_line(error, 400), "red")
        )
        room = self._width() - len(_BAR) * len(path) if self._width else 1000
        if head.cell_len + tail.cell_len + 2 <= room:
            self._line(path, head, " " if error is None else ": ", tail)
            return
        head.truncate(max(room, 20), overflow="ellipsis")
        if error is None:
            tail.truncate(max(room - 6, 20), overflow="ellipsis")
        self._line(path, head)
        self._line(path, "      ", tail)

    def _line(self, path: tuple[Heading, ...], *parts: str | Text | tuple[str, str]) -> None:
        for depth, heading in enumerate(path):
            if self._path[: depth + 1] != path[: depth + 1]:
                title = Text.assemble((_BAR * depth, "dim"), ("  ▸ ", "cyan"), highlighted(heading.title))
                if self._width:
                    title.truncate(self._width() - 12 * heading.shown, overflow="ellipsis")
                self._write(title.append(" (continued)" * heading.shown, "dim"))
                heading.shown = True
        self._path, line = path, Text.assemble(*parts)
        self._write(Text.assemble((_BAR * len(path), "dim"), " " * (bool(path) and line.plain[:1] != " "), line))
