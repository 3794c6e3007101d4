"""One StarCraft II game behind smac's StarCraft2Env. This runs in a worker process.

smac relaunches a crashed game itself, but is then left with stale units or a wrong reward scale. So after any
crash the whole environment is thrown away, and the next episode builds another.
"""

import contextlib
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from emix_cli.base.errors import EmixError
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.envs.battle.sensing.view import SMACV2_ONLY
from emix_cli.envs.hosting import Moment
from emix_cli.envs.scenes import BattleScene
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.envs.starcraft.installation import STAND_IN

# Games that start together can pick the same port, so even a first launch is tried again.
LAUNCH_ATTEMPTS = 3


class Game:
    # Whether the package includes the step number in the sizes that it reports.
    counts_step_number = False

    def __init__(self, map_name: str, arguments: SmacArguments) -> None:
        self.scenario, self.arguments = smac_map(map_name), arguments
        self.agent_kinds = sorted(str(slot.group.unit) for slot in self.scenario.army(of_agents=True))
        self.env: Any = None
        self.mid_episode = False
        self.game_version = "not launched"
        self.last: Moment
        self.camera: Any = None

    def _build(self, seed: int) -> Any:
        from smac.env import StarCraft2Env

        arguments = self.arguments.model_dump(exclude=SMACV2_ONLY)
        return StarCraft2Env(map_name=self.scenario.name, seed=seed, **arguments)

    def _begin_episode(self, seed: int) -> None:
        self.env.reset()

    def _enemy_life(self) -> float:
        """smac adds it again each time that it waits for units to appear."""
        return float(sum(enemy.health_max + enemy.shield_max for enemy in self.env.enemies.values()))

    def shapes(self) -> Shapes:
        info = self._build(0).get_env_info()
        extra = int(self.arguments.obs_timestep_number and not self.counts_step_number)
        state_extra = extra * info["n_agents"] if self.arguments.obs_instead_of_state else 0
        return Shapes(
            n_agents=info["n_agents"],
            n_actions=info["n_actions"],
            obs_size=info["obs_shape"] + extra,
            state_size=info["state_shape"] + state_extra,
            episode_limit=info["episode_limit"],
            layout=self.scenario.layout if self.arguments.keeps_layout else None,
        )

    def version(self) -> str:
        return self.game_version

    def remarks(self) -> list[str]:
        return []

    def reset(self, seed: int) -> Moment:
        """The game takes a seed only at its launch, so later episodes continue the first one's stream."""
        if self.mid_episode:
            self.close()
        for _ in range(LAUNCH_ATTEMPTS):
            launching = self.env is None
            self.env = self.env or self._build(seed)
            try:
                self._begin_episode(seed)
                if not self.env.force_restarts:
                    if launching:
                        self._note_launch()
                    self.mid_episode, self.camera = True, None
                    return self._observe()
                cause = "it crashed while starting an episode"
            except Exception as error:
                cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            self.close()
        raise EmixError(f"StarCraft II didn't start: {cause}")

    def _note_launch(self) -> None:
        env = self.env
        self.game_version = env._controller.ping().game_version
        if self.game_version.startswith(STAND_IN):
            raise EmixError(f"SC2PATH leads to {self.game_version}, which is not the game; use --backend sim")
        env.max_reward = env.n_enemies * env.reward_death_value + env.reward_win + self._enemy_life()

    def _observe(self) -> Moment:
        env = self.env
        self.last = Moment(
            obs=np.array(env.get_obs(), np.float32),
            state=np.array(env.get_state(), np.float32),
            avail=np.array(env.get_avail_actions(), np.bool_),
            alive=np.array([env.agents[agent].health > 0 for agent in range(env.n_agents)]),
        )
        return self.last

    def step(self, actions: Sequence[int]) -> Moment:
        timeouts = self.env.timeouts
        try:
            reward, ended, info = self.env.step(list(map(int, actions)))
        except AssertionError:
            raise
        except Exception:
            # The game crashed, and so did smac's attempt to relaunch it.
            info = {}
        if "battle_won" not in info:
            self.close()
            return self.last._replace(lost=True)
        self.mid_episode = not ended
        truncated = self.env.timeouts > timeouts
        return self._observe()._replace(
            reward=reward, terminated=ended and not truncated, truncated=truncated, won=info["battle_won"]
        )

    def scenes(self) -> list[BattleScene]:
        from emix_cli.envs.starcraft.camera import Camera

        if self.env is None:
            return []
        self.camera = self.camera or Camera(self.scenario, self.agent_kinds, self.env)
        scenes: list[BattleScene] = self.camera.follow(self.env)
        return scenes

    def replay(self) -> bytes:
        """The game's own replay of every episode since its launch."""
        with tempfile.TemporaryDirectory() as folder:
            # An absolute folder of our own, since smac doesn't say which name it picked.
            self.env.replay_dir, self.env.replay_prefix = str(Path(folder).resolve()), "emix"
            self.env.save_replay()
            content = b"".join(path.read_bytes() for path in Path(folder).glob("*.SC2Replay"))
        if not content:
            raise EmixError("StarCraft II wrote no replay")
        return content

    def close(self) -> None:
        env, self.env, self.mid_episode = self.env, None, False
        if env is not None:
            # Whatever survives this ends with the worker's process group.
            with contextlib.suppress(Exception):
                env.close()
