"""`toten run`."""

from typing import Annotated

from typer import Argument, Option

from toten import launch
from toten.cli import options
from toten.cli.choose_model import choose_model
from toten.cli.display import Display
from toten.cli.loading import load_tools
from toten.cli.outcome import carry_out
from toten.loop import AgenticLoop


def run(
    goal: Annotated[str, Argument(help="What you want done, in words.")],
    tools: options.Tools = None,
    context: Annotated[list[str] | None, Option(help="Text that every phase sees. May be repeated.")] = None,
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    instructions: options.Instructions = "",
    max_iterations: options.MaxIterations = 6,
    correlation_id: Annotated[str | None, Option(help="Your own id for the run's events and logs.")] = None,
    as_json: options.Json = False,
) -> None:
    """Run one goal, and print the answer."""
    display = Display()
    setup = AgenticLoop(
        choose_model(model, base_url),
        load_tools(tools or ()),
        instructions=instructions,
        max_iterations=max_iterations,
        correlation_id=correlation_id,
        on_event=display,
    ).setup()
    carry_out(launch.drive(setup, launch.begin(setup, goal, context or None)), display, as_json)
