"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

from typer import Option


class Standing(StrEnum):
    """An answer to every request for approval."""

    allow = "allow"
    deny = "deny"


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
Review = Annotated[bool, Option("--review", help="Ask before each plan starts.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Store = Annotated[
    str | None,
    Option("--store", envvar="TOTEN_STORE", help="A SQLite file, a folder/ or a postgresql:// URL, to keep runs in."),
]
Approve = Annotated[Standing | None, Option("--approve", help="Give this answer whenever a call needs approval.")]
