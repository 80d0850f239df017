"""All that Temporal sees of a batch: its id, and which row numbers are left.

A batch is split into parts, so that every history stays short, and a slow row holds up no more than its own part.
"""

import asyncio
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ROW_ACTIVITY = "toten.row"
PARTS_AT_ONCE = 20
PARTS_IN_A_HISTORY = 500

_UNTIL_IT_WORKS = RetryPolicy(maximum_interval=timedelta(seconds=10))
_AS_LONG_AS_IT_TAKES = timedelta(days=365)  # Temporal wants a bound, but a run has limits of its own


@dataclass(frozen=True)
class Span:
    """The rows of a batch from `start` up to `stop`."""

    batch: str
    start: int
    stop: int
    worker_timeout: float
    part_size: int = 100


@workflow.defn(name="toten.part", sandboxed=False)
class PartWorkflow:
    @workflow.run
    async def run(self, span: Span) -> bool:
        """Whether the batch goes on."""
        rows = (
            workflow.execute_activity(
                ROW_ACTIVITY,
                args=[span.batch, position],
                start_to_close_timeout=_AS_LONG_AS_IT_TAKES,
                heartbeat_timeout=timedelta(seconds=span.worker_timeout),
                retry_policy=_UNTIL_IT_WORKS,
            )
            for position in range(span.start, span.stop)
        )
        return all(await asyncio.gather(*rows))


@workflow.defn(name="toten.batch", sandboxed=False)
class BatchWorkflow:
    @workflow.run
    async def run(self, span: Span) -> None:
        stop = min(span.stop, span.start + PARTS_IN_A_HISTORY * span.part_size)
        starts, goes_on = iter(range(span.start, stop, span.part_size)), True

        async def one_part_after_another() -> None:
            nonlocal goes_on
            while goes_on and (start := next(starts, None)) is not None:
                part = replace(span, start=start, stop=min(stop, start + span.part_size))
                if not await workflow.execute_child_workflow(PartWorkflow.run, part, id=f"{span.batch}/{start}"):
                    goes_on = False

        await asyncio.gather(*(one_part_after_another() for _ in range(PARTS_AT_ONCE)))
        if goes_on and stop < span.stop:
            workflow.continue_as_new(replace(span, start=stop))
