"""The manual's tables of results. Each is a header and its rows."""

from functools import cache

from benchmarks.published import claim, company, generalist, real_game
from benchmarks.published.runs import (
    MAIN_STUDY,
    RESULTS,
    STUDIES,
    WITH_SURPRISE,
    default_runs,
    mean_seconds,
    scores,
    stored,
    with_most_seeds,
)
from emix_cli.envs.tasks import NAMED_TASKS
from emix_cli.report.assembly import Report
from emix_cli.report.disturbances import disturbances_of
from emix_cli.report.rounding import short_count
from emix_cli.report.statistics import Estimate
from emix_cli.report.tables import MISSING, estimate_texts, p_text, spread
from emix_cli.spec.trust import Trust
from emix_cli.study.disturbing import Scorer
from emix_cli.study.reading import read_results

PAPER_MAPS = "2s_vs_1sc", "3s_vs_4z", "8m_vs_9m", "10m_vs_11m", "so_many_baneling", "5m_vs_6m"
HUNTS = "predator_prey_easy", "predator_prey", "predator_prey_punish", "predator_prey_hard"
DRAWN = "protoss_5_vs_5", "terran_5_vs_5", "zerg_5_vs_5"
MAIN_THREE = "emix", "emix-grounded", "qmix"
BASELINES = "twinqmix", "smirl-qmix", "qmix", "vdn", "coma", "iql"
TABLE_1 = "emix", "emix-beta=0", "emix-beta=0.001", "emix-beta=0.1", "emix-grounded", *BASELINES
DEATH_PRICE = "death_price.DeathPriceQmix"
# The runs that no other table has.
PRICED = {
    "2s3z": ["qmix", DEATH_PRICE, "emix-grounded"],
    "5m_vs_6m": [DEATH_PRICE, "emix-grounded-agent=set"],
    "protoss_5_vs_5": [DEATH_PRICE, "emix-grounded"],
}


def title(results):
    spec, settings = results[0].spec, results[0].settings
    return spec.origin.title + (f", β {settings['beta']:g}" if "beta" in spec.origin.varied else "")


def surprises(results):
    return [result.score.surprise_per_episode for result in results]


def listed_seeds(counts):
    *others, last = map(str, counts)
    return f"{', '.join(others)} or {last}" if others else last


def by_method(tasks, methods, figures=scores, studies=STUDIES):
    """A row for each method that has runs, under the steps that they all share."""
    cells = {(task, method): with_most_seeds(task, method, studies) for task in tasks for method in methods}
    steps = [{r.spec.steps for method in methods for r in cells[task, method]} for task in tasks]
    rows = [["Steps", "", *(short_count(count) for (count,) in steps)]]
    for method in methods:
        row = [cells[task, method] for task in tasks]
        if seeds := sorted({len(results) for results in row if results}):
            texts = (spread(figures(results), ".1f") if results else MISSING for results in row)
            rows.append([title(max(row, key=len)), listed_seeds(seeds), *texts])
    return ["Method", "Seeds", *tasks], rows


def cost_and_score(results):
    minutes = f"{mean_seconds(results) / 60:.1f}"
    return short_count(results[0].spec.steps), minutes, len(results), spread(scores(results), ".1f")


def defaults():
    rows = []
    for task in (task for task in NAMED_TASKS if task in default_runs() and task not in HUNTS):
        *cost, score = cost_and_score(results := default_runs()[task])
        is_in_table_1 = task in PAPER_MAPS and results[0].spec.agent == "gru"
        shown = "see Table 1" if is_in_table_1 else score
        rows.append([task, results[0].spec.agent, *cost, shown, real_game.QMIX.get(task, MISSING)])
    return ["Task", "Agent", "Steps", "Minutes", "Seeds", "EMIX in the simulator", "QMIX in the game"], rows


def death_price():
    rows = [
        [
            task,
            title(results),
            results[0].spec.agent,
            len(results),
            spread(scores(results), ".1f"),
            spread(surprises(results), ".1f"),
        ]
        for task, methods in PRICED.items()
        for method in methods
        if (results := stored(MAIN_STUDY).get((task, method)))
    ]
    return ["Map", "Method", "Agent", "Seeds", "Win rate, %", "Surprise an episode"], rows


@cache
def opponents_study():
    """The runs of the study `opponents`, as they score against their own opponent, `focus`, and without a teammate."""
    report = Report(*read_results(RESULTS / "opponents", False, None), False, "qmix")
    report.disturb(disturbances_of({"drop_agents": ["1"]}, [], ["focus"]), Scorer(best=False, trust=Trust()))
    assert not (report.unscored or report.left_out)
    (_, own), (_, dropped), (_, held_out) = (robustness := report.robustness[0]).levels
    return (own, held_out, dropped), robustness.comparisons[:0:-1]


def map_and_training(grid, task):
    spec = next(cell.spec for (own, _), cell in grid.cells.items() if own == task)
    return spec.map, "pool" if spec.opponent else "default"


def gain_over_qmix(comparison):
    gain = Estimate(comparison.difference, comparison.interval).times(-100)
    return "{} ({})".format(*estimate_texts(gain, "+.1f")), p_text(comparison.p_value)


def opponent_tests():
    (grid, *_), (held_out, dropped) = opponents_study()
    rows = [
        [*map_and_training(grid, one.task), *gain_over_qmix(one), *gain_over_qmix(other)]
        for one, other in zip(held_out, dropped, strict=True)
        if one.other.startswith("Grounded")
    ]
    return ["Map", "Trained against", "Gain, held out", "p", "Gain, teammate dropped", "p"], rows


def offline():
    cells, methods = stored("offline"), ("bc", "cql", "icq", "qmix")
    rows = [
        [task, data, *(spread(scores(cells[f"{task}-{data}", method]), ".1f") for method in methods)]
        for task in ("2s3z", "5m_vs_6m")
        for data in ("expert", "medium", "mixed")
    ]
    return ["Map", "Data", *(title(cells["2s3z-expert", method]) for method in methods)], rows


def steadiness():
    """The mean of the evaluations in the second half of training on mixed data."""

    def late_mean(result):
        steps, rates = result.summary.curve.known("win_rate")
        return 100 * rates[steps > steps[-1] / 2].mean()

    cells, methods = stored("offline"), ("bc", "cql", "icq")
    rows = [
        [task, *(spread(list(map(late_mean, cells[f"{task}-mixed", method])), ".1f") for method in methods)]
        for task in ("2s3z", "5m_vs_6m")
    ]
    return ["Task", *(title(cells["2s3z-mixed", method]) for method in methods)], rows


def runs_of(study):
    rows = [[task, title(results), *cost_and_score(results)] for (task, _), results in sorted(stored(study).items())]
    return ["Map", "Method", "Steps", "Minutes", "Seeds", "Win rate, %"], rows


TABLES = {
    "defaults": defaults,
    "wide": lambda: runs_of("wide"),
    "teammates": company.teammates,
    "attacks": company.attacks,
    "offline": offline,
    "steadiness": steadiness,
    "generalist": generalist.win_rates,
    "fine-tuned": generalist.fine_tuned,
    "table 1": lambda: by_method(PAPER_MAPS, TABLE_1),
    "table 2": lambda: by_method(HUNTS, ("emix", *BASELINES)),
    "energy": claim.energy,
    "claim differences": claim.differences,
    "newer baselines": lambda: by_method(
        ("3m", "2s3z", "2s_vs_1sc", "so_many_baneling"), ("qplex", "mappo", "ippo", "happo", "mat")
    ),
    "smacv2": lambda: by_method(DRAWN, ("qmix", "mappo")),
    "surprise": lambda: by_method(PAPER_MAPS, MAIN_THREE, surprises, WITH_SURPRISE),
    "death price": death_price,
    "opponent tests": opponent_tests,
}
