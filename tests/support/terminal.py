"""The real command line on a real pseudo-terminal, with an emulator that keeps what a person would see."""

import os
import sys
import time

import pexpect
import pyte


class Terminal:
    def __init__(self, *arguments, rows=40, columns=100):
        environment = {k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES", "NO_COLOR")}
        self.process = pexpect.spawn(
            sys.executable,
            ["-m", "toten", *map(str, arguments)],
            dimensions=(rows, columns),
            env={**environment, "TERM": "xterm-256color", "PYTHONUTF8": "1"},
            encoding="utf-8",
        )
        self.process.delaybeforesend = None
        self.screen, self.raw = pyte.HistoryScreen(columns, rows, history=10_000), ""
        self.screen.write_process_input = self.process.send  # answers a query for the cursor's place
        self._stream = pyte.Stream(self.screen)

    @property
    def text(self):
        """The lines that have scrolled away, and then the screen."""
        gone = ("".join(line[x].data for x in range(self.screen.columns)) for line in self.screen.history.top)
        return "\n".join(line.rstrip() for line in [*gone, *self.screen.display]).rstrip()

    def press(self, keys):
        self.process.send(keys)

    def enter(self, line):
        self.press(f"{line}\r")

    def wait_until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not condition(self.text):
            assert self._read() and time.monotonic() < deadline, self.text

    def wait_for(self, text, times=1):
        self.wait_until(lambda shown: shown.count(text) >= times)

    def exit_code(self):
        deadline = time.monotonic() + 60
        while self._read():
            assert time.monotonic() < deadline, self.text
        return self.process.wait()

    def close(self):
        self.process.close(force=True)

    def _read(self):
        try:
            chunk = self.process.read_nonblocking(65536, 0.05)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += chunk
        self._stream.feed(chunk)
        return True
