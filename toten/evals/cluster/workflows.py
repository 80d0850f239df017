"""All that Temporal sees of a batch: its id, and which row numbers are left.

A batch is split into parts, so that every history stays short, and a slow row holds up no more than its own part.
A part is a hundred tasks. A task is one row or, in a large batch, a few: it costs more than a quick row does.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ROWS_ACTIVITY = "toten.rows"
TASKS_IN_A_PART = 100
PARTS_AT_ONCE = 20
PARTS_IN_A_HISTORY = 500
_ENOUGH_TASKS, _MOST_ROWS_IN_A_TASK = 10_000, 10

_UNTIL_IT_WORKS = RetryPolicy(maximum_interval=timedelta(seconds=10))
_AS_LONG_AS_IT_TAKES = timedelta(days=365)  # Temporal wants a bound, but a run has limits of its own


@dataclass(frozen=True)
class Span:
    """The rows of a batch from `start` up to `stop`."""

    batch: str
    start: int
    stop: int
    worker_timeout: float
    rows_in_a_task: int

    @staticmethod
    def whole(batch: str, size: int, worker_timeout: float) -> "Span":
        return Span(batch, 0, size, worker_timeout, min(max(size // _ENOUGH_TASKS, 1), _MOST_ROWS_IN_A_TASK))

    def split(self, tasks: int) -> "Iterator[Span]":
        """Spans of so many tasks each."""
        rows = tasks * self.rows_in_a_task
        return (replace(self, start=at, stop=min(at + rows, self.stop)) for at in range(self.start, self.stop, rows))


@workflow.defn(name="toten.part", sandboxed=False)
class PartWorkflow:
    @workflow.run
    async def run(self, span: Span) -> bool:
        """Whether the batch goes on."""
        tasks = (
            workflow.execute_activity(
                ROWS_ACTIVITY,
                args=[task.batch, task.start, task.stop],
                start_to_close_timeout=_AS_LONG_AS_IT_TAKES,
                heartbeat_timeout=timedelta(seconds=span.worker_timeout),
                retry_policy=_UNTIL_IT_WORKS,
            )
            for task in span.split(1)
        )
        return all(await asyncio.gather(*tasks))


@workflow.defn(name="toten.batch", sandboxed=False)
class BatchWorkflow:
    @workflow.run
    async def run(self, span: Span) -> None:
        now = next(span.split(PARTS_IN_A_HISTORY * TASKS_IN_A_PART), span)
        parts, goes_on = now.split(TASKS_IN_A_PART), True

        async def one_part_after_another() -> None:
            nonlocal goes_on
            while goes_on and (part := next(parts, None)):
                if not await workflow.execute_child_workflow(PartWorkflow.run, part, id=f"{span.batch}/{part.start}"):
                    goes_on = False

        await asyncio.gather(*(one_part_after_another() for _ in range(PARTS_AT_ONCE)))
        if goes_on and now.stop < span.stop:
            workflow.continue_as_new(replace(span, start=now.stop))
