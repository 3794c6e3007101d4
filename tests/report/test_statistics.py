import tracemalloc

import numpy as np
import pytest
from scipy import stats

from emix_cli.report.statistics import (
    adjusted,
    difference,
    interquartile_mean,
    mann_whitney,
    probability_of_improvement,
)


def arrays(*lists):
    return [np.array(values, float) for values in lists]


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    value, (low, high) = interquartile_mean(arrays([0, 2, 4, 100], [1, 3, 5, 6]))
    assert value == (2 + 3 + 4 + 5) / 4 and low < value < high


@pytest.mark.parametrize("seeds", [(2, 2), (2, 10), (10, 2), (3, 3, 3), (3, 7, 20), (20, 3, 4)])
def test_a_task_weighs_the_same_however_many_seeds_it_has(seeds):
    rates = [90, 20, 35][: len(seeds)]
    value, interval = interquartile_mean(arrays(*([rate] * count for rate, count in zip(rates, seeds, strict=True))))
    assert [value, *interval] == pytest.approx([stats.trim_mean(rates * min(seeds), 0.25)] * 3)


@pytest.mark.parametrize("shape", [(1, 5), (3, 3), (2, 7), (6, 5)])
def test_equal_seeds_give_rliables_interquartile_mean(shape):
    scores = np.random.default_rng(0).random(shape)
    assert interquartile_mean(list(scores)).value == pytest.approx(stats.trim_mean(scores, 0.25, None))


@pytest.mark.parametrize(
    "work",
    [lambda a, b: probability_of_improvement([a], [b]), lambda a, b: interquartile_mean([a, b]), mann_whitney],
    ids=["improvement", "interquartile mean", "test"],
)
def test_memory_does_not_grow_with_the_seeds(work, monkeypatch):
    monkeypatch.setattr("emix_cli.report.statistics.RESAMPLES", 500)

    def peak(seeds):
        tracemalloc.start()
        try:
            work(*np.random.default_rng(0).random((2, seeds)))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(600) < 1.5 * peak(250)


def test_welchs_interval_allows_a_side_without_spread():
    margin = stats.t.ppf(0.975, 2) / np.sqrt(3)
    assert difference(*arrays([9, 9, 9], [1, 2, 3])).interval == pytest.approx((7 - margin, 7 + margin))
    assert difference(*arrays([9, 9], [1, 1])) == (8, (8, 8))


def test_the_bootstrap_resamples_within_tasks():
    assert interquartile_mean(arrays([0] * 4, [1] * 4)) == (0.5, (0.5, 0.5))


def test_one_seed_has_no_interval():
    assert interquartile_mean(arrays([1], [2, 3])).interval is None


def test_the_probability_of_improvement_weighs_tasks_equally_and_ties_by_half():
    estimate = probability_of_improvement(arrays([1, 2], [5, 5, 5]), arrays([1, 3], [0, 0]))
    assert estimate.value == pytest.approx(((0.5 + 1) / 4 + 1) / 2)


@pytest.mark.parametrize(
    ("ours", "theirs", "p_value"),
    [
        ([6, 7, 8, 9, 10], [1, 2, 3, 4, 5], 2 / 252),
        ([1, 1, 1], [0, 0, 0], 2 / 20),
        ([1] * 5, [1] * 5, 1),
        ([1], [0], 1),
    ],
)
def test_mann_whitney_counts_arrangements(ours, theirs, p_value):
    assert mann_whitney(*arrays(ours, theirs)) == pytest.approx(p_value)


def test_adjusting():
    assert adjusted([0.01, 0.5]) == [0.02, 0.5] and adjusted([]) == []
