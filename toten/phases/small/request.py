"""What a small model is shown when it is asked for a sketch: worked examples, one line for each tool, and the goal."""

from collections.abc import Iterable, Sequence

from toten.messages import Message
from toten.phases import briefing
from toten.phases.small.terms import DEEPEST, Terms
from toten.run.run import Run
from toten.tools.shape import Shape


def request(run: Run, examples: Sequence[Message], tools: Iterable[Terms], goal: str, room: int) -> list[Message]:
    entries = "\n".join(map(_entry, tools))
    functions = briefing.sections(briefing.titled("Functions", entries or "none"), run.instructions)
    question = briefing.sections(briefing.context(run, room), f"Question: {goal}")
    if not run.history:
        return [*examples, Message(role="user", content=briefing.sections(functions, question))]
    opening = [Message(role="user", content=functions), Message(role="assistant", content="Ready.")]
    return [*examples, *opening, *run.history, Message(role="user", content=question)]


def _entry(terms: Terms) -> str:
    output = terms.tool.output
    record = output.item if output.kinds == {"array"} else output
    gives = "" if record.is_open and not record.fields else f" -> {_outline(output, 0)}"
    return f"{terms.alias}({', '.join(terms.parameters)}){gives}  # {terms.summary}"


def _outline(shape: Shape, depth: int) -> str:
    if shape.fields and depth < DEEPEST:
        inner = ((name, _outline(part, depth + 1)) for name, part in shape.fields.items())
        return "{" + ", ".join(f"{name}: {text}" if text[:1] in "{[" else name for name, text in inner) + "}"
    return f"[{_outline(shape.item, depth + 1)}]" if shape.kinds == {"array"} and depth < DEEPEST else str(shape)
