"""`toten run`."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from toten import launch
from toten.cli import options
from toten.cli.approval import approver
from toten.cli.choose_model import choose_model
from toten.cli.display import Display
from toten.cli.loading import load_tools
from toten.cli.loop_flags import LoopFlags, labels_for, limits_from, takes_loop_flags
from toten.cli.outcome import carry_out
from toten.errors import UsageError
from toten.loop import AgenticLoop
from toten.run.policy import Trust
from toten.trace.stores import StoreLike, default_store_path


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
    chosen, settings = flags.settle(approve=approve, review=review)
    display = Display()
    unasked: dict[str, Any] = {"approve": None, "review_plans": True} if dry_run else {}
    loop = make_loop(settings, display, store or default_store_path(), model=chosen.model(), **unasked)
    setup = loop.setup(correlation_id=correlation_id)
    work = launch.drive(setup, launch.begin(setup, goal, context or None, labels=labels_for(settings)))
    carry_out(work, display, as_json, store, dry_run)


def make_loop(
    settings: Mapping[str, Any], display: Display | None, store: StoreLike | None, **overrides: Any
) -> AgenticLoop:
    """The loop for a command's flags, which a run records so that `toten resume` can make it again.

    The model's flags are those of `choice(...).flags`, and `overrides` go to `AgenticLoop` as they are.
    """
    runtime = None
    if settings.get("runtime") or settings.get("workspace"):
        from toten.tools.runtimes.named import named_runtime

        runtime = named_runtime(settings.get("runtime"), settings.get("workspace"))
    given: dict[str, Any] = {
        "instructions": settings.get("instructions") or "",
        "max_iterations": settings.get("max_iterations") or 6,
        "limits": limits_from(settings.get("limit") or ()),
        "approve": approver(settings.get("approve"), display),
        "trust": Trust(sources=settings.get("trust") or (), effects=settings.get("trust_effect") or ()),
        "review_plans": bool(settings.get("review")),
        "runtime": runtime,
        "store": store,
        "on_event": display,
    }
    flags = (settings.get(name) for name in ("model", "base_url", "profile"))
    model = overrides.pop("model", None) or choose_model(*flags, exact=True)
    return AgenticLoop(model, load_tools(settings.get("tools") or ()), **(given | overrides))
