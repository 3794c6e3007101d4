"""The tables of the study `claim`, with the tests that its file lays down."""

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


def differences():
    cells = stored("claim")
    pairs = {
        (task, gain): [np.array(scores(cells[task, method])) for method in methods]
        for task in MAPS
        for gain, methods in GAINS.items()
    }
    pairs = {names: pair for names, pair in pairs.items() if all(map(len, pair))}
    rows = []
    for names, p_value in zip(pairs, adjusted([mann_whitney(*pair) for pair in pairs.values()]), strict=True):
        shown = p_text(p_value).replace("<", "under")
        rows.append([*names, *estimate_texts(difference(*pairs[names]), "+.1f"), shown])
    return ["Map", "Gain from", "Points", "95% interval", "Adjusted p"], rows
