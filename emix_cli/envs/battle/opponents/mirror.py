"""A policy in command of the enemy. It sees the battle reflected, as if its units were the agents."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from emix_cli.compiled import entry_point
from emix_cli.envs.base import Timestep
from emix_cli.envs.battle.opponents.commanders import Commander
from emix_cli.envs.battle.rules.orders import EAST, NORTH, SOUTH, WEST
from emix_cli.envs.battle.rules.records import GROUND, HEAL, NOBODY, Records
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.smac.encoding import show
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.errors import UsageError

# Armies that start less far apart than this along an axis are not reflected along it.
LEAST_SEPARATION = 2
# A sampled policy that plays itself must not draw what the agents draw.
SEED_OFFSET = 2**32


class EnemyPolicy(Protocol):
    def begin(self, n_envs: int, seeds: Sequence[int]) -> None: ...

    def act(self, timestep: Timestep, envs: NDArray[np.intp]) -> NDArray[np.int64]: ...


@entry_point()
def _show_each(envs: NDArray[np.intp], battles: Records, grounds: Records, now: Timestep) -> None:
    for env in envs:
        show(battles[env], grounds[0], now, env)


def _reflected_axes(scenario: Scenario) -> list[int]:
    """Those along which the armies start apart. SMACv2 reflects its armies from west to east."""
    if scenario.starts:
        return [0]
    places = [slot.position or slot.group.at or np.mean(slot.group.within or (), 0) for slot in scenario.slots]
    allies, enemies = np.mean(np.reshape(np.array(places, float), (2, -1, 2)), 1)
    return np.flatnonzero(abs(allies - enemies) >= LEAST_SEPARATION).tolist()


class Mirror(Commander):
    needs_python = "its opponent is a policy"
    policy: EnemyPolicy | None = None

    def __init__(self, battles: Records, ground: Records, scenario: Scenario, slots: Records) -> None:
        super().__init__(battles, ground)
        self._image, self._ground = battles.copy(), np.zeros(1, GROUND)
        self._now = Timestep.empty(len(battles), scenario.shapes)
        (width, height), axes = (scenario.grid.width, scenario.grid.height), _reflected_axes(scenario)
        self._spans = {"xy"[axis]: (width, height)[axis] for axis in axes}
        self._ground["walkable"][0, :width, :height] = np.flip(ground["walkable"][0, :width, :height], axes)
        if axes and not scenario.starts and np.array_equal(self._ground["walkable"], ground["walkable"]):
            self._reflect_the_start(scenario, slots)
        self._moves = np.arange(ACTIONS_BEFORE_ATTACKS)
        for axis in axes:
            pair = [[EAST, WEST], [NORTH, SOUTH]][axis]
            self._moves[pair] = pair[::-1]
        self._sources = np.zeros((len(battles), self.n_units), np.intp)  # the unit that each one in the image shows

    def _reflect_the_start(self, scenario: Scenario, slots: Records) -> None:
        """SMAC's maps shift one formation to make the other, which would favour a side."""
        kinds = [slot.kinds_from.unit or "" for slot in scenario.slots]
        ours, theirs = (np.argsort(army, kind="stable") for army in (kinds[: self.n_agents], kinds[self.n_agents :]))
        image = self._reflected(slots[ours])
        for axis in self._spans:
            image[f"span_{axis}"] *= -1
        for name in "x", "y", "span_x", "span_y", "is_exact":
            slots[name][self.n_agents + theirs] = image[name]

    def begin(self, seeds: Sequence[int]) -> None:
        if self.policy is None:
            raise UsageError("a run can play itself only in training or in an evaluation")
        self.policy.begin(len(self.battles), [seed + SEED_OFFSET for seed in seeds])
        self._image["sightings"]["random_state"][: len(seeds)] = [seed + SEED_OFFSET for seed in seeds]

    def _reflected(self, units: Records) -> Records:
        for axis, span in self._spans.items():
            units[axis] = span - units[axis]
        return units

    def _seat(self, env: int) -> None:
        """The enemy is seated as agents are. The agents are listed in the order that their counterparts drew."""
        n, units = self.n_agents, self._reflected(self.battles["units"][env, : self.n_units].copy())
        agents, enemies = units[:n], units[n:]
        self._sources[env, :n] = n + np.lexsort((enemies["y"], enemies["x"], enemies["name_rank"]))
        ours, theirs = (np.lexsort((army["slot"], army["name_rank"])) for army in (agents, enemies))
        self._sources[env, n + theirs] = ours

    def observe(self, running: NDArray[np.intp]) -> Timestep:
        for env in running[self.battles["steps"][running] == 0].tolist():
            self._seat(env)
        units = self.battles["units"][:, : self.n_units]
        image = self._reflected(units[running[:, None], self._sources[running]])
        # Each seat holds the same kind on both sides, and the two sides may number their kinds differently.
        image["is_agent"], image["type_bit"] = units["is_agent"][running], units["type_bit"][running]
        image["last_action"] = NOBODY
        self._image["units"][running, : self.n_units], self._image["loop"] = image, self.battles["loop"]
        _show_each(running, self._image, self._ground, self._now)
        return self._now

    def order(self, running: NDArray[np.intp]) -> None:
        assert self.policy
        actions = self.policy.act(self.observe(running), running)[running]
        n, sources = self.n_agents, self._sources[running]
        heals = self._image["units"]["effect"][running, :n] == HEAL
        aimed_at = np.maximum(actions - ACTIONS_BEFORE_ATTACKS, 0) + n * ~heals
        targets = ACTIONS_BEFORE_ATTACKS + np.take_along_axis(sources, aimed_at, 1) % n
        moves = self._moves[np.minimum(actions, ACTIONS_BEFORE_ATTACKS - 1)]
        orders = np.where(actions < ACTIONS_BEFORE_ATTACKS, moves, targets)
        self.commands["orders"][running[:, None], sources[:, :n] - n] = orders
