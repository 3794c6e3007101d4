"""The simulator against the real game. Needs EMIX_REFERENCE_DATA.

python -m benchmarks.fidelity [policies] [replay] [early] [early_smacv2] [curves] [official] [banelings]
"""

import argparse
import json
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np

from benchmarks.printing import heading, row
from emix_cli.training.hardware import use_threads
from tests import real_game
from tests.support import spec_of, train

EPISODES = 512


def pair(real, simulated, digits):
    return f"{'-' if real is None else f'{real:.{digits}f}'} / {simulated:.{digits}f}"


def policies(_):
    heading("Policy", "Evidence", "Win rate, real / sim", "Return", "Length")
    measured = {}
    for name, real in real_game.policies().items():
        ours = real_game.simulate_policy(name, EPISODES)
        row(
            name,
            real["evidence"],
            pair(real["real_win_rate"], ours.win_rate, 2),
            pair(real.get("real_return"), ours.mean_return, 1),
            pair(real.get("real_episode_length"), ours.mean_length, 0),
        )
        if real["trained"] and real["real_win_rate"] is not None:
            measured[name] = real, ours

    def gap(names):
        return fmean(abs(measured[name][0]["real_win_rate"] - measured[name][1].win_rate) for name in names)

    def means(entries, key, attribute, digits):
        known = [(real[key], getattr(ours, attribute)) for real, ours in entries if real.get(key) is not None]
        return pair(*map(fmean, zip(*known, strict=True)), digits) if known else "-"

    heading("Map", "Policies", "Evidence", "Win rate, real / sim", "Mean gap", "Return", "Length")
    for map_name, group in groupby(measured, lambda name: measured[name][0]["map"]):
        names = list(group)
        entries = [measured[name] for name in names]
        row(
            map_name,
            len(names),
            ", ".join(sorted({real["evidence"].replace("_", " ") for real, _ in entries})),
            means(entries, "real_win_rate", "win_rate", 2),
            f"{gap(names):.2f}",
            means(entries, "real_return", "mean_return", 1),
            means(entries, "real_episode_length", "mean_length", 0),
        )
    contested = [name for name, (real, _) in measured.items() if 0.1 <= real["real_win_rate"] <= 0.9]
    print(f"\nMean absolute gap: {gap(measured):.3f} over {len(measured)} policies;", end=" ")
    print(f"{gap(contested):.3f} over the {len(contested)} that really win between 10% and 90%.")


def replay(_):
    real, simulated = real_game.replay_3m(2000, 20)
    sides = {"Agents": slice(0, 3), "Enemies": slice(3, 6)}
    steps = [1, 2, 4, 6, 8, 10, 12, 16, 20]
    heading("Position error at step", *steps)
    for name, side in sides.items():
        row(name, *(f"{error:.2f}" for error in real_game.position_errors(real, simulated, side)[steps]))
    heading("First damage to", "Mean step, real / sim", "Same step", "Within one")
    for name, side in sides.items():
        theirs, ours = real_game.first_damage(real, side), real_game.first_damage(simulated, side)
        shares = (f"{np.mean(abs(theirs - ours) <= slack):.0%}" for slack in (0, 1))
        row(name, pair(theirs.mean(), ours.mean(), 2), *shares)


def early_evidence():
    """For each map: the real figures, and the steps over which those runs' epsilon fell."""
    maps = real_game.reference()["first_10k_steps"]["maps"]
    evidence = {name: (real, 50_000) for name, real in maps.items() if real["runs"] >= 5}
    for name, groups in real_game.early_play()["early_play"]["maps"].items():
        group = max((group for group in groups if "first_10k" in group), key=lambda group: group["first_10k"]["runs"])
        evidence.setdefault(name, (group["first_10k"], group["epsilon"]["anneal_steps"]))
    return evidence


def mean_early_training(name, seeds, **schedule):
    runs = [real_game.early_training(name, seed, **schedule) for seed in range(seeds)]
    return {key: fmean(run[key] for run in runs) for key in runs[0]}


def early(options):
    heading("Map", "Real runs", "Return, real / sim", "Off by", "Length, real / sim", "Off by")
    leans = []
    for name, (real, epsilon_steps) in early_evidence().items():
        if name in (options.maps or [name]):
            ours, cells = mean_early_training(name, options.seeds, epsilon_steps=epsilon_steps), []
            for key, digits in ("return", 2), ("length", 1):
                cells += pair(real[key]["mean"], ours[key], digits), f"{ours[key] / real[key]['mean'] - 1:+.0%}"
            row(name, real["runs"], *cells)
            leans.append(ours["return"] / real["return"]["mean"] - 1)
    print(
        f"\nReturns are off by {fmean(leans):+.1%} on average, and high on {sum(x > 0 for x in leans)} of {len(leans)}."
    )


def early_smacv2(options):
    """Soft-QMIX's runs have no epsilon, so they are set beside the usual schedule."""
    heading("Scenario", "Real runs", "Exploration", "Steps", "Length, real / sim", "Dead agents", "Dead enemies")
    for name, groups in real_game.smacv2()["near_random_play"]["scenarios"].items():
        for group in (group for group in groups if group["variant"] == "standard"):
            steps = 10_000 if "first_10k" in group else 20_000
            real, falls_over = group[f"first_{steps // 1000}k"], (group["epsilon"] or {}).get("anneal_steps")
            ours = mean_early_training(name, options.seeds, steps=steps, epsilon_steps=falls_over or 50_000)
            digits = {"length": 1, "dead_allies": 2, "dead_enemies": 2}
            cells = (pair(real[key]["mean"], ours[key], digits[key]) for key in digits)
            row(
                name,
                real["runs"],
                f"ε, {falls_over // 1000}k" if falls_over else "softmax",
                f"{steps // 1000}k",
                *cells,
            )


def tests_of(folder, **settings):
    """Reuses a finished run, since each takes many minutes."""
    if not (folder / "curve.png").exists():
        train(spec_of(**settings), folder)
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def smoothed(tests, steps):
    """As for the real curves: the mean of the five tests nearest each step."""
    nearest = (sorted(tests, key=lambda test, step=step: abs(test["step"] - step))[:5] for step in steps)
    return [f"{fmean(test['win_rate'] for test in five):.2f}" for five in nearest]


def official(options):
    """The real figure is the mean of the tests within 250k steps of 1M, so the run goes on to 1.25M."""
    real = real_game.smacv2()["official_curves"]
    place = real["env_steps"].index(1_000_000)
    heading("Scenario", "QMIX at 1M, real / sim", "Real runs, lowest to highest")
    for name in options.maps or ["protoss_5_vs_5", "terran_5_vs_5", "zerg_5_vs_5"]:
        settings = real_game.PYMARL2 | {"td_lambda": 0.4, "steps": 1_250_000, "threads": options.threads}
        tests, qmix = tests_of(options.runs / name, map=name, **settings), real["scenarios"][name]["QMIX"]
        ours = fmean(test["win_rate"] for test in tests if test["step"] >= 750_000)
        row(name, pair(qmix["mean"][place], ours, 2), f"{qmix['lowest'][place]:.2f}-{qmix['highest'][place]:.2f}")


def banelings(options):
    runs = [run for run in real_game.early_play()["so_many_baneling_curves"]["runs"] if run["algorithm"] == "qmix"]
    steps, name = runs[0]["env_steps"][:7], "so_many_baneling"
    tests = tests_of(options.runs / name, map=name, steps=steps[-1], threads=options.threads, **real_game.PYMARL2)
    heading("QMIX win rate at step", *(f"{step // 1000}k" for step in steps))
    row("Simulator", *smoothed(tests, steps))
    for run in runs:
        row(f"Game {run['game_version']}", *(f"{rate:.2f}" for rate in run["win_rate"][: len(steps)]))


def curves(options):
    real = real_game.reference()["learning_curves"]
    steps = real["env_steps"][:10]
    heading("QMIX win rate at step", *(f"{step // 1000}k" for step in steps))
    for name in options.maps or ["2s_vs_1sc", "5m_vs_6m"]:
        settings = {"algo": "qmix", "preset": "paper", "threads": options.threads, "envs": options.envs}
        row(
            f"{name}, simulator", *smoothed(tests_of(options.runs / name, map=name, steps=steps[-1], **settings), steps)
        )
        published = real["smac_paper_runs"]["maps"][name]["QMIX"] | {"game_version": "4.6.2", "algorithm": "QMIX"}
        for runs in published, *real["other_pymarl_runs"]["maps"].get(name, []):
            if runs["algorithm"] == "QMIX":
                ranges = zip(runs["win_rate_min"][:10], runs["win_rate_max"][:10], strict=True)
                label = f"{name}, game {runs['game_version']} ({runs['runs']} runs)"
                row(label, *(f"{low:.2f}-{high:.2f}" for low, high in ranges))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (policies, replay, early, early_smacv2, curves, official, banelings)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["policies", "replay"], help=", ".join(parts))
    parser.add_argument("--maps", nargs="*", help="for early, curves and official")
    parser.add_argument("--seeds", type=int, default=2, help="for early")
    parser.add_argument("--runs", type=Path, default=Path("runs/fidelity"), help="for curves, official and banelings")
    parser.add_argument("--envs", type=int, default=1, help="for curves")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    use_threads(arguments.threads)
    for name in arguments.parts:
        parts[name](arguments)
