"""Tasks that PettingZoo and Gymnasium environments play. Only worker processes import the environment."""

import copy
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Self

from pydantic import Field

from emix_cli.base.validation import Settings
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.task import NamedTask, Task

DEFAULT_TIMEOUT = 60


@dataclass
class ZooTask(Task):
    options = "team_reward", "episode_limit", "ignore_state", "worker_timeout"
    keeps_accounts = True

    name: str
    factory: str
    arguments: dict[str, Any]
    team_reward: str | None = None
    episode_limit: int | None = None
    worker_timeout: float = DEFAULT_TIMEOUT
    ignore_state: bool = False
    keeps_state: bool = True
    backend: str = "pettingzoo"
    has_wins: bool = False
    time_limit_is_terminal: bool = False
    evaluation_envs: int = 16
    trained_state_size: int | None = None  # of the stored run that plays it

    def without_state(self) -> Self:
        task = copy.copy(self)
        task.keeps_state = False
        return task

    def as_trained(self, shapes: Shapes) -> Self:
        task = copy.copy(self)
        task.trained_state_size = shapes.state_size
        return task

    def open(self, size: int, filmed: bool = False, processes: int = 1) -> BatchedEnv:
        from emix_cli.envs.zoo.adapter import StateSource, ZooTeam
        from emix_cli.envs.zoo.copies import Copies

        state: StateSource = "none" if not self.keeps_state else "joined" if self.ignore_state else "own"
        make = partial(ZooTeam, self.factory, self.arguments, self.team_reward, self.episode_limit, filmed, state)
        make = partial(make, trained_state_size=self.trained_state_size)
        return Copies(self.name, make, size, processes, self.worker_timeout, filmed)


class Chase(Settings):
    prey: Annotated[int, Field(ge=1, le=32)] = Field(default=1, description="The number of prey, which follow a script")
    predators: Annotated[int, Field(ge=1, le=32)] = Field(
        default=3, description="The number of predators, which are the agents"
    )
    obstacles: Annotated[int, Field(ge=0, le=32)] = Field(
        default=2, description="The number of round obstacles, which stay in place for an episode"
    )
    limit: Annotated[int, Field(ge=1, le=2000)] = Field(default=25, description="The most steps in an episode")
    prey_effort: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.4, description="The share of steps on which prey push"
    )


class ParticleWorld(ZooTask, NamedTask):
    idle_action = 0

    def __init__(self, name: str, env_args: dict[str, Any]) -> None:
        self.chase = Chase.checked(env_args, "env_args")
        super().__init__(name, "emix_cli.envs.zoo.particle_world:parallel_env", self.chase.model_dump())

    @property
    def checked_arguments(self) -> Chase:
        return self.chase

    def shapes(self) -> Shapes:
        """Each body sees its own velocity and place, every other's place, and the other prey's velocities."""
        chase = self.chase
        bodies = chase.predators + chase.prey
        obs_size = 4 + 2 * (chase.obstacles + bodies - 1 + chase.prey)
        return Shapes(chase.predators, 5, obs_size, bodies * obs_size - 2 * chase.prey, chase.limit)

    def sides(self) -> tuple[dict[str, int], dict[str, int]]:
        return {"predator": self.chase.predators}, {"prey": self.chase.prey}
