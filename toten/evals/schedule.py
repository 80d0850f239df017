"""Works through rows in this process, a bounded number at a time."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from toten.evals.results import RowResult

T = TypeVar("T")


async def work_through(
    rows: Iterable[T],
    work: Callable[[T], Awaitable[RowResult]],
    record: Callable[[RowResult], None],
    concurrency: int,
) -> None:
    """Record each row's result as it comes. After an error no row starts, and it is raised once the others end.

    They are not cancelled, since that would leave it unknown whether their calls took effect.
    """
    slots = asyncio.Semaphore(concurrency)
    errors: list[Exception] = []

    async def one(row: T) -> None:
        try:
            record(await work(row))
        except Exception as error:
            errors.append(error)
        finally:
            slots.release()

    waiting = iter(rows)
    async with asyncio.TaskGroup() as running:
        # A row is drawn only when it can start, so that the budget is judged by the latest results.
        while await slots.acquire() and not errors and (row := next(waiting, None)) is not None:
            running.create_task(one(row))
    if errors:
        raise errors[0]
