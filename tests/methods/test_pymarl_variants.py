"""The parts that only PyMARL's and EPyMARL's configs ask for."""

from types import SimpleNamespace

import pytest
import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.networks.mixers import ShallowMonotonicMixer
from tests.support import CPU, SHAPES, learner_of, random_episodes


def test_the_shallow_mixer_by_hand():
    mixer = ShallowMonotonicMixer(Shapes(2, 1, 1, 1, 1), 1).requires_grad_(False)
    mixer.read_state.weight.copy_(torch.tensor([[-1.0], [2], [-3], [4], [5]]))
    mixer.read_state.bias.zero_(), mixer.state_value.weight.fill_(0.5), mixer.state_value.bias.fill_(1)
    choices = SimpleNamespace(state=torch.tensor([[2.0]]), values=torch.tensor([[1.0, 10]]))
    assert mixer(choices).tolist() == [(1 * 2 + 10 * 4 + 8) * 6 + (10 * 0.5 + 1)]
    assert isinstance(learner_of("qmix", hypernet_layers=1).mixer, ShallowMonotonicMixer)


@pytest.mark.parametrize("algo", ["mappo", "ippo"])
def test_separate_critics_share_no_weights(algo):
    critic = learner_of(algo, share_critic=False).critic
    values = critic(torch.ones(4, SHAPES.state_size), torch.ones(4, 3, SHAPES.obs_size), torch.ones(4, 3, dtype=bool))
    values[:, 1].sum().backward()
    assert [bool(member.first.weight.grad.any()) for member in critic.members] == [False, True, False]


def test_the_target_critic_is_copied_whole_every_few_batches():
    learner, is_copy = learner_of("mappo", return_steps=2, critic_target_every=2, epochs=1, share_critic=False), []
    for step in range(4):
        learner.learn(Batch(random_episodes(2), False, CPU), step)
        is_copy.append(all(map(torch.equal, learner.critic.parameters(), learner.target_critic.parameters())))
    assert is_copy == [False, True, False, True]
