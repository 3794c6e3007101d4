"""The tables of the studies `teammates` and `attacks`, which share their runs of plain EMIX on 2s3z."""

import json

import numpy as np

from benchmarks.published.runs import RESULTS, stored
from emix_cli.report.disturbances import team_disturbances
from emix_cli.report.statistics import difference, mann_whitney
from emix_cli.report.tables import estimate_texts, p_text, spread
from emix_cli.spec.trust import Trust
from emix_cli.study.disturbing import Scorer

STUDY, MAPS, HELD_OUT = "company", ("2s3z", "8m_vs_9m", "5m_vs_6m"), "kite"
[BESIDE_A_STRANGER] = team_disturbances([HELD_OUT], ["2"], [], [])
ATTACKS = team_disturbances([], [], ["random", "worst"], ["8"])


def win_rates(results, disturbance):
    """A run's final score is already of the teammates and the attack that it trained with."""
    scorer = Scorer(best=False, trust=Trust())
    is_own = [
        all(r.settings.get(key, "none") == value for key, value in disturbance.team.items() if value) for r in results
    ]
    return np.array(
        [100 * (r.score if own else scorer(r, disturbance)).win_rate for r, own in zip(results, is_own, strict=True)]
    )


def gain(ours, theirs):
    return "{} ({})".format(*estimate_texts(difference(ours, theirs), "+.1f")), p_text(mann_whitney(ours, theirs))


def teammates():
    pairs = {
        (task, "scripts"): [
            win_rates(stored(STUDY)[name, "emix"], BESIDE_A_STRANGER) for name in (task, f"{task}-pool")
        ]
        for task in MAPS
    }
    for task, rates in json.loads((RESULTS / "partners.json").read_text()).items():
        pairs[task, "trained teams"] = [100 * np.array(rates[key]) for key in ("alone", "pooled")]
    rows = [
        [*names, len(pair[1]), *(spread(list(cell), ".1f") for cell in pair), *gain(*pair[::-1])]
        for names, pair in pairs.items()
    ]
    return ["Map", "Pool", "Seeds", "Trained alone", "With the pool", "Gain", "p"], rows


def attacks():
    methods = {"EMIX": "emix", "Grounded EMIX": "emix-grounded", "QMIX": "qmix"}
    cells = {name: stored(STUDY)["2s3z", folder] for name, folder in methods.items()}
    cells["EMIX, trained under `worst`"] = stored(STUDY)["2s3z-attacked", "emix"]
    scores = {name: [win_rates(results, attack) for attack in ATTACKS] for name, results in cells.items()}
    rows = [
        [
            name,
            len(own[0]),
            *(spread(list(cell), ".1f") for cell in own),
            *(("-", "-") if name == "EMIX" else gain(own[1], scores["EMIX"][1])),
        ]
        for name, own in scores.items()
    ]
    return ["Method", "Seeds", "`random`", "`worst`", "Over EMIX, under `worst`", "p"], rows
