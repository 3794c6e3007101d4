"""What the methods make of surprise, from a sweep's folder of checkpoints.

python -m benchmarks.surprise STUDY [forecasts] [behaviour] [cost] [--pictures DIR]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import emix_cli
from benchmarks.printing import heading, row
from benchmarks.speed import seconds_per_step, trainer_of
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.evaluation.traces import joined
from emix_cli.render.curve import figure_bytes
from emix_cli.render.recordings import Survey
from emix_cli.render.stills.heat import heat_maps
from emix_cli.render.stills.page import THEMES, Page
from emix_cli.report.statistics import mann_whitney
from emix_cli.report.tables import spread
from emix_cli.training.hardware import use_threads
from tests.traces import forecast_correlation

EPISODES = 256


def traces(study, task, algo):
    """One for each seed of the method at its default settings."""
    runs = sorted((study / task / algo).glob("seed*"))
    return [emix_cli.evaluate(run, EPISODES, trace=True).trace for run in runs]


def forecasts(options):
    heading("Map", "Method", "Rank correlation, by seed", "Mean")
    for task in "so_many_baneling", "2s3z":
        for algo in "emix-grounded", "emix":
            if found := [forecast_correlation(trace) for trace in traces(options.study, task, algo)]:
                row(task, algo, ", ".join(f"{value:.2f}" for value in found), f"{np.mean(found):.2f}")


def episodes_of(trace):
    return ({name: column[trace["episode"] == number] for name, column in trace.items()} for number in range(EPISODES))


def starts(scenario):
    return (np.mean([slot.position for slot in scenario.army(side)], 0) for side in (True, False))


def on_the_bridge(episode, scenario):
    ours, theirs = starts(scenario)
    across = (theirs - ours)[::-1] * (1, -1) / np.linalg.norm(theirs - ours)
    contact = episode["step"] == episode["step"][(episode["reward"] > 0).argmax()]
    aside = np.abs((np.stack([episode["x"], episode["y"]], 1)[contact] - ours) @ across)
    attacks = episode["step"][episode["action"] >= ACTIONS_BEFORE_ATTACKS]
    return {
        "Cells from the middle line, at first contact": aside.mean(),
        "Agents within 2 cells of it then, %": 100 * (aside < 2).mean(),
        "Step of the first attack": attacks.min() if len(attacks) else np.nan,
    }


def round_the_crawler(episode, scenario):
    ours, crawler = starts(scenario)
    bearings = np.angle(
        (episode["x"] - crawler[0] + 1j * (episode["y"] - crawler[1])) / complex(*(ours - crawler)), True
    )
    attacks = episode["action"] >= ACTIONS_BEFORE_ATTACKS
    first, second = (bearings[episode["agent"] == agent] for agent in (0, 1))
    both = min(len(first), len(second))
    return {
        "Episodes with an attack from behind, %": 100 * (np.abs(bearings[attacks]) > 90).any(),
        "Widest angle between the agents, degrees": np.abs((first[:both] - second[:both] + 180) % 360 - 180).max(),
    }


def behaviour(options):
    """The paper's Figures 6 and 7. Each run gives one figure, its mean over episodes."""
    heading("Map", "Measure", "EMIX", "QMIX", "p")
    for task, measure in ("so_many_baneling", on_the_bridge), ("2s_vs_1sc", round_the_crawler):
        scenario, figures, surveys = smac_map(task), defaultdict(lambda: defaultdict(list)), []
        for algo in "emix", "qmix":
            found = traces(options.study, task, algo)
            for trace in found:
                measured = [measure(episode, scenario) for episode in episodes_of(trace)]
                for name in measured[0]:
                    figures[name][algo].append(np.nanmean([episode[name] for episode in measured]))
            title = f"{algo.upper()}, {len(found)} seeds"
            surveys.append(Survey(task, title, "sim", scenario.grid, len(found) * EPISODES, joined(found)))
        for name, by_algo in figures.items():
            p_value = mann_whitney(*map(np.array, by_algo.values()))
            row(task, name, *(spread(values, ".1f") for values in by_algo.values()), f"{p_value:.2f}")
        if options.pictures:
            picture = figure_bytes(heat_maps(surveys, Page(THEMES["light"], 7)), "png")
            (options.pictures / f"heat-{task}.png").write_bytes(picture)


def cost(_):
    """Whole training, with rounds taking turns. Exploration stays full, so that both play like episodes."""
    heading("Map", "A step of grounded EMIX, against QMIX's")
    for name in "so_many_baneling", "2s3z", "5m_vs_6m", "protoss_5_vs_5":
        trainers = [trainer_of(map=name, algo=algo, epsilon_end=1) for algo in ("emix-grounded", "qmix")]
        ours, qmix = np.median([[seconds_per_step(trainer, 1) for trainer in trainers] for _ in range(40)], 0)
        row(name, f"{ours / qmix:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forecasts, behaviour, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--pictures", type=Path, help="a folder for heat maps over all seeds")
    arguments = parser.parse_args()
    use_threads(1)
    for name in arguments.parts:
        parts[name](arguments)
