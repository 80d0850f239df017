"""`Submission`: hands a job's rows to the workers, or finds them there again, and collects their results."""

import asyncio
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import chain
from math import inf

from pydantic import ValidationError
from temporalio.client import Client, WorkflowExecutionStatus
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from toten.errors import UsageError
from toten.evals.budget import Budget
from toten.evals.cluster.assignment import Assignment, Terms, traits_of
from toten.evals.cluster.board import ANNOUNCE_SECONDS, Board, Posted
from toten.evals.cluster.connection import PATIENCE_SECONDS, connect
from toten.evals.cluster.workflows import BatchWorkflow, Span
from toten.evals.fingerprint import differences, digest, in_words
from toten.evals.folder import Folder
from toten.evals.job import Job
from toten.evals.progress import say
from toten.evals.results import RowResult
from toten.evals.runner import Row
from toten.launch import new_id
from toten.trace.atomic import replacing
from toten.trace.stores.postgres import Unreachable
from toten.trace.values import capture
from toten.types import Data

_COLLECT_SECONDS = 0.1
_STOPPED = "the batch was stopped"
_PATIENCE = timedelta(seconds=PATIENCE_SECONDS)


class Ticket(Data):
    """Lies in a batch's folder for as long as workers have the batch. `asked` is a digest of what they were given."""

    batch: str
    board: str
    asked: str


class Submission:
    """Only starting the batch needs Temporal. Its results come from the board."""

    def __init__(self, job: Job, folder: Folder, board: Board, client: Client) -> None:
        self._job, self._path, self._board, self._client = job, folder.ticket, board, client
        options = job.options
        self._terms = Terms(
            traits=traits_of(job.runner),
            approve=options.approve,
            budget=options.budget,
            worker_timeout=options.worker_timeout,
            labels=capture(dict(options.labels or {})).json,
        )
        rows = [digest(goal.id, goal.goal, goal.content, job.runner.grader.scoring(goal)) for goal in job.batch.goals]
        terms = self._terms.model_dump(exclude={"labels"})
        self._asked = digest(job.batch.identity, options.repeats, options.retry_errors, terms, rows)
        self._ticket = self._read_ticket()
        self._said: set[str] = set()

    @staticmethod
    async def opened(job: Job, folder: Folder, address: str) -> "Submission":
        """Ready to collect. A batch that is still with the workers is rejoined if it is this one, and else ended."""
        self = Submission(job, folder, Board(job.runner.setup.store), await connect(address))
        if ticket := self._ticket:
            posted = self._board.find(ticket.batch)
            if posted and ticket.asked == self._asked and not job.options.stop:
                self._say(f"Rejoining the batch {ticket.batch}.")
                return self
            if posted:
                self._board.stop(ticket.batch, _STOPPED)
                self._say(f"Stopping the batch {ticket.batch}, and waiting for its rows that are under way.")
                await self._follow(ticket.batch, job.batch.ledger.add)
                job.take_stock()
            self._close(ticket)
        return self

    async def collect(self) -> None:
        """Record a result for every row that has none, until all have one or the batch has stopped."""
        batch = self._job.batch
        wanted = {row.run_id for row in chain(batch.to_score, batch.unsettled())}

        def record_once(result: RowResult) -> None:
            if result.run_id in wanted:
                wanted.remove(result.run_id)
                self._job.record(result)

        stopped = _STOPPED if self._job.options.stop else batch.budget.why_stop(batch.tally.spent)
        if not self._ticket and not self._job.options.stop and (batch.to_score or (wanted and not stopped)):
            self._post(has_budget=not stopped)
        if ticket := self._ticket:
            stopped = await self._follow(ticket.batch, record_once) or stopped
            self._close(ticket)
        batch.stopped = stopped if wanted else None
        # A score from other scorers must not pass for one of these.
        batch.forget(row for row in batch.to_score if row.run_id in wanted)
        if batch.approved_run:
            self._job.runner.recall_plan(batch.approved_run)

    def _post(self, has_budget: bool) -> None:
        """With the budget spent, earlier runs are still scored again, as they are in a local batch."""
        batch = self._job.batch
        terms = self._terms if has_budget else self._terms.model_copy(update={"budget": Budget()})
        rows = chain(self._assigned(batch.to_score, True), self._assigned(batch.unsettled() if has_budget else ()))
        ticket = self._ticket = Ticket(batch=f"toten-{new_id()}", board=self._board.id, asked=self._asked)
        with replacing(self._path) as file:
            file.write(ticket.model_dump_json(indent=2).encode())
        try:
            self._board.post(ticket.batch, terms, rows, batch.tally.spent, batch.approved_run)
        except UsageError:
            self._close(ticket)
            raise

    def _assigned(self, rows: Iterable[Row], only_score: bool = False) -> Iterator[Assignment]:
        ledger = self._job.batch.ledger
        for row in rows:
            key = row.goal.id, row.repeat
            yield Assignment.of(row, ledger.get(key), only_score)

    async def _follow(self, batch: str, record: Callable[[RowResult], None]) -> str | None:
        """Record results until there will be no more. Returns why the batch stopped, if it did."""
        self._board.rewind(batch)
        checked, collected = -inf, set()
        while True:
            try:
                if (posted := self._board.find(batch)) is None:
                    return "the batch was removed from the store"
                is_over = posted.stopped and not self._board.is_busy(batch)
                for result in self._board.results(batch):
                    record(result)
                    collected.add(result.run_id)
                if len(collected) == posted.size:
                    return None
                if is_over:
                    with suppress(RPCError):  # it has ended by itself, or will when a worker next looks
                        await self._client.get_workflow_handle(batch).terminate(posted.stopped, rpc_timeout=_PATIENCE)
                    return posted.stopped
                if not posted.stopped and time.monotonic() > checked + ANNOUNCE_SECONDS:
                    await self._keep_running(batch, posted)
                    self._tell_of_workers()
                    checked = time.monotonic()
            except Unreachable as error:
                self._say(f"Waiting for the store. {error}")
            await asyncio.sleep(_COLLECT_SECONDS)

    async def _keep_running(self, batch: str, posted: Posted) -> None:
        """Start the workflow if Temporal does not know it: at first, and again if a server has lost its data."""
        try:
            status = await self._status(batch)
            if status is None:
                await self._client.start_workflow(
                    BatchWorkflow.run,
                    Span.whole(batch, posted.size, posted.terms.worker_timeout),
                    id=batch,
                    task_queue=self._board.queue(posted.terms.traits),
                    id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                    rpc_timeout=_PATIENCE,
                )
                self._say(f"The workers have {posted.size:,} rows as the batch {batch}. It goes on if you leave.")
            elif status not in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW):
                self._board.stop(batch, f"its workflow ended in Temporal, as {status.name.lower()}")
        except RPCError as error:
            if error.status in (RPCStatusCode.PERMISSION_DENIED, RPCStatusCode.UNAUTHENTICATED):
                raise UsageError(f"Temporal refused the batch: {error.message}") from None
            self._say(f"Waiting for Temporal: {error.message}")

    async def _status(self, batch: str) -> WorkflowExecutionStatus | None:
        try:
            return (await self._client.get_workflow_handle(batch).describe(rpc_timeout=_PATIENCE)).status
        except RPCError as error:
            if error.status is RPCStatusCode.NOT_FOUND:
                return None
            raise

    def _tell_of_workers(self) -> None:
        differing = {name: differences(self._terms.traits, traits) for name, traits in self._board.workers().items()}
        for name, parts in differing.items():
            if parts:
                self._say(f"Worker {name} refuses the batch, since it differs in: {in_words(parts)}.")
        if all(differing.values()):
            self._say("Waiting for a worker. Start `toten worker` with the same loop, scorers and store.")

    def _read_ticket(self) -> Ticket | None:
        try:
            ticket = Ticket.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            raise UsageError(f"{self._path} is damaged. Stop the batch in Temporal, and delete that file.") from None
        if ticket.board != self._board.id:
            raise UsageError(
                f"Workers have this batch in another store; name that one. If it is gone, delete {self._path}."
            )
        return ticket

    def _close(self, ticket: Ticket) -> None:
        self._board.remove(ticket.batch)
        self._path.unlink()
        self._ticket = None

    def _say(self, text: str) -> None:
        if self._job.is_visible and text not in self._said:
            self._said.add(text)
            say(text)
