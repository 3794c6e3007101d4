"""Evidence from the real game, and the same measurements taken in the simulator."""

import json
import os
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.engine import play
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.evaluation.player import open_player
from emix_cli.storage.pymarl import import_agent
from emix_cli.training.trainer import Trainer
from tests.support import CPU, RandomActor, collect, spec_of

# PyMARL2's settings, which are behind SMACv2's official curves and the logs of so_many_baneling.
PYMARL2 = {
    **{"algo": "qmix", "preset": "paper", "envs": 8, "batch_episodes": 128, "updates_per_episode": 0.125},
    **{"optimiser": "adam", "learning_rate": 1e-3, "td_lambda": 0.6, "target_every": 25, "epsilon_steps": 100_000},
}


def folder():
    return Path(os.environ["EMIX_REFERENCE_DATA"])


@cache
def policies():
    return {Path(entry["file"]).stem: entry for entry in json.loads((folder() / "index.json").read_text())["policies"]}


@cache
def reference():
    return json.loads((folder() / "reference.json").read_text())


def early_play():
    return json.loads((folder() / "early_play.json").read_text())


def smacv2():
    return json.loads((folder().parent / "smacv2" / "real.json").read_text())


def simulate_policy(name, episodes, seed=0):
    checkpoint = import_agent(folder() / policies()[name]["file"], policies()[name]["map"])
    with open_player(checkpoint, checkpoint.spec.task, episodes, "cpu") as player:
        return player.evaluate(range(episodes), seed)


def early_training(map_name, seed, steps=10_000, epsilon_steps=50_000):
    """Means over QMIX's first training episodes, as published runs log them."""
    spec = spec_of(map=map_name, algo="qmix", preset="paper", seed=seed, epsilon_steps=epsilon_steps)
    trainer, figures = Trainer(spec, spec.task.open(1), CPU), []
    while trainer.step < steps:
        trainer.play_and_learn()
        latest, units = trainer.store.episodes[-1], trainer.env.units[0]
        dead = ~units["alive"]
        figures.append(
            [latest.reward.sum(), latest.steps, dead[units["is_agent"]].sum(), dead[~units["is_agent"]].sum()]
        )
    return dict(zip(("return", "length", "dead_allies", "dead_enemies"), np.mean(figures, 0), strict=True))


def random_play(map_name, episodes):
    played = collect(BattleEnv(smac_map(map_name), episodes), RandomActor(), range(episodes), True)
    return fmean(outcome.total_reward for _, outcome in played), fmean(outcome.length for _, outcome in played)


def replay_3m(episodes, steps):
    """The real and the simulated [episode, moment, unit, (health, x, y)], under the recorded actions."""
    recorded = np.load(folder() / "trajectories" / "3m_medium.npz")
    state, actions = (recorded["state"][:episodes, : steps + 1], recorded["actions"][:episodes].astype(np.int64))
    allies, enemies = (state[..., :12].reshape(episodes, -1, 3, 4), state[..., 12:21].reshape(episodes, -1, 3, 3))
    real = np.concatenate([allies[..., [0, 2, 3]], enemies], 2) * [45, 28, 28] + [0, 16, 16]

    env = BattleEnv(smac_map("3m"), episodes)
    env.reset(range(episodes))
    units = env.units

    def snapshot():
        return np.stack([units["health"], units["x"], units["y"]], 2)

    # Put the enemies in the recorded order. Nobody has a target yet, so no index needs renumbering.
    order = np.abs(real[:, 0, 3:, None, 1:] - snapshot()[:, None, 3:, 1:]).sum(3).argmin(2)
    units[:, 3:] = np.take_along_axis(units[:, 3:].copy(), order, 1)
    for battle in range(episodes):
        env.battles["by_x"][battle, units["rank_by_x"][battle]] = np.arange(6)
    simulated = [snapshot()]
    for step in range(steps):
        # Straight to the engine: a recorded attack may be just out of the simulated mask's reach.
        env.timestep.begin(env.size)
        play(0, episodes, env.world, env.timestep, np.ascontiguousarray(actions[:, step]))
        simulated.append(snapshot())
    return real, np.stack(simulated, 1)


def position_errors(real, simulated, side):
    """[moment]: the mean distance between the two, over units alive in both."""
    both = (real[:, :, side, 0] > 0) & (simulated[:, :, side, 0] > 0)
    apart = np.linalg.norm(real[:, :, side, 1:] - simulated[:, :, side, 1:], axis=3)
    return (apart * both).sum((0, 2)) / both.sum((0, 2))


def first_damage(track, side):
    """[episode]: the step in which the side first lost health, or 0."""
    return (track[:, :, side, 0].min(2) < 44.5).argmax(1)
