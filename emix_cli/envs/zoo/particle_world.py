"""The paper's particle world: mpe2's simple_tag, with predators for agents and scripted prey."""

from typing import Any

import numpy as np
from pettingzoo.utils import BaseParallelWrapper

from emix_cli.base.errors import UsageError

# mpe2's discrete actions: stay, west, east, south, north.
PUSHES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])
STRIDE = 0.15
COASTING = 0.2
# mpe2 shows the square from -1 to 1 and has no walls, so prey treat its edge as a danger.
EDGE, EDGE_WEIGHT = 0.9, 100

ByAgent = dict[str, Any]


def flee(position: Any, velocity: Any, predators: Any) -> int:
    """The push that leads furthest from the predators, nearest ones first, without leaving the arena."""
    ahead = position + COASTING * velocity + STRIDE * PUSHES
    danger = (1 / (np.linalg.norm(ahead[:, None] - predators, axis=2) + 0.01)).sum(1)
    return int((danger + EDGE_WEIGHT * np.maximum(np.abs(ahead) - EDGE, 0).sum(1)).argmin())


class ScriptedPrey(BaseParallelWrapper):  # type: ignore[misc]
    def __init__(self, env: Any, effort: float) -> None:
        """Prey push on a share `effort` of the steps, evenly spaced, and coast on the rest."""
        super().__init__(env)
        self.effort = effort
        self.possible_agents = [agent for agent in env.possible_agents if agent.startswith("adversary")]

    @property
    def agents(self) -> list[str]:
        return [agent for agent in self.env.agents if agent in self.possible_agents]

    def _of_predators(self, results: tuple[ByAgent, ...]) -> tuple[ByAgent, ...]:
        return tuple({agent: result[agent] for agent in self.possible_agents} for result in results)

    def reset(self, seed: int | None = None, options: ByAgent | None = None) -> tuple[ByAgent, ...]:
        return self._of_predators(self.env.reset(seed=seed, options=options))

    def step(self, actions: ByAgent) -> tuple[ByAgent, ...]:
        bodies = self.unwrapped.world.agents
        predators = np.array([body.state.p_pos for body in bodies if body.adversary])
        prey = {body.name: flee(body.state.p_pos, body.state.p_vel, predators) for body in bodies if not body.adversary}
        steps = self.unwrapped.steps
        pushes = int((steps + 1) * self.effort) > int(steps * self.effort)
        return self._of_predators(self.env.step(actions | (prey if pushes else dict.fromkeys(prey, 0))))


def parallel_env(
    prey: int, predators: int, obstacles: int, limit: int, prey_effort: float, render_mode: str | None = None
) -> ScriptedPrey:
    try:
        from mpe2.simple_tag import simple_tag
    except ModuleNotFoundError:
        raise UsageError("particle_world needs the mpe extra: pip install mpe2") from None
    return ScriptedPrey(
        simple_tag.parallel_env(
            num_good=prey, num_adversaries=predators, num_obstacles=obstacles, max_cycles=limit, render_mode=render_mode
        ),
        prey_effort,
    )
