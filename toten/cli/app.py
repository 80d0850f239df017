"""The commands, and how errors become messages and exit codes."""

import io
import sys
from importlib import import_module

import typer

from toten.cli.exits import Exit, exit_for_error
from toten.errors import TotenError
from toten.trace.terminal import printable

COMMANDS = ("run", "resume", "chat", "trace", "eval", "compare", "worker", "mcp", "config")
"""Each is a function, or a Typer of subcommands, in the module of the same name."""


def build(wanted: str | None) -> typer.Typer:
    """The application. Only the command that was asked for is imported, which keeps its start quick."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Run goals through Plan, Act and Critic.")(lambda: None)
    for name in [wanted] if wanted in COMMANDS else COMMANDS:
        command = getattr(import_module(f"toten.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build(sys.argv[1] if sys.argv[1:] else None)(prog_name="toten")
    except TotenError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(exit_for_error(error))
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
