"""Small things that many tests build."""

import contextlib
import multiprocessing
import os
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch

import emix_cli
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode
from emix_cli.experience.store import ReplayStore
from emix_cli.learner.building import make_learner
from emix_cli.learner.registry import BUILT_IN, load_method
from emix_cli.play.rounds import Rounds
from emix_cli.spec.layers import resolve_spec
from emix_cli.storage.folder import RunFolder
from emix_cli.training.launch import new_run
from emix_cli.training.stopping import Stopped

CPU = torch.device("cpu")
DATA = Path(__file__).parent / "data"
EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
Q_METHODS = [name for name in BUILT_IN if issubclass(load_method(name), emix_cli.QLearning)]
PLAYING_METHODS = [name for name in BUILT_IN if load_method(name).learns_from_play]
SHAPES = Shapes(n_agents=3, n_actions=5, obs_size=6, state_size=7, episode_limit=12)
# A run of about a second.
TINY = {"steps": 400, "envs": 4, "batch_episodes": 4, "test_every": 200, "test_episodes": 4, "device": "cpu"}

QUICK = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]

needs_real_game = pytest.mark.skipif(
    not os.environ.get("EMIX_REFERENCE_DATA"), reason="EMIX_REFERENCE_DATA is unset: no data from the real game"
)


def spec_of(**settings):
    return resolve_spec(None, settings if {"env", "scenario"} & set(settings) else {"map": "3m"} | settings)


def train(spec, out):
    return RunFolder(emix_cli.train(spec, out))


def stop_halfway(spec, out):
    def observe(progress):
        if 2 * progress.step >= spec.budget:
            raise Stopped(signal.SIGINT)

    with pytest.raises(Stopped), new_run(spec, Path(out)) as launch:
        launch.train(observe)
    return Path(out)


def learner_of(algo, shapes=SHAPES, seed=0, device=CPU, **settings):
    spec = spec_of(algo=algo, **settings)
    return make_learner(spec.method, shapes, spec.learner, seed, device)


def refreshing_every(updates, algo):
    return {"target_every": updates} if "target_every" in load_method(algo).Settings.model_fields else {}


def stored(episodes, device=CPU):
    """As a replay store on that device holds them."""
    store = ReplayStore(sum(episode.steps + 1 for episode in episodes), device=device)
    for episode in episodes:
        store.add(episode)
    return list(store.episodes)


def unsettle(learner, seed=1):
    """Make every network differ, targets included."""
    random = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for weight in learner.parameters():
            weight += 0.05 * torch.randn(weight.shape, generator=random).to(weight.device)
    return learner


def random_episode(random, shapes=SHAPES, steps=None):
    steps = steps or int(random.integers(1, shapes.episode_limit + 1))
    grid = steps + 1, shapes.n_agents
    lifetimes = np.minimum(random.integers(1, 2 * steps + 2, shapes.n_agents), steps + 1)
    lifetimes[random.integers(shapes.n_agents)] = steps + 1
    alive = np.arange(steps + 1)[:, None] < lifetimes
    actions = random.integers(shapes.n_actions, size=grid) * alive
    avail = (random.random((*grid, shapes.n_actions)) < 0.5) | np.eye(shapes.n_actions, dtype=bool)[actions]
    obs = random.normal(size=(*grid, shapes.obs_size)).astype(np.float32)
    state = random.normal(size=(steps + 1, shapes.state_size)).astype(np.float32)
    reward, terminal = random.normal(size=steps), random.random() < 0.5
    records = {"log_probability": -np.log(avail.sum(2), dtype=np.float32), "best_value": obs[..., 0]}
    return Episode.from_moments(obs, avail, alive, state, actions, reward, terminal, records)


def random_episodes(count=6, seed=0, shapes=SHAPES):
    random = np.random.default_rng(seed)
    return [random_episode(random, shapes) for _ in range(count)]


class RandomActor:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)

    def begin(self, n_envs, seeds):
        pass

    def act(self, timestep, envs):
        return (self.random.random(timestep.avail.shape) + timestep.avail).argmax(2)


def collect(env, actor, seeds, time_limit_is_terminal, watcher=lambda *_: None):
    """Through Python: each episode that was not lost, with its outcome."""
    rounds = Rounds(env, keeps_episodes=True, time_limit_is_terminal=time_limit_is_terminal)
    return [(played.episode, played.outcome) for played in rounds.play(actor, seeds, watcher) if played]


def play_round(env, actor, seeds, watcher):
    return [played and played.outcome for played in Rounds(env, keeps_episodes=False).play(actor, seeds, watcher)]


class Hostile:
    """Unpickling this makes a folder."""

    def __reduce__(self):
        return os.mkdir, ("code_was_run",)


def survivors(seconds=10):
    """Processes that left a PID.pid file here and haven't ended within the given time."""

    def running():
        alive = []
        for file in Path().rglob("*.pid"):
            with contextlib.suppress(psutil.NoSuchProcess):
                alive += [file.stem] * (psutil.Process(int(file.stem)).status() != psutil.STATUS_ZOMBIE)
        return alive

    assert list(Path().rglob("*.pid")), "no process was started"
    wait_until(lambda: not running(), seconds)
    return running() + multiprocessing.active_children()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()
