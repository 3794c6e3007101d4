"""Statistics over seeds. A *stratum* is the scores of one task's runs."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

Values = NDArray[np.float64]

RESAMPLES = 5000
# Resamples are drawn in batches, so that memory doesn't grow with the seeds.
LARGEST_BATCH, MOST_SCORES_AT_ONCE = 500, 250_000
POWER, MOST_SEEDS = 0.8, 1000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None where a stratum has a single run

    def times(self, factor: float) -> "Estimate":
        ends = [factor * end for end in self.interval or ()]
        return Estimate(factor * self.value, (min(ends), max(ends)) if ends else None)


def mean_and_deviation(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """Of the values that are known. The sample deviation needs two."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None, float(np.std(known, ddof=1)) if known[1:] else None


def _batch(*samples: Values) -> int:
    return min(max(MOST_SCORES_AT_ONCE // sum(map(len, samples)), 1), LARGEST_BATCH)


def _estimate(statistic: Callable[..., Values], strata: Sequence[Values]) -> Estimate:
    """scipy resamples each of several samples apart, which is the stratified bootstrap."""
    value = float(statistic(*strata, axis=-1))
    if min(map(len, strata)) < 2:
        return Estimate(value, None)
    low, high = stats.bootstrap(
        strata, statistic, n_resamples=RESAMPLES, batch=_batch(*strata), vectorized=True, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))


def interquartile_mean(strata: Sequence[Values]) -> Estimate:
    """The mean of the middle half of all runs, where a task's runs share one task's weight.

    rliable cuts whole runs from each end. So does this, counted as if every task had the fewest seeds that any has.
    """
    fewest = min(map(len, strata))
    weights = np.concatenate([np.full(len(stratum), fewest / len(stratum)) for stratum in strata])
    total = fewest * len(strata)
    cut = total // 4

    def statistic(*samples: Values, axis: int) -> Values:
        scores = np.concatenate(samples, axis)
        order = scores.argsort(axis)
        kept = np.diff(weights[order].cumsum(axis).clip(cut, total - cut), axis=axis, prepend=cut)
        return np.asarray(np.average(np.take_along_axis(scores, order, axis), axis, kept))

    return _estimate(statistic, strata)


def chance_to_beat(ours: Values, theirs: Values) -> Values:
    """That one of our runs beats one of theirs, with runs on the last axis. A tie counts half."""
    n_ours, n_theirs = ours.shape[-1], theirs.shape[-1]
    ranks = stats.rankdata(np.concatenate([ours, theirs], -1), axis=-1)[..., :n_ours]
    return np.asarray((ranks.sum(-1) - n_ours * (n_ours + 1) / 2) / (n_ours * n_theirs))


def probability_of_improvement(ours: Sequence[Values], theirs: Sequence[Values]) -> Estimate:
    """`chance_to_beat` on a task picked at random."""

    def statistic(*samples: Values, axis: int) -> Values:
        pairs = zip(samples[: len(ours)], samples[len(ours) :], strict=True)
        return np.asarray(np.mean([chance_to_beat(*pair) for pair in pairs], 0))

    return _estimate(statistic, [*ours, *theirs])


def mann_whitney(ours: Values, theirs: Values) -> float:
    """The two-sided p-value, by permutation: with ties and few seeds, the usual approximation is too small."""
    if min(len(ours), len(theirs)) < 2:
        return float(stats.mannwhitneyu(ours, theirs, method="exact").pvalue)
    method = stats.PermutationMethod(batch=_batch(ours, theirs), rng=0)
    return float(stats.mannwhitneyu(ours, theirs, method=method).pvalue)


def adjusted(p_values: Sequence[float]) -> list[float]:
    """For testing several baselines at once, by Benjamini and Hochberg's method."""
    # A value of exactly 0.05 must not pass a test by the last bit of a float.
    return [float(f"{p:.12g}") for p in stats.false_discovery_control(p_values)] if p_values else []


def difference(ours: Values, theirs: Values) -> Estimate:
    """Of the means, with Welch's interval."""
    value = float(ours.mean() - theirs.mean())
    if min(len(ours), len(theirs)) < 2:
        return Estimate(value, None)
    if not (np.ptp(ours) or np.ptp(theirs)):
        return Estimate(value, (value, value))
    # scipy warns of lost precision when all of one side's scores are equal, as when every seed wins.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        low, high = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    return Estimate(value, (float(low), float(high)))


def seeds_needed(ours: Values, theirs: Values, level: float) -> int | None:
    """For each side, so that `mann_whitney` has the usual POWER if scores are normal with these means and deviations.

    None where a side has one run, or where MOST_SEEDS would not do.
    """
    gap = abs(ours.mean() - theirs.mean())
    if min(len(ours), len(theirs)) < 2 or not gap:
        return None
    variances = np.maximum([ours.var(ddof=1), theirs.var(ddof=1)], (gap / 1000) ** 2)
    distance, shares, n = gap / np.sqrt(variances.sum()), variances / variances.sum(), np.arange(2, MOST_SEEDS + 1)
    # The chance that one run beats another, and the chances that two such pairs with a run in common both do.
    one = special.ndtr(distance)
    both = one - 2 * special.owens_t(distance, np.sqrt((1 - shares) / (1 + shares)))
    deviation = np.sqrt(np.maximum(one * (1 - one) + (n - 1) * (both.sum() - 2 * one**2), 1e-12)) / n
    threshold = 0.5 + special.ndtri(1 - level / 2) * np.sqrt((2 * n + 1) / 12) / n + 0.5 / n**2
    suffices = (special.ndtr((one - threshold) / deviation) >= POWER) & (2 / special.comb(2 * n, n) < level)
    return int(n[suffices][0]) if suffices.any() else None
