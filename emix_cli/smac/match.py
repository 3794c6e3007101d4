"""One battle at a time, with as little work in Python as each step allows."""

import zlib
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.records import Records
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.battle.variant_env import VariantEnv
from emix_cli.kernels.compiling import bound

EPISODES_KEPT = 32


class Record(NamedTuple):
    """Enough to play an episode again."""

    number: int
    seed: int
    actions: list[list[int]]


class Luck:
    """As in the game, an episode's luck depends on earlier play, since PyMARL gives all of its workers one seed."""

    def __init__(self, seed: int | None) -> None:
        self._seeds, self._ending = np.random.default_rng(seed), 0

    def follow(self, units: Records) -> None:
        """Of an episode that has been played, as it ended."""
        self._ending = zlib.crc32(np.stack([units["x"], units["y"], units["health"]]).tobytes(), self._ending)

    def draw(self) -> int:
        return int(self._seeds.integers(2**32)) ^ self._ending


class Match:
    def __init__(self, task: SimulatedBattle, seed: int | None) -> None:
        env = task.open(1)
        assert isinstance(env, BattleEnv | VariantEnv)
        self.env, battle = env, env.battle if isinstance(env, VariantEnv) else env
        self.battle, self.now, self.units = battle, self.env.timestep, battle.units[0]
        self.is_alive = self.units["alive"]
        self.records = deque[Record](maxlen=EPISODES_KEPT)
        self.avail, self.is_running = list[list[int]](), False
        self._actions, self._begun = np.zeros((1, battle.shapes.n_agents), np.int64), 0
        self._is_plain = not battle.needs_python
        self._before = b""
        self.reseed(seed)

    @property
    def units_before(self) -> Records:
        """As they were before the last step. There are none after a reset."""
        return np.frombuffer(self._before, self.units.dtype)

    @cached_property
    def _play(self) -> Callable[[], None]:
        return bound(self.env.rules, 0, 1, self.env.world, self.now, self._actions)

    def __getstate__(self) -> Any:
        raise TypeError("a StarCraft2Env can't be copied or pickled after its first reset, as with the real game")

    def reseed(self, seed: int | None) -> None:
        self._luck = Luck(seed)

    def begin(self) -> None:
        if self.records and self.records[-1].actions:
            self._luck.follow(self.units)
        seed = self._luck.draw()
        self.env.reset([seed])
        self.records.append(Record(self._begun, seed, []))
        self._begun, self.is_running, self._before = self._begun + 1, True, b""
        self.avail = self.now.avail[0].view(np.uint8).tolist()

    def step(self, actions: list[int]) -> None:
        if not self.is_running:
            raise UsageError("no episode is under way; call reset() first")
        if len(actions) != len(self.avail):
            raise UsageError(f"step needs one action for each of the {len(self.avail)} agents, and got {len(actions)}")
        for agent, (action, avail) in enumerate(zip(actions, self.avail, strict=True)):
            if not (0 <= action < len(avail) and avail[action]):
                # As smac does, so that code which catches it still works.
                raise AssertionError(f"Agent {agent} cannot perform action {action}")
        self._actions[0], self._before = actions, self.units.tobytes()
        if self._is_plain:
            self._play()
        else:
            self.env.step(self._actions)
        self.records[-1].actions.append(actions)
        self.avail = self.now.avail[0].view(np.uint8).tolist()
        self.is_running = not (self.now.terminated[0] or self.now.truncated[0])
