"""Methods learn small games whose answers are known."""

import numpy as np
import pytest

from emix_cli.envs.base import Timestep
from emix_cli.envs.shapes import Shapes
from emix_cli.learner.registry import load_method
from emix_cli.training.trainer import Trainer
from tests.support import CPU, PLAYING_METHODS, spec_of


class TwoStepGame:
    """From the QMIX paper. The first agent picks a game: one pays 7 whatever happens, the other 8 for cooperation."""

    shapes = Shapes(n_agents=2, n_actions=2, obs_size=3, state_size=3, episode_limit=2)
    size = 8

    def reset(self, seeds):
        self.now, self.steps = Timestep.empty(self.size, self.shapes), 0
        self.now.avail[:] = self.now.alive[:] = True
        self.start(np.random.default_rng(list(seeds)))
        return self.now

    def start(self, random):
        self.now.state[:] = self.now.obs[:] = [1, 0, 0]

    def step(self, actions):
        self.steps += 1
        if self.steps == 1:
            self.now.state[:] = np.eye(3)[1 + actions[:, 0]]
            self.now.obs[:] = self.now.state[:, None]
        else:
            self.now.reward[:] = np.where(self.now.state[:, 1], 7, np.array([0, 1, 8])[actions.sum(1)])
            self.now.terminated[:] = True
        return self.now


class RememberTheCue(TwoStepGame):
    """Each agent sees a cue of its own, then nothing. The team scores 1 if both then name their cues."""

    def start(self, random):
        self.cues = random.integers(2, size=(self.size, 2))
        self.now.obs[:], self.now.state[:, :2] = np.eye(3)[self.cues], self.cues

    def step(self, actions):
        self.steps += 1
        self.now.obs[:], self.now.state[:, 2] = 0, 1
        self.now.reward[:] = (actions == self.cues).all(1) * (self.steps == 2)
        self.now.terminated[:] = self.steps == 2
        return self.now


def final_return(env, algo, steps, seed=0, **settings):
    spec = spec_of(algo=algo, steps=steps, seed=seed, envs=env.size, test_episodes=32, **settings)
    trainer = Trainer(spec, env, CPU)
    while trainer.step < steps:
        trainer.play_and_learn()
    return trainer.test().mean_return


# As in its paper, MAT's agent has no memory.
@pytest.mark.parametrize("algo", [algo for algo in PLAYING_METHODS if algo != "mat"])
def test_every_method_solves_a_cooperative_game_that_needs_memory(algo):
    exploration = {"epsilon_steps": 1200} if "epsilon_steps" in load_method(algo).Settings.model_fields else {}
    # COMA needs an update for each round in so few steps, and CQL's penalty must be small beside a reward of 1.
    fitted = {"coma": {"batch_episodes": 8}, "cql": {"conservative_weight": 0.1}}.get(algo, {})
    assert final_return(RememberTheCue(), algo, 2400, **exploration, **fitted) == 1


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("algo", "expected"), [("qmix", 8), ("emix", 8), ("qplex", 8), ("vdn", 7)])
def test_the_two_step_game_under_full_exploration(algo, expected, seed):
    assert final_return(TwoStepGame(), algo, 4000, seed, epsilon_end=1, td_lambda=0) == expected


def test_the_default_method_learns_to_win_a_battle():
    spec = spec_of(steps=100_000, epsilon_steps=20_000, test_episodes=128)
    trainer = Trainer(spec, spec.task.open(spec.envs), CPU)
    assert trainer.test().win_rate < 0.1
    while trainer.step < spec.learner.steps:
        trainer.play_and_learn()
    assert trainer.test().win_rate > 0.7
