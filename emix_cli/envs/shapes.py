"""A task's sizes."""

from dataclasses import dataclass, field
from typing import NamedTuple

from emix_cli.base.errors import UsageError
from emix_cli.envs.layout import Layout


class InputColumns(NamedTuple):
    """Where each part of an agent's input lies. Whatever builds or reads an input asks this."""

    obs: slice
    last_action: slice
    id: slice

    @classmethod
    def of(cls, obs_size: int, n_actions: int, n_agents: int) -> "InputColumns":
        first_id = obs_size + n_actions
        return cls(slice(0, obs_size), slice(obs_size, first_id), slice(first_id, first_id + n_agents))

    @property
    def size(self) -> int:
        return int(self.id.stop)


@dataclass(frozen=True)
class Shapes:
    """All that a learner knows about a task."""

    n_agents: int
    n_actions: int
    obs_size: int
    state_size: int
    episode_limit: int
    # Only a battle has one. It follows from the task, so it is neither stored nor compared.
    layout: Layout | None = field(default=None, compare=False, repr=False)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in vars(self).items() if name != "layout"}

    @property
    def columns(self) -> InputColumns:
        return InputColumns.of(self.obs_size, self.n_actions, self.n_agents)

    @property
    def input_size(self) -> int:
        """An agent's input is its observation, its last action and its id."""
        return self.columns.size

    def has_the_team_of(self, other: "Shapes") -> bool:
        """Whether the agents, their observations and their actions are equally many."""
        return self.columns == other.columns

    @property
    def battle(self) -> Layout:
        if self.layout is None:
            raise UsageError(
                "an agent that reads allies and enemies needs a battle, with SMAC's default observations; "
                "--agent gru reads any"
            )
        return self.layout

    @property
    def own_size(self) -> int:
        """The features that an agent sees of itself. Outside a battle, that is its whole observation."""
        return sum(self.layout.observation[name].size for name in ("moves", "own")) if self.layout else self.obs_size

    @property
    def ally_size(self) -> int:
        return len(self.battle.observation["allies"].columns)

    @property
    def enemy_size(self) -> int:
        return len(self.battle.observation["enemies"].columns)
