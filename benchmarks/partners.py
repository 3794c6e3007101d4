"""Whether a team that trains beside other trained teams plays better with one that it has never met.

python -m benchmarks.partners FOLDER

Five teams train alone. For each seed, another team trains beside the next three of those, and the fourth is held out.
"""

import json
import sys
from pathlib import Path

import emix_cli
from benchmarks.published.runs import RESULTS
from emix_cli.training.hardware import use_threads

MAPS, SEEDS, SEATS, EPISODES = ("2s3z", "8m_vs_9m", "5m_vs_6m"), 5, 2, 500


def trained(folder, **settings):
    return str(folder if folder.exists() else emix_cli.train(emix_cli.make_spec(**settings, threads=1), folder))


def win_rates(folder, name):
    alone = [trained(folder / f"alone{seed}", map=name, seed=seed) for seed in range(SEEDS)]
    rates = {"alone": [], "pooled": []}
    for seed in range(SEEDS):
        *pool, held_out = (alone[(seed + later) % SEEDS] for later in range(1, SEEDS))
        pooled = trained(folder / f"pooled{seed}", map=name, seed=seed, teammates="+".join(pool), seats=SEATS)
        for key, run in ("alone", alone[seed]), ("pooled", pooled):
            rates[key].append(emix_cli.evaluate(run, EPISODES, 1_000_000, teammates=held_out, seats=SEATS).win_rate)
    return rates


if __name__ == "__main__":
    use_threads(1)
    figures = {name: win_rates(Path(sys.argv[1], name), name) for name in MAPS}
    (RESULTS / "partners.json").write_text(json.dumps(figures) + "\n")
