"""A run on its way out of a store."""

import os
from pathlib import Path

from pydantic_core import from_json, to_json

from toten.errors import UsageError
from toten.trace.lines import Encoder
from toten.trace.state import AgentLoopState
from toten.trace.viewer import page


def write_page(path: Path, state: AgentLoopState) -> None:
    """Like a saved trace, the page is readable by its owner alone."""
    content = page(state).encode()
    try:
        with open(path.expanduser(), "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}") from error


def print_lines(state: AgentLoopState) -> None:
    """In ASCII, which no terminal takes for a command and no shell's encoding spoils."""
    encoder = Encoder()
    for event in state.events:
        print(to_json(from_json(encoder.line(event)), ensure_ascii=True).decode())
