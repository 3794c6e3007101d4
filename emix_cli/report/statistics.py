"""Statistics over seeds. A *stratum* is the scores of one task's runs."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

Values = NDArray[np.float64]

RESAMPLES = 5000


class Estimate(NamedTuple):
    value: float
    interval: tuple[float, float] | None  # 95%; None where a stratum has a single run


def mean_and_deviation(values: Iterable[float | None]) -> tuple[float | None, float | None]:
    """Of the values that are known. The sample deviation needs two."""
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None, float(np.std(known, ddof=1)) if known[1:] else None


def _estimate(statistic: Callable[..., Values], strata: Sequence[Values]) -> Estimate:
    """scipy resamples each of several samples apart, which is the stratified bootstrap."""
    value = float(statistic(*strata, axis=-1))
    if min(map(len, strata)) < 2:
        return Estimate(value, None)
    low, high = stats.bootstrap(
        tuple(strata), statistic, n_resamples=RESAMPLES, batch=500, vectorized=True, method="percentile", rng=0
    ).confidence_interval
    return Estimate(value, (float(low), float(high)))


def interquartile_mean(strata: Sequence[Values]) -> Estimate:
    """The mean of the middle half of all runs."""

    def statistic(*samples: Values, axis: int) -> Values:
        return np.asarray(stats.trim_mean(np.concatenate(samples, axis), 0.25, axis))

    return _estimate(statistic, strata)


def chance_to_beat(ours: Values, theirs: Values) -> Values:
    """That one of our runs beats one of theirs, with runs on the last axis. A tie counts half."""
    return np.asarray((1 + np.sign(ours[..., :, None] - theirs[..., None, :]).mean((-2, -1))) / 2)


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
    return float(stats.mannwhitneyu(ours, theirs, method=stats.PermutationMethod(rng=0)).pvalue)


def adjusted(p_values: Sequence[float]) -> list[float]:
    """For testing several baselines at once, by Benjamini and Hochberg's method."""
    return [float(p) for p in stats.false_discovery_control(p_values)] if p_values else []
