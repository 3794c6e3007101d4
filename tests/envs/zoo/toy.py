"""A small parallel environment whose arguments switch on each awkward behaviour."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Toy(ParallelEnv):
    """Three agents with different spaces. "brief" leaves after two steps. Rewards are 1, 2 and 3."""

    def __init__(self, masks=None, ending="truncate", has_state=False, late=False, fault=None, render_mode=None):
        self.masks, self.ending, self.has_state, self.late, self.fault = masks, ending, has_state, late, fault
        self.render_mode, self.possible_agents = render_mode, ["wide", "narrow", "brief"]
        self.observations = {"wide": spaces.Box(0, 9, (2, 2)), "narrow": spaces.Discrete(2), "brief": spaces.Box(0, 9)}
        self.actions = {"wide": spaces.Discrete(4), "narrow": spaces.Discrete(2, start=5), "brief": spaces.Discrete(3)}
        if fault == "continuous":
            self.actions["narrow"] = spaces.Box(0, 1)
        sys.stdout.write("a banner on standard output\n")

    def observation_space(self, agent):
        plain = self.observations[agent]
        mask = spaces.MultiBinary(int(self.actions[agent].n)) if self.masks else None
        return spaces.Dict(observation=plain, action_mask=mask) if self.masks == "observation" else plain

    def action_space(self, agent):
        return self.actions[agent]

    def mask(self, agent):
        return (np.arange(self.actions[agent].n) != self.steps % 2).astype(np.int8) * (self.fault != "empty mask")

    def look(self, agents):
        seen = {"wide": np.full((2, 2), self.draw), "narrow": 1, "brief": np.array([self.steps + 1.0])}
        if self.masks == "observation":
            return {a: {"observation": seen[a], "action_mask": self.mask(a)} for a in agents}, {a: {} for a in agents}
        return {a: seen[a] for a in agents}, {a: {"action_mask": self.mask(a)} if self.masks else {} for a in agents}

    def reset(self, seed=None, options=None):
        self.steps, self.draw = 0, np.random.default_rng(seed).random()
        self.agents = [agent for agent in self.possible_agents if not (self.late and agent == "narrow")]
        return self.look(self.agents)

    def step(self, actions):
        assert set(actions) == set(self.agents)
        for agent, action in actions.items():
            assert self.actions[agent].contains(action)
            assert not self.masks or self.mask(agent)[action - self.actions[agent].start]
        self.misbehave()
        self.steps += 1
        present = [a for a in self.possible_agents if a in self.agents or a == "narrow"]
        last = self.steps == 4
        terminations = {a: (a == "brief" and self.steps == 2) or (last and self.ending == "terminate") for a in present}
        truncations = dict.fromkeys(present, last and self.ending == "truncate")
        self.agents = [a for a in present if not (terminations[a] or truncations[a])]
        rewards = {a: np.nan if self.fault == "nan" else self.possible_agents.index(a) + 1 for a in present}
        observations, infos = self.look(present)
        return observations, rewards, terminations, truncations, infos

    def misbehave(self):
        if self.fault in ("die", "hang"):
            child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
            Path(f"{os.getpid()}.pid").touch()
            Path(f"{child.pid}.pid").touch()
            os._exit(3) if self.fault == "die" else time.sleep(60)
        if self.fault == "raise":
            raise KeyError("no such luck")

    def state(self):
        return np.array([self.steps, 7.0]) if self.has_state else super().state()

    def render(self):
        if self.render_mode == "rgb_array" and self.fault != "blind":
            return np.full((30, 40, 3), [200, 50 * self.steps, 0], np.uint8)
        return None
