"""The commands, and how errors become messages and exit codes."""

import sys

import typer

from toten.cli import run
from toten.cli.exits import Exit, exit_for_error
from toten.cli.terminal import printable
from toten.errors import TotenError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(run.run)


@app.callback()
def toten() -> None:
    """Run goals through Plan, Act and Critic."""


def main() -> None:
    try:
        app(prog_name="toten")
    except TotenError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(exit_for_error(error))
    except KeyboardInterrupt:
        sys.exit(Exit.INTERRUPTED)
