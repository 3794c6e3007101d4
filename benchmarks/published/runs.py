"""The summaries in benchmarks/results, by task and by the name of their folder."""

from collections import defaultdict
from functools import cache
from pathlib import Path
from statistics import fmean

from emix_cli.study.reading import read_results

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results"
MAIN_STUDY = "simulator-2"


@cache
def stored(study):
    results, left_out = read_results(RESULTS / study, False, None)
    assert not left_out
    cells = defaultdict(list)
    for result in results:
        cells[tuple(result.name.split("/")[:2])].append(result)
    return dict(cells)


def default_runs():
    """Of the default method, by task. `defaults` holds those that would intrude on a comparison in the main study."""
    cells = stored(MAIN_STUDY) | stored("defaults")
    return {task: results for (task, folder), results in cells.items() if folder == "emix"}


def mean_seconds(results):
    return fmean(result.summary.seconds for result in results)


def scores(results):
    """Win rates in percent, or else returns."""
    return [100 * r.score.win_rate if r.metric == "win_rate" else r.score.mean_return for r in results]
