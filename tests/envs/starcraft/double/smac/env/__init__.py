"""A double of StarCraft2Env on 3m, with the faults that the real class is known for.

Files in the game's folder script it: each `fault-NAME*` file sets off that fault once. An episode lasts five
steps and is won. A launch starts a real process, and leaves its PID and its arguments in the folder.
"""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def strikes(name):
    for file in Path(os.environ["SC2PATH"]).glob(f"fault-{name}*"):
        with contextlib.suppress(FileNotFoundError):
            file.unlink()
            return True
    return False


def marine(x, health=45):
    place = SimpleNamespace(x=x, y=16)
    return SimpleNamespace(
        unit_type=48,
        pos=place,
        facing=0,
        health=health,
        health_max=45,
        shield=0,
        shield_max=0,
        energy=0,
        weapon_cooldown=9,
    )


class StarCraft2Env:
    n_agents = n_enemies = 3
    reward_death_value, reward_win = 10, 200

    def __init__(self, map_name, seed, **arguments):
        assert map_name == "3m" and 0 <= seed < 2**32
        self.arguments = arguments | {"seed": seed}
        self.max_reward, self.episodes, self.force_restarts, self.timeouts = 230, 0, 0, 0
        self.process, self.agents, self.replay_dir, self.replay_prefix = None, {}, "", ""
        self._controller = SimpleNamespace(ping=lambda: SimpleNamespace(game_version="4.10.0.75689"))

    def get_env_info(self):
        return {"n_agents": 3, "n_actions": 9, "obs_shape": 30, "state_shape": 48, "episode_limit": 60}

    def _launch(self):
        assert isinstance(self.arguments["difficulty"], str)
        self.process, self.since_launch = (
            subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(99)"]),
            0,
        )
        (Path(os.environ["SC2PATH"]) / f"{self.process.pid}.pid").write_text(json.dumps(self.arguments))
        if strikes("no-map"):
            raise ValueError("Map '3m.SC2Map' not found.")

    def _restart(self):
        self.close()
        self._launch()
        self.force_restarts += 1

    def reset(self):
        if self.episodes == 0:
            self._launch()
        if strikes("first-reset" if self.episodes == 0 else "later-reset"):
            self._restart()
            return self.get_obs(), self.get_state()
        self.steps, self.last_action = 0, np.zeros((3, 9))
        self.agents, self.enemies = {n: marine(9 + n) for n in range(3)}, {n: marine(15 + n) for n in range(3)}
        if self.episodes == 0:
            self.max_reward += 135 * (1 + strikes("slow-spawn"))
        return self.get_obs(), self.get_state()

    def step(self, actions):
        assert all(mask[action] for mask, action in zip(self.get_avail_actions(), actions, strict=True))
        if strikes("hang"):
            time.sleep(99)
        if self.steps == 2 and (strikes("crash") or (self.episodes and strikes("later-crash"))):
            self._restart()
            return 0, True, {}
        if strikes("no-relaunch"):
            raise ConnectionError("Failed to connect to the SC2 websocket.")
        self.steps, self.last_action = self.steps + 1, np.eye(9)[actions]
        timed_out = self.steps == 3 and strikes("timeout")
        won = self.steps == 5
        self.enemies = {n: marine(15 + n - self.steps / 2, 45 - 9 * self.steps) for n in range(3)}
        self.timeouts += timed_out
        self.episodes, self.since_launch = self.episodes + (won or timed_out), self.since_launch + won
        return (27 + 230 * won) * 20 / self.max_reward, won or timed_out, {"battle_won": won}

    def get_obs(self):
        health = self.enemies[0].health / 45 if self.agents[0] else 0
        return [np.full(30 + self.arguments["obs_timestep_number"], health)] * 3

    def get_state(self):
        return np.full(48, self.enemies[0].health / 45)

    def get_avail_actions(self):
        return [[0] + [1] * 8] * 3

    def save_replay(self):
        assert self.process.poll() is None and Path(self.replay_dir).is_absolute()
        if not strikes("no-replay"):
            (Path(self.replay_dir) / f"{self.replay_prefix}_2026.SC2Replay").write_text(f"{self.since_launch} episodes")

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()
