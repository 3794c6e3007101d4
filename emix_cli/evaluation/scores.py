"""Measuring a policy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.errors import EmixError
from emix_cli.experience.collector import Actor, Outcome, play_round
from emix_cli.methods.compiled_play import CompiledPlayer, can_play_compiled
from emix_cli.methods.policy import Policy

MOST_LOSSES_IN_A_ROW = 5


def wilson_interval(wins: int, trials: int) -> tuple[float, float]:
    """The 95% score interval of a win rate."""
    z = NormalDist().inv_cdf(0.975)
    centre, spread = wins + z * z / 2, z * math.sqrt(wins * (trials - wins) / trials + z * z / 4)
    low, high = (centre - spread) / (trials + z * z), (centre + spread) / (trials + z * z)
    return 0.0 if wins == 0 else low, 1.0 if wins == trials else high


class _SurpriseMeter:
    """Sums the squared change in each agent's observation, over steps that it lives through."""

    def __init__(self, env: BatchedEnv) -> None:
        self.previous = np.zeros((env.size, env.shapes.n_agents, env.shapes.obs_size), np.float32)
        self.total, self.count = np.zeros(env.size), np.zeros(env.size)
        self.started = False

    def __call__(self, timestep: Timestep, envs: NDArray[np.intp], _: NDArray[np.int64]) -> None:
        obs, alive = timestep.obs[envs], timestep.alive[envs]
        if self.started:
            change = obs - self.previous[envs]
            self.total[envs] += (np.einsum("eaf,eaf->ea", change, change) * alive).sum(1)
            self.count[envs] += alive.sum(1)
        self.previous[envs] = obs
        self.started = True


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Outcome]
    has_wins: bool
    observed_surprise: float | None  # None when no agent lived through a step

    @property
    def wins(self) -> int:
        return sum(episode.won for episode in self.episodes)

    @property
    def win_rate(self) -> float | None:
        return self.wins / len(self.episodes) if self.has_wins else None

    @property
    def win_rate_ci(self) -> tuple[float, float] | None:
        return wilson_interval(self.wins, len(self.episodes)) if self.has_wins else None

    @property
    def mean_return(self) -> float:
        return fmean(episode.total_reward for episode in self.episodes)

    @property
    def mean_length(self) -> float:
        return fmean(episode.length for episode in self.episodes)

    def summary(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("win_rate", "mean_return", "mean_length", "observed_surprise")}


class LossWatch:
    """Counts episodes that an environment lost, and gives up when it loses nothing else."""

    def __init__(self) -> None:
        self.fruitless_rounds = 0

    def note_round(self, kept: int) -> None:
        self.fruitless_rounds = 0 if kept else self.fruitless_rounds + 1
        if self.fruitless_rounds >= MOST_LOSSES_IN_A_ROW:
            raise EmixError(f"the environment crashed in every episode of {MOST_LOSSES_IN_A_ROW} rounds in a row")


def _play(env: BatchedEnv, actor: Actor, seeds: list[int]) -> tuple[Sequence[Outcome | None], Any, Any]:
    """A round's outcomes, with each episode's squared change in observations and the steps lived in it."""
    if type(actor) is Policy and can_play_compiled(env, actor.agent):
        player = CompiledPlayer(env, actor.agent, keeps_episodes=False)
        player.start(seeds)
        return player.outcomes(), *player.changes()
    meter = _SurpriseMeter(env)
    return play_round(env, actor, seeds, meter), meter.total, meter.count


def evaluate_policy(env: BatchedEnv, actor: Actor, seeds: Sequence[int], has_wins: bool) -> Evaluation:
    """Exactly one episode per seed. One that is lost to a crash is played again."""
    outcomes: dict[int, Outcome] = {}
    surprise = samples = 0.0
    watch = LossWatch()
    waiting = list(range(len(seeds)))
    while waiting:
        numbers, waiting = waiting[: env.size], waiting[env.size :]
        before = len(outcomes)
        played, changes, steps_lived = _play(env, actor, [seeds[number] for number in numbers])
        for place, outcome in enumerate(played):
            if outcome is None:
                waiting.append(numbers[place])
            else:
                outcomes[numbers[place]] = outcome
                surprise, samples = surprise + changes[place], samples + steps_lived[place]
        watch.note_round(len(outcomes) - before)
    episodes = [outcomes[number] for number in range(len(seeds))]
    return Evaluation(episodes, has_wins, float(surprise / samples) if samples else None)
