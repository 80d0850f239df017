"""`compare`: did a change help? Two batches, paired by goal."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from os import PathLike
from statistics import fmean, median

from pydantic import Field

from toten.errors import UsageError
from toten.evals import statistics
from toten.evals.evaluation import read_results
from toten.evals.fingerprint import digest
from toten.evals.reports.text import table
from toten.evals.results import RowResult
from toten.evals.statistics import Estimate
from toten.trace.figures import dollars, seconds
from toten.trace.terminal import one_line
from toten.trace.values import as_text
from toten.types import Data

Results = str | PathLike[str] | Iterable[RowResult]

_FLIPS_SHOWN = 10


class Flip(Data):
    """A goal, and the share of its tries that passed in each batch."""

    id: str
    goal: str
    a: float
    b: float


class Change(Data):
    """A figure for one run, in each batch. `None` means unknown."""

    a: float | None
    b: float | None


class Comparison(Data):
    """B against A, over the scored goals that both have. Print it for an account in words."""

    goals: int
    a: float
    b: float
    difference: Estimate = Field(description="B's pass rate less A's.")
    p_value: float
    alpha: float
    significant: bool
    regression: bool = Field(description="True for a drop that is significant at alpha.")
    verdict: str
    improved: list[Flip]
    regressed: list[Flip]
    cost: Change = Field(description="Mean dollars.")
    tokens: Change = Field(description="Mean tokens.")
    iterations: Change = Field(description="Mean iterations.")
    latency: Change = Field(description="Median seconds.")
    errors: Change = Field(description="Rows that ended in an error, which count as not passed.")
    provider_errors: int
    only_in_a: list[str]
    only_in_b: list[str]
    changed: list[str] = Field(description="Ids whose goal or expected answer differs, which are left out.")

    def __str__(self) -> str:
        difference = self.difference
        interval = f"95% interval {100 * difference.low:+.1f} to {100 * difference.high:+.1f}"
        rows = [["", "A", "B", "Change"]]
        rows.append(
            ["Pass rate", f"{self.a:.1%}", f"{self.b:.1%}", f"{100 * difference.value:+.1f} points ({interval})"]
        )
        for name, change, spell in [
            ("Cost a run", self.cost, dollars),
            ("Tokens a run", self.tokens, "{:,.0f}".format),
            ("Iterations a run", self.iterations, "{:.2f}".format),
            ("Median latency", self.latency, seconds),
        ]:
            if change.a is not None and change.b is not None:
                rows.append(
                    [name, spell(change.a), spell(change.b), f"{change.b / change.a - 1:+.0%}" if change.a else ""]
                )
        lines = [self.verdict, "", *table(rows, left=(0, 3)), "", f"{self.goals:,} goals are paired."]
        left_out = {"only in A": self.only_in_a, "only in B": self.only_in_b, "that changed in between": self.changed}
        lines += [f"Left out: {len(ids):,} {why}, such as {one_line(ids[0])}." for why, ids in left_out.items() if ids]
        if self.errors.a or self.errors.b:
            lines.append(f"Errors count as not passed: {self.errors.a:,.0f} in A, {self.errors.b:,.0f} in B.")
        for title, flips in (("Got worse", self.regressed), ("Got better", self.improved)):
            if flips:
                listed = [
                    [one_line(f.id, 40), f"{f.a:.0%} → {f.b:.0%}", one_line(f.goal, 70)] for f in flips[:_FLIPS_SHOWN]
                ]
                more = [f"  and {len(flips) - _FLIPS_SHOWN:,} more"] if flips[_FLIPS_SHOWN:] else []
                lines += ["", f"{title} ({len(flips):,})", *table(listed, "  ", left=(0, 2)), *more]
        return "\n".join(lines)


@dataclass(slots=True)
class _Tries:
    """One batch's rows for one goal."""

    goal: str
    meaning: str
    count: int = 0
    passes: int = 0
    errors: int = 0
    provider_errors: int = 0
    runs: tuple[tuple[float | None, int | None, int, float], ...] = ()

    @property
    def rate(self) -> Fraction:
        return Fraction(self.passes, self.count)


def compare(a: Results, b: Results, *, alpha: float = 0.05) -> Comparison:
    """Each batch is an `Evaluation`, a folder that one wrote, or its `results.jsonl`."""
    if not 0 < alpha < 1:
        raise UsageError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}")
    before, after = _by_goal(a), _by_goal(b)
    shared = [name for name in before if name in after]
    pairs = {name: (before[name], after[name]) for name in shared if before[name].meaning == after[name].meaning}
    if not pairs:
        raise UsageError("The two batches have no scored goal in common, with the same id, text and expected answer")
    differences = [new.rate - old.rate for old, new in pairs.values()]
    difference, p_value = statistics.paired_difference(differences), statistics.exact_p(differences)
    flips = [
        Flip(id=name, goal=new.goal, a=float(old.rate), b=float(new.rate))
        for name, (old, new) in pairs.items()
        if old.rate != new.rate
    ]
    sides = [[pair[side] for pair in pairs.values()] for side in (0, 1)]
    typical = zip(*map(_typical_run, sides), strict=True)
    cost, tokens, iterations, latency = (Change(a=one, b=other) for one, other in typical)
    return Comparison(
        goals=len(pairs),
        a=fmean(tries.rate for tries in sides[0]),
        b=fmean(tries.rate for tries in sides[1]),
        difference=difference,
        p_value=p_value,
        alpha=alpha,
        significant=p_value < alpha,
        regression=p_value < alpha and difference.value < 0,
        verdict=_verdict(difference, p_value, alpha, bool(flips)),
        improved=sorted((flip for flip in flips if flip.b > flip.a), key=lambda flip: flip.a - flip.b),
        regressed=sorted((flip for flip in flips if flip.b < flip.a), key=lambda flip: flip.b - flip.a),
        cost=cost,
        tokens=tokens,
        iterations=iterations,
        latency=latency,
        errors=Change(a=sum(tries.errors for tries in sides[0]), b=sum(tries.errors for tries in sides[1])),
        provider_errors=sum(tries.provider_errors for side in sides for tries in side),
        only_in_a=[name for name in before if name not in after],
        only_in_b=[name for name in after if name not in before],
        changed=[name for name in shared if name not in pairs],
    )


def _by_goal(batch: Results) -> dict[str, _Tries]:
    goals: dict[str, _Tries] = {}
    for result in read_results(batch) if isinstance(batch, str | PathLike) else batch:
        if not result.scorable:
            continue
        if result.id not in goals:
            goals[result.id] = _Tries(result.goal[:200], digest(result.content, as_text(result.expected)))
        tries = goals[result.id]
        tries.count += 1
        tries.passes += bool(result.passed)
        tries.errors += result.is_error
        tries.provider_errors += result.provider_error
        if not result.is_error:
            tries.runs += ((result.usage.cost, result.usage.total_tokens, result.iterations, result.seconds),)
    return goals


def _typical_run(side: Sequence[_Tries]) -> list[float | None]:
    if not (runs := [run for tries in side for run in tries.runs]):
        return [None] * 4
    *counted, latencies = zip(*runs, strict=True)
    return [*(None if None in amounts else fmean(amounts) for amounts in counted), median(latencies)]


def _verdict(difference: Estimate, p_value: float, alpha: float, moved: bool) -> str:
    size = f"{100 * abs(difference.value):.1f} points {'better' if difference.value > 0 else 'worse'}"
    chance = f"p = {p_value:.3g}" if p_value >= 1e-6 else "p < 0.000001"
    if p_value < alpha:
        return f"B is {size} than A, and that is unlikely to be noise ({chance})."
    span = f"{100 * difference.low:+.1f} to {100 * difference.high:+.1f} points"
    unsure = f"With this many goals, the true change could be anywhere from {span}."
    if not difference.value:
        return f"{'The goals that moved cancel out' if moved else 'No goal changed'}. {unsure}"
    return f"B is {size} than A, but that could be noise ({chance}). {unsure}"
