"""smac's StarCraft2Env."""

import os
import sys
from itertools import count
from multiprocessing import parent_process
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.assembly import max_reward
from emix_cli.envs.battle.opponents.names import is_a_policy, opponent_name
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.scenes import BattleScene
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.smac.arguments import checked_arguments
from emix_cli.smac.armies import Armies
from emix_cli.smac.features import Features
from emix_cli.smac.handing_over import hand_over
from emix_cli.smac.maps import params_of, scenario_named
from emix_cli.smac.match import Match
from emix_cli.smac.units import agent_types

# smac's first arguments after the map, for those who don't name them.
POSITIONAL = "step_mul", "move_amount", "difficulty", "game_version"

CALLED_BY_SMAC = (
    *("reward_battle", "update_units", "init_units", "get_agent_action", "only_medivac_left", "can_move"),
    *("unit_sight_range", "unit_shoot_range", "unit_max_cooldown", "unit_max_shield", "get_unit_type_id"),
    *("get_obs_agent", "get_avail_agent_actions", "get_state_dict", "get_unit_by_id", "distance", "check_bounds"),
    *("get_surrounding_points", "get_surrounding_pathing", "get_surrounding_height", "get_agent_action_heuristic"),
    *("get_obs_move_feats_size", "get_obs_enemy_feats_size", "get_obs_ally_feats_size", "get_obs_own_feats_size"),
    *("_launch", "_restart", "_kill_all_units", "_init_ally_unit_types"),
)
# smac reads these at every step, and the simulator only when it is made.
READ_ONCE = frozenset(
    {
        *SmacArguments.model_fields,
        "episode_limit",
        "max_reward",
        "map_name",
        "heuristic_ai",
        "_step_mul",
        "_move_amount",
    }
    | {"unit_type_bits", "shield_bits_ally", "shield_bits_enemy", "max_distance_x", "max_distance_y"}
)
# The living environments of this process whose battles are drawn, by their seed and their number among its users.
_SEEDED = WeakValueDictionary[tuple[int, int], Any]()
REMEDY = "'emix run --python' runs smac's own class on the simulator"


class StarCraft2Env(Armies):
    """It takes smac's arguments, and any of emix's battles as `map_name`. `opponent` is emix's own addition."""

    n_actions_no_attack, n_actions_move = ACTIONS_BEFORE_ATTACKS, 4
    n_obs_pathing, n_obs_height, heuristic_ai, heuristic_rest, debug, last_stats = 8, 9, False, False, False, None
    _is_v2, _step_mul, _move_amount = False, 8, 2

    def __setattr__(self, name: str, value: Any) -> None:
        if name in CALLED_BY_SMAC and "_arguments" in vars(self):
            self._hand_over(UsageError(f"the fast class can't honour a replaced {name}; {REMEDY}"))
        elif name in READ_ONCE and "_task" in vars(self) and getattr(self, name, value) != value:
            self._hand_over(UsageError(f"the fast class can't honour a change to {name} once it is made; {REMEDY}"))
        object.__setattr__(self, name, value)

    def _hand_over(self, reason: UsageError) -> Any:
        """From here on it is of the installed smac's class, which is returned. Without one, `reason` is raised."""
        patched = {name: own for name, own in vars(StarCraft2Env).items() if own is not _AS_WRITTEN.get(name)}
        return hand_over(self, StarCraft2Env, patched, reason)

    def _refuse_replaced_rules(self) -> None:
        """smac would call these, whether they were replaced on the instance, on a subclass, by a mixin or here."""
        for name in CALLED_BY_SMAC:
            if name in vars(self) or getattr(type(self), name, None) is not _RULES_AS_WRITTEN[name]:
                raise UsageError(f"the fast class can't honour {type(self).__name__}'s own {name}; {REMEDY}")

    def __init__(self, *positional: Any, **named: Any) -> None:
        self._arguments, before = (positional, named), set(vars(self))
        try:
            self._refuse_replaced_rules()
            self._make(*positional, **named)
        except UsageError as reason:
            self._own_attributes = vars(self).keys() - before
            self._hand_over(reason)
        else:
            self._own_attributes = vars(self).keys() - before

    def _make(
        self,
        map_name: str = "8m",
        *positional: Any,
        seed: int | None = None,
        continuing_episode: bool = False,
        replay_dir: str | Path | None = "",
        replay_prefix: str | None = "",
        opponent: str | type | None = None,
        **arguments: Any,
    ) -> None:
        if len(positional) > len(POSITIONAL):
            raise TypeError(f"StarCraft2Env takes its arguments after {POSITIONAL[-1]} only by name")
        arguments = dict(**dict(zip(POSITIONAL, positional, strict=False)), **arguments)
        scenario = self._scenario(map_name, arguments)
        view = checked_arguments(arguments, self._is_v2)
        task = SimulatedBattle(scenario, view)
        if is_a_policy(opponent := opponent_name(opponent)):
            raise UsageError(f"here the opponent is a script, a pool or a class, and not {opponent}")
        task.opponent = opponent
        self._seed = self._checked_seed(seed)
        is_drawn = scenario.starts or any(group.draw for group in (*scenario.allies, *scenario.enemies))
        self._follows_its_seed = not is_drawn
        # smac keeps its arguments as attributes, and some code reads them.
        vars(self).update(view.model_dump(), obs_own_health=view.obs_own_health or view.obs_all_health)
        self.map_name, self.continuing_episode = map_name, continuing_episode
        self.replay_dir, self.replay_prefix = replay_dir, replay_prefix

        layout, self.map_params = scenario.layout, params_of(scenario)
        self.n_agents, self.n_enemies, self.n_actions = layout.n_agents, layout.n_enemies, layout.n_actions
        self.episode_limit, self.map_type, self.unit_type_bits = (
            scenario.limit,
            self.map_params["map_type"],
            layout.type_bits,
        )
        self.shield_bits_ally, self.shield_bits_enemy = int(layout.ally_shields), int(layout.enemy_shields)
        self.map_x, self.map_y = scenario.grid.width, scenario.grid.height
        self.max_distance_x, self.max_distance_y = scenario.playable_size
        self.max_reward = max_reward(scenario, view)
        self._agent_types = agent_types(scenario.kinds(of_agents=True))
        vars(self).update({f"{kind}_id": self._agent_types.get(kind, 0) for kind in unit_kinds()})

        self.battles_won = self.battles_game = self.timeouts = self.force_restarts = 0
        self._episode_count = self._episode_steps = self._total_steps = 0
        self.reward, self.win_counted = 0.0, False
        self._screen: Any = None
        self._task = task

    def _scenario(self, map_name: str, arguments: dict[str, Any]) -> Scenario:
        """It may take out of the `arguments` those that describe the battle."""
        return scenario_named(map_name)

    @staticmethod
    def _checked_seed(seed: Any) -> int | None:
        if not (seed is None or (isinstance(seed, int | np.integer) and seed >= 0)):
            raise UsageError(f"seed must be None or a whole number from 0, not {seed!r}")
        return None if seed is None else int(seed)

    def seed(self, seed: int | None = None) -> int | None:
        """Returns the seed. Unlike smac's, it also takes a new one, which decides every episode from the next on."""
        if seed is not None:
            self._seed, self._follows_its_seed = self._checked_seed(seed), True
            if self._started:
                self._started.reseed(self._seed)
        return self._seed

    def _first_seed(self) -> int | None:
        """PyMARL gives all of its workers one seed, and smacv2 still draws other teams and places for each."""
        if self._follows_its_seed or self._seed is None:
            return self._seed
        if parent_process() or os.environ.get("EMIX_RUN_PID", str(os.getpid())) != str(os.getpid()):
            return None
        number = next(number for number in count() if (self._seed, number) not in _SEEDED)
        _SEEDED[self._seed, number] = self
        return self._seed + (number << 64)

    def reset(self) -> tuple[list[Features], Features]:
        try:
            self._refuse_replaced_rules()
        except UsageError as reason:
            return self._hand_over(reason).reset(self)  # type: ignore[no-any-return]
        # Not before, so that an environment can still be sent to a worker, which then draws its own luck.
        self._started = self._started or Match(self._task, self._first_seed())
        self._started.begin()
        self._episode_steps, self.win_counted = 0, False
        return self.get_obs(), self.get_state()

    def step(self, actions: Any) -> tuple[float, bool, dict[str, Any]]:
        match = self._match
        # A trainer may give an array of [agent, 1], or a list of such rows.
        listed = actions.reshape(-1).tolist() if hasattr(actions, "reshape") else actions
        match.step([int(each.item() if hasattr(each, "item") else each) for each in listed])
        self._episode_steps += 1
        self._total_steps += 1
        now, alive, n_agents = match.now, match.is_alive.tolist(), self.n_agents
        self.reward, self.win_counted = now.reward.item(), now.won.item()
        info = {
            "battle_won": self.win_counted,
            "dead_allies": alive[:n_agents].count(False),
            "dead_enemies": alive[n_agents:].count(False),
        }
        if not match.is_running:
            self._episode_count += 1
            self.battles_game += 1
            self.battles_won += self.win_counted
            self.timeouts += now.truncated.item()
            if now.truncated.item() and self.continuing_episode:
                info["episode_limit"] = True
        return self.reward, not match.is_running, info

    def get_stats(self) -> dict[str, float]:
        """Where smac would divide by zero, before the first battle has ended, the win rate is 0."""
        return {
            "battles_won": self.battles_won,
            "battles_game": self.battles_game,
            "battles_draw": self.timeouts,
            "win_rate": self.battles_won / max(self.battles_game, 1),
            "timeouts": self.timeouts,
            "restarts": self.force_restarts,
        }

    def render(self, mode: str = "human") -> Any:
        """With "rgb_array" it returns the picture, and with "human" it shows it in a window."""
        from emix_cli.render.screen import Screen

        if self._screen is None or self._screen.mode != mode:
            self._screen = Screen(mode, self._task.title)
        loop = int(self._match.battle.battles["loop"][0])
        return self._screen.show(BattleScene(self._task.scenario, loop, self._match.units.copy()))

    def save_replay(self) -> Path:
        """Writes the viewer's page of the latest episodes since the last `close`, and returns its path."""
        from emix_cli.smac.replays import save_page

        records = self._match.records
        path = save_page(self._task, records, Path(self.replay_dir or "replays"), self.replay_prefix or self._task.name)
        sys.stderr.write(f"Saved the replay as {path}\n")
        return path

    def full_restart(self) -> None:
        self.close()
        self.force_restarts += 1

    def close(self) -> None:
        """Like the game, it can be reset again afterwards, and its replay then starts afresh."""
        if self._started:
            self._started.records.clear()
            self._started.is_running = False
        if self._screen:
            self._screen.close()


_AS_WRITTEN = dict(vars(StarCraft2Env))
_RULES_AS_WRITTEN = {name: getattr(StarCraft2Env, name, None) for name in CALLED_BY_SMAC}
