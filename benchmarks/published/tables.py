"""The manual's tables of results. Each is a header and its rows."""

import itertools
from functools import cache
from statistics import fmean

from benchmarks.published import claim, company, real_game
from benchmarks.published.runs import MAIN_STUDY, RESULTS, default_runs, mean_seconds, scores, stored
from emix_cli.envs.tasks import NAMED_TASKS
from emix_cli.report.assembly import Report
from emix_cli.report.comparisons import improvements
from emix_cli.report.disturbances import disturbances_of
from emix_cli.report.rounding import short_count
from emix_cli.report.statistics import Estimate
from emix_cli.report.tables import MISSING, NO_GAIN, estimate_texts, p_text, spread
from emix_cli.spec.trust import Trust
from emix_cli.study.disturbing import Scorer
from emix_cli.study.reading import read_results

PAPER_MAPS = "2s_vs_1sc", "3s_vs_4z", "8m_vs_9m", "10m_vs_11m", "so_many_baneling", "5m_vs_6m"
HUNTS = "predator_prey_easy", "predator_prey", "predator_prey_punish", "predator_prey_hard"
DRAWN = "protoss_5_vs_5", "terran_5_vs_5", "zerg_5_vs_5"
MAIN_THREE = "emix", "emix-grounded", "qmix"
TABLE_1 = "emix", "emix-grounded", "smirl-qmix", "qmix", "vdn", "coma", "iql"
PRICED = "qmix", "death_price.DeathPriceQmix", "emix-grounded", "emix-grounded-agent=set"
NOISE = {"action_noise": ["0.05", "0.1"], "obs_noise": ["0.05", "0.1"]}


def title(results):
    spec, settings = results[0].spec, results[0].settings
    return spec.origin.title + (f", β {settings['beta']:g}" if "beta" in spec.origin.varied else "")


def surprises(results):
    return [result.score.surprise_per_episode for result in results]


def by_method(tasks, methods, figures=scores, study=MAIN_STUDY):
    """A row for each method that has runs, under the steps that they all share."""
    cells = stored(study)
    steps = [{r.spec.steps for method in methods for r in cells.get((task, method), [])} for task in tasks]
    rows = [["Steps", "", *(short_count(count) for (count,) in steps)]]
    for method in methods:
        row = [cells.get((task, method), []) for task in tasks]
        if seeds := sorted({len(results) for results in row if results}):
            texts = (spread(figures(results), ".1f") if results else MISSING for results in row)
            rows.append([title(max(row, key=len)), " or ".join(map(str, seeds)), *texts])
    return ["Method", "Seeds", *tasks], rows


def report_on_paper_maps(methods):
    return Report(
        [result for task in PAPER_MAPS for method in methods for result in stored(MAIN_STUDY)[task, method]], [], False
    )


def cost_and_score(results):
    minutes = f"{mean_seconds(results) / 60:.1f}"
    return short_count(results[0].spec.steps), minutes, len(results), spread(scores(results), ".1f")


def warm_up_of(results):
    return short_count(steps) if (steps := results[0].settings.get("warm_up_map_steps")) else MISSING


def defaults():
    rows = [
        [task, results[0].spec.agent, warm_up_of(results), *cost_and_score(results), real_game.QMIX.get(task, MISSING)]
        for task in NAMED_TASKS
        if (results := default_runs().get(task))
    ]
    return ["Task", "Agent", "Warm-up", "Steps", "Minutes", "Seeds", "EMIX in the simulator", "QMIX in the game"], rows


def presets():
    rows = [
        [task, results[0].spec.preset, *cost_and_score(results)]
        for task in PAPER_MAPS
        if (published := stored(MAIN_STUDY).get((task, "emix-paper")))
        for results in (published, stored(MAIN_STUDY)[task, "emix"])
    ]
    return ["Map", "Preset", "Steps", "Minutes", "Seeds", "Win rate, %"], rows


def tests():
    report = report_on_paper_maps(TABLE_1)
    [grid], [comparisons], rows = report.grids, report.comparisons, []
    for (ours, other), (_, chance) in improvements(grid, comparisons).items():
        own = [c for c in comparisons if c.other == other]
        wins = (", ".join(c.task for c in own if c.winner == side) or "none" for side in (ours, other))
        shown = "{} ({})".format(*estimate_texts(chance, ".2f", NO_GAIN))
        rows.append([other, shown, p_text(min(c.p_value for c in own)), *wins])
    return ["EMIX against", "P", "Smallest p", "Significant for EMIX", "Significant against it"], rows


def robustness():
    report = report_on_paper_maps(MAIN_THREE)
    report.disturb(disturbances_of(NOISE, []), Scorer(best=False, trust=Trust()))
    assert not report.unscored
    titles, grids = zip(*report.robustness[0].levels, strict=True)
    rows = [
        [task, method, *(spread(list(100 * grid.cells[task, method].scores), ".1f") for grid in grids)]
        for task in PAPER_MAPS
        for method in grids[0].methods
    ]
    return ["Map", "Method", "No noise", *titles[1:]], rows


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
        for task in ("so_many_baneling", "2s3z", "5m_vs_6m", "protoss_5_vs_5")
        for method in PRICED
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


def opponents():
    grids, _ = opponents_study()
    rows = [
        [
            *map_and_training(grids[0], task),
            method,
            len(cell.results),
            *(spread(list(100 * grid.cells[task, method].scores), ".1f") for grid in grids),
            spread(surprises(cell.results), ".0f"),
        ]
        for task in grids[0].tasks
        for method in grids[0].methods
        if (cell := grids[0].cells.get((task, method)))
    ]
    header = ["Map", "Trained against", "Method", "Seeds", "Own opponent", "Held out", "Teammate dropped", "Surprise"]
    return header, rows


def gain_over_qmix(comparison):
    gain = Estimate(comparison.difference, comparison.interval).times(-100)
    return "{} ({})".format(*estimate_texts(gain, "+.1f")), p_text(comparison.p_value)


def opponent_tests():
    (grid, *_), (held_out, dropped) = opponents_study()
    rows = [
        [*map_and_training(grid, one.task), one.other, *gain_over_qmix(one), *gain_over_qmix(other)]
        for one, other in zip(held_out, dropped, strict=True)
    ]
    return ["Map", "Trained against", "Method", "Gain, held out", "p", "Gain, teammate dropped", "p"], rows


def offline():
    cells, methods = stored("offline"), ("bc", "cql", "icq", "qmix")
    rows = [
        [task, data, *(spread(scores(cells[f"{task}-{data}", method]), ".1f") for method in methods)]
        for task in ("2s3z", "5m_vs_6m")
        for data in ("expert", "medium", "mixed")
    ]
    return ["Map", "Data", *(title(cells["2s3z-expert", method]) for method in methods)], rows


def offline_swings():
    """The lowest and the mean evaluation in the second half of each run, averaged over seeds."""
    rows = []
    for task, method in itertools.product(("2s3z", "5m_vs_6m"), ("bc", "cql", "icq")):
        results = stored("offline")[f"{task}-mixed", method]
        halves = [rates[len(rates) // 2 :] for rates in (result.summary.curve.win_rate for result in results)]
        rows.append([task, title(results), *(f"{100 * fmean(map(of, halves)):.1f}" for of in (fmean, min))])
    return ["Map", "Method", "Mean", "Lowest"], rows


def runs_of(study):
    rows = [[task, title(results), *cost_and_score(results)] for (task, _), results in sorted(stored(study).items())]
    return ["Map", "Method", "Steps", "Minutes", "Seeds", "Win rate, %"], rows


TABLES = {
    "wide": lambda: runs_of("wide"),
    "in turn": lambda: runs_of("in-turn"),
    "teammates": company.teammates,
    "attacks": company.attacks,
    "offline swings": offline_swings,
    "offline": offline,
    "opponents": opponents,
    "opponent tests": opponent_tests,
    "defaults": defaults,
    "headline": lambda: by_method(PAPER_MAPS, MAIN_THREE),
    "table 1": lambda: by_method(PAPER_MAPS, TABLE_1),
    "tests": tests,
    "presets": presets,
    "robustness": robustness,
    "surprise": lambda: by_method(PAPER_MAPS, MAIN_THREE, surprises),
    "death price": death_price,
    "smacv2": lambda: by_method(DRAWN, (*MAIN_THREE, "mappo")),
    "newer baselines": lambda: by_method(
        ("3m", "2s3z", "2s_vs_1sc", "so_many_baneling"), ("emix", "qplex", "mappo", "ippo", "coma")
    ),
    "ablation": lambda: by_method(PAPER_MAPS[4:], ("emix", "twinqmix", "qmix")),
    "table 2": lambda: by_method(HUNTS, ("emix", "twinqmix", *TABLE_1[2:])),
    "beta": lambda: by_method(PAPER_MAPS, ("emix-beta=0.001", "emix", "emix-beta=0.1", "qmix")),
    "claim": lambda: by_method(claim.MAPS, ("emix", "emix-beta=0", "qmix"), study="claim"),
    "claim differences": claim.differences,
    "claim over training": claim.differences_over_training,
}
