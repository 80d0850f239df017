"""Shows a run on standard error as it happens: live on a terminal, and as plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from toten.cli.narration import Narration
from toten.trace.events import Event
from toten.trace.terminal import one_line

HEARTBEAT_SECONDS = 10.0
_DRAFT_LINES = 3


class Display:
    """An `on_event` listener."""

    def __init__(self, heartbeat: float = HEARTBEAT_SECONDS) -> None:
        self.console = Console(stderr=True, highlight=False, soft_wrap=True)
        self._is_live = self.console.is_terminal and not self.console.is_dumb_terminal
        self._narration = Narration(self._write, (lambda: self.console.width) if self._is_live else None)
        self._heartbeat, self._written = heartbeat, time.monotonic()
        self._live: Live | None = None
        self._paused = False

    def __call__(self, event: Event) -> None:
        self._narration(event)

    @contextmanager
    def shown(self) -> Iterator[None]:
        """Give a sign of life for as long as the block lasts."""
        over = threading.Event()
        if self._is_live:
            self._start()
        else:
            threading.Thread(target=self._beat, args=[over], daemon=True).start()
        try:
            yield
        finally:
            over.set()
            self._stop()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to a prompt."""
        was_live, self._paused = self._live is not None, True
        self._stop()
        try:
            yield
        finally:
            self._paused = False
            if was_live and self._is_live:
                self._start()

    def _start(self) -> None:
        self._live = Live(console=self.console, transient=True, get_renderable=self._now, refresh_per_second=10)
        self._live.start()

    def _stop(self) -> None:
        if live := self._live:
            self._live = None
            live.stop()

    def _now(self) -> Group:
        underway = self._narration.underway
        draft = [line for line in underway.draft[-2000:].split("\n") if line.strip()][-_DRAFT_LINES:]
        width = self.console.width
        lines = [*underway.lines(), *(Text(f"  {one_line(line[4 - width :], width)}", "dim") for line in draft)]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
        return Group(*lines)

    def _write(self, line: Text) -> None:
        self._written = time.monotonic()
        if self.console.is_terminal:
            self.console.print(line)
        else:
            print(line.plain, file=sys.stderr, flush=True)

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(self._heartbeat / 4):
            quiet = time.monotonic() - self._written >= self._heartbeat
            if quiet and not self._paused and (waiting := self._narration.underway.waiting_for()):
                self._write(Text(f"  … {'; '.join(waiting)}"))
