"""`Worker`: takes rows from Temporal, and runs them as a local batch would."""

import asyncio
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio import worker as temporal
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from toten.errors import TotenError
from toten.evals.budget import Spent
from toten.evals.cluster.assignment import Assignment, traits_of
from toten.evals.cluster.board import ANNOUNCE_SECONDS, Board, Lease, Posted
from toten.evals.cluster.connection import connect
from toten.evals.cluster.workflows import ROWS_ACTIVITY, BatchWorkflow, PartWorkflow
from toten.evals.fingerprint import differences, in_words
from toten.evals.options import Options
from toten.evals.progress import say
from toten.evals.results import RowResult
from toten.evals.runner import Runner, Subject, score_again
from toten.evals.scoring.scorers import Scorers
from toten.launch import new_id
from toten.models.failures import AccessError
from toten.trace.store import Superseded
from toten.trace.stores import StoreLike
from toten.trace.stores.postgres import Unreachable

MAX_TRIES = 10
"""A row that has outlived this many workers is taken to be what kills them."""

_NOT_THE_ROWS_FAULT = (AccessError, Superseded, Unreachable)


class Worker:
    """Serves every batch that has this loop, these scorers and this store. The options are those of `evaluate`."""

    def __init__(
        self,
        loop: Subject,
        temporal: str,
        *,
        store: StoreLike | None = None,
        scorer: Scorers = None,
        concurrency: int = 8,
        fresh_tools: Callable[..., Any] | None = None,
        deps: Any = None,
        labels: Mapping[str, Any] | None = None,
    ) -> None:
        options = Options(
            store=store, scorer=scorer, concurrency=concurrency, fresh_tools=fresh_tools, deps=deps, labels=labels
        )
        self.name = f"{os.getpid()}@{socket.gethostname()}"
        self._address, self._concurrency = temporal, concurrency
        self._runner = replace(Runner.of(loop, options), raises=_NOT_THE_ROWS_FAULT)
        self._traits = traits_of(self._runner)
        self._board = Board(self._runner.setup.store)
        self._stopping = asyncio.Event()
        self._failure: AccessError | None = None

    def stop(self) -> None:
        """Take no further row. `run` returns once those under way have finished."""
        self._stopping.set()

    async def run(self) -> None:
        """Work until stopped. A key that the provider refuses is raised, and its rows are left to other workers."""
        serving = temporal.Worker(
            await connect(self._address),
            task_queue=self._board.queue(self._traits),
            workflows=[BatchWorkflow, PartWorkflow],
            activities=[self._take],
            max_concurrent_activities=self._concurrency,
            max_heartbeat_throttle_interval=timedelta(seconds=1),  # `_hold` sets the pace
            disable_eager_activity_execution=True,  # so that rows begin in their order
        )
        async with serving:
            say(f"Worker {self.name} is ready, for {self._concurrency} rows at once.")
            await self._keep_in_touch()
            with suppress(Unreachable):
                self._board.leave(self.name)
        if self._failure:
            raise self._failure

    async def _keep_in_touch(self) -> None:
        known: dict[str, Any] = {}
        while not self._stopping.is_set():
            with suppress(Unreachable):
                self._board.announce(self.name, self._traits)
                earlier, known = known, self._board.batches()
                for batch in known.keys() - earlier.keys():
                    if differing := in_words(differences(known[batch], self._traits)):
                        say(f"Refusing the batch {batch}, which differs in: {differing}.")
                    else:
                        say(f"Serving the batch {batch}.")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), ANNOUNCE_SECONDS)

    @activity.defn(name=ROWS_ACTIVITY)
    async def _take(self, batch: str, start: int, stop: int) -> bool:
        """See to a task's rows, one after another. Returns whether the batch goes on."""
        for position in range(start, stop):
            if position > start:
                if self._stopping.is_set() or activity.is_cancelled():
                    raise _try_again("The worker gave up the task's other rows.")
                activity.heartbeat()
            if not await self._see_to(batch, position):
                return False
        return True

    async def _see_to(self, batch: str, position: int) -> bool:
        """See that a row gets its result. Returns whether the batch goes on."""
        try:
            if not (posted := self._board.find(batch)) or posted.stopped:
                return False
            if reason := posted.terms.budget.why_stop(posted.spent):
                self._board.stop(batch, reason)
                return False
            lease = Lease(batch, position, new_id(), posted.terms.worker_timeout)
            claimed = self._board.claim(lease)
            settled = claimed and await self._hold(lease, asyncio.create_task(self._settle(lease, posted, *claimed)))
            if not settled and self._board.is_open(lease):
                raise _try_again("Another worker holds the row.")
        except TotenError as error:
            if isinstance(error, AccessError):
                self._failure = error
                self.stop()
            else:
                say(f"Leaving row {position} of {batch} for another try: {error}")
            # A provider's words may quote a key, and Temporal would keep them.
            raise _try_again(type(error).__name__) from None
        return True

    async def _hold(self, lease: Lease, work: asyncio.Task[bool]) -> bool:
        """Show signs of life until the work ends, whatever Temporal thinks of it.

        After an outage of its own, Temporal gives up on healthy workers. To stop then would leave calls in doubt, so
        the work goes on, and its lease keeps the next try away.
        """
        while not work.done():
            with suppress(asyncio.CancelledError, Unreachable):
                await asyncio.wait([work], timeout=lease.seconds / 4)
                if not work.done():
                    activity.heartbeat()
                    self._board.renew(lease)
        try:
            return work.result()
        except _NOT_THE_ROWS_FAULT:
            with suppress(Unreachable):
                self._board.release(lease)
            raise

    async def _settle(self, lease: Lease, posted: Posted, assignment: Assignment, tries: int) -> bool:
        result, spent = await self._result(posted, assignment, tries), Spent()
        spent.add(result)
        if assignment.earlier:
            spent.add(assignment.earlier, -1)
        return self._board.settle(lease, result, spent)

    async def _result(self, posted: Posted, assignment: Assignment, tries: int) -> RowResult:
        row, terms = assignment.row(), posted.terms
        runner = replace(self._runner, approve=terms.approve, labels={**terms.labels, **self._runner.labels})
        if tries > MAX_TRIES:
            message = f"{MAX_TRIES} workers began this row, and none finished it. Their logs may say why."
            return runner.grader.error(row.goal, row.repeat, row.run_id, message, by_provider=False)
        if assignment.only_score and assignment.earlier:
            return await score_again(runner.grader, runner.setup.store, row.goal, assignment.earlier)
        if posted.approved_run and runner.template and not runner.template.plan:
            runner.recall_plan(posted.approved_run)
        return await runner.run(row)


def _try_again(reason: str) -> ApplicationError:
    return ApplicationError(reason, category=ApplicationErrorCategory.BENIGN)
