"""`ask`: one model call inside a plan, with no tools, decoded against the type that its consumer needs."""

from typing import Any

from toten.declared import Schema
from toten.files import File
from toten.messages import Message
from toten.models.structured import TEXT, schema_form
from toten.phases import briefing
from toten.phases.setup import Setup
from toten.run.consult import Unusable, obtain
from toten.run.context import RunContext
from toten.run.run import Run
from toten.tools.arguments import schema_validator
from toten.trace.values import Captured, as_text, capture

_MOST_CHARS_PER_TOKEN = 4


async def ask(setup: Setup, schema: Schema, ctx: RunContext, instruction: Any, inputs: list[Any]) -> Any:
    """The model's result. It is given its whole input, or the call fails."""
    run, given = ctx.run, capture(inputs)
    shown = [briefing.titled(f"Input {number}", as_text(each)) for number, each in enumerate(given.json, 1)]
    size, most = sum(map(len, filter(None, shown))), setup.actor.profile.context_tokens * _MOST_CHARS_PER_TOKEN
    if size > most:
        raise Unusable(f"its input has {size:,} characters, and the model takes about {most:,}; ask about parts of it")

    def messages(room: int) -> list[Message]:
        system = briefing.sections(setup.prompt("ask"), run.instructions)
        context = None if run.context.get("context", ...) in given.json else briefing.context(run, room)
        said = as_text(capture(instruction).json)
        request = briefing.sections(context, *shown, f"Instruction: {said}" if context or shown else said)
        return [
            Message(role="system", content=system),
            *run.history,
            Message(role="user", content=request, files=files_for(run, given)),
        ]

    form = TEXT if is_text(schema) else schema_form(schema, schema_validator(schema))
    return await obtain(run, f"{ctx.address}/ask", "ask", setup.actor, messages, form)


def is_text(schema: Schema) -> bool:
    """Whether any string fits the schema, and nothing else does."""
    return schema.get("type") == "string" and schema.keys() <= {"type", "description", "title", "default", "$defs"}


def files_for(run: Run, inputs: Captured) -> tuple[File, ...]:
    """The images and PDFs of the context, and those among the inputs."""
    context = [file for recipe in run.started.context_recipes.values() for file in recipe.files]
    return (*context, *(file for file in (inputs.recipe.files if inputs.recipe else ()) if file not in context))
