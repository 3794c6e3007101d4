"""Playing a round of episodes, and keeping what happened."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.experience.episode import Episode, Records
from emix_cli.status import count


class Actor(Protocol):
    def begin(self, n_envs: int) -> None:
        """Forget everything: new episodes start."""

    def act(self, timestep: Timestep, envs: NDArray[np.intp]) -> NDArray[np.int64]:
        """Actions [env, agent]. Only the rows of `envs` count."""


class Outcome(NamedTuple):
    won: bool
    total_reward: float
    length: int


# Called at every moment, first and last included, with the environments that are at one, and their actions.
Watcher = Callable[[Timestep, NDArray[np.intp], NDArray[np.int64]], None]


def play_round(env: BatchedEnv, actor: Actor, seeds: Sequence[int], watcher: Watcher) -> list[Outcome | None]:
    """Play one episode per seed, each to its end, so that short ones count no more than long ones.

    An episode that the environment lost, as to a crash of the game, gives None.
    """
    timestep = env.reset(seeds)
    actor.begin(env.size)
    totals, lengths = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64)
    present = np.arange(len(seeds))
    while True:
        actions = actor.act(timestep, present)
        watcher(timestep, present, actions)
        before, present = len(present), present[~timestep.over[present]]
        count(episodes=before - len(present), steps=len(present))
        if not len(present):
            break
        timestep = env.step(actions)
        totals[present] += timestep.reward[present]
        lengths[present] += 1
    return [
        None if timestep.lost[place] else Outcome(bool(timestep.won[place]), float(totals[place]), int(lengths[place]))
        for place in range(len(seeds))
    ]


def collect(
    env: BatchedEnv,
    actor: Actor,
    seeds: Sequence[int],
    time_limit_is_terminal: bool,
    watcher: Watcher | None = None,
    records: Records | None = None,
) -> list[tuple[Episode, Outcome]]:
    """Play a round and return its episodes, less any that were lost.

    `records` are arrays [env, agent, ...] that the actor fills in as it acts.
    """
    moments = []
    terminal, records = np.zeros(len(seeds), np.bool_), {} if records is None else records

    def keep(timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
        fields = timestep.obs, timestep.avail, timestep.alive, timestep.state, actions, timestep.reward
        moments.append([envs, *(field[envs] for field in (*fields, *records.values()))])
        terminal[envs] = timestep.terminated[envs]
        if watcher:
            watcher(timestep, envs, actions)

    outcomes = play_round(env, actor, seeds, keep)
    owner, *columns = map(np.concatenate, zip(*moments, strict=True))
    episodes = []
    for place, outcome in enumerate(outcomes):
        if outcome is not None:
            own = np.flatnonzero(owner == place)
            obs, avail, alive, state, actions, reward, *recorded = (column[own] for column in columns)
            ends, kept = time_limit_is_terminal or bool(terminal[place]), dict(zip(records, recorded, strict=True))
            episodes.append((Episode.from_moments(obs, avail, alive, state, actions, reward[1:], ends, kept), outcome))
    return episodes
