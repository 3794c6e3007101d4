"""A task's sizes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shapes:
    """All that a learner knows about a task."""

    n_agents: int
    n_actions: int
    obs_size: int
    state_size: int
    episode_limit: int

    @property
    def input_size(self) -> int:
        """An agent's observation, its previous action and its id."""
        return self.obs_size + self.n_actions + self.n_agents

    @property
    def previous_action_columns(self) -> slice:
        """Within an agent's input."""
        return slice(self.obs_size, self.obs_size + self.n_actions)
