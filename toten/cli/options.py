"""Options that several commands share."""

from typing import Annotated

from typer import Option

Tools = Annotated[list[str] | None, Option("--tools", metavar="FILE.py", help="A file of tools. May be repeated.")]
Model = Annotated[str | None, Option("--model", help="provider:name, or local. With --base-url, that server's name.")]
BaseUrl = Annotated[str | None, Option("--base-url", help="An OpenAI-compatible server.")]
Instructions = Annotated[str, Option("--instructions", help="Standing instructions for every phase.")]
MaxIterations = Annotated[int, Option("--max-iterations", min=1, help="How many plans to try.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
