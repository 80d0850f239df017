"""A run's events as lines for a person: what has happened, and what is happening now.

Open steps and subagents are headings, with their work indented beneath. Work that runs side by side interleaves, so a
heading is repeated whenever the lines return to it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from rich.text import Text

from toten.cli.terminal import one_line
from toten.trace import events as ev
from toten.trace.preview import preview, previews

_DOING = {"planner": "planning", "critic": "judging", "actor": "working", "summary": "summarising"}
_JUDGES = {"critic": "critic", "checks": "checks", "engine": "engine", "hook": "hook", "person": "you"}
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_BAR = "  │"
_MOST_LISTED = 40
_MOST_LIVE = 6
_MOST_SAID = 10
_MOST_FAILURES = 3


@dataclass(eq=False)
class _Heading:
    """A call under way, which is printed once something happens inside it."""

    name: str
    title: str
    shown: bool = False


@dataclass(eq=False)
class _Run:
    """The run itself, or a subagent's."""

    path: tuple[_Heading, ...] = ()
    steps: dict[str, str] = field(default_factory=dict)
    """The source of each step that has not ended."""
    answer: str | None = None
    """The answer's expression, if it works something out that no line has shown."""
    calls: dict[str, _Heading] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    subagents: dict[str, "_Run"] = field(default_factory=dict)

    def path_to(self, address: str) -> tuple[_Heading, ...]:
        """The headings above an address."""
        parts = address.split("/")
        above = (self.calls.get("/".join(parts[:count])) for count in range(2, len(parts)))
        return (*self.path, *filter(None, above))


@dataclass
class _Activity:
    path: tuple[_Heading, ...]
    text: str
    since: float = field(default_factory=time.monotonic)


class Narration:
    """A listener that writes lines. Given a terminal's `width`, it leaves the steps still to come to `now`."""

    def __init__(self, write: Callable[[Text], object], width: Callable[[], int] | None = None) -> None:
        self._write, self._width = write, width
        self._run = _Run()
        self._path: tuple[_Heading, ...] = ()
        self._activities: dict[tuple[_Run, str], _Activity] = {}
        self.draft = ""
        """The answer so far, which nothing has judged yet."""

    def __call__(self, event: ev.Event) -> None:
        run = self._run
        while isinstance(event, ev.SubagentEvent):
            if event.address not in run.subagents:
                heading = run.calls.get(event.address) or _Heading(event.name, event.name)
                run.subagents[event.address] = _Run((*run.path_to(event.address), heading))
            self._activities.pop((run, event.address), None)
            run, event = run.subagents[event.address], event.event
        self._follow(run, event)
        self._tell(run, event)

    def now(self) -> list[Text]:
        """The steps still to come, and what is being waited for. Safe from any thread."""
        frame = _FRAMES[int(time.monotonic() * 10) % len(_FRAMES)]
        run, lines = self._run, []
        steps = run.steps.copy()
        begun = {_step_of(address) for address in run.calls.copy()}
        for address, source in islice(steps.items(), _MOST_LIVE):
            count = run.counts.get(address, 0)
            if address not in begun:
                lines.append(Text(f"  · {one_line(source)}", "dim"))
            elif not getattr(run.calls.get(address), "shown", False):
                lines.append(
                    Text.assemble(("  ▸ ", "cyan"), highlighted(source), (f"  {count:,} calls" * (count > 1), "dim"))
                )
        if len(steps) > _MOST_LIVE:
            lines.append(Text(f"    and {len(steps) - _MOST_LIVE:,} more", "dim"))
        return [*lines, *(Text.assemble((f"{frame} ", "cyan"), (line, "dim")) for line in self.waiting_for())]

    def waiting_for(self) -> list[str]:
        """Each model or tool that is at work, with the seconds that it has taken."""
        oldest: dict[str, float] = {}
        for activity in self._activities.copy().values():
            oldest.setdefault(" › ".join([*(each.name for each in activity.path), activity.text]), activity.since)
        lines = [f"{one_line(text)}, {time.monotonic() - since:.0f} s" for text, since in oldest.items()]
        return lines[:_MOST_LIVE]

    def _follow(self, run: _Run, event: ev.Event) -> None:
        """Keep track of what is under way."""
        key = (run, event.address)
        match event:
            case ev.AnswerDelta() if run is self._run:
                self.draft += event.text
            case ev.AnswerWithdrawn() if run is self._run:
                self.draft = ""
            case ev.ModelStarted():
                for address in run.calls:
                    if event.address.startswith(f"{address}/"):
                        self._activities.pop((run, address), None)
                self._activities[key] = _Activity(run.path_to(event.address), _DOING.get(event.role, "writing"))
            case ev.ReasoningDelta() | ev.TextDelta() if activity := self._activities.get(key):
                activity.text = (
                    "thinking" if isinstance(event, ev.ReasoningDelta) else _DOING.get(event.role, "writing")
                )
            case ev.Progress():
                call = run.calls.get(event.address)
                activity = self._activities.setdefault(key, _Activity(run.path_to(event.address), ""))
                activity.text = f"{call.name}: {event.message}" if call else event.message
            case ev.CallStarted():
                step = _step_of(event.address)
                run.counts[step] = run.counts.get(step, 0) + 1
                run.calls[event.address] = _Heading(event.tool, run.steps.get(event.address) or _spelled(event))
                self._activities[key] = _Activity(run.path_to(event.address), f"calling {event.tool}")
            case ev.ModelReplied() | ev.CallFinished():
                self._activities.pop(key, None)

    def _tell(self, run: _Run, event: ev.Event) -> None:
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
                by = f" ({_JUDGES[event.by]}{': ' * bool(why)}{why})"
                self._line(run.path, (f"Verdict: {verdict.decision}", style), (by, "dim"))
            case ev.Steered():
                self._line((), ("Steered: ", "magenta"), one_line(event.message))
            case ev.RunResumed() if run is self._run:
                self._line((), ("Resumed", "bold"))
            case ev.RunFinished():
                self._finish(run)

    def _plan(self, run: _Run, event: ev.PlanWritten) -> None:
        run.steps = {step.address: step.source for step in event.steps}
        plan, is_live = event.plan, self._width and run is self._run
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

    def _call(self, run: _Run, event: ev.CallFinished) -> None:
        """A plan's calls are told as their steps, so only those of open steps, and failures, have lines."""
        heading, path = run.calls.pop(event.address, None), run.path_to(event.address)
        run.subagents.pop(event.address, None)
        step = _step_of(event.address)
        if event.address == step:
            if heading and heading.shown:
                run.steps.pop(step, None)
            if event.reused_from:
                self._line(path, (f"  ↺ {one_line(_spelled(event))} was not run again", "dim"))
        elif path != run.path or (heading and heading.shown):
            title = event.tool if heading and heading.shown else _spelled(event)
            self._outcome(path, title, event.result, event.error)
        elif event.error is not None:
            run.failures[step] = run.failures.get(step, 0) + 1
            if run.failures[step] <= _MOST_FAILURES:
                self._line(path, ("  ! ", "yellow"), highlighted(_spelled(event)), f": {one_line(event.error)}")

    def _step(self, run: _Run, event: ev.StepFinished) -> None:
        source = run.steps.pop(event.address, None)
        title = source if source and (self._width or run.path) else event.name
        if (failures := run.failures.pop(event.address, 0)) > _MOST_FAILURES:
            self._line(run.path, ("  ! ", "yellow"), f"and {failures - _MOST_FAILURES:,} more calls failed")
        if event.skipped:
            self._line(run.path, (f"  - {one_line(title)}  not run", "dim"))
        else:
            self._outcome(run.path, title, event.result, event.error)

    def _finish(self, run: _Run) -> None:
        for source in islice(run.steps.values(), _MOST_LISTED if self._width and run is self._run else 0):
            self._line((), (f"  · {one_line(source)}", "dim"))
        if run is self._run:
            self._run, self._activities, self.draft = _Run(), {}, ""

    def _outcome(self, path: tuple[_Heading, ...], title: str, result: object, error: str | None) -> None:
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

    def _line(self, path: tuple[_Heading, ...], *parts: str | Text | tuple[str, str]) -> None:
        for depth, heading in enumerate(path):
            if self._path[: depth + 1] != path[: depth + 1]:
                title = Text.assemble((_BAR * depth, "dim"), ("  ▸ ", "cyan"), highlighted(heading.title))
                if self._width:
                    title.truncate(self._width() - 12 * heading.shown, overflow="ellipsis")
                self._write(title.append(" (continued)" * heading.shown, "dim"))
                heading.shown = True
        self._path, line = path, Text.assemble(*parts)
        self._write(Text.assemble((_BAR * len(path), "dim"), " " * (bool(path) and line.plain[:1] != " "), line))


def _step_of(address: str) -> str:
    return "/".join(address.split("/", 2)[:2])


def _spelled(call: ev.CallEvent) -> str:
    shown = previews(list(call.arguments.values()), 150)
    return f"{call.tool}({', '.join(f'{name}={text}' for name, text in zip(call.arguments, shown, strict=True))})"


def highlighted(source: str) -> Text:
    text = Text(one_line(source))
    text.highlight_regex(r"\w+(?=\()", "cyan")
    text.highlight_regex(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", "green")
    return text
