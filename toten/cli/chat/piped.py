"""A chat with no terminal: each line of standard input is a message, and the answers go to standard output."""

import sys
from contextlib import redirect_stdout
from typing import Any

from rich.text import Text

from toten.cli.approval import what_waits
from toten.cli.chat.conversation import Conversation
from toten.cli.display import Display
from toten.cli.exits import Exit, exit_for_status
from toten.cli.loop_flags import LoopFlags
from toten.errors import UsageError
from toten.run.blocking import block_on
from toten.trace import events as ev
from toten.trace.terminal import printable


class Piped(Conversation):
    def __init__(self, flags: LoopFlags, name: str | None, **more: Any) -> None:
        self._display, self._out, self._exit = Display(), sys.stdout, Exit.APPROVED
        super().__init__(flags, name, **more)

    def run(self) -> Exit:
        """The exit code is that of the last turn that was not approved. A turn that pauses ends the chat."""
        self.greet()
        for number, raw in enumerate(sys.stdin.buffer, 1):
            try:
                line = raw.decode("utf-8-sig").strip()
            except UnicodeDecodeError:
                raise UsageError(f"Line {number} of the input is not UTF-8; save it as UTF-8") from None
            if line:
                self._carry_out(line)
            if self.is_over or self._exit is Exit.PAUSED:
                break
        for pending in self.session.pending:
            self.note(what_waits(pending))
        return self._exit

    def _carry_out(self, line: str) -> None:
        with redirect_stdout(sys.stderr), self._display.shown():
            try:
                block_on(self.hear(line))
            except KeyboardInterrupt:
                self.session.cancel()
                self.session.wait_for_idle(1)
                raise

    def show(self, event: ev.Event) -> None:
        self._display(event)
        if isinstance(event, ev.RunFinished) and not self.compacting:
            self._exit = exit_for_status(event.status) or self._exit

    def say(self, line: Text) -> None:
        self._display.console.print(line)

    def answer(self, finished: ev.RunFinished) -> None:
        with self._display.paused():
            print(printable(finished.final_answer), file=self._out, flush=True)
