"""`evaluate`, and the `Job` behind it: from a loop and its goals to a finished batch and its reports."""

import sys
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any, TypedDict, Unpack

from toten.errors import UsageError
from toten.evals.batch import Batch
from toten.evals.budget import Budget
from toten.evals.digests import digest
from toten.evals.evaluation import Evaluation
from toten.evals.fingerprint import differences, in_words
from toten.evals.folder import Folder, Manifest
from toten.evals.goals import Goal, Goals, load_goals
from toten.evals.grading import Grader
from toten.evals.ledger import Ledger
from toten.evals.progress import showing
from toten.evals.reports.write import write_reports
from toten.evals.results import RowResult
from toten.evals.runner import Row, Runner, Standing, score_again
from toten.evals.schedule import work_through
from toten.evals.scoring.scorers import Scorers
from toten.evals.summary import summarize
from toten.loop import AgenticLoop
from toten.run.blocking import block_on
from toten.run.limits import Limits
from toten.template import Template
from toten.trace.stores import StoreLike, open_store

MAX_REPEATS = 1_000
MAX_WORKER_TIMEOUT = 86_400

Subject = AgenticLoop[Any] | Template[Any]


class EvaluateOptions(TypedDict, total=False):
    """`Options` explains each."""

    out: str | PathLike[str] | None
    scorer: Scorers
    repeats: int
    concurrency: int
    budget: Budget
    columns: Mapping[str, str] | None
    encoding: str | None
    sheet: str | None
    fresh: bool
    retry_errors: bool
    fresh_tools: Callable[..., Any] | None
    approve: Standing | None
    deps: Any
    store: StoreLike | None
    labels: Mapping[str, Any] | None
    progress: bool | None
    on_result: Callable[[RowResult], object] | None
    temporal: str | None
    worker_timeout: float
    stop: bool


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a batch is run."""

    out: str | PathLike[str] | None = None
    """The folder for results, traces and reports. Without one, nothing is written, and nothing can be resumed."""
    scorer: Scorers = None
    repeats: int = 1
    concurrency: int = 8
    budget: Budget = Budget()  # noqa: RUF009
    columns: Mapping[str, str] | None = None
    """The column that holds a field, such as `{"goal": "question"}`."""
    encoding: str | None = None
    sheet: str | None = None
    fresh: bool = False
    """Start over, and reuse nothing."""
    retry_errors: bool = False
    """Continue the runs that ended in an error."""
    fresh_tools: Callable[..., Any] | None = None
    """Makes tools that hold state, once for each row. It is given the `Row` if it takes an argument."""
    approve: Standing | None = None
    """The standing answer to every call that needs approval."""
    deps: Any = None
    store: StoreLike | None = None
    """Where the traces go, in place of the loop's store, or else `runs.db` in `out`."""
    labels: Mapping[str, Any] | None = None
    """Notes for every run's trace."""
    progress: bool | None = None
    """Whether to show progress on standard error. By default, only on a terminal."""
    on_result: Callable[[RowResult], object] | None = None
    temporal: str | None = None
    """The `host:port` of a Temporal server, through which workers run the rows."""
    worker_timeout: float = 30
    """Seconds of silence after which a worker's rows go to another."""
    stop: bool = False
    """End the batch that the workers have, and report what is done."""

    def __post_init__(self) -> None:
        if not isinstance(self.repeats, int) or not 1 <= self.repeats <= MAX_REPEATS:
            raise UsageError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {self.repeats!r}")
        if not isinstance(self.concurrency, int) or self.concurrency < 1:
            raise UsageError(f"concurrency must be 1 or more, not {self.concurrency!r}")
        if not isinstance(self.budget, Budget):
            raise UsageError(f"budget must be a Budget, such as Budget(cost=5), not {self.budget!r}")
        if self.approve not in ("allow", "deny", None):
            raise UsageError(f'approve must be "allow" or "deny", not {self.approve!r}')
        if not isinstance(self.worker_timeout, int | float) or not 1 <= self.worker_timeout <= MAX_WORKER_TIMEOUT:
            raise UsageError(f"worker_timeout is from 1 to {MAX_WORKER_TIMEOUT:,} seconds, not {self.worker_timeout!r}")
        if self.temporal is None and self.stop:
            raise UsageError("Only a batch on workers can be stopped; give its --temporal address")
        if self.temporal is not None and self.out is None:
            raise UsageError("A batch on workers needs a folder, by which it is found again; give out=")


def evaluate(loop: Subject, goals: Goals, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """Run every goal through a loop, or every row through a template, and score the answers."""
    with Job.opened(loop, goals, Options(**options)) as job:
        block_on(job.carry_out())
        return job.finish()


async def aevaluate(loop: Subject, goals: Goals, **options: Unpack[EvaluateOptions]) -> Evaluation:
    """`evaluate`, on the caller's event loop."""
    with Job.opened(loop, goals, Options(**options)) as job:
        await job.carry_out()
        return job.finish()


def goals_for(loop: Subject | None, goals: Goals, options: Options) -> list[Goal]:
    """The goals or, for a template, the rows that fill it."""
    template = loop if isinstance(loop, Template) else None
    return load_goals(goals, options.columns, encoding=options.encoding, sheet=options.sheet, template=template)


def runner_for(loop: Subject, options: Options) -> Runner:
    """What runs one row of a batch with these options."""
    if not isinstance(loop, AgenticLoop | Template):
        raise UsageError(f"evaluate needs an AgenticLoop, or one of its templates, not {type(loop).__name__}")
    setup = loop.setup()
    setup.require_prices(Limits(cost=options.budget.cost))
    if store := options.store or setup.store or (options.out and Folder(options.out).store):
        setup = replace(setup, store=open_store(store))
    template = loop if isinstance(loop, Template) else None
    grader = Grader(options.scorer, setup.output)
    return Runner(setup, grader, template, options.fresh_tools, options.deps, options.approve, options.labels or {})


class Job:
    """One command's work on a batch, from taking its folder to writing its reports."""

    def __init__(self, runner: Runner, goals: Sequence[Goal], options: Options, folder: Folder | None) -> None:
        self.runner, self.options, self.folder = runner, options, folder
        earlier = folder.read_manifest() if folder and not options.fresh else Manifest()
        manifest = Manifest(
            salt=earlier.salt,
            fingerprint=runner.fingerprint() if folder else {},
            models=runner.setup.models,
            rows=len(goals) * options.repeats,
            first_approve=earlier.first_approve or options.approve,
        )
        # The first standing answer only settles what was waiting for it. One that overrules needs runs of its own.
        overrules = options.approve != manifest.first_approve or runner.setup.policy.approve is not None
        reversal = options.approve if overrules else None
        ledger = Ledger(folder.results if folder else None, fresh=options.fresh)
        if folder:
            folder.begin(manifest)
        identity = digest(manifest.salt, manifest.fingerprint, reversal)
        self._batch = partial(
            Batch, goals, options.repeats, identity, ledger, runner.grader, options.budget, options.retry_errors
        )
        self.changes = differences(earlier.fingerprint, manifest.fingerprint) + ["standing answer"] * bool(reversal)
        self.is_visible = sys.stderr.isatty() if options.progress is None else options.progress
        self.take_stock()

    def take_stock(self) -> None:
        """Work out from the results so far what is left to do."""
        self.batch = self._batch()
        if self.batch.approved_run:
            self.runner.recall_plan(self.batch.approved_run)

    @staticmethod
    @contextmanager
    def opened(loop: Subject, goals: Goals, options: Options, needs_scores: bool = False) -> Iterator["Job"]:
        """Everything that can be refused is refused here, before any model call."""
        runner = runner_for(loop, options)
        loaded = goals_for(loop, goals, options)
        if not sum(map(runner.grader.is_scorable, loaded)) and needs_scores:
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

    def record(self, result: RowResult) -> None:
        self.batch.record(result)
        if self.options.on_result:
            self.options.on_result(result)

    async def _work_here(self) -> None:
        batch, runner, concurrency = self.batch, self.runner, self.options.concurrency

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
            summary, batch.ledger, self.runner.setup.store, self.folder.path if self.folder else None
        )
        if self.folder:
            write_reports(evaluation, self.folder)
        return evaluation
