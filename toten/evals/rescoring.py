"""`rescore`: new scores for a batch's runs, with no loop and no new run."""

from os import PathLike

from toten.errors import UsageError
from toten.evals.evaluation import Evaluation, read_results
from toten.evals.folder import Folder
from toten.evals.goals import UNSET, Goal, Goals, load_goals
from toten.evals.grading import Grader
from toten.evals.reports.write import write_reports
from toten.evals.results import RowResult
from toten.evals.runner import Subject, score_again
from toten.evals.schedule import work_through
from toten.evals.scoring.scorers import Scorers
from toten.run.blocking import block_on
from toten.trace.stores import StoreLike, open_store


def rescore(
    out: str | PathLike[str],
    scorer: Scorers = None,
    goals: Goals | None = None,
    *,
    loop: Subject | None = None,
    store: StoreLike | None = None,
    concurrency: int = 8,
) -> Evaluation:
    """Score the runs in a folder again, and write its reports anew. `goals` may bring corrected expected answers.

    A `loop` is asked only for its store and its output type.
    """
    setup = loop.setup() if loop else None
    folder, grader = Folder(out), Grader(scorer, setup.output if setup else None)
    read_results(folder.results)  # before holding the folder would make it
    given = {} if goals is None else {goal.id: goal for goal in load_goals(goals)}
    traces = open_store(store or (setup and setup.store) or folder.store)

    def goal_of(result: RowResult) -> Goal:
        if goals is None:
            expected = UNSET if result.expected is None and not result.should_fail else result.expected
            return Goal(result.goal, expected, id=result.id, tags=tuple(result.tags), fields=result.fields)
        if result.id not in given or given[result.id].content != result.content:
            raise UsageError(f"The goal {result.id} is gone or has changed since it ran, so it cannot be scored again")
        return given[result.id]

    async def work(earlier: RowResult) -> RowResult:
        result = await score_again(grader, traces, goal_of(earlier), earlier)
        result.content = earlier.content
        return result

    with folder.held():
        ledger = read_results(folder.results)
        grader.scorable_among(map(goal_of, ledger))
        keys = [(result.id, result.repeat) for result in ledger]
        ledger.keep(keys)
        folder.begin(folder.read_manifest())
        try:
            block_on(work_through(map(ledger.__getitem__, keys), work, ledger.add, concurrency))
        finally:
            ledger.keep(keys)
        evaluation = Evaluation.load(folder.path, traces)
        evaluation.summary.reused = len(keys)
        write_reports(evaluation, folder)
    return evaluation
