"""What `toten eval` and `toten worker` have in common: the options that name a loop and its scorers."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from toten.cli.loop_flags import LoopFlags
from toten.errors import UsageError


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


def refuse_flags_beside_loop(command: typer.Context) -> None:
    """`--loop` names a whole loop, so the flags that describe one would be passed over."""
    for_the_judge = ("base_url", "profile") if command.params["judge_model"] else ()
    for name in vars(LoopFlags()) if command.params["loop"] else ():
        if is_given(command, name) and name not in for_the_judge:
            raise UsageError(f"--loop brings its own settings, so leave out --{name.replace('_', '-')}")


def is_given(command: typer.Context, name: str) -> bool:
    source = command.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"
