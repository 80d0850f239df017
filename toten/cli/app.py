"""The commands, and how errors become messages and exit codes."""

import gc
import io
import sys
from importlib import import_module

import typer

from toten.cli.exits import Exit, exit_for_error
from toten.errors import TotenError
from toten.trace.terminal import printable

COMMANDS = ("run", "resume", "chat", "trace", "eval", "compare", "worker", "mcp", "config")
"""Each is a function, or a Typer of subcommands, in the module of the same name."""
_ASKING_A_MODEL = ("run", "resume", "eval", "worker")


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


def _loaded(arguments: list[str]) -> typer.Typer:
    """The application, with its libraries out of the garbage collector's sight, which saves a quarter of a short run.

    The user's own code is imported later, so that its files are still closed at the exit.
    """
    wanted = arguments[0] if arguments else None
    gc.disable()
    app = build(wanted)
    if wanted in _ASKING_A_MODEL and "--help" not in arguments:
        import_module("toten.models.wire.sdk")
    gc.freeze()
    gc.enable()
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _loaded(sys.argv[1:])(prog_name="toten")
    except TotenError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(exit_for_error(error))
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
