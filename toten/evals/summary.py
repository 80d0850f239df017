"""`Summary`: a batch's results in figures. It is what `summary.json` holds."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable

from pydantic import Field

from toten.evals import statistics
from toten.evals.results import Outcome, RowResult
from toten.evals.statistics import Estimate
from toten.trace.values import as_text
from toten.types import Data, Status, Usage

_EXAMPLES = 5


class Latency(Data):
    """Seconds for one run."""

    mean: float
    p50: float
    p90: float
    p95: float
    p99: float
    max: float


class Figures(Data):
    """For a whole batch, or one tag. Errors count against `pass_rate`; only unscored rows are left out of it."""

    rows: int
    goals: int
    scorable: int
    passed: int
    failed: int
    errors: int
    judge_errors: int
    unscored: int
    pass_rate: Estimate | None
    pass_at_k: dict[int, float] = Field(description="The chance that at least one of k tries passes.")
    pass_hat_k: dict[int, float] = Field(description="pass^k: the chance that all of k tries pass.")
    mean_score: float | None
    statuses: dict[str, int]
    iterations: dict[int, int] = Field(description="How many rows took each number of iterations.")
    latency: Latency | None
    usage: Usage


class Cause(Data):
    """Rows that did not pass, for one kind of reason."""

    cause: str
    rows: int = 0
    examples: list[str] = Field(default_factory=list, description="Some of the goals' ids.")
    message: str = Field(default="", description="What went wrong in the first of these rows.")


class CriticReport(Data):
    """The critic's verdicts on every iteration's answer, set against the scorers', and what iterating changed."""

    approved_right: int = 0
    approved_wrong: int = 0
    rejected_right: int = 0
    rejected_wrong: int = 0
    false_approval_rate: Estimate | None = Field(default=None, description="Of wrong answers, the share approved.")
    false_rejection_rate: Estimate | None = Field(default=None, description="Of right answers, the share rejected.")
    precision: Estimate | None = Field(default=None, description="Of approved answers, the share that are right.")
    rescued: int = Field(default=0, description="Rows that began wrong, and passed in a further iteration.")
    spoiled: int = Field(default=0, description="Rows that were right, and went wrong in a further iteration.")


class Summary(Figures):
    """`not_run` rows have no result, for the reason in `stopped`."""

    models: dict[str, str] = Field(default_factory=dict)
    reused: int = 0
    not_run: int = 0
    stopped: str | None = None
    provider_errors: int
    judge_usage: Usage
    critic: CriticReport
    causes: list[Cause]
    tags: dict[str, Figures]


def summarize(results: Iterable[RowResult]) -> Summary:
    """The figures, from one pass over the results."""
    whole, tags = _Totals(), defaultdict[str, _Totals](_Totals)
    critic, causes = CriticReport(), dict[str, Cause]()
    judge_usage, provider_errors = Usage.nothing(), 0
    for result in results:
        for totals in (whole, *(tags[tag] for tag in result.tags)):
            totals.add(result)
        _count_verdicts(critic, result)
        if result.cause:
            _count_cause(causes, result.cause, result)
        if result.judge_usage:
            judge_usage += result.judge_usage
        provider_errors += result.provider_error
    critic.false_approval_rate = statistics.rate(critic.approved_wrong, critic.approved_wrong + critic.rejected_wrong)
    critic.false_rejection_rate = statistics.rate(critic.rejected_right, critic.rejected_right + critic.approved_right)
    critic.precision = statistics.rate(critic.approved_right, critic.approved_right + critic.approved_wrong)
    return Summary(
        **vars(whole.figures()),
        provider_errors=provider_errors,
        judge_usage=judge_usage,
        critic=critic,
        causes=sorted(causes.values(), key=lambda cause: -cause.rows),
        tags={tag: tags[tag].figures() for tag in sorted(tags)},
    )


def _count_cause(causes: dict[str, Cause], name: str, result: RowResult) -> None:
    if name not in causes:
        message = result.reason if result.outcome is Outcome.JUDGE_ERROR else result.final_answer
        if result.outcome is Outcome.FAILED and result.status is Status.APPROVED:
            expected = "" if result.expected is None else f", and expected {as_text(result.expected)[:60]}"
            message = f"{result.id} got {message[:80]}{expected}. {result.reason}".strip()
        causes[name] = Cause(cause=name, message=message[:500])
    cause = causes[name]
    cause.rows += 1
    if len(cause.examples) < _EXAMPLES and result.id not in cause.examples:
        cause.examples.append(result.id)


def _count_verdicts(critic: CriticReport, result: RowResult) -> None:
    for draft in result.drafts:
        if draft.by == "critic":
            cell = f"{'approved' if draft.approved else 'rejected'}_{'right' if draft.right else 'wrong'}"
            vars(critic)[cell] += 1
    if result.drafts[1:]:
        first, last, approved = result.drafts[0], result.drafts[-1], result.status is Status.APPROVED
        critic.rescued += approved and last.right and not first.right
        critic.spoiled += approved if result.should_fail else not last.right and any(d.right for d in result.drafts)


class _Totals:
    def __init__(self) -> None:
        self.trials: dict[str, tuple[int, int]] = {}
        self.outcomes, self.statuses, self.iterations = Counter[Outcome](), Counter[str](), Counter[int]()
        self.seconds, self.scores = array("d"), array("d")
        self.usage = Usage.nothing()

    def add(self, result: RowResult) -> None:
        passes, tries = self.trials.get(result.id, (0, 0))
        self.trials[result.id] = (passes + bool(result.passed), tries + result.scorable)
        self.outcomes[result.outcome] += 1
        self.statuses[result.status.value] += 1
        self.usage += result.usage
        if result.outcome is not Outcome.ERROR:
            self.iterations[result.iterations] += 1
            self.seconds.append(result.seconds)
        if result.score is not None:
            self.scores.append(result.score)

    def figures(self) -> Figures:
        trials = Counter(pair for pair in self.trials.values() if pair[1])
        ks = range(1, min((tries for _, tries in trials), default=0) + 1)
        return Figures(
            rows=self.outcomes.total(),
            goals=len(self.trials),
            scorable=sum(tries * count for (_, tries), count in trials.items()),
            passed=self.outcomes[Outcome.PASSED],
            failed=self.outcomes[Outcome.FAILED],
            errors=self.outcomes[Outcome.ERROR],
            judge_errors=self.outcomes[Outcome.JUDGE_ERROR],
            unscored=self.outcomes[Outcome.UNSCORED],
            pass_rate=statistics.rate_by_goal(trials),
            pass_at_k={k: statistics.pass_at(trials, k) for k in ks},
            pass_hat_k={k: statistics.pass_all(trials, k) for k in ks},
            mean_score=sum(self.scores) / len(self.scores) if self.scores else None,
            statuses=dict(self.statuses.most_common()),
            iterations=dict(sorted(self.iterations.items())),
            latency=self._latency(),
            usage=self.usage,
        )

    def _latency(self) -> Latency | None:
        if not self.seconds:
            return None
        p50, p90, p95, p99, most = statistics.percentiles(self.seconds, [50, 90, 95, 99, 100])
        return Latency(mean=sum(self.seconds) / len(self.seconds), p50=p50, p90=p90, p95=p95, p99=p99, max=most)
