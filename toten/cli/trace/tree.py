"""A run, one part of it, or what differs between two runs, for a terminal."""

import sys
import textwrap
from collections.abc import Iterable, Iterator

from pydantic_core import to_json
from rich.console import Console
from rich.text import Text

from toten.cli.underway import highlighted
from toten.errors import UsageError
from toten.trace.figures import spent
from toten.trace.preview import preview
from toten.trace.state import AgentLoopState
from toten.trace.terminal import one_line, printable, short_arguments
from toten.trace.viewer.changes import run_changes
from toten.trace.viewer.node import RESULT, TONES, Node
from toten.trace.viewer.outline import outline

MOST_CALLS = 10
MOST_STEPS = 40
_MOST_ANSWER_CHARS = 2_000
_LOOKS = {"good": ("✓", "green"), "bad": ("✗", "red"), "warn": ("!", "yellow"), "wait": ("‖", "magenta")}
_LOOKS |= {"live": ("▸", "cyan"), "": ("·", "dim")}
_SIGNS = {"+": "green", "-": "red", " ": "dim"}


def print_run(state: AgentLoopState, prompts: bool, whole: bool) -> None:
    root, console = outline(state), Console()
    tree = _Tree(min(console.width, 140) if console.is_terminal else None, prompts, whole)
    _print([*_heading(state, root), *(line for node in root.children for line in (Text(), *tree.lines(node)))])


def print_node(state: AgentLoopState, address: str) -> None:
    node = next((node for node in outline(state).walk() if node.id == address), None)
    if node is None:
        raise UsageError(f"Run {state.run_id} has nothing at {address}; without --at, each line ends with its address")
    lines = [_title(node), Text(" · ".join([node.state, *spent(node.seconds, node.usage)]), "dim")]
    parts = {"source": node.title if node.kind in ("step", "answer") else None, "said": node.text, "error": node.error}
    parts |= {"notes": "\n".join(node.notes), "came from": ", ".join(node.sources)}
    parts["untrusted data from"] = "\n".join(node.untrusted)
    values = [("arguments", node.arguments)] * bool(node.tool) + list(node.values.items())
    said = node.exchange.transcript() if node.exchange else []
    for name, value in [*(part for part in parts.items() if part[1]), *values, *said]:
        text = value if isinstance(value, str) else to_json(value, indent=2).decode()
        lines += [Text(), Text(one_line(name), "bold"), Text(printable(text))]
    _print(lines)


def print_changes(a: AgentLoopState, b: AgentLoopState, prompts: bool) -> bool:
    """Whether the runs differ."""
    before, after = outline(a), outline(b)
    changes = run_changes(before, after, prompts)
    sides = (("-", a, before), ("+", b, after))
    lines = [
        Text(f"{sign * 3} {one_line(state.run_id)}  {root.state} · {root.figures}", _SIGNS[sign])
        for sign, state, root in sides
    ]
    for sign, change in changes:
        lines += [Text(f"{sign} {line}", _SIGNS[sign]) for line in printable(change).split("\n")]
    _print(lines if changes else [*lines, Text("The two runs did the same.")])
    return bool(changes)


def _heading(state: AgentLoopState, root: Node) -> Iterator[Text]:
    started, labels = state.started, state.started.labels
    about = [
        f"Run {state.run_id}",
        f"{started.time.astimezone():%Y-%m-%d %H:%M:%S}",
        *dict.fromkeys(started.models.values()),
    ]
    if state.correlation_id != state.run_id:
        about.append(f"correlation id {state.correlation_id}")
    if "session" in labels:
        part = f"turn {labels['turn']}" if "turn" in labels else "a summary"
        about.append(f"{part} of session {labels['session']}")
    if started.parent_run_id:
        about.append(f"fork of {started.parent_run_id} at iteration {labels.get('forked_at', 1)}")
    yield Text(one_line(state.goal, 500), "bold")
    yield Text(one_line(" · ".join(about), 500), "dim")
    sign, colour = _look(root)
    yield Text.assemble("\n", (f"{sign} {root.state}", f"bold {colour}"), (f" · {root.figures}", "dim"))
    answer = root.text if state.status else "It is under way, or its process has died. --follow waits for the rest."
    if len(answer) > _MOST_ANSWER_CHARS:
        answer = f"{answer[:_MOST_ANSWER_CHARS]}… (--at run prints it all)"
    yield from (Text(f"  {line}") for line in printable(answer).split("\n"))
    yield from (Text(one_line(f"[{each.id}] {each.message}", 500), "magenta") for each in state.pending)
    yield from (Text(f"  Untrusted data from {one_line(origin)}", "yellow") for origin in root.untrusted)


class _Tree:
    def __init__(self, width: int | None, prompts: bool, whole: bool) -> None:
        self._width, self._prompts, self._whole = width, prompts, whole or prompts

    def lines(self, node: Node, first: str = "", rest: str = "") -> Iterator[Text]:
        """`first` stands before the node's own line, and `rest` before those beneath it."""
        figures = " · ".join([*spent(node.seconds, node.usage), node.id])
        yield self._fitted(Text.assemble((first, "dim"), _title(node)), Text(f"  {one_line(figures)}", "dim"))
        margin = rest + ("│ " if node.children else "  ")
        room = max(self._width - len(margin), 30) if self._width else 10_000
        yield from (self._fitted(Text.assemble((margin, "dim"), line)) for line in _details(node, room))
        for who, text in node.exchange.transcript() if self._prompts and node.exchange else ():
            yield Text.assemble((margin, "dim"), (f"[{who}]", "magenta"))
            yield from (Text.assemble((margin, "dim"), line) for line in printable(text).split("\n"))
        shown = node.children if self._whole else _chosen(node)
        left = len(node.children) - len(shown)
        for child in shown:
            is_last = child is shown[-1] and not left
            yield from self.lines(child, rest + ("└─ " if is_last else "├─ "), rest + ("   " if is_last else "│  "))
        if left:
            yield Text(f"{rest}└─ and {left:,} more; --all lists them", "dim")

    def _fitted(self, line: Text, end: Text | None = None) -> Text:
        """On a terminal, a line is cut so that the tree holds, and its figures stand at the right."""
        end = end or Text()
        if self._width:
            line.truncate(max(self._width - end.cell_len, 30), overflow="ellipsis", pad=bool(end))
        return line + end


def _chosen(parent: Node) -> list[Node]:
    """The first few children, and the first few of the others that went wrong or sum the work up."""
    most = MOST_STEPS if parent.kind == "iteration" else MOST_CALLS
    later = parent.children[most:]
    failed = set([node for node in later if node.error or node.state in ("paused", "running")][:MOST_CALLS])
    ending = [node for node in later if node in failed or node.kind in ("answer", "verdict") or node is later[-1]]
    return parent.children[:most] + ending


def _title(node: Node) -> Text:
    sign, colour = _look(node)
    if node.kind == "iteration":
        title = Text.assemble((node.title, "bold"), " ", (node.state, colour))
    elif node.kind == "request":
        mark = ("◆ ", "magenta") if node.state == "ok" else (f"{sign} ", colour)
        title = Text.assemble(mark, node.title, (f" {one_line(node.name)}", "dim"))
    else:
        is_code = node.kind in ("step", "call", "answer")
        title = Text.assemble((f"{sign} ", colour), highlighted(node.spelled) if is_code else one_line(node.spelled))
    is_plain = node.kind not in ("step", "call", "answer", "request") or node.state in ("ok", "error")
    marks = [*([] if is_plain else [node.state]), *node.marks]
    return title.append(f" [{', '.join(marks)}]" if marks else "", "yellow" if "untrusted" in marks else "dim")


def _details(node: Node, room: int) -> Iterator[Text]:
    if node.uses and node.arguments:  # the step's source has only their names
        yield Text(f"← {one_line(short_arguments(node.arguments), 300)}", "dim")
    if node.error is not None:
        yield from _wrapped(node.error, "red", room)
    elif RESULT in node.values and node.kind != "iteration":
        yield Text(f"→ {one_line(preview(node.values[RESULT], 200), 300)}", "dim")
    yield from _wrapped(node.text, "italic", room)
    for note in node.notes:
        yield from _wrapped(note, "yellow", room)


def _wrapped(text: str, style: str, room: int) -> Iterator[Text]:
    return (Text(line, style) for line in textwrap.wrap(one_line(text, 600), room, break_on_hyphens=False))


def _look(node: Node) -> tuple[str, str]:
    return _LOOKS[TONES.get(node.state, "")]


def _print(lines: Iterable[Text]) -> None:
    if (console := Console(soft_wrap=True)).is_terminal:
        console.print(Text("\n").join(lines))
    else:
        sys.stdout.writelines(f"{line.plain}\n" for line in lines)
