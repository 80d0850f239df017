"""Asks the person at the terminal."""

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

from toten.cli.display import Display
from toten.cli.options import Standing
from toten.run.policy import Approver
from toten.trace.terminal import visible
from toten.types import Allow, Decision, Deny, Edit, Pending, Result

_EDIT = re.compile(r"([^\s={]+)\s*=\s*(.*)", re.DOTALL)
_CHOICES = 'y to allow; n [reason] to deny; e name=value or e {"name": value} to edit and allow'
_IN_DOUBT = "y to make the call again; n [reason] to fail it; r VALUE to give its result"
_HOW = {"question": "your answer", "unknown_outcome": _IN_DOUBT, "lost_value": _IN_DOUBT}


def standing(answer: Standing | None) -> Approver | None:
    """The approver for `--approve`."""
    if answer is None:
        return None
    decision = Allow() if answer == Standing.allow else Deny("It is denied for the whole of this run.")
    return lambda pending: decision


def approver(answer: Standing | None, display: Display | None) -> Approver | None:
    """The standing answer if there is one, or else a prompt if there is a display on a terminal."""
    if answer is not None or display is None or not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return standing(answer)

    def ask(pending: Pending) -> Decision | None:
        with display.paused():
            print(f"{render(pending)}\nCtrl-D leaves the run paused.", file=sys.stderr)
            while line := _read_line():
                try:
                    return parse(pending, line)
                except ValueError as error:
                    print(visible(str(error)), file=sys.stderr)
        return None

    return ask


def what_waits(pending: Pending) -> str:
    """What waits, with every argument whole and nothing in it hidden from view."""
    lines = [visible(pending.message)]
    if pending.reason != "question":
        for name, value in pending.arguments.items():
            lines += _argument(visible(name), value)
    return "\n".join([*lines, *(f"  Untrusted data from {visible(origin)}" for origin in pending.untrusted)])


def render(pending: Pending) -> str:
    """What waits, and how to answer."""
    return f"{what_waits(pending)}\n{_how(pending)}"


def parse(pending: Pending, line: str) -> Decision:
    """The decision in a typed line. Raises `ValueError`, with what to type instead."""
    if pending.reason == "question":
        if not line.strip():
            raise ValueError(_how(pending))
        return Result(line.strip())
    word, rest = [*line.split(maxsplit=1), "", ""][:2]
    match word.lower().rstrip(",.:"), rest.strip():
        case "y" | "yes", "":
            return Allow()
        case "n" | "no", reason:
            return Deny(reason)
        case "e" | "edit", change if change:
            return Edit(pending.arguments | _changes(pending, change))
        case "r" | "result", value if value and pending.reason != "plan":
            return Result(json_or_text(value))
    raise ValueError(_how(pending))


def json_or_text(typed: str) -> Any:
    with suppress(ValueError):
        return json.loads(typed)
    return typed


def _how(pending: Pending) -> str:
    return f"Type {_HOW.get(pending.reason, _CHOICES)}."


def _changes(pending: Pending, text: str) -> dict[str, Any]:
    try:
        if found := _EDIT.fullmatch(text):
            is_text = isinstance(pending.arguments.get(found[1], ""), str) and not found[2].startswith('"')
            changes = {found[1]: found[2] if is_text else json.loads(found[2])}
        else:
            changes = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"That value is not JSON ({error.msg}). Type {_CHOICES}.") from None
    if not isinstance(changes, dict) or changes.keys() - pending.arguments.keys():
        raise ValueError(f"{pending.tool} has these arguments to edit: {', '.join(pending.arguments) or 'none'}.")
    return changes


def _argument(name: str, value: Any) -> list[str]:
    if isinstance(value, str) and "\n" in value:
        return [f"  {name} =", *(f"    │ {visible(line)}" for line in value.split("\n"))]
    if isinstance(value, list) and value and name == "steps":
        return [f"  {name} =", *(f"    │ {visible(str(step))}" for step in value)]
    return [f"  {name} = {visible(json.dumps(value, ensure_ascii=False))}"]


def _read_line() -> str:
    print("> ", end="", file=sys.stderr, flush=True)
    # A thread that waits inside `sys.stdin` holds its lock, and then Ctrl-C would crash the interpreter as it exits.
    return os.read(sys.stdin.fileno(), 2**16).decode(sys.stdin.encoding, errors="replace")
