"""Options that several commands share, one by one and in groups."""

import inspect
from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

from typer import Argument, Option

Command = Callable[..., None]
RUN_HELP = "A run's id or a prefix of it, a correlation id, a saved file, or last."


def grouped(command: Command, group: type) -> Command:
    """Give a command an option for each field of a dataclass, and gather them into its parameter of that type."""
    own, shared = inspect.signature(command).parameters.values(), inspect.signature(group).parameters
    [gathered] = (each for each in own if each.annotation is group)

    @wraps(command)
    def spread(**given: Any) -> None:
        given[gathered.name] = group(**{name: given.pop(name) for name in shared})
        command(**given)

    parameters = [
        each.replace(kind=each.KEYWORD_ONLY)
        for mine in own
        for each in (shared.values() if mine is gathered else [mine])
    ]
    vars(spread)["__signature__"] = inspect.Signature(parameters)
    spread.__annotations__ = {each.name: each.annotation for each in parameters}
    return spread


class Standing(StrEnum):
    """An answer to every request for approval."""

    allow = "allow"
    deny = "deny"


Run = Annotated[str, Argument(help=RUN_HELP)]
Tools = Annotated[
    list[str] | None,
    Option(
        "--tools",
        metavar="FILE|NAME",
        help="A .py file of tools, a .json file of mcpServers, or built-in names: files, shell, python, javascript, "
        "web, post, speech, clock, ask_user. May be repeated.",
    ),
]
Model = Annotated[str | None, Option("--model", help="provider:name, or local. With --base-url, that server's name.")]
BaseUrl = Annotated[str | None, Option("--base-url", help="An OpenAI-compatible server.")]
Profile = Annotated[str | None, Option("--profile", help="A profile from `toten config`.")]
Limit = Annotated[
    list[str] | None,
    Option("--limit", metavar="NAME=NUMBER", help="A run's limit, such as cost=0.5 or seconds=60. May be repeated."),
]
Workspace = Annotated[
    str | None, Option(metavar="DIR", help="The folder that file and shell tools work in. Default: this one.")
]
Runtime = Annotated[
    str | None, Option(help="Where commands run: confined (default), host, host-unasked, memory or ssh://HOST.")
]
Review = Annotated[bool, Option("--review", help="Ask before each plan starts.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Store = Annotated[
    str | None,
    Option("--store", envvar="TOTEN_STORE", help="A SQLite file, a folder/ or a postgresql:// URL, to keep runs in."),
]
Approve = Annotated[Standing | None, Option("--approve", help="Give this answer whenever a call needs approval.")]
