"""The base class that PyMARL and its forks give their own environments."""

from typing import Any


def _left_to_subclasses(*_: Any, **__: Any) -> Any:
    raise NotImplementedError


class MultiAgentEnv:
    n_agents: int
    episode_limit: int

    reset: Any = _left_to_subclasses
    step = render = close = seed = save_replay = reset
    get_obs = get_obs_agent = get_state = get_avail_actions = get_avail_agent_actions = reset
    get_obs_size = get_state_size = get_total_actions = reset

    def get_env_info(self) -> dict[str, Any]:
        return {
            "state_shape": self.get_state_size(),
            "obs_shape": self.get_obs_size(),
            "n_actions": self.get_total_actions(),
            "n_agents": self.n_agents,
            "episode_limit": self.episode_limit,
        }
