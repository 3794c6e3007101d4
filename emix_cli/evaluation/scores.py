"""Measuring a policy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.envs.workers import WorkerEnv
from emix_cli.errors import EmixError
from emix_cli.evaluation.watched_policy import WatchedPolicy
from emix_cli.play.rounds import Actor, Outcome, collect, play_round
from emix_cli.experience.episode import Episode
from emix_cli.play.compiled import CompiledPlayer, can_play_compiled
from emix_cli.play.policy import Policy
from emix_cli.status import count

MOST_LOSSES_IN_A_ROW = 5

# Called with each episode's number, as it ends.
Keeper = Callable[[int, Episode], None]


def wilson_interval(wins: int, trials: int) -> tuple[float, float]:
    """The 95% score interval of a win rate."""
    z = NormalDist().inv_cdf(0.975)
    centre, spread = wins + z * z / 2, z * math.sqrt(wins * (trials - wins) / trials + z * z / 4)
    low, high = (centre - spread) / (trials + z * z), (centre + spread) / (trials + z * z)
    return 0.0 if wins == 0 else low, 1.0 if wins == trials else high


class _ChangeMeter:
    """Sums the squared change in each agent's observation, over steps that it lives through."""

    def __init__(self, env: BatchedEnv) -> None:
        self.previous = np.zeros((env.size, env.shapes.n_agents, env.shapes.obs_size), np.float32)
        self.total, self.count = np.zeros(env.size), np.zeros(env.size)
        self.started, self.lost = False, np.zeros(env.size, np.bool_)

    def __call__(self, timestep: Timestep, envs: NDArray[np.intp], _: NDArray[np.int64]) -> None:
        obs, alive = timestep.obs[envs], timestep.alive[envs]
        if self.started:
            change = obs - self.previous[envs]
            self.total[envs] += (np.einsum("eaf,eaf->ea", change, change) * alive).sum(1)
            self.count[envs] += alive.sum(1)
        self.previous[envs], self.lost[envs] = obs, timestep.lost[envs]
        self.started = True


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Outcome]
    has_wins: bool
    observed_surprise: float | None  # None when no agent lived through a step
    surprise_per_episode: float | None = None  # None unless it was measured
    trace: dict[str, NDArray[Any]] | None = field(default=None, repr=False, compare=False)
    checkpoint: str | None = field(default=None, compare=False)  # the file that was played, past any link
    step: int | None = field(default=None, compare=False)  # of its training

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

    @property
    def surprise_per_step(self) -> float | None:
        return None if self.surprise_per_episode is None else self.surprise_per_episode / self.mean_length

    def summary(self) -> dict[str, float | None]:
        names = ["win_rate", "mean_return", "mean_length", "observed_surprise"]
        names += ["surprise_per_episode", "surprise_per_step"] * (self.surprise_per_episode is not None)
        return {name: getattr(self, name) for name in names}


class LossWatch:
    """Counts episodes that an environment lost, and gives up when it loses nothing else."""

    def __init__(self) -> None:
        self.fruitless_rounds = 0

    def note_round(self, kept: int) -> None:
        self.fruitless_rounds = 0 if kept else self.fruitless_rounds + 1
        if self.fruitless_rounds >= MOST_LOSSES_IN_A_ROW:
            raise EmixError(f"the environment crashed in every episode of {MOST_LOSSES_IN_A_ROW} rounds in a row")


def _play(
    env: BatchedEnv, actor: Actor, seeds: dict[int, int], keep: Keeper | None
) -> tuple[Sequence[Outcome | None], Any, Any]:
    """A round's outcomes, with each episode's squared change in observations and the steps lived in it."""
    numbers, in_order = list(seeds), list(seeds.values())
    if type(actor) is Policy and not (keep or actor.sampled) and can_play_compiled(env, actor.agent):
        player = CompiledPlayer(env, actor.agent, keeps_episodes=False)
        player.start(in_order)
        compiled = player.outcomes()
        count(episodes=len(compiled))
        return compiled, *player.changes()
    meter, records = _ChangeMeter(env), None
    if isinstance(actor, Policy):
        actor.seed(in_order)
    if isinstance(actor, WatchedPolicy):
        actor.prepare(env.size, in_order)
        records = actor.records
    if not keep:
        return play_round(env, actor, in_order, meter), meter.total, meter.count
    outcomes: list[Outcome | None] = [None] * len(seeds)
    played = collect(env, actor, in_order, True, meter, records)
    for place, (episode, outcome) in zip(np.flatnonzero(~meter.lost[: len(seeds)]), played, strict=True):
        keep(numbers[place], episode)
        outcomes[place] = outcome
    return outcomes, meter.total, meter.count


def evaluate_policy(
    env: BatchedEnv, actor: Actor, seeds: Sequence[int], has_wins: bool, keep: Keeper | None = None
) -> Evaluation:
    """Exactly one episode per seed. One that is lost to a crash is played again."""
    outcomes: dict[int, Outcome] = {}
    surprise = samples = 0.0
    watch = LossWatch()
    waiting = list(range(len(seeds)))
    while waiting:
        numbers, waiting = waiting[: env.size], waiting[env.size :]
        before = len(outcomes)
        played, changes, steps_lived = _play(env, actor, {number: seeds[number] for number in numbers}, keep)
        for place, outcome in enumerate(played):
            if outcome is None:
                waiting.append(numbers[place])
            else:
                outcomes[numbers[place]] = outcome
                surprise, samples = surprise + changes[place], samples + steps_lived[place]
        watch.note_round(len(outcomes) - before)
    episodes = [outcomes[number] for number in range(len(seeds))]
    has_wins = has_wins or (isinstance(env, WorkerEnv) and env.reports_wins)
    return Evaluation(episodes, has_wins, float(surprise / samples) if samples else None)
