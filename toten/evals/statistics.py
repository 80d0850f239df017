"""Intervals and tests. The distributions come from SciPy, which is imported on first use."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache

from toten.types import Data

Trials = Mapping[tuple[int, int], int]
"""How many goals had each pair of passes and tries."""

_FINEST_STEP = 120


class Estimate(Data):
    """A share, or a difference of shares, with its 95% interval."""

    value: float
    low: float
    high: float


def rate(successes: int, total: int) -> Estimate | None:
    """A share of independent trials, with Wilson's interval."""
    if not total:
        return None
    low, high = _wilson(successes, total)
    return Estimate(value=successes / total, low=low, high=high)


@lru_cache(maxsize=4096)
def _wilson(successes: int, total: int) -> tuple[float, float]:
    from scipy.stats import binomtest

    low, high = binomtest(successes, total).proportion_ci(method="wilson")
    return float(low), float(high)


def rate_by_goal(trials: Trials) -> Estimate | None:
    """The mean of the goals' pass rates.

    Repeats of one goal are not independent, so the interval is Korn and Graubard's: an exact one, for the number of
    independent trials that would have given the variance that is seen between goals.
    """
    goals, runs = sum(trials.values()), sum(tries * count for (_, tries), count in trials.items())
    if goals == runs:
        return rate(sum(passes * count for (passes, _), count in trials.items()), goals)
    from scipy.stats import beta

    mean = sum(passes / tries * count for (passes, tries), count in trials.items()) / goals
    spread = sum((passes / tries - mean) ** 2 * count for (passes, tries), count in trials.items())
    effective = float(goals)
    if spread and goals > 1:
        effective = min(max(mean * (1 - mean) * goals * (goals - 1) / spread, goals), runs)
    successes, failures = mean * effective, (1 - mean) * effective
    low = float(beta.ppf(0.025, successes, failures + 1)) if successes > 0 else 0.0
    high = float(beta.ppf(0.975, successes + 1, failures)) if failures > 0 else 1.0
    return Estimate(value=mean, low=low, high=high)


def pass_at(trials: Trials, k: int) -> float:
    """pass@k: the chance that at least one of k tries at a goal passes."""
    return 1 - pass_all({(tries - passes, tries): count for (passes, tries), count in trials.items()}, k)


def pass_all(trials: Trials, k: int) -> float:
    """pass^k: the chance that all of k tries at a goal pass."""
    enough = {pair: count for pair, count in trials.items() if pair[1] >= k}
    chances = (math.comb(passes, k) / math.comb(tries, k) * count for (passes, tries), count in enough.items())
    return sum(chances) / sum(enough.values())


def percentiles(values: Sequence[float], wanted: Sequence[float]) -> list[float]:
    import numpy

    return [float(each) for each in numpy.percentile(values, wanted)]


def paired_difference(differences: Sequence[Fraction]) -> Estimate:
    """The mean change of a goal's pass rate. Agresti and Min's interval has a width even if no goal moved."""
    from scipy.stats import norm

    changes, size = [float(each) for each in differences], len(differences) + 2
    centre = sum(changes) / size
    margin = float(norm.ppf(0.975)) * math.sqrt(sum(each**2 for each in changes) + 1 - size * centre**2) / size
    mean = float(sum(differences) / len(differences))
    low, high = max(min(centre - margin, mean), -1.0), min(max(centre + margin, mean), 1.0)
    return Estimate(value=mean, low=low, high=high)


def exact_p(differences: Iterable[Fraction]) -> float:
    """The chance of so large a change, up or down, if each goal's change were as likely to have the other sign.

    With one try at each goal, this is McNemar's exact test.
    """
    import numpy
    from scipy.stats import binom, binomtest

    moved = [each for each in differences if each]
    if len({abs(each) for each in moved}) <= 1:
        return float(binomtest(sum(each > 0 for each in moved), len(moved)).pvalue) if moved else 1.0
    from scipy.signal import convolve

    steps = min(math.lcm(*{each.denominator for each in moved}), _FINEST_STEP)
    whole = [round(each * steps) for each in moved]
    chances = numpy.ones(1)  # of each sum of the changes that go up
    for size, count in Counter(abs(each) for each in whole if each).items():
        these = numpy.zeros(size * count + 1)
        these[::size] = binom.pmf(numpy.arange(count + 1), count, 0.5)
        chances = convolve(chances, these)
    smaller = min(sum(each for each in whole if each > 0), -sum(each for each in whole if each < 0))
    return min(max(2 * float(chances[: smaller + 1].sum()), 0.0), 1.0)
