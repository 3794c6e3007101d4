"""Summaries of runs that never ran."""

import csv
import json
from pathlib import Path

from emix_cli.report.grids import make_grids
from emix_cli.storage.summary import Summary
from emix_cli.study.reading import read_results
from tests.support import spec_of

HIGH, LOW = [0.9, 0.8, 0.85, 0.95, 1.0], [0.1, 0.2, 0.3, 0.4, 0.5]


def store(rates, version="1", mean_return=1, tests=None, configuration=None, first_seed=0, **settings):
    """Made-up runs whose tests rise to a win rate of 1, whatever their fresh episodes give."""
    for seed, rate in enumerate(rates, first_seed):
        score = {"episodes": 10, "win_rate": rate, "mean_length": 9, "observed_surprise": 0.25}
        score["mean_return"] = mean_return
        curve = {"step": [0, 10, 40], "win_rate": [0, 1, 1], "mean_return": [0, 1, 2], "surprise_ratio": [None, 1, 2]}
        if tests:
            curve = dict.fromkeys(curve, [0] * len(tests)) | {"step": tests}
        path = Path("s", str(len(list(Path("s").glob("*")))), "summary.json")
        path.parent.mkdir(parents=True)
        spec = spec_of(seed=seed, **settings).flat()
        spec["origin"] |= {"configuration": configuration} if configuration else {}
        fields = {"spec": spec, "backend_version": version, "last": score, "best": score | {"win_rate": 0.75}}
        Summary(format_version=2, seconds=1, curve=curve, **fields).save(path)


def rewrite(folder, change):
    """`change` alters the content of a stored summary in place."""
    path = Path(folder, "summary.json")
    content = json.loads(path.read_text())
    del content["checksum"]
    change(content)
    Summary(**content).save(path)


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def grids():
    return make_grids(*read_results(Path("s"), False, None))
