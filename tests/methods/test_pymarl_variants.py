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


@pytest.mark.parametrize("reward_scale", [0.001, 10])
@pytest.mark.parametrize("return_steps", [5, None])
def test_advantages_in_the_critics_units_are_standardised_returns_less_its_output(reward_scale, return_steps):
    settings = {"advantage_units": "critic", "standardise_advantages": False, "epochs": 1, "discount": 0.001}
    learner, seen = learner_of("mappo", return_steps=return_steps, **settings), []
    batch = Batch(random_episodes(), True, CPU)
    batch.reward *= reward_scale
    returns, value = learner.returns(batch), learner.critic(batch.state, batch.obs, batch.alive).detach()
    learner.update_actor = lambda _, advantage, __: seen.append(advantage)
    learner.learn(batch, 0)
    # Without a target critic, the baseline is the value as it stood before the moments moved.
    centred = returns - (returns.mean() if return_steps else value)
    torch.testing.assert_close(
        seen[0], centred / returns.std(correction=0) - (value if return_steps else 0), rtol=1e-3, atol=1e-3
    )
