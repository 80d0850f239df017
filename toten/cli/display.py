"""Shows a run on standard error as it happens: styled on a terminal, and as plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from toten.cli.terminal import one_line
from toten.trace import events as ev
from toten.trace.preview import preview

_HEARTBEAT_SECONDS = 10
_DOING = {"planner": "planning", "critic": "judging"}


class Display:
    """An `on_event` listener."""

    def __init__(self) -> None:
        self.console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._doing, self._since = "starting", time.monotonic()
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._over = threading.Event()

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Give a sign of life for as long as the block lasts."""
        if self.console.is_terminal:
            self._live = Live(console=self.console, transient=True, get_renderable=self._status, redirect_stdout=False)
        else:
            threading.Thread(target=self._heartbeat, daemon=True).start()
        try:
            yield
        finally:
            self._over.set()
            if self._live:
                self._live.stop()

    def _status(self) -> Spinner:
        self._spinner.text = Text(f"{self._doing} {time.monotonic() - self._since:.0f} s", "dim")
        return self._spinner

    def _heartbeat(self) -> None:
        while not self._over.wait(_HEARTBEAT_SECONDS):
            if (waited := time.monotonic() - self._since) >= _HEARTBEAT_SECONDS / 2:
                print(f"  … {self._doing}, {waited:.0f} s", file=sys.stderr, flush=True)

    def _now(self, doing: str) -> None:
        self._doing, self._since = doing, time.monotonic()
        if self._live:
            self._live.start()

    def _line(self, mark: str, style: str, text: str = "", most: int = 200) -> None:
        self.console.print(Text.assemble((mark, style), " " if text else "", one_line(text, most)))

    def __call__(self, event: ev.Event) -> None:
        match event:
            case ev.ModelStarted():
                self._now(_DOING.get(event.role, "writing"))
            case ev.CallStarted():
                self._now(f"calling {one_line(event.tool)}")
            case ev.Progress():
                self._now(one_line(event.message))
            case ev.PlanWritten(problems=[first, *_]):
                self._line("Plan sent back:", "yellow", first, 300)
            case ev.PlanWritten():
                self._plan(event)
            case ev.StepFinished(skipped=True):
                self._line("  -", "dim", f"{event.name}: not run")
            case ev.StepFinished(error=str() as error):
                self._line("  ✗", "red", f"{event.name}: {error}")
            case ev.StepFinished():
                self._line("  ✓", "green", f"{event.name} = {preview(event.result, 120)}")
            case ev.VerdictGiven(verdict=verdict):
                style = "bold green" if verdict.decision == "approve" else "bold yellow"
                why = verdict.feedback or verdict.reasoning
                self._line(f"Verdict: {verdict.decision}", style, why and f"({why})", 300)

    def _plan(self, event: ev.PlanWritten) -> None:
        self._line(f"Plan {event.iteration}", "bold")
        for step in event.plan.steps:
            self._line("   ", "", step)
        if event.plan.answer is not None:
            self._line("    answer:", "dim", event.plan.answer)
        for note in event.notes:
            self._line("    note:", "yellow", note)
