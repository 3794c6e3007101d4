"""Environments with the habits of real ones. Two agents, five steps, and a reward of 1 a step: the return is 5."""

import ctypes
import importlib
import os
import random
import sys
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv


class Plain(ParallelEnv):
    """It has no state()."""

    metadata = {"name": "odd"}
    possible_agents = ["a", "b"]
    length = 5

    def observation_space(self, agent):
        return Box(0, 1, (2,), np.float32)

    def action_space(self, agent):
        return Discrete(2)

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)

    def observations(self):
        return self.each(np.zeros(2, np.float32))

    def finish(self):
        self.agents = []

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self.observations(), self.each({})

    def step(self, actions):
        self.time += 1
        if done := self.time >= self.length:
            self.finish()
        return self.observations(), self.each(1.0), self.each(done), self.each(False), self.each({})


class DoneButListed(Plain):
    def finish(self):
        pass


class HiddenLimit(Plain):
    def __init__(self, max_cycles=1500):
        self.length = max_cycles


class StateIsData(Plain):
    def __init__(self):
        self.state = {"a": None, "b": None}


class ScreenState(Plain):
    max_cycles = 900

    def state(self):
        return np.zeros((280, 480, 3), np.uint8)


class StateShrinks(Plain):
    def state(self):
        return np.zeros(1 if self.time == 3 else 5)


class StateGrows(Plain):
    def state(self):
        return np.zeros(7 if self.time == 3 else 5)


class MissingObservation(Plain):
    def observations(self):
        return {"a": np.zeros(2, np.float32)} if self.time == 3 else super().observations()


class HugeObservations(Plain):
    def observations(self):
        return self.each(np.full(2, self.time * 1e30, np.float32))


class VectorRewards(Plain):
    def step(self, actions):
        observations, _, *rest = super().step(actions)
        return observations, self.each(np.ones(2)), *rest


class MaskOutsideTheSpace(Plain):
    def observation_space(self, agent):
        return MultiDiscrete([3, 3])

    def observations(self):
        return self.each({"observation": (1, 2), "action_mask": [0, 1]})


class OneIsDoneButListed(Plain):
    def step(self, actions):
        assert actions["b"] in (0, 1) and (self.time < 2) == ("b" in actions)
        observations, rewards, terminations, *rest = super().step(actions)
        return observations, rewards, terminations | {"b": self.time >= 2}, *rest


class WinsIfItActs(Plain):
    def step(self, actions):
        *rest, infos = super().step(actions)
        return *rest, infos | ({"a": {"battle_won": True}} if not self.agents and actions["a"] else {})


class SwapsSeats(Plain):
    made = 0

    def __init__(self):
        SwapsSeats.made += 1
        self.possible_agents = ["a", "b"] if SwapsSeats.made % 2 else ["b", "a"]


class Rival:
    __slots__ = ("dice",)
    shared_dice = random.Random()

    def __init__(self):
        self.dice = np.random.default_rng()


def closure():
    dice = random.Random()
    return lambda: dice.random()


OF_THE_MODULE, RIVAL_OF_THE_MODULE = np.random.default_rng(), Rival()
SOURCES = {
    "python": lambda env: random.random(),
    "numpy": lambda env: np.random.random(),
    "torch": lambda env: sys.modules["torch"].rand(1).item(),
    "own_torch": lambda env: sys.modules["torch"].rand(1, generator=env.own_torch).item(),
    "module": lambda env: OF_THE_MODULE.random(),
    "own": lambda env: env.own.random(),
    "own_legacy": lambda env: env.own_legacy.random(),
    "own_python": lambda env: env.own_python.random(),
    "fresh": lambda env: np.random.default_rng().random(),
    "fresh_python": lambda env: random.Random().random(),
    "helper": lambda env: env.rivals["north"][0].dice.random(),
    "helper_of_the_episode": lambda env: env.newcomer.dice.random(),
    "helper_of_the_module": lambda env: RIVAL_OF_THE_MODULE.dice.random(),
    "class_of_a_helper": lambda env: Rival.shared_dice.random(),
    "space": lambda env: env.moves.sample()[0][0],
    "space_of_the_class": lambda env: env.shared_moves.sample()[0],
    "bound_method": lambda env: env.draw(),
    "closure": lambda env: env.enclosed(),
    "system": lambda env: random.SystemRandom().random(),
}


class Chancy(Plain):
    """It ignores its seed."""

    shared_moves = Box(0, 1)

    def __init__(self, source):
        self.own, self.own_legacy, self.own_python = np.random.default_rng(), np.random.RandomState(), random.Random()
        self.rivals, self.moves = {"north": [Rival()]}, Tuple([Box(0, 1)])
        self.draw, self.enclosed, self.source = np.random.default_rng().random, closure(), source
        if "torch" in source:
            self.own_torch = importlib.import_module("torch").Generator()

    def reset(self, seed=None, options=None):
        self.newcomer = Rival()
        return super().reset()

    def observations(self):
        return self.each(np.full(2, SOURCES[self.source](self), np.float32))


class ChancyLater(Chancy):
    def observations(self):
        return super().observations() if self.time >= 3 else Plain.observations(self)


class StuckInC(Plain):
    def step(self, actions):
        Path(f"{os.getpid()}.pid").touch()
        # This holds the GIL.
        ctypes.PyDLL(None).sleep(60)
