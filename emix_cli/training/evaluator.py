"""The part of a stage that scores an agent."""

from dataclasses import replace
from typing import NamedTuple

from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.evaluation.company import rehearsed
from emix_cli.evaluation.scores import Evaluation, evaluate_policy
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.networks.agent import Agent
from emix_cli.play.company import Company
from emix_cli.play.policy import Policy
from emix_cli.spec.run_spec import RunSpec


class Evaluator(NamedTuple):
    spec: RunSpec
    env: BatchedEnv
    company: Company | None = None

    def score(self, agent: Agent, number: int) -> Evaluation:
        """Each `number` has episodes of its own, which no training episode shares."""
        spec, size = self.spec, self.spec.test_episodes
        seeds = episode_seeds(spec.seed, Purpose.TEST, number * size, size)
        with doing("Evaluating", episodes=size):
            policy = rehearsed(Policy(agent, spec.learner.sampled_evaluation, self.company), self.env)
            task = spec.task
            return replace(evaluate_policy(self.env, policy, seeds, task.has_wins), maps=task.maps_of(seeds))
