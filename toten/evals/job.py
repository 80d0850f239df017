"""`evaluate`, and the `Job` behind it: from a loop and its goals to a finished batch and its reports."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Concatenate, ParamSpec, TypeVar

from toten.errors import UsageError
from toten.evals.batch import Batch
from toten.evals.evaluation import Evaluation
from toten.evals.fingerprint import differences, digest, in_words
from toten.evals.folder import Folder, Manifest
from toten.evals.goals import Goal, Goals, load_goals
from toten.evals.ledger import Ledger
from toten.evals.options import Options
from toten.evals.progress import showing
from toten.evals.reports.write import write_reports
from toten.evals.results import RowResult
from toten.evals.runner import Row, Runner, Subject, score_again
from toten.evals.schedule import work_through
from toten.evals.summary import summarize
from toten.run.blocking import block_on
from toten.template import Template

P = ParamSpec("P")
R = TypeVar("R")


def _takes(_: Callable[P, Options]) -> Callable[[Callable[..., R]], Callable[Concatenate[Subject, Goals, P], R]]:
    """Tells type checkers that a function's keywords are the fields of `Options`."""
    return lambda function: function


@_takes(Options)
def evaluate(loop: Subject, goals: Goals, **options: Any) -> Evaluation:
    """Run every goal through a loop, or every row through a template, and score the answers."""
    with Job.opened(loop, goals, Options(**options)) as job:
        block_on(job.carry_out())
        return job.finish()


@_takes(Options)
async def aevaluate(loop: Subject, goals: Goals, **options: Any) -> Evaluation:
    """`evaluate`, on the caller's event loop."""
    with Job.opened(loop, goals, Options(**options)) as job:
        await job.carry_out()
        return job.finish()


def goals_for(loop: Subject | None, goals: Goals, options: Options) -> list[Goal]:
    """The goals or, for a template, the rows that fill it."""
    template = loop if isinstance(loop, Template) else None
    return load_goals(goals, options.columns, encoding=options.encoding, sheet=options.sheet, template=template)


class Job:
    """One command's work on a batch, from taking its folder to writing its reports."""

    def __init__(self, runner: Runner, goals: Sequence[Goal], options: Options, folder: Folder | None) -> None:
        self.runner, self.options, self.folder = runner, options, folder
        earlier = folder.read_manifest() if folder and not options.fresh else Manifest()
        self._manifest = manifest = Manifest(
            salt=earlier.salt,
            fingerprint=runner.fingerprint() if folder else {},
            holdings=earlier.holdings,
            models=runner.setup.models,
            rows=len(goals) * options.repeats,
            first_approve=earlier.first_approve or options.approve,
        )
        # The first standing answer only settles what was waiting for it. One that overrules needs runs of its own.
        overrules = options.approve != manifest.first_approve or runner.setup.policy.approve is not None
        reversal = options.approve if overrules else None
        ledger = Ledger(folder.results if folder else None, fresh=options.fresh)
        if folder:
            self._vouch_for_holdings(has_results=len(ledger) > 0)
            folder.begin(manifest)
        identity = digest(manifest.salt, manifest.fingerprint, reversal)
        self._batch = partial(
            Batch, goals, options.repeats, identity, ledger, runner.grader, options.budget, options.retry_errors
        )
        self.changes = differences(earlier.fingerprint, manifest.fingerprint) + ["standing answer"] * bool(reversal)
        self.is_visible = sys.stderr.isatty() if options.progress is None else options.progress
        self.take_stock()

    def _vouch_for_holdings(self, has_results: bool) -> None:
        """Earlier results hold if the loop's values are as a command found or left them.

        Any others may be new settings, or a mere token or time. To run every row anew could repeat effects, and to
        reuse them could be wrong, so the user decides.
        """
        known, now = self._manifest.holdings.setdefault(digest(self._manifest.fingerprint), []), self.runner.holdings()
        if known and now not in known and has_results and not (self.options.retry_errors or self.options.stop):
            raise UsageError(
                f"The deps, or values that the tools hold, have changed since the results in {self.options.out}. "
                "Run every row anew with --fresh (fresh=True), or keep the finished rows and go on with "
                "--retry-errors (retry_errors=True)."
            )
        if now not in known:
            known[:] = [now]

    def _note_holdings(self, folder: Folder) -> None:
        """What the tools themselves changed must not keep this process from resuming."""
        self._manifest.holdings[digest(self._manifest.fingerprint)][1:] = [self.runner.holdings()]
        folder.write_manifest(self._manifest)

    def take_stock(self) -> None:
        """Work out from the results so far what is left to do."""
        self.batch = self._batch()
        if self.batch.approved_run:
            self.runner.recall_plan(self.batch.approved_run)

    @staticmethod
    @contextmanager
    def opened(loop: Subject, goals: Goals, options: Options, needs_scores: bool = False) -> Iterator["Job"]:
        """Everything that can be refused is refused here, before any model call."""
        runner = Runner.of(loop, options)
        loaded = goals_for(loop, goals, options)
        if not runner.grader.scorable_among(loaded) and needs_scores:
            raise UsageError("A pass rate needs expected answers; name their column, as in --column expected=answer")
        with ExitStack() as stack:
            if folder := None if options.out is None else Folder(options.out):
                stack.enter_context(folder.held())
                if options.temporal is None and folder.ticket.exists():
                    raise UsageError(
                        f"Workers have the batch in {folder.path}; give --temporal to rejoin it, and --stop to end it"
                    )
            yield Job(runner, loaded, options, folder)

    async def carry_out(self) -> None:
        """Get a result for every row that has none, here or from workers."""
        work = self._work_here
        if self.options.temporal is not None and self.folder:
            from toten.evals.cluster.submission import Submission

            work = (await Submission.opened(self, self.folder, self.options.temporal)).collect
        try:
            with showing(self.batch.tally, self._notes(), self.is_visible):
                await work()
        finally:
            self.batch.close()
            if self.folder:
                self._note_holdings(self.folder)

    def record(self, result: RowResult) -> None:
        self.batch.record(result)
        if self.options.on_result:
            self.options.on_result(result)

    async def _work_here(self) -> None:
        batch, runner = self.batch, self.runner
        # Otherwise each row's time, and its time limit, would take in the rows before it.
        concurrency = 1 if (runner.setup.planner or runner.setup.actor).takes_turns else self.options.concurrency

        def rescore(row: Row) -> Awaitable[RowResult]:
            return score_again(runner.grader, runner.setup.store, row.goal, batch.ledger[row.goal.id, row.repeat])

        await work_through(batch.to_score, rescore, self.record, concurrency)
        await work_through(batch.to_run(), runner.run, self.record, concurrency)

    def _notes(self) -> Iterator[str]:
        batch = self.batch
        if batch.tally.reused:
            again = f", and scoring {len(batch.to_score):,} of them again" if batch.to_score else ""
            yield f"Reusing {batch.tally.reused:,} of {batch.tally.total:,} rows{again}."
        if batch.outdated:
            changed = in_words(self.changes) or "goals"
            yield f"Not reusing {batch.outdated:,} earlier results. Changed: {changed}."

    def finish(self) -> Evaluation:
        """Sum the results up, and write the reports."""
        batch, summary = self.batch, summarize(self.batch.ledger)
        summary.models, summary.reused, summary.stopped = self.runner.setup.models, batch.tally.reused, batch.stopped
        summary.not_run = batch.tally.total - summary.rows
        evaluation = Evaluation(
            summary, batch.ledger.snapshot(), self.runner.setup.store, self.folder.path if self.folder else None
        )
        if self.folder:
            write_reports(evaluation, self.folder)
        return evaluation
