"""The tables of the studies `claim` and `energy`, with the tests that their files lay down."""

from itertools import product

import numpy as np

from benchmarks.published.runs import scores, stored
from emix_cli.report.statistics import adjusted, difference, mann_whitney
from emix_cli.report.tables import estimate_texts, p_text

MAPS = "5m_vs_6m", "3s_vs_4z"
GAINS = {
    "Both: EMIX over QMIX": ("emix", "qmix"),
    "Twin targets: β 0 over QMIX": ("emix-beta=0", "qmix"),
    "Energy term: EMIX over β 0": ("emix", "emix-beta=0"),
}


def _over_training(results):
    return [100 * result.over_training for result in results]


def _p(p_value):
    return p_text(p_value).replace("<", "under")


def _tested(figures):
    """Each gain on each map, with its interval and its p-value, which is adjusted for all six."""
    cells = stored("claim")
    pairs = [[np.array(figures(cells[task, method])) for method in pair] for task in MAPS for pair in GAINS.values()]
    p_values = adjusted([mann_whitney(*pair) for pair in pairs])
    return [(*estimate_texts(difference(*pair), "+.1f"), _p(p)) for pair, p in zip(pairs, p_values, strict=True)]


def energy():
    pair = [np.array(scores(stored("energy")["5m_vs_6m", method])) for method in ("emix", "emix-beta=0")]
    row = ["EMIX over β 0", len(pair[0]), *estimate_texts(difference(*pair), "+.1f"), _p(mann_whitney(*pair))]
    return ["Gain", "Seeds a side", "Final points", "95% interval", "p"], [row]


def differences():
    columns = zip(product(MAPS, GAINS), _tested(scores), _tested(_over_training), strict=True)
    rows = [[*names, *final, gain, p_value] for names, final, (gain, _, p_value) in columns]
    return ["Map", "Gain from", "Final points", "95% interval", "p", "Points over training", "p"], rows
