"""What a run is doing at this moment, kept up to date from its events."""

import time
from dataclasses import dataclass, field
from itertools import islice

from rich.text import Text

from toten.trace import events as ev
from toten.trace.terminal import one_line, short_arguments

_DOING = {"planner": "planning", "critic": "judging", "actor": "working", "summary": "summarising"}
_FRAMES = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_MOST_LIVE = 6


@dataclass(eq=False)
class Heading:
    """A call under way, which is printed once something happens inside it."""

    name: str
    title: str
    shown: bool = False


@dataclass(eq=False)
class LiveRun:
    """The run itself, or a subagent's."""

    path: tuple[Heading, ...] = ()
    steps: dict[str, str] = field(default_factory=dict)
    """The source of each step that has not ended."""
    answer: str | None = None
    """The answer's expression, if it works something out that no line has shown."""
    calls: dict[str, Heading] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    subagents: dict[str, "LiveRun"] = field(default_factory=dict)

    def path_to(self, address: str) -> tuple[Heading, ...]:
        """The headings above an address."""
        parts = address.split("/")
        above = (self.calls.get("/".join(parts[:count])) for count in range(2, len(parts)))
        return (*self.path, *filter(None, above))


@dataclass
class _Activity:
    path: tuple[Heading, ...]
    text: str
    since: float = field(default_factory=time.monotonic)


class Underway:
    def __init__(self) -> None:
        self._run = LiveRun()
        self._activities: dict[tuple[LiveRun, str], _Activity] = {}
        self.draft = ""
        """The answer so far, which nothing has judged yet."""

    def follow(self, event: ev.Event) -> tuple[LiveRun, ev.Event]:
        """Take an event in. Returns the run that it belongs to, and the event as that run recorded it."""
        run = self._run
        while isinstance(event, ev.SubagentEvent):
            if event.address not in run.subagents:
                heading = run.calls.get(event.address) or Heading(event.name, event.name)
                run.subagents[event.address] = LiveRun((*run.path_to(event.address), heading))
            self._activities.pop((run, event.address), None)
            run, event = run.subagents[event.address], event.event
        self._track(run, event)
        return run, event

    def lines(self) -> list[Text]:
        """The steps still to come, and what is being waited for. Safe from any thread."""
        frame = _FRAMES[int(time.monotonic() * 10) % len(_FRAMES)]
        run, lines = self._run, []
        steps = run.steps.copy()
        begun = {step_of(address) for address in run.calls.copy()}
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

    def _track(self, run: LiveRun, event: ev.Event) -> None:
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
                step = step_of(event.address)
                run.counts[step] = run.counts.get(step, 0) + 1
                run.calls[event.address] = Heading(event.tool, run.steps.get(event.address) or spelled(event))
                self._activities[key] = _Activity(run.path_to(event.address), f"calling {event.tool}")
            case ev.ModelReplied() | ev.CallFinished():
                self._activities.pop(key, None)


def step_of(address: str) -> str:
    return "/".join(address.split("/", 2)[:2])


def spelled(call: ev.CallEvent) -> str:
    return f"{call.tool}({short_arguments(call.arguments)})"


def highlighted(source: str) -> Text:
    text = Text(one_line(source))
    text.highlight_regex(r"\w+(?=\()", "cyan")
    text.highlight_regex(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""", "green")
    return text
