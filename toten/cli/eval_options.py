"""What `toten eval` and `toten worker` have in common: the options that name a loop and its scorers."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from toten.errors import UsageError

_LOOP_OPTIONS = (
    "tools",
    "model",
    "base_url",
    "instructions",
    "max_iterations",
    "workspace",
    "runtime",
    "trust",
    "trust_effect",
)


def option(panel: str, help: str, metavar: str | None = None, **more: Any) -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel=panel, **more)


_SCORERS = (
    "match (default), exact, numeric:0.01, numeric:1%, regex, regex:PATTERN, json, json:subset, calls, judge, "
    "judge:RUBRIC or FILE.py:function. May be repeated."
)

Loop = Annotated[str | None, Option(metavar="FILE.py:NAME", help="Your own AgenticLoop or template.")]
FreshTools = Annotated[str | None, Option(metavar="FILE.py:NAME", help="Makes tools anew for each row.")]
Template = Annotated[str | None, option("Goals", "A goal with {column} in it, planned once for all rows.")]
Plan = Annotated[Path | None, option("Goals", "Pin the template's plan to this saved one.", "FILE")]
Scorer = Annotated[list[str] | None, option("Scoring", _SCORERS)]
JudgeModel = Annotated[str | None, option("Scoring", "The judge's model. Default: the loop's.")]


def loop_settings(command: typer.Context) -> dict[str, Any]:
    """The flags that were given to make a loop from."""
    given = command.params
    settings = {name: given[name] for name in _LOOP_OPTIONS if is_given(command, name)}
    if given["loop"] and (clash := settings.keys() - ({"base_url"} if given["judge_model"] else set())):
        raise UsageError(f"--loop brings its own settings, so leave out --{min(clash).replace('_', '-')}")
    return settings


def is_given(command: typer.Context, name: str) -> bool:
    source = command.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"
