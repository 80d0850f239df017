"""The parts that prompts are made of. They are joined as text, and never rendered as templates."""

from collections.abc import Sequence
from keyword import iskeyword
from typing import Any

from toten.messages import Message
from toten.run.given import WHOLE
from toten.run.run import Run
from toten.trace.preview import preview, previews
from toten.trace.state import Call, Step
from toten.trace.values import as_text

_CHARS_PER_LINE = 120


def sections(*parts: str | None) -> str:
    return "\n\n".join(part for part in parts if part)


def titled(title: str, body: str | None) -> str | None:
    return f"{title}:\n{body}" if body else None


def dialogue(prompt: str, examples: int) -> list[Message]:
    """A prompt with worked examples. A line `---` opens each example, and a line `>>>` opens its reply."""
    system, *blocks = prompt.split("\n---\n")
    messages = [Message(role="system", content=system)]
    for asked, _, replied in (block.partition("\n>>>\n") for block in blocks[:examples]):
        messages += [Message(role="user", content=asked), Message(role="assistant", content=replied)]
    return messages


def is_conversation(run: Run) -> bool:
    return bool(run.history) or "session" in run.started.labels


def context(run: Run, room: int) -> str | None:
    """The caller's context: text as text where it fits, and a mapping as the names that a plan can use."""
    if run.context.keys() == {WHOLE}:
        whole = run.context[WHOLE]
        text = "\n".join(map(as_text, whole if isinstance(whole, list) else [whole]))
        if len(text) <= room:
            return titled(f"Context (also in the name `{WHOLE}`)", text)
    shown = previews(list(run.context.values()), room)
    lines = [f"{spelling(name)} = {text}" for name, text in zip(run.context, shown, strict=True)]
    return titled("Context", "\n".join(_within(lines, room)))


def spelling(key: str) -> str:
    """How a plan refers to a key of the context."""
    return key if key.isidentifier() and not iskeyword(key) else f"{WHOLE}[{preview(key, 200)}]"


def evidence(steps: Sequence[Step], room: int) -> str:
    """Steps with their calls and results, which share the room. Results are quoted, so none can pass for a step."""
    rows = [row for step in steps for row in _rows(step)]
    failures = {index for index, (label, _) in enumerate(rows) if label.endswith("failed: ")}
    kept = _keep(len(rows), max(room // _CHARS_PER_LINE, 12), failures)
    shown = iter(previews([value for index in kept for value in rows[index][1]], room))
    lines, last = [], -1
    for index in kept:
        if index > last + 1:
            lines.append(f"…[{index - last - 1:,} lines omitted]")
        label, values = rows[index]
        lines.append("".join(piece + next(shown) for piece, _ in zip(label.split("\0"), values, strict=False)) or label)
        last = index
    return "\n".join(lines)


_Row = tuple[str, list[Any]]
"""Text in which each NUL takes the next value, with one more value at its end."""


def _rows(step: Step) -> list[_Row]:
    source = step.source if len(step.source) <= 1000 else f"{step.source[:1000]}…"
    rows: list[_Row] = [(source.replace("\0", ""), []), *map(_call_row, step.calls)]
    last = step.calls[-1] if step.calls else None
    if step.status == "skipped":
        rows.append(("  not run", []))
    elif step.error is not None and not (last and last.error == step.error):
        rows.append(("  failed: ", [step.error]))
    elif step.error is None and not (last and last.address == step.address):
        rows.append(("  → ", [step.result]))
    return rows


def _call_row(call: Call) -> _Row:
    arguments = ", ".join(f"{name.replace(chr(0), '')}=\0" for name in call.arguments)
    ending = "failed: " if call.error is not None else "reused, not run again → " if call.reused else "→ "
    ending = f"(untrusted data) {ending}" if call.untrusted else ending
    outcome = call.result if call.error is None else call.error
    return f"  {call.tool}({arguments}) {ending}", [*call.arguments.values(), outcome]


def _keep(count: int, most: int, failures: set[int]) -> list[int]:
    if count <= most:
        return list(range(count))
    return sorted({*range(most // 2), *sorted(failures)[: most // 4], *range(count - most // 4, count)})


def _within(lines: list[str], room: int) -> list[str]:
    most = max(room // 30, 12)
    return lines if len(lines) <= most else [*lines[:most], f"…[{len(lines) - most:,} more omitted]"]
