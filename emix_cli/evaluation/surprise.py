"""Measured surprise: the error of a fresh model of one policy's observations. It is the same for every method."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.episode import Episode
from emix_cli.networks.predictor import Predictor, with_action

# These define the measure. Changing one changes every published figure.
WIDTH, UPDATES, BATCH_ROWS, LEARNING_RATE = 128, 800, 256, 5e-3
FITTING_EPISODES, MOST_ROWS_AN_EPISODE = 256, 256
MOST_NUMBERS_AN_EPISODE = 200_000


def fitting_episodes(backend: str) -> int:
    """The game and PettingZoo are hundreds of times slower than the built-in tasks."""
    return FITTING_EPISODES if backend == "sim" else FITTING_EPISODES // 4


def _transitions(episode: Episode) -> tuple[Tensor, Tensor, Tensor]:
    """The observation, the action and the change that followed, for each step of each living agent in turn."""
    moments = np.concatenate([np.arange(lifetime) for lifetime in episode.lifetimes])
    agents = np.repeat(np.arange(len(episode.lifetimes)), episode.lifetimes)
    survives, acts = moments + 1 < episode.lifetimes[agents], moments < episode.steps
    change = np.roll(episode.obs, -1, 0) * survives[:, None] - episode.obs
    actions = episode.actions[moments, agents].astype(np.int64)
    return torch.from_numpy(episode.obs[acts]), torch.from_numpy(actions[acts]), torch.from_numpy(change[acts])


@contextmanager
def _repeatably(seed: int) -> Iterator[None]:
    """Rounding depends on the threads, and training would magnify it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(seed)
            yield
    finally:
        torch.set_num_threads(threads)


class SurpriseMeter:
    """`add` episodes, `fit`, and then call it on other episodes of the same policy."""

    def __init__(self, shapes: Shapes, seed: int) -> None:
        self.shapes, self.seed = shapes, int(np.random.SeedSequence(seed).generate_state(1)[0])
        self.samples: dict[int, list[Tensor]] = {}
        self.weights: dict[int, float] = {}

    def add(self, number: int, episode: Episode) -> None:
        """Of a long episode it keeps a sample, whose rows are then drawn more often."""
        transitions = _transitions(episode)
        rows, most = len(transitions[0]), min(MOST_ROWS_AN_EPISODE, MOST_NUMBERS_AN_EPISODE // self.shapes.obs_size + 1)
        kept = torch.from_numpy(np.random.default_rng([self.seed, number]).permutation(rows)[:most])
        self.samples[number], self.weights[number] = [part[kept] for part in transitions], rows / max(len(kept), 1)

    def fit(self) -> None:
        numbers = sorted(self.samples)
        weights = torch.cat([torch.full((len(self.samples[n][0]),), self.weights[n]) for n in numbers])
        obs, actions, change = map(torch.cat, zip(*map(self.samples.pop, numbers), strict=True))
        with _repeatably(self.seed):
            # The model works on features of about unit size, whatever the task's own are.
            self.scale = max(float(obs.square().mean().sqrt()), 1.0)
            self.model = Predictor(self.shapes.obs_size, self.shapes.n_actions, WIDTH)
            optimiser = torch.optim.Adam(self.model.parameters(), LEARNING_RATE, fused=True)
            for update, rows in enumerate(torch.multinomial(weights, UPDATES * BATCH_ROWS, True).view(UPDATES, -1)):
                optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / UPDATES)
                optimiser.zero_grad()
                self._error(obs[rows], actions[rows], change[rows]).mean().backward()  # type: ignore[no-untyped-call]
                optimiser.step()
        self.model.requires_grad_(False)

    def _error(self, obs: Tensor, actions: Tensor, change: Tensor) -> Tensor:
        error: Tensor = self.model(with_action(obs / self.scale, actions, self.shapes.n_actions), change / self.scale)
        return error

    def __call__(self, episode: Episode) -> NDArray[np.float32]:
        """[step, agent], with zeros for those that were dead before the step."""
        surprise = np.zeros((len(episode.lifetimes), episode.steps), np.float32)
        surprise[episode.alive[:-1].T] = self._error(*_transitions(episode)).numpy() * self.scale**2
        return surprise.T
