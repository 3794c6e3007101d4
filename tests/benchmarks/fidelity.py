"""The simulator against the real game. Needs EMIX_REFERENCE_DATA.

python -m tests.benchmarks.fidelity [policies] [replay] [early] [curves]
"""

import argparse
import json
from itertools import groupby
from pathlib import Path
from statistics import fmean

import numpy as np

from emix_cli.training.hardware import use_threads
from tests import real_game
from tests.benchmarks.report import heading, row
from tests.support import spec_of, train

EPISODES = 256


def pair(real, simulated, digits):
    return f"{'-' if real is None else f'{real:.{digits}f}'} / {simulated:.{digits}f}"


def policies(_):
    heading("Policy", "Evidence", "Win rate, real / sim", "Return", "Length")
    measured = {}
    for name, real in real_game.policies().items():
        ours = real_game.simulate_policy(name, EPISODES)
        row(
            name + " (held out)" * real_game.is_held_out(name),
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
    held_out = [name for name in measured if real_game.is_held_out(name)]
    print(f"\nMean absolute gap: {gap(measured):.3f} over {len(measured)} policies;", end=" ")
    print(f"{gap(held_out):.3f} over the {len(held_out)} held out.")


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


def early(options):
    heading("Map", "Real runs", "Return, real / sim", "Off by", "Length, real / sim", "Off by")
    for name, real in real_game.reference()["first_10k_steps"]["maps"].items():
        if real["runs"] >= 5 and name in (options.maps or [name]):
            ours = np.mean([real_game.early_training(name, seed) for seed in range(options.seeds)], 0)
            cells = [
                (pair(real[key]["mean"], value, digits), f"{value / real[key]['mean'] - 1:+.0%}")
                for key, value, digits in zip(("return", "length"), ours, (2, 1), strict=True)
            ]
            row(name, real["runs"], *cells[0], *cells[1])


def curves(options):
    """Reuses a finished run in --runs, since each takes many minutes."""
    real = real_game.reference()["learning_curves"]
    steps = real["env_steps"][:10]
    heading("QMIX win rate at step", *(f"{step // 1000}k" for step in steps))
    for name in options.maps or ["2s_vs_1sc", "5m_vs_6m"]:
        folder = options.runs / name
        if not (folder / "curve.png").exists():
            train(
                spec_of(
                    map=name, algo="qmix", preset="paper", steps=steps[-1], threads=options.threads, envs=options.envs
                ),
                folder,
            )
        tests = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
        # As for the real curves: the mean of the five tests nearest each step.
        nearest = (sorted(tests, key=lambda test, step=step: abs(test["step"] - step))[:5] for step in steps)
        row(f"{name}, simulator", *(f"{fmean(test['win_rate'] for test in five):.2f}" for five in nearest))
        published = real["smac_paper_runs"]["maps"][name]["QMIX"] | {"game_version": "4.6.2", "algorithm": "QMIX"}
        for runs in published, *real["other_pymarl_runs"]["maps"].get(name, []):
            if runs["algorithm"] == "QMIX":
                ranges = zip(runs["win_rate_min"][:10], runs["win_rate_max"][:10], strict=True)
                label = f"{name}, game {runs['game_version']} ({runs['runs']} runs)"
                row(label, *(f"{low:.2f}-{high:.2f}" for low, high in ranges))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (policies, replay, early, curves)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["policies", "replay"], help=", ".join(parts))
    parser.add_argument("--maps", nargs="*", help="for early and curves")
    parser.add_argument("--seeds", type=int, default=2, help="for early")
    parser.add_argument("--runs", type=Path, default=Path("runs/fidelity"), help="for curves")
    parser.add_argument("--envs", type=int, default=1, help="for curves")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    use_threads(arguments.threads)
    for name in arguments.parts:
        parts[name](arguments)
