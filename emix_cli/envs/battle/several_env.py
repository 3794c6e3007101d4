"""A batch in which each place plays one of several battles, and shows it among the features of the largest armies."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.base import Accounts, BatchedEnv, Timestep
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.layout import Block
from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.stepping import CompiledEnv, Places, Seeds
from emix_cli.kernels.compiling import call_at, clear, copy_to, entry_point, kernel

Features = NDArray[np.float32]


def _places(own: dict[str, Block], padded: dict[str, Block]) -> NDArray[np.int64]:
    """Where each of a battle's own features lies among the padded ones."""
    return np.concatenate(
        [
            (
                padded[name].start
                + len(padded[name].columns) * np.arange(block.rows)[:, None]
                + np.arange(len(block.columns))
            ).ravel()
            for name, block in own.items()
        ]
    )


@kernel
def _spread(own: Features, places: NDArray[np.int64], padded: Features) -> None:
    for feature in range(len(places)):
        padded[places[feature]] = own[feature]


@entry_point()
def _play(first: int, end: int, world: tuple[Any, ...], now: Timestep, actions: NDArray[np.int64]) -> None:
    rules, battle_of, members = world
    for env in range(first, end):
        if now.terminated[env] or now.truncated[env]:
            continue
        inner, own, obs_places, state_places = members[battle_of[env]]
        call_at(rules, (env, env + 1, inner, own, actions))
        clear(now.obs[env])
        clear(now.state[env])
        clear(now.avail[env])
        _spread(own.state[env], state_places, now.state[env])
        now.state[env, now.state.shape[1] - len(members) + battle_of[env]] = 1
        for agent in range(now.alive.shape[1]):
            now.alive[env, agent] = agent < own.alive.shape[1] and own.alive[env, agent]
            if now.alive[env, agent]:
                _spread(own.obs[env, agent], obs_places, now.obs[env, agent])
                copy_to(now.avail[env, agent], own.avail[env, agent])
            else:
                now.avail[env, agent, 0] = True


class SeveralBattlesEnv(CompiledEnv):
    """An episode's seed picks its battle, so consecutive seeds take the battles in turn."""

    version = SIMULATOR_VERSION

    def __init__(self, envs: list[BatchedEnv], shapes: Shapes) -> None:
        self.envs = [env for env in envs if isinstance(env, BattleEnv)]
        self.shapes, self.size, self.timestep = shapes, envs[0].size, Timestep.empty(envs[0].size, shapes)
        self.together, self.needs_python = min(env.together for env in self.envs), self.envs[0].needs_python
        self.rules, self._battle_of = _play, np.zeros(self.size, np.int64)
        # A place has one outcome, whichever battle it plays.
        outcomes = {name: getattr(self.timestep, name) for name in ("reward", "terminated", "truncated", "won")}
        for env in self.envs:
            env.timestep = env.timestep._replace(**outcomes)

    @cached_property
    def world(self) -> tuple[Any, ...]:  # type: ignore[override]
        padded = self.shapes.battle
        members = tuple(
            (env.world, env.timestep, _places(own.observation, padded.observation), _places(own.state, padded.state))
            for env in self.envs
            for own in [env.shapes.battle]
        )
        return self.envs[0].address, self._battle_of, members

    def rewind(self, places: Places, seeds: Seeds) -> None:
        battles = self._battle_of[places] = seeds % np.uint64(len(self.envs))
        for battle, env in enumerate(self.envs):
            env.rewind(places[battles == battle], seeds[battles == battle])

    def before_step(self, running: Places) -> None:
        for env, own in self.by_battle(running):
            env.before_step(own)

    def by_battle(self, places: Places) -> list[tuple[BattleEnv, Places]]:
        return [(env, places[self._battle_of[places] == battle]) for battle, env in enumerate(self.envs)]

    def accounts(self) -> Accounts:
        joined: Accounts = defaultdict(lambda: np.zeros(self.timestep.alive.shape, np.float32))
        for env, own in self.by_battle(np.arange(self.size)):
            for name, values in env.accounts().items():
                joined[name][own, : env.shapes.n_agents] = values[own]
        return dict(joined)

    def scenes(self, env: int) -> Sequence[Scene]:
        return self.envs[int(self._battle_of[env])].scenes(env)
