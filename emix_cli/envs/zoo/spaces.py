"""One agent's Gymnasium spaces, as flat vectors and numbered actions."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from emix_cli.errors import EmixError, UsageError

MASK = "action_mask"
MAX_ACTIONS = 4096


class AgentSpaces:
    def __init__(self, agent: object, observation_space: Any, action_space: Any) -> None:
        self.agent, self.action_space = agent, action_space
        if isinstance(action_space, spaces.Discrete):
            self.n_actions = int(action_space.n)
        elif isinstance(action_space, spaces.MultiDiscrete):
            self.n_actions = math.prod(action_space.nvec.ravel().tolist())
        else:
            kind = "continuous" if isinstance(action_space, spaces.Box) else type(action_space).__name__
            raise UsageError(f"{agent} has {kind} actions, but these methods need Discrete or MultiDiscrete ones")
        if self.n_actions > MAX_ACTIONS:
            raise UsageError(f"{agent} has {self.n_actions:,} actions, over the limit of {MAX_ACTIONS:,}")
        if isinstance(observation_space, spaces.Dict):
            observation_space = spaces.Dict({key: part for key, part in observation_space.items() if key != MASK})
        if not observation_space.is_np_flattenable:
            raise UsageError(f"{agent}'s observations have no fixed size: {observation_space}")
        self.observation_space = observation_space
        self.obs_size = spaces.flatdim(observation_space)
        self._is_box = isinstance(observation_space, spaces.Box)
        self._first_action = int(action_space.start) if isinstance(action_space, spaces.Discrete) else None
        self.every_action = np.ones(self.n_actions, np.bool_)

    def flatten(self, observation: Any) -> NDArray[Any]:
        space = self.observation_space
        if isinstance(observation, dict) and not isinstance(space, spaces.Dict):
            # As in PettingZoo's tutorial, whose space leaves out the mask.
            observation = observation.get("observation", observation)
        try:
            if self._is_box:
                flat = np.asarray(observation, space.dtype).ravel()
            else:
                is_array = isinstance(space, spaces.MultiDiscrete)
                flat = np.asarray(spaces.flatten(space, np.asarray(observation) if is_array else observation))
        except (TypeError, ValueError, LookupError, AttributeError):
            shown = " ".join(str(observation).split())[:60]
            raise EmixError(f"{self.agent} observed {shown}, which doesn't fit its space, {space}") from None
        if flat.size != self.obs_size:
            raise EmixError(f"{self.agent} observed {flat.size} numbers, but its space has {self.obs_size}")
        return flat

    def mask(self, observation: Any, info: dict[str, Any]) -> NDArray[np.bool_]:
        mask = observation[MASK] if isinstance(observation, dict) and MASK in observation else info.get(MASK)
        if mask is None:
            return self.every_action
        if isinstance(mask, tuple) and isinstance(self.action_space, spaces.MultiDiscrete):
            mask = np.prod(np.meshgrid(*mask, indexing="ij"), 0)
        flat = np.asarray(mask, np.bool_).ravel()
        if flat.size != self.n_actions:
            raise EmixError(f"{self.agent}'s action mask has {flat.size} entries for {self.n_actions} actions")
        return flat

    def action(self, number: int) -> Any:
        if self._first_action is not None:
            return self._first_action + number
        space = self.action_space
        return (space.start + np.reshape(np.unravel_index(number, space.nvec.ravel()), space.shape)).astype(space.dtype)
