import numpy as np
import pytest

from emix_cli.report.statistics import adjusted, interquartile_mean, mann_whitney, probability_of_improvement


def arrays(*lists):
    return [np.array(values, float) for values in lists]


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    value, (low, high) = interquartile_mean(arrays([0, 2, 4, 100], [1, 3, 5, 6]))
    assert value == (2 + 3 + 4 + 5) / 4 and low < value < high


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
