"""One StarCraft II game behind smacv2's StarCraft2Env. This runs in a worker process.

smacv2's wrapper draws teams and places from unseeded generators, so the simulator's own draw is sent instead.
"""

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.assembly import draw_armies, mean_enemy_life
from emix_cli.envs.starcraft.game import Game


def _unwiped(env: Any, observe: Callable[[], list[NDArray[np.float32]]]) -> list[NDArray[np.float32]]:
    """smacv2's observations, with only the rows of unpermitted enemies blank."""
    if env.prob_obs_enemy < 1:
        # For the permits that this hands out.
        observe()
    permits, spotters = env.obs_enemies, env.enemy_tags
    env.obs_enemies, env.enemy_tags = np.ones_like(permits), [0] * len(spotters)
    observations = observe()
    env.obs_enemies, env.enemy_tags = permits, spotters
    if env.prob_obs_enemy < 1:
        start, (rows, width) = env.get_obs_move_feats_size(), env.get_obs_enemy_feats_size()
        for agent, obs in enumerate(observations):
            obs[start : start + rows * width] *= np.repeat(permits[:, agent], width)
    return observations


class GameV2(Game):
    counts_step_number = True

    def _build(self, seed: int) -> Any:
        from smacv2.env import StarCraft2Env

        layout, arguments = self.scenario.layout, self.arguments.model_dump(exclude={"wipe_enemy_rows"})
        teams = {"n_units": layout.n_agents, "n_enemies": layout.n_enemies, "observe": True}
        env = StarCraft2Env(
            map_name=f"10gen_{self.scenario.name.partition('_')[0]}",
            seed=seed,
            obs_own_pos=True,
            capability_config={"team_gen": teams, "start_positions": {}},
            **arguments,
        )
        if not self.arguments.wipe_enemy_rows:
            env.get_obs = partial(_unwiped, env, env.get_obs)
        return env

    def _begin_episode(self, seed: int) -> None:
        # smacv2 takes the order of looking, and its permits, from the global generators.
        random.seed(seed)
        np.random.seed(seed)
        (kinds, places), n_agents = draw_armies(self.scenario, seed), self.scenario.layout.n_agents
        self.agent_kinds = sorted(kinds[:n_agents])
        self.env.reset(
            {
                "team_gen": {"ally_team": kinds[:n_agents], "enemy_team": kinds[n_agents:]},
                "ally_start_positions": {"item": places[:n_agents]},
                "enemy_start_positions": {"item": places[n_agents:]},
            }
        )

    def _enemy_life(self) -> float:
        """smacv2 would keep that of whichever army came first."""
        return mean_enemy_life(self.scenario)
