"""A run's earlier policies, as its opponents."""

import copy

import numpy as np
from torch import Tensor

from emix_cli.envs.base import BatchedEnv
from emix_cli.evaluation.opponents import seat
from emix_cli.networks.agent import Agent
from emix_cli.play.policy import Policy

MOST_KEPT = 20
# The rest of the rounds meet any kept policy, so that the run doesn't forget how to beat the earlier ones.
CHANCE_OF_THE_LATEST = 0.5


class PastPolicies:
    """One is kept at each evaluation, and one is drawn for each round."""

    def __init__(self, env: BatchedEnv, agent: Agent, sampled: bool) -> None:
        self._learning, self._playing = agent, copy.deepcopy(agent).cpu().requires_grad_(False).eval()
        seat(env, Policy(self._playing, sampled))
        self.forget_the_past()

    def forget_the_past(self) -> None:
        self.weights: list[dict[str, Tensor]] = []
        self.keep_the_present()

    def keep_the_present(self) -> None:
        present = {name: weight.to("cpu", copy=True) for name, weight in self._learning.state_dict().items()}
        self.weights = [*self.weights, present][-MOST_KEPT:]

    def draw(self, random: np.random.Generator) -> None:
        place = -1 if random.random() < CHANCE_OF_THE_LATEST else int(random.integers(len(self.weights)))
        self._playing.load_state_dict(self.weights[place])
