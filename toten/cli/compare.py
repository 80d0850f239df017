"""`toten compare`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json
from typer import Argument, Option

from toten.cli import options
from toten.cli.exits import Exit
from toten.trace.terminal import printable


def compare(
    a: Annotated[Path, Argument(help="The earlier batch's folder, or its results.jsonl.")],
    b: Annotated[Path, Argument(help="The later one's.")],
    alpha: Annotated[float, Option(help="A change is significant when its p-value is below this.")] = 0.05,
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit with 1 if B is significantly worse.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say whether batch B is better than batch A, goal by goal."""
    from toten import evals

    comparison = evals.compare(a, b, alpha=alpha)
    print(to_json(comparison, ensure_ascii=True).decode() if as_json else printable(str(comparison)))
    if fail_on_regression and comparison.provider_errors:
        raise typer.Exit(Exit.PROVIDER)
    if fail_on_regression and comparison.regression:
        raise typer.Exit(Exit.NOT_APPROVED)
