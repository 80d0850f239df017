"""`toten run`."""

from typing import Annotated

from typer import Argument, Option

from toten import launch
from toten.cli import options
from toten.cli.approval import approver
from toten.cli.display import Display
from toten.cli.loop_flags import LoopFlags, takes_loop_flags
from toten.cli.outcome import carry_out
from toten.errors import UsageError
from toten.trace.stores import default_store_path


@takes_loop_flags
def run(
    goal: Annotated[str, Argument(help="What you want done, in words.")],
    flags: LoopFlags,
    context: Annotated[list[str] | None, Option(help="Text that every phase sees. May be repeated.")] = None,
    approve: options.Approve = None,
    review: options.Review = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan, and run none of it.")] = False,
    correlation_id: Annotated[str | None, Option(help="Your own id for the run's events and logs.")] = None,
    store: options.Store = None,
    as_json: options.Json = False,
) -> None:
    """Run one goal, and print the answer."""
    if dry_run and approve:
        raise UsageError("--dry-run runs nothing, so there is nothing to --approve; leave one of them out")
    chosen, display = flags.choice(), Display()
    loop = flags.loop(
        chosen,
        approve=None if dry_run else approver(approve, display),
        review_plans=review or dry_run,
        store=store or default_store_path(),
        on_event=display,
    )
    setup = loop.setup(correlation_id=correlation_id)
    work = launch.drive(setup, launch.begin(setup, goal, context or None, labels=flags.labels(chosen)))
    carry_out(work, display, as_json, store, dry_run)
