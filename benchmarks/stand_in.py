"""The processor time of a step in the stand-in game, beside that in smac's own Python. It needs smac and psutil.

emix run --python PATH benchmarks/stand_in.py
"""

import time

import numpy as np
import psutil
from smac.env import StarCraft2Env

STEPS = 1500


def timed(function, total):
    def call(*arguments):
        started = time.process_time()
        result = function(*arguments)
        total[0] += time.process_time() - started
        return result

    return call


def milliseconds(name):
    """smac is called as PyMARL's runner calls it. The time in pysc2 counts for neither side."""
    env, random, in_pysc2 = StarCraft2Env(name, seed=0), np.random.default_rng(0), [0.0]
    env.reset()
    for call in "actions", "step", "observe", "debug":
        setattr(env._controller, call, timed(getattr(env._controller, call), in_pysc2))
    game = psutil.Process(env._sc2_proc.pid)
    before, started = sum(game.cpu_times()[:2]), time.process_time()
    for _ in range(STEPS):
        env.get_state(), env.get_obs()
        avail = np.array(env.get_avail_actions())
        if env.step((avail * random.random(avail.shape)).argmax(1))[1]:
            env.reset()
    seconds = sum(game.cpu_times()[:2]) - before, time.process_time() - started - in_pysc2[0]
    env.close()
    return [1e3 * each / STEPS for each in seconds]


if __name__ == "__main__":
    print("| Map | Stand-in, ms | smac, ms | Ratio |\n| --- | --- | --- | --- |")
    for name in "2m_vs_1z", "3m", "2s3z", "MMM2":
        ours, theirs = milliseconds(name)
        print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} |")
