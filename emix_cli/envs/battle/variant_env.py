"""Battles with SMAC's optional features, which are made from the usual observations and state."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Accounts, Timestep
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.records import NOBODY, Battle, Ground
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.sensing.variants import SURROUNDINGS, kept_columns, obs_blocks, shapes_under
from emix_cli.envs.battle.sensing.view import View
from emix_cli.envs.scenes import Scene
from emix_cli.envs.stepping import CompiledEnv, Places, Seeds
from emix_cli.kernels.compiling import call_at, clear, copy_to, entry_point, kernel

Features = NDArray[np.float32]
Indices = NDArray[np.int64]


class Plan(NamedTuple):
    """Where the features of an observation come from. A part that it lacks is empty, or starts at NOBODY."""

    copies: Indices  # [copy, (place, place in the usual observation)]
    last_actions: Indices  # [ally, (first place, place of its flag in the usual observation)]
    pathing: int
    time: int
    state_is_obs: bool


def _plan(scenario: Scenario, view: View) -> Plan:
    usual, kept, copies, last_actions = scenario.layout.observation, kept_columns(scenario, view), [], []
    pathing, time, place = NOBODY, NOBODY, 0
    for name, (rows, columns) in obs_blocks(scenario, view).items():
        pathing = place if name == "pathing" and rows else pathing
        time = place + columns.index("time") if name == "time" and rows else time
        for row in range(rows if name in usual else 0):
            ours, theirs = place + row * len(columns), usual[name].start + row * len(usual[name].columns)
            copies += [(ours + number, theirs + column) for number, column in enumerate(kept[name])]
            last_actions += [(ours + columns.index("action"), theirs)] if "action" in columns else []
        place += rows * len(columns)
    pairs = (np.array(each, np.int64).reshape(-1, 2) for each in (copies, last_actions))
    return Plan(next(pairs), next(pairs), pathing, time, view.obs_instead_of_state)


@kernel
def _observe(plan: Plan, battle: Battle, ground: Ground, agent: int, usual: Features, obs: Features) -> None:
    for copy in range(len(plan.copies)):
        obs[plan.copies[copy, 0]] = usual[plan.copies[copy, 1]]
    for ally in range(len(plan.last_actions)):
        action = battle.units[ally + (ally >= agent)].last_action
        if action != NOBODY:
            obs[plan.last_actions[ally, 0] + action] = usual[plan.last_actions[ally, 1]]
    for cell in range(0 if plan.pathing == NOBODY else len(SURROUNDINGS)):
        x, y = int(battle.units[agent].x) + SURROUNDINGS[cell, 0], int(battle.units[agent].y) + SURROUNDINGS[cell, 1]
        # SMAC shows a cell that is off the map as walkable.
        obs[plan.pathing + cell] = not (0 <= x < battle.width and 0 <= y < battle.height) or ground.walkable[x, y] > 0


@entry_point()
def _play(first: int, end: int, world: tuple[Any, ...], now: Timestep, actions: NDArray[np.int64]) -> None:
    rules, inner, usual, plan = world
    battles, grounds, _, _, _ = inner
    for env in range(first, end):
        if now.terminated[env] or now.truncated[env]:
            continue
        call_at(rules, (env, env + 1, inner, usual, actions))
        battle = battles[env]
        time = battle.steps / battle.limit
        clear(now.obs[env])
        for agent in range(battle.n_agents):
            if now.alive[env, agent]:
                _observe(plan, battle, grounds[0], agent, usual.obs[env, agent], now.obs[env, agent])
            # SMAC shows the time to the dead too.
            if plan.time != NOBODY:
                now.obs[env, agent, plan.time] = time
        if plan.state_is_obs:
            copy_to(now.state[env], now.obs[env])
        else:
            # The usual state overwrites this, unless there is room for the time after it.
            now.state[env, -1] = time
            copy_to(now.state[env], usual.state[env])


class VariantEnv(CompiledEnv):
    def __init__(self, env: BattleEnv, view: View) -> None:
        self.battle, self.size, self.version, self.shapes = env, env.size, env.version, shapes_under(env.scenario, view)
        self.together, self.needs_python, self.rules = env.together, env.needs_python, _play
        own, self._plan = Timestep.empty(env.size, self.shapes), _plan(env.scenario, view)
        self.timestep = env.timestep._replace(obs=own.obs, state=own.state)

    @cached_property
    def world(self) -> tuple[Any, ...]:  # type: ignore[override]
        return self.battle.address, self.battle.world, self.battle.timestep, self._plan

    def rewind(self, places: Places, seeds: Seeds) -> None:
        self.battle.rewind(places, seeds)

    def before_step(self, running: Places) -> None:
        self.battle.before_step(running)

    def by_battle(self, places: Places) -> list[tuple[BattleEnv, Places]]:
        return [(self.battle, places)]

    def accounts(self) -> Accounts:
        return self.battle.accounts()

    def scenes(self, env: int) -> Sequence[Scene]:
        return self.battle.scenes(env)
