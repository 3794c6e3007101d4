"""One StarCraft2Env, called as PyMARL's runner calls it, against a batch of the same battles.

python -m benchmarks.drop_in [MAP ...]
"""

import sys
from statistics import median
from time import process_time

import numpy as np

from benchmarks.printing import heading, row
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.smac import StarCraft2Env

TURNS, BATCH, EPISODES = 15, 128, 24


def batched(env, random):
    """Steps a second. Both sides count their resets, and leave out the drawing of their random actions."""
    started = process_time()
    now, steps = env.reset(random.integers(2**32, size=BATCH)), 0
    seconds = process_time() - started
    while not now.over.all():
        actions, running = (random.random(now.avail.shape) + now.avail).argmax(2), np.count_nonzero(~now.over)
        started = process_time()
        env.step(actions)
        seconds, steps = seconds + process_time() - started, steps + running
    return steps / seconds


def _play(env, choose):
    for _ in range(EPISODES):
        env.reset()
        ended = False
        while not ended:
            _, avail, _ = env.get_state(), env.get_avail_actions(), env.get_obs()
            _, ended, _ = env.step(choose(avail))
        env.get_state(), env.get_avail_actions(), env.get_obs()


def alone(name, random):
    """The episodes are played once to draw their actions, and again, with the same seed, against the clock."""
    seed, chosen = int(random.integers(2**32)), []

    def draw(avail):
        chosen.append((random.random(np.shape(avail)) + avail).argmax(1))
        return chosen[-1]

    _play(StarCraft2Env(name, seed=seed), draw)
    again, env = iter(chosen), StarCraft2Env(name)
    env.reset()
    env.seed(seed)
    started = process_time()
    _play(env, lambda _: next(again))
    return len(chosen) / (process_time() - started)


if __name__ == "__main__":
    heading("Map", "Steps a second, batched", "One environment", "Ratio")
    for name in sys.argv[1:] or ["2s3z"]:
        env, random = BattleEnv(smac_map(name), BATCH), np.random.default_rng(0)
        many, one = zip(*[(batched(env, random), alone(name, random)) for _ in range(TURNS + 1)][1:], strict=True)
        row(name, f"{median(many):,.0f}", f"{median(one):,.0f}", f"{median(np.divide(one, many)):.2f}")
