"""The summaries in benchmarks/results, by task and by the name of their folder."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean

from emix_cli.study.reading import read_results

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results"
MAIN_STUDY = "simulator-2"
# Of two with equally many seeds of a configuration, the earlier one here gives its figure.
STUDIES = MAIN_STUDY, "claim", "in-turn", "company", "opponents", "energy"
# The summaries of `energy` have no measured surprise.
WITH_SURPRISE = STUDIES[:-1]


@cache
def stored(study):
    results, left_out = read_results(RESULTS / study, False, None)
    assert not left_out
    cells = defaultdict(list)
    for result in results:
        cells[tuple(result.name.split("/")[:2])].append(result)
    return dict(cells)


def with_most_seeds(task, folder, studies=STUDIES):
    """Of the studies' runs of one configuration. The first study to have that folder says which configuration it is."""
    cells = [results for study in studies if (results := stored(study).get((task, folder)))]
    alike = [own for own in cells if own[0].spec.conditions == cells[0][0].spec.conditions]
    return max(alike, key=len, default=[])


@cache
def default_runs():
    """Of the default method, by task. `defaults` holds those that would intrude on a comparison in the main study."""
    tasks = [task for task, folder in stored(MAIN_STUDY) | stored("defaults") if folder == "emix"]
    return {task: with_most_seeds(task, "emix", ("defaults", *STUDIES)) for task in tasks}


def mean_seconds(results):
    return fmean(result.summary.seconds for result in results)


def scores(results):
    """Win rates in percent, or else returns."""
    return [100 * r.score.win_rate if r.metric == "win_rate" else r.score.mean_return for r in results]
