"""Turns a finished run into its row's result. All comes from the trace, so scoring again needs no new run."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from toten.declared import Declared
from toten.errors import ProviderError, TotenError, UsageError, describe
from toten.evals.fingerprint import digest, digest_of
from toten.evals.goals import UNSET, Goal
from toten.evals.reading.source import column_key
from toten.evals.results import Draft, Outcome, RowResult
from toten.evals.scoring.scorers import Attempt, Score, Scorers, ToolCalls, as_scorers
from toten.models.failures import AccessError
from toten.trace.events import RunFinished, RunResumed
from toten.trace.plain import original
from toten.trace.state import AgentLoopState, Iteration
from toten.trace.values import as_text, capture, fit, rebuild
from toten.types import Status, Usage


class Grader:
    """Scores runs. An answer passes when every scorer that applies to its goal passes it."""

    def __init__(self, scorers: Scorers = None, output: Declared | None = None) -> None:
        self.scorers = as_scorers(scorers)
        self._output = output
        self.digest = digest_of(self.scorers, with_values=True)

    def is_scorable(self, goal: Goal) -> bool:
        """Whether the goal counts in the pass rate. Raises `UsageError` if a scorer could never score it."""
        try:
            return goal.expected is None or bool([each for each in self.scorers if each.applies_to(goal)])
        except ValueError as error:
            raise UsageError(f"The goal {goal.id} {error}") from None

    def scorable_among(self, goals: Iterable[Goal]) -> int:
        """How many goals count. A scorer whose column none of them has would check nothing, so it is refused."""
        count, columns = 0, {"expected"}
        for goal in goals:
            count += self.is_scorable(goal)
            columns.update(goal.fields)
        for scorer in self.scorers:
            if isinstance(scorer, ToolCalls) and column_key(scorer.column) not in map(column_key, columns):
                found = ", ".join(sorted(columns))
                raise UsageError(f'The goals have no column "{scorer.column}" of expected calls; they have: {found}')
        return count

    def scoring(self, goal: Goal) -> str:
        """Changes when the same run would get another result."""
        return digest(self.digest, goal.expected, goal.tags, capture(goal.fields).json)

    def error(self, goal: Goal, repeat: int, run_id: str, message: str, by_provider: bool) -> RowResult:
        """The result of a row that has no answer to score."""
        scorable = self.is_scorable(goal)
        return RowResult(
            id=goal.id,
            repeat=repeat,
            status=Status.FAILED,
            passed=False if scorable else None,
            outcome=Outcome.ERROR,
            final_answer=message,
            run_id=run_id,
            goal=goal.goal,
            expected=None if goal.expected is UNSET else goal.expected,
            scorable=scorable,
            should_fail=goal.expected is None,
            cause="the provider failed" if by_provider else "the run raised an error",
            provider_error=by_provider,
            tags=list(goal.tags),
            fields=capture(goal.fields).json,
            content=goal.content,
            scoring=self.scoring(goal),
        )

    async def grade(self, goal: Goal, repeat: int, state: AgentLoopState, by_provider: bool = False) -> RowResult:
        """The result of a run. One that failed is never scored, whatever its message says."""
        row = self.error(goal, repeat, state.run_id, state.final_answer or "The run has no ending.", by_provider)
        row.goal, row.iterations, row.usage, row.seconds = state.goal, len(state.iterations), state.usage, _time(state)
        ending = state.events[-1]
        if not isinstance(ending, RunFinished) or ending.status in (Status.FAILED, Status.CANCELLED):
            return row
        row.status, row.output, row.cause = ending.status, ending.output, None
        if not row.scorable:
            row.outcome = Outcome.UNSCORED
            return row
        if row.should_fail:
            score = Score(row.status not in (Status.APPROVED, Status.PAUSED))
        elif row.status is Status.APPROVED:
            output = self._typed(rebuild(ending.output, ending.output_recipe))
            score = await self._score(row, Attempt(goal, ending.final_answer, ending.output, output, state))
        else:
            score = Score(False)
        if score.error is not None:
            row.passed, row.outcome, row.reason = None, Outcome.JUDGE_ERROR, score.error
            row.cause = "the answer could not be scored"
            return row
        row.passed, row.score, row.reason = score.passed, score.value, score.reason
        row.outcome, row.cause = (Outcome.PASSED, None) if score.passed else (Outcome.FAILED, _cause(row, state))
        drafts = [await self._draft(row, goal, state, iteration) for iteration in state.iterations]
        row.drafts = list(filter(None, drafts))
        return row

    async def _draft(self, row: RowResult, goal: Goal, state: AgentLoopState, iteration: Iteration) -> Draft | None:
        """How an iteration's answer fares. One that only looked at results, to plan on from them, has none."""
        if iteration.verdict is None or not (iteration.answered or iteration.problems or _failed_step(iteration)):
            return None
        if row.should_fail or not iteration.answered:
            right = False
        elif row.status is Status.APPROVED and iteration is state.iterations[-1]:
            right = bool(row.passed)
        else:
            then, value = (
                state.model_copy(update={"iterations": state.iterations[: iteration.number]}),
                iteration.answer,
            )
            score = await self._score(row, Attempt(goal, as_text(value), value, self._typed(value), then))
            if score.error is not None:
                return None
            right = score.passed
        approved = iteration.verdict.decision == "approve"
        return Draft(iteration=iteration.number, approved=approved, by=str(iteration.judged_by), right=right)

    def _typed(self, data: Any) -> Any:
        with suppress(ValueError):  # a draft need not fit, and a stand-in has no original
            return fit(data, self._output.validate) if self._output else original(data)
        return capture(data).json

    async def _score(self, row: RowResult, attempt: Attempt) -> Score:
        scores = []
        for scorer in self.scorers:
            if not scorer.applies_to(attempt.goal):
                continue
            try:
                score = await scorer.score(attempt)
            except AccessError:
                raise
            except Exception as error:
                row.provider_error |= isinstance(error, ProviderError)
                score = Score(False, error=message_of(error))
            if score.usage:
                row.judge_usage = (row.judge_usage or Usage.nothing()) + score.usage
            if not score.passed:
                return _storable([score])
            scores.append(score)
        return _storable(scores)


def message_of(error: BaseException) -> str:
    return str(capture(str(error)).json) if isinstance(error, TotenError) else describe(error)


def _storable(scores: Sequence[Score]) -> Score:
    values = [float(score.value) for score in scores if score.value is not None]
    reason = capture(" ".join(str(score.reason) for score in scores if score.reason)).json
    return Score(bool(scores[-1].passed), reason, min(values, default=None), scores[-1].error)


def _time(state: AgentLoopState) -> float:
    """Seconds of running, without the gaps before a resume."""
    spans = (b.time - a.time for a, b in pairwise(state.events) if not isinstance(b, RunResumed))
    return round(sum(span.total_seconds() for span in spans), 6)


def _failed_step(iteration: Iteration) -> str | None:
    step = next((step for step in iteration.steps if step.status == "failed"), None)
    if step is None:
        return None
    call = next((call for call in step.calls if call.error), None)
    if call is None:
        return "a step's expression failed"
    return f"the call of {call.tool} was refused" if call.outcome == "refused" else f"the tool {call.tool} failed"


def _cause(row: RowResult, state: AgentLoopState) -> str:
    match row.status:
        case Status.APPROVED:
            return "approved a goal that should fail" if row.should_fail else "approved a wrong answer"
        case Status.PAUSED:
            return "waits for a person"
        case Status.LIMIT:
            return "reached a limit"
        case Status.REFUSED:
            return "the model refused"
        case Status.IMPOSSIBLE:
            return "judged impossible"
    last = state.iterations[-1]
    if last.problems or last.plan is None:
        return "no valid plan"
    if last.judged_by == "engine":
        return _failed_step(last) or "no usable answer"
    return f"rejected by the {last.judged_by}"
