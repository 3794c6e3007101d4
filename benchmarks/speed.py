"""Speed and memory, as ratios within one run.

python -m benchmarks.speed [updates] [plugins] [simulator] [drawn_teams] [outside] [cores]
    [growth] [duration] [snapshots] [memory]
    [start]
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean, median

import gymnasium
import numpy as np
import psutil
import torch

from benchmarks.printing import heading, row
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.experience.batch import Batch
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.snapshot import Snapshots
from emix_cli.training.hardware import use_threads
from emix_cli.training.run import Run
from emix_cli.training.trainer import Trainer
from tests.plain_learner import PlainLearner, pad
from tests.support import CPU, RandomActor, learner_of, spec_of

UPDATE_MAPS = "so_many_baneling", "5m_vs_6m", "3s_vs_4z"


def interleaved(*jobs, repeats=15):
    """The median seconds of each job. They take turns, so a change in the machine's load reaches all alike."""
    times = [[] for _ in jobs]
    for _ in range(repeats + 2):
        for job, taken in zip(jobs, times, strict=True):
            started = time.perf_counter()
            job()
            taken.append(time.perf_counter() - started)
    return [median(taken[2:]) for taken in times]


def trainer_of(device=CPU, **settings):
    spec = spec_of(**settings)
    return Trainer(spec, spec.task.open(spec.envs), device)


def played_episodes(name):
    """32 episodes of a replay store, 20,000 steps into training."""
    trainer = trainer_of(
        map=name, algo="qmix", agent="gru", epsilon_steps=20_000, batch_episodes=32, updates_per_episode=0.125
    )
    while trainer.step < 20_000:
        trainer.play_and_learn()
    return trainer.env.shapes, trainer._next_batch(np.random.default_rng(0))._episodes


def useful_flops(learner, episodes):
    """Two per multiply-add of the matrix products that the loss needs, on real moments only."""
    moments = sum(episode.steps + 1 for episode in episodes)
    total = 0
    for network, rows in (learner.agent, moments * learner.agent.shapes.n_agents), (learner.mixer, moments):
        for name, weight in network.named_parameters():
            # Online, target and the weights' gradient; and the input's gradient, except in a first layer.
            products = 3 if name.startswith(("fc1", "read_state")) else 4
            total += 2 * rows * weight.numel() * products * (weight.dim() == 2)
    return total


def updates():
    heading("Map", "QMIX `paper`, ms", "Plain learner, ms", "Speed-up", "Share of matrix rate", "EMIX / QMIX, `fast`")
    square, speed_ups = torch.randn(1024, 1024), []
    for name in UPDATE_MAPS:
        shapes, episodes = played_episodes(name)
        paper = learner_of("qmix", shapes, preset="paper")
        plain, padded = PlainLearner(paper, "qmix"), pad(episodes)

        def update(learner, episodes=episodes):
            batch = episodes[: learner.settings.batch_episodes]
            return lambda: learner.learn(Batch(batch, learner.settings.skip_dead_agents, CPU), 0)

        ours, theirs, product = interleaved(
            update(paper), lambda p=plain, b=padded: p.update(b), lambda: square @ square
        )
        qmix, emix = interleaved(
            *(update(learner_of(algo, shapes, map=name, agent="gru")) for algo in ("qmix", "emix")), repeats=45
        )
        share = useful_flops(paper, episodes) / ours / (2 * 1024**3 / product)
        speed_ups.append(theirs / ours)
        row(
            name,
            f"{ours * 1e3:.0f}",
            f"{theirs * 1e3:.0f}",
            f"{theirs / ours:.1f}",
            f"{share:.0%}",
            f"{emix / qmix:.2f}",
        )
    print(
        f"\nGeometric mean speed-up {geometric_mean(speed_ups):.1f}; "
        f"matrix rate {2 * 1024**3 / product / 1e9:.0f} GFLOP/s."
    )


def simulator_rate(task, size=128):
    """Steps per CPU-second under random play, with observations and state. Drawing the actions is not timed."""
    env, actor, steps, seconds = task.open(size), RandomActor(), 0, 0.0
    env.reset([0])
    while seconds < 0.5:
        now = env.reset(range(steps, steps + size))
        while running := int((~now.over).sum()):
            actions, started = actor.act(now, None), time.process_time()
            now = env.step(actions)
            steps, seconds = steps + running, seconds + time.process_time() - started
    return steps / seconds


def simulator():
    heading("Task", "Steps per CPU-second")
    for name in "2s3z", "5m_vs_6m", "10m_vs_11m", "so_many_baneling", "predator_prey":
        row(name, f"{simulator_rate(spec_of(map=name).task):,.0f}")


def drawn_teams():
    """A SMACv2 scenario's cost beside that of a v1 map of its size, as the best of five turns each."""
    heading("Scenario", "v1 map", "Cost of a step, against the v1 map's")
    for name, peer in [
        *((f"{race}_5_vs_5", "2s3z") for race in ("protoss", "terran", "zerg")),
        *((f"{race}_10_vs_11", "10m_vs_11m") for race in ("protoss", "terran", "zerg")),
    ]:
        ours, theirs = np.max([[simulator_rate(spec_of(map=each).task) for each in (name, peer)] for _ in range(5)], 0)
        row(name, peer, f"{theirs / ours:.2f}")


def seconds_per_step(trainer, rounds):
    started, first = time.perf_counter(), trainer.step
    for _ in range(rounds):
        trainer.play_and_learn()
    return (time.perf_counter() - started) / (trainer.step - first)


def plugins():
    """Whole training, with rounds taking turns. Exploration stays full, so that all play like episodes."""
    sys.path.append(str(Path(__file__).parents[1] / "docs" / "examples"))
    algos = "qmix", "attention_mixer:AttentionQmix", "intrinsic_reward:CuriousQmix"
    heading("Map", "QMIX, steps/s", "Attention mixer / QMIX", "Intrinsic reward / QMIX")
    for name in "so_many_baneling", "5m_vs_6m":
        trainers = [trainer_of(map=name, algo=algo, agent="gru", epsilon_end=1) for algo in algos]
        qmix, *others = np.median([[seconds_per_step(trainer, 1) for trainer in trainers] for _ in range(40)], 0)
        row(name, f"{1 / qmix:,.0f}", *(f"{qmix / other:.2f}" for other in others))


def cores():
    """The last column is what two threads gain on a large matrix product, which shows what the machine allows."""
    heading("Map", "Steps/s, one thread", "Two threads", "Ratio", "Ratio of a matrix product")
    square = torch.randn(1024, 1024)
    for name in "so_many_baneling", "5m_vs_6m":
        trainers, costs, products = [trainer_of(map=name, agent="gru") for _ in range(2)], [[], []], [[], []]
        for _ in range(12):
            for threads, trainer in enumerate(trainers, 1):
                use_threads(threads)
                costs[threads - 1].append(seconds_per_step(trainer, 2))
                torch.set_num_threads(threads)
                products[threads - 1] += interleaved(lambda: square @ square, repeats=1)
        one, two = (1 / median(cost[1:]) for cost in costs)
        row(name, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}", f"{median(products[0]) / median(products[1]):.2f}")
    use_threads(1)


def growth():
    big = copy.deepcopy(smac_map("10m_vs_11m").model_dump()) | {"name": "100m_vs_110m"}
    big["allies"][0]["count"], big["enemies"][0]["count"] = 100, 110
    tasks = [{"map": name} for name in ("3m", "10m_vs_11m", "27m_vs_30m", "2c_vs_64zg")]
    tasks.append({"scenario": big, "envs": 4, "batch_episodes": 4, "updates_per_episode": 1})
    heading("Task", "Simulator, µs a step", "Whole training, µs a step")
    for settings in tasks:
        trainer = trainer_of(**settings)
        trainer.play_and_learn()
        simulated = 1e6 / simulator_rate(trainer.task, trainer.spec.envs)
        row(trainer.task.name, f"{simulated:,.0f}", f"{seconds_per_step(trainer, 2) * 1e6:,.0f}")


def duration():
    """A run at 60,000 steps takes turns with itself at ten times as many."""
    young, old = (trainer_of(map="3m", steps=600_000) for _ in range(2))
    sizes = []
    for trainer, steps in (young, 60_000), (old, 60_000), (old, 600_000):
        while trainer.step < steps:
            trainer.play_and_learn()
        sizes.append(psutil.Process().memory_info().rss)
    costs = [[seconds_per_step(trainer, 1) for trainer in (young, old)] for _ in range(25)]
    early, late = map(median, zip(*costs, strict=True))
    heading("Memory at 10 times the steps", "Steps/s at 10 times the steps")
    row(f"{sizes[2] / sizes[1]:.2f}", f"{early / late:.2f}")


def outside():
    """Processor time with the worker's, against a plain loop over as many copies. Both reset and take turns."""
    heading("Environment", "Plain loop, µs a step", "emix adds, µs", "Share")
    for name in "lbforaging:Foraging-8x8-2p-2f-coop-v3", "rware:rware-tiny-2ag-v2":
        copies, random = [gymnasium.make(name, disable_env_checker=True) for _ in range(32)], np.random.default_rng(0)
        with closing(spec_of(env=name).task.open(32)) as env:
            worker, seconds = psutil.Process(env._workers[0].pid), np.zeros(2)
            for turn in range(2000 // env.shapes.episode_limit):
                # Actions that neither library ends an episode early on.
                actions = random.integers(5, size=(env.shapes.episode_limit, 32, 2))
                listed, started = actions.tolist(), time.process_time()
                for seed, copy_ in enumerate(copies):
                    copy_.reset(seed=seed + turn)
                for step in listed:
                    for copy_, own in zip(copies, step, strict=True):
                        copy_.step(own)
                between, before = time.process_time(), sum(worker.cpu_times()[:2])
                env.reset(range(turn, turn + 32))
                for step in actions:
                    env.step(step)
                seconds += between - started, time.process_time() - between + sum(worker.cpu_times()[:2]) - before
        plain, ours = seconds / (2000 * 32) * 1e6
        row(name, f"{plain:.0f}", f"{ours - plain:.0f}", f"{ours / plain - 1:.0%}")


def snapshots():
    """Over a whole default run, saved as the training loop saves it."""
    with tempfile.TemporaryDirectory() as folder:
        run = Run(spec_of(map="so_many_baneling"), lambda stage: stage.task.open(stage.envs), lambda *_: CPU)
        trainer, saver = run.trainer, Snapshots(RunFolder(Path(folder)), run)
        while trainer.step < trainer.spec.learner.steps:
            trainer.play_and_learn()
            saver.after_round()
        saver.mark()
        saver.save(with_replay=False)
        heading("Seconds", "Of which snapshots", "Share")
        row(f"{run.seconds:.0f}", f"{saver.seconds_spent:.2f}", f"{saver.seconds_spent / run.seconds:.1%}")


def memory():
    """Run it alone: the figure is the whole process's. Updates are thinned, since only their peak counts."""
    trainer = trainer_of(map="so_many_baneling", preset="paper", envs=32, updates_per_episode=0.01)
    heading("Episodes", "Store, GB", "Process peak, GB")
    peak = 0
    for episodes in 5000, 10_000:
        while trainer.episodes < episodes:
            trainer.play_and_learn()
            peak = max(peak, psutil.Process().memory_info().rss)
        row(f"{trainer.episodes:,}", f"{trainer.store.nbytes / 1e9:.2f}", f"{peak / 1e9:.2f}")


def start():
    emix = [sys.executable, "-m", "emix_cli"]
    [helping] = interleaved(lambda: subprocess.run([*emix, "--help"], capture_output=True, check=True), repeats=5)
    with tempfile.TemporaryDirectory() as folder:
        arguments = "train", "--map", "so_many_baneling", "--steps", "1", "--out", Path(folder, "run")
        started = time.perf_counter()
        with subprocess.Popen([*emix, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
            training = next(time.perf_counter() - started for line in run.stderr if "loss" in line)
            run.stderr.read()
    heading("`emix --help`, s", "Warm start to the first update and test, s")
    row(f"{helping:.2f}", f"{training:.1f}")


if __name__ == "__main__":
    every_part = updates, plugins, simulator, drawn_teams, outside, cores, growth, duration, snapshots, memory, start
    parts = {part.__name__: part for part in every_part}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["updates", "simulator", "cores", "growth", "start"])
    use_threads(1)
    for name in parser.parse_args().parts:
        parts[name]()
