"""`Batch`: which rows there are, which have a result that still holds, and which are left to do."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from toten.evals.budget import Budget, Spent
from toten.evals.fingerprint import digest
from toten.evals.goals import Goal
from toten.evals.grading import Grader
from toten.evals.ledger import Key, Ledger
from toten.evals.results import RowResult
from toten.evals.runner import Row
from toten.types import Status


@dataclass
class Tally:
    """How far a batch has come."""

    total: int
    done: int = 0
    reused: int = 0
    passed: int = 0
    scorable: int = 0
    errors: int = 0
    spent: Spent = field(default_factory=Spent)

    def add(self, result: RowResult) -> None:
        self.done += 1
        self.passed += bool(result.passed)
        self.scorable += result.scorable
        self.errors += result.is_error


class Batch:
    """A run's id is a digest of `identity`, the goal and the repeat, so a result holds only for what produced it."""

    def __init__(
        self,
        goals: Sequence[Goal],
        repeats: int,
        identity: str,
        ledger: Ledger,
        grader: Grader,
        budget: Budget,
        retry_errors: bool = False,
    ) -> None:
        self.goals, self.repeats, self.identity, self.ledger, self.budget = goals, repeats, identity, ledger, budget
        self.tally = Tally(len(goals) * repeats)
        self.stopped: str | None = None
        """Why rows were left without a result."""
        self.outdated = 0
        """How many earlier results belong to other goals, or to another loop."""
        self.approved_run: str | None = None
        self.to_score: list[Row] = []
        """Rows whose runs hold, but whose scorers or expected answers have changed."""
        self._settled: set[Key] = set()
        self._forgotten: set[Key] = set()
        self._sort_earlier(grader, retry_errors)

    def _row(self, goal: Goal, repeat: int) -> Row:
        return Row(goal, repeat, digest(self.identity, goal.id, goal.goal, goal.content, repeat))

    def _sort_earlier(self, grader: Grader, retry_errors: bool) -> None:
        by_id = {goal.id: goal for goal in self.goals} if len(self.ledger) else {}
        holding = []
        for result in self.ledger:
            goal = by_id.get(result.id)
            row = self._row(goal, result.repeat) if goal and result.repeat <= self.repeats else None
            if row is None or row.run_id != result.run_id:
                self.outdated += 1
                continue
            holding.append(key := (result.id, result.repeat))
            self.tally.spent.add(result)
            self._note_approval(result)
            # A person may have decided on a paused run since, so it is always taken up.
            if result.status is Status.PAUSED or (retry_errors and result.is_error):
                continue
            self._settled.add(key)
            self.tally.reused += 1
            if result.scoring == grader.scoring(row.goal):
                self.tally.add(result)
            else:
                self.to_score.append(row)
        self.ledger.keep(holding)

    def _note_approval(self, result: RowResult) -> None:
        if result.status is Status.APPROVED:
            self.approved_run = self.approved_run or result.run_id

    def unsettled(self) -> Iterator[Row]:
        """The rows to run or continue. Every goal gets a try before any gets two."""
        for repeat in range(1, self.repeats + 1):
            for goal in self.goals:
                if (goal.id, repeat) not in self._settled:
                    yield self._row(goal, repeat)

    def to_run(self) -> Iterator[Row]:
        """Those rows, for as long as the budget lasts."""
        for row in self.unsettled():
            self.stopped = self.budget.why_stop(self.tally.spent)
            if self.stopped:
                return
            yield row

    def record(self, result: RowResult) -> None:
        """Write a row's result, in place of any earlier one."""
        if earlier := self.ledger.get((result.id, result.repeat)):
            self.tally.spent.add(earlier, -1)
        self.ledger.add(result)
        self._note_approval(result)
        self.tally.add(result)
        self.tally.spent.add(result)

    def forget(self, rows: Iterable[Row]) -> None:
        """Drop these rows' results. Their traces stay."""
        self._forgotten.update((row.goal.id, row.repeat) for row in rows)

    def close(self) -> None:
        """Leave exactly one line for each row that has a result, in the order of the goals."""
        keys = ((goal.id, repeat) for goal in self.goals for repeat in range(1, self.repeats + 1))
        self.ledger.keep(key for key in keys if key not in self._forgotten)
