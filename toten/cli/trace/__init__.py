"""`toten trace`."""

import typer

from toten.cli.options import grouped
from toten.cli.trace.exporting import export, view
from toten.cli.trace.listing import list_runs
from toten.cli.trace.pruning import prune
from toten.cli.trace.reading import diff, show
from toten.cli.trace.selection import Filters

trace = typer.Typer(no_args_is_help=True, help="List, read, compare, export, browse and delete stored runs.")
trace.command("list")(grouped(list_runs, Filters))
for command in (show, diff, export, view, grouped(prune, Filters)):
    trace.command()(command)
