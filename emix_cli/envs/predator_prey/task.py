"""Predator-prey as a task."""

from typing import Any

from emix_cli.envs import PREDATOR_PREY_VERSION
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.predator_prey.hunt import ACTIONS, VARIANTS, Hunt
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask


class PredatorPrey(NamedTask):
    backend, rules, rules_version = "sim", "predator-prey", PREDATOR_PREY_VERSION
    has_wins = time_limit_is_terminal = False
    evaluation_envs, action_names, idle_action = 128, ACTIONS, ACTIONS.index("stay")

    def __init__(self, name: str, env_args: dict[str, Any]) -> None:
        self.name = name
        self.hunt = Hunt.checked(VARIANTS[name] | env_args, "env_args")

    @property
    def checked_arguments(self) -> Hunt:
        return self.hunt

    def shapes(self) -> Shapes:
        return self.hunt.shapes

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        return {"predator": self.hunt.predators}, {"prey": self.hunt.prey}

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.predator_prey.env import PredatorPreyEnv

        return PredatorPreyEnv(self.hunt, size)
