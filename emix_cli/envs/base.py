"""The interface between environments and everything above them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.scenes import Scene
from emix_cli.envs.shapes import Shapes

# Figures [env, agent] of the latest step, by name. `own_reward` is always among them.
Accounts = dict[str, NDArray[np.float32]]


class Timestep(NamedTuple):
    """The latest moment of each environment in a batch. The next call overwrites these arrays."""

    obs: NDArray[np.float32]  # [env, agent, feature]; zeros for an agent that is not alive
    state: NDArray[np.float32]  # [env, feature]
    avail: NDArray[np.bool_]  # [env, agent, action]; never empty
    alive: NDArray[np.bool_]  # [env, agent]; once false it stays so, and only action 0 is available
    reward: NDArray[np.float64]  # [env]
    terminated: NDArray[np.bool_]  # [env]; the task itself has ended
    truncated: NDArray[np.bool_]  # [env]; it was cut short by the time limit
    won: NDArray[np.bool_]  # [env]
    lost: NDArray[np.bool_]  # [env]; the environment broke down, and the episode is void

    @classmethod
    def empty(cls, size: int, shapes: Shapes) -> "Timestep":
        return cls(
            obs=np.zeros((size, shapes.n_agents, shapes.obs_size), np.float32),
            state=np.zeros((size, shapes.state_size), np.float32),
            avail=np.zeros((size, shapes.n_agents, shapes.n_actions), np.bool_),
            alive=np.zeros((size, shapes.n_agents), np.bool_),
            reward=np.zeros(size, np.float64),
            terminated=np.zeros(size, np.bool_),
            truncated=np.zeros(size, np.bool_),
            won=np.zeros(size, np.bool_),
            lost=np.zeros(size, np.bool_),
        )

    @property
    def over(self) -> NDArray[np.bool_]:
        return self.terminated | self.truncated | self.lost

    def begin(self, count: int) -> None:
        """Clear the way for `count` episodes. The places after them are idle, and so over."""
        if count > len(self.reward):
            raise ValueError(f"{count} seeds are too many for {len(self.reward)} environments")
        for outcome in self.reward, self.terminated, self.truncated, self.won, self.lost:
            outcome.fill(0)
        for seen in self.obs, self.state, self.avail, self.alive:
            seen[count:] = 0
        self.terminated[count:] = self.avail[count:, :, 0] = True


class BatchedEnv(Protocol):
    """Up to `size` episodes played side by side. One that has ended waits for the next reset, with rewards of 0."""

    shapes: Shapes
    size: int

    @property
    def version(self) -> str:
        """Of whatever decides the rules: the simulator, the game or a package."""

    def reset(self, seeds: Sequence[int]) -> Timestep:
        """Start one episode per seed, in the first `len(seeds)` places."""

    def step(self, actions: NDArray[np.int64]) -> Timestep:
        """Apply `actions[env, agent]` to the episodes that are still running."""

    def scenes(self, env: int) -> Sequence[Scene]:
        """What happened since the previous step, for drawing. The environment must have been opened `filmed`."""

    def close(self) -> None: ...
