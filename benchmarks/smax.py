"""The simulator beside SMAX, on one core. It needs `pip install jaxmarl`, here or in another virtual environment.

python -m benchmarks.smax [--python OTHER_VENV/bin/python]

Both play random available actions against their scripted enemy, and give observations, the state and the masks.
Only stepping is timed: drawing the actions and starting episodes are left out on both sides.
"""

import argparse
import os
import subprocess
import sys
import time
from statistics import median

from benchmarks.printing import heading, row

MAPS, SIZES, TURNS, SECONDS = ("2s3z", "5m_vs_6m", "10m_vs_11m"), (16, 128), 5, 0.5


def smax_timer(name, size):
    """A function that gives SMAX's steps per CPU-second. Its batch has one shape, so ended battles count too."""
    import jax
    from jaxmarl.environments.smax import HeuristicEnemySMAX, map_name_to_scenario

    env = HeuristicEnemySMAX(scenario=map_name_to_scenario(name))

    def step(key, state, actions):
        obs, state, reward, done, _ = env.step_env(key, state, actions)
        return obs, state, reward, done["__all__"], env.get_avail_actions(state)

    def draw(key, avail):
        keys = jax.random.split(key, len(env.agents) + 1)
        logits = {agent: jax.numpy.log(avail[agent]) for agent in env.agents}
        return keys[-1], {agent: jax.random.categorical(keys[n], logits[agent]) for n, agent in enumerate(env.agents)}

    step, draw, reset, masks = (jax.jit(jax.vmap(each)) for each in (step, draw, env.reset, env.get_avail_actions))

    def rate():
        steps, seconds = 0, 0.0
        while seconds < SECONDS:
            keys = jax.random.split(jax.random.PRNGKey(steps), size)
            state = reset(keys)[1]
            avail = masks(state)
            for _ in range(20):
                keys, actions = jax.block_until_ready(draw(keys, avail))
                started = time.process_time()
                _, state, _, _, avail = jax.block_until_ready(step(keys, state, actions))
                steps, seconds = steps + size, seconds + time.process_time() - started
        return steps / seconds

    rate()
    return rate


def serve():
    """Answers each map's name with SMAX's best rate. It is a process of its own, so that JAX and torch never meet."""
    timers = {}
    for name in map(str.strip, sys.stdin):
        timers[name] = timers.get(name) or [smax_timer(name, size) for size in SIZES]
        print("rate", max(rate() for rate in timers[name]), flush=True)


def compare(python):
    from benchmarks.speed import simulator_rate
    from emix_cli.training.hardware import use_threads
    from tests.support import spec_of

    use_threads(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    command, pipes = (python, "-m", "benchmarks.smax", "--serve"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, env=os.environ | {"JAX_PLATFORMS": "cpu"}) as smax:
        heading("Map", "emix, steps per CPU-second", "SMAX", "Ratio")
        for name in MAPS:
            turns = []
            for _ in range(TURNS):
                print(name, file=smax.stdin, flush=True)
                theirs = next(float(line.split()[1]) for line in smax.stdout if line.startswith("rate "))
                ours = simulator_rate(spec_of(map=name).task)
                turns.append((ours, theirs, ours / theirs))
            ours, theirs, ratio = map(median, zip(*turns, strict=True))
            row(name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ratio:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable, help="one that has jaxmarl")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    serve() if options.serve else compare(options.python)
