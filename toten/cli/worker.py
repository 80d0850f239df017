"""`toten worker`."""

import asyncio
import signal
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from toten.cli import eval_options as shared
from toten.cli.loop_flags import LoopFlags, takes_loop_flags

if TYPE_CHECKING:
    from toten.evals.cluster.worker import Worker

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@takes_loop_flags
def worker(
    command: typer.Context,
    temporal: Annotated[str, Option(metavar="HOST:PORT", help="The Temporal server.")],
    flags: LoopFlags,
    store: Annotated[str | None, Option(envvar="TOTEN_STORE", help="The batch's postgresql:// URL.")] = None,
    concurrency: Annotated[int, Option(min=1, help="Rows that this worker runs at once.")] = 8,
    loop: shared.Loop = None,
    fresh_tools: shared.FreshTools = None,
    template: shared.Template = None,
    plan: shared.Plan = None,
    scorer: shared.Scorer = None,
    judge_model: shared.JudgeModel = None,
) -> None:
    """Run rows for `toten eval --temporal`. Give it the same loop, scorers and store."""
    from toten.cli import eval_parts as parts
    from toten.evals.cluster.worker import Worker

    shared.refuse_flags_beside_loop(command)
    with redirect_stdout(sys.stderr):
        subject = parts.subject(loop, flags, template, plan)
        serving = Worker(
            subject,
            temporal,
            store=store,
            scorer=parts.scorers(scorer or (), lambda: parts.judge_for(judge_model, flags, subject)),
            concurrency=concurrency,
            fresh_tools=parts.named(fresh_tools) if fresh_tools else None,
            labels=parts.labels(loop, flags),
        )
        asyncio.run(_until_signalled(serving))


async def _until_signalled(serving: "Worker") -> None:
    events = asyncio.get_running_loop()

    def wind_down() -> None:
        print("Finishing the rows under way. Press Ctrl-C again to leave them to other workers.", flush=True)
        serving.stop()

    def on_signal(*_: object) -> None:
        for each in _SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        events.call_soon_threadsafe(wind_down)

    for each in _SIGNALS:
        signal.signal(each, on_signal)
    await serving.run()
