"""A task's sizes."""

from dataclasses import dataclass, field

from emix_cli.envs.layout import Layout


@dataclass(frozen=True)
class Shapes:
    """All that a learner knows about a task."""

    n_agents: int
    n_actions: int
    obs_size: int
    state_size: int
    episode_limit: int
    # Of a battle. It follows from the task, so it is neither stored nor compared.
    layout: Layout | None = field(default=None, compare=False, repr=False)

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, size in vars(self).items() if name != "layout"}

    @property
    def input_size(self) -> int:
        """An agent's observation, its previous action and its id."""
        return self.obs_size + self.n_actions + self.n_agents

    @property
    def previous_action_columns(self) -> slice:
        """Within an agent's input."""
        return slice(self.obs_size, self.obs_size + self.n_actions)
