"""The baselines' own terms, worked by hand."""

from math import log, pi
from statistics import median

import pytest
import torch
from torch import nn

import emix_cli
from emix_cli import Optimiser
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.experience.batch import Batch
from emix_cli.learner.declarations import own_defaults
from emix_cli.methods.coma import action_probabilities, counterfactual_advantage
from emix_cli.methods.ppo import clipped_huber
from emix_cli.networks.density import StateDensity
from tests.methods.hand_case import SHAPES, Table, TableAgent, hand_batch, hand_learner
from tests.support import CPU, RandomActor, collect, learner_of, random_episodes, spec_of


def test_twinqmix_averages_over_agents_and_targets_the_smaller_twin():
    learner = hand_learner("twinqmix", beta=0.5)
    learner.surprise_mixers = nn.ModuleList([Table([[1, 3], [0, 2]]), Table([[4, 4], [5, 1]])])
    learner.target_surprise_mixers = nn.ModuleList([Table([[7, 9], [0, 0]]), Table([[2, 8], [0, 0]])])
    # Without surprise the errors are 0 and -2. F' is min(8, 5); the twins' F are (2, 1) and (4, 3).
    errors = [0.5 * (5 - 2), -2 - 0.5 * 1, 0.5 * (5 - 4), -2 - 0.5 * 3]
    loss = learner.loss(hand_batch())
    assert loss.item() == pytest.approx(sum(error**2 for error in errors) / 4)
    loss.backward()
    assert [mixer.values.grad[0, 0].item() for mixer in learner.surprise_mixers] == [-1.5 / 8, -0.5 / 8]


def test_twinqmixs_twins_start_apart():
    first, second = learner_of("twinqmix").surprise_mixers
    assert not torch.equal(first.head[0].weight, second.head[0].weight)


def test_smirl_rewards_the_log_density_of_the_next_state():
    mean, variance = 4 / 3, 14 / 9
    bonus = [0.5 * -0.5 * ((state - mean) ** 2 / variance + log(2 * pi * variance)) for state in (1, 3)]
    loss = hand_learner("smirl-qmix", alpha=0.5).loss(hand_batch())
    assert loss.item() == pytest.approx(((0 + bonus[0]) ** 2 + (-2 + bonus[1]) ** 2) / 2)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_smirls_term_is_about_a_tenth_of_the_reward_when_learning_starts(preset):
    """A larger one pays the team to flee until the time limit, so it never learns to fight."""
    shares = []
    for map_name in "2s_vs_1sc", "3s_vs_4z", "8m_vs_9m", "10m_vs_11m", "so_many_baneling", "5m_vs_6m":
        settings = spec_of(map=map_name, algo="smirl-qmix", preset=preset).learner
        played = collect(BattleEnv(smac_map(map_name), 32), RandomActor(), range(32), True)
        batch = Batch([episode for episode, _ in played], False, CPU)
        density = StateDensity(batch.state.shape[1], settings.density_floor, settings.density_memory)
        density.fit(batch.visited_states, batch.visited)
        shares.append(float(settings.alpha * density(batch.visited_states).abs().mean() / batch.reward.abs().mean()))
    assert 0.05 < median(shares) < 0.2


def test_the_density_pools_batches_floors_its_deviations_and_averages_over_features():
    density = StateDensity(2, floor=0.5, memory=10)
    density.fit(torch.tensor([[0.0, 7], [2, 7]]), torch.tensor([True, True]))
    density.fit(torch.tensor([[4.0, 7], [6, 7], [9, 9]]), torch.tensor([True, True, False]))
    assert (density.mean.tolist(), density.variance.tolist()) == ([3, 7], [5, 0])
    expected = -0.25 * (log(2 * pi * 5) + 1 / 0.25 + log(2 * pi * 0.25))
    assert density(torch.tensor([3.0, 8])).item() == pytest.approx(expected)


def test_comas_advantage_counts_available_actions_only():
    logits, avail = torch.tensor([log(3), 50, 0]), torch.tensor([True, False, True])
    probabilities = action_probabilities(logits, avail, epsilon=0.2)
    assert probabilities.tolist() == pytest.approx([0.8 * 0.75 + 0.1, 0, 0.8 * 0.25 + 0.1])
    advantage = counterfactual_advantage(torch.tensor([2.0, 999, 12]), probabilities, torch.tensor([0.0, 0, 1]))
    assert advantage.item() == pytest.approx(12 - (0.7 * 2 + 0.3 * 12))


class ValuesByState(nn.Module):
    """Every agent's actions are worth the state, and the state plus one."""

    def __init__(self):
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(()))

    def forward(self, state, obs, actions, previous):
        return (state.unsqueeze(1) + torch.tensor([0.0, 1]) + 0 * self.unused).expand(-1, 2, -1)


@pytest.mark.parametrize("critic_steps", [None, 1, 5])
def test_comas_losses_by_hand(critic_steps):
    learner = learner_of("coma", SHAPES, discount=0.5, td_lambda=0.5, critic_steps=critic_steps)
    learner.agent, learner.critic, learner.target_critic = TableAgent([[0, 0]] * 6), ValuesByState(), ValuesByState()
    learner.critic_optimiser = Optimiser(learner.critic.parameters(), learner.settings, 1e-3)
    learner.optimiser = Optimiser(learner.agent.parameters(), learner.settings, 1e-3)
    figures = learner.learn(hand_batch(), 0)
    # Taken values are (0, 1), then (2, 2). Targets are 1 + 0.5 x 2 = 2, then 2. Advantages are -1/2, 1/2, 1/2, 1/2.
    assert figures["loss"].item() == pytest.approx((4 + 1 + 0 + 0) / 4)
    assert figures["actor_loss"].item() == pytest.approx(-log(0.5) / 4)
    assert figures["entropy"].item() == pytest.approx(log(2))


def test_the_factored_critic_equals_one_that_reads_each_agents_whole_input():
    critic = learner_of("coma", preset="paper").critic
    torch.manual_seed(0)
    state, obs = torch.randn(4, 7), torch.randn(4, 3, 6)
    actions, previous = torch.eye(5)[torch.randint(5, (2, 4, 3))]
    for agent in range(3):
        others = actions * (torch.arange(3) != agent).view(3, 1)
        whole = torch.cat([state, others.flatten(1), previous.flatten(1), obs[:, agent], torch.eye(3)[[agent] * 4]], 1)
        torch.testing.assert_close(critic(state, obs, actions, previous)[:, agent], critic.rest(critic.first(whole)))


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        *(("coma", {"epsilon_start": 0, "epsilon_end": 0, "mask_before_softmax": first}) for first in (True, False)),
        ("mappo", {}),
    ],
)
def test_a_policy_stays_finite_with_dead_agents_huge_logits_and_no_epsilon(algo, settings):
    learner = learner_of(algo, **settings)
    with torch.no_grad():
        learner.agent.fc2.weight *= 1e6
    figures = learner.learn(Batch(random_episodes(), False, CPU), 0)
    assert all(tensor.isfinite().all() for tensor in [*figures.values(), *learner.parameters()])


def test_rewards_are_standardised_by_all_that_have_been_learned_from():
    learner, seen = learner_of("vdn", standardise_rewards=True), []
    for seed in range(3):
        batch = Batch(random_episodes(seed=seed), True, CPU)
        seen.append(batch.reward.clone())
        learner.learn(batch, 0)
    everything = torch.cat(seen)
    torch.testing.assert_close(batch.reward, (seen[-1] - everything.mean()) / everything.std(correction=0))


def test_ppos_returns_less_its_values_are_gae_on_the_rewards_scale():
    learner = learner_of("mappo", SHAPES, discount=0.5, td_lambda=0.5)
    learner.critic = Table([[1, 1], [4, 4]])
    learner.value_moments.fit(torch.tensor([0.0, 4]))
    # The next values are 4 and 10. With a first value of 3, the TD errors are 0 and 3.
    assert learner.returns(hand_batch(terminal=False)).tolist() == [[3 + 0 + 0.25 * 3] * 2, [4 + 3] * 2]


def test_ppos_advantages_are_standardised_over_the_living():
    advantage = learner_of("mappo").advantage(torch.tensor([1.0, 5, 99]), torch.zeros(3), torch.tensor([1, 1, 0]) > 0)
    assert advantage[:2].tolist() == pytest.approx([-1, 1], abs=1e-4)


def test_ppos_value_loss_is_the_larger_of_the_plain_and_the_clipped():
    value, old, target = torch.tensor([[1.0, 1, 0], [0, 0, 0], [1, -1, 30]])
    assert clipped_huber(value, old, target, 0.2).tolist() == pytest.approx([0.5 * 0.8**2, 2, 10 * (30 - 5)])


@pytest.mark.parametrize(("algo", "sees_state"), [("mappo", True), ("ippo", False)])
def test_only_a_living_agents_critic_sees_the_state_and_only_in_mappo(algo, sees_state):
    learner, batch = learner_of(algo), Batch(random_episodes(), True, CPU)
    values = [learner.critic(batch.state + shift, batch.obs, learner.counted(batch.alive)) for shift in (0, 1)]
    assert torch.equal(values[0] != values[1], batch.alive & sees_state)


@pytest.mark.parametrize(("step", "times"), [(0, 1), (50_000, 15.5), (200_000, 30)])
def test_comas_id_weights_alone_take_larger_steps_as_exploring_ends(step, times):
    moves = []
    for factor in 1, 30:
        learner = learner_of("coma", id_rate_factor=factor)
        before = learner.agent.fc1.weight.detach().clone()
        torch.manual_seed(0)
        learner.learn(Batch(random_episodes(), True, CPU), step)
        moves.append((learner.agent.fc1.weight.detach() - before).tensor_split([-learner.shapes.n_agents], 1))
    (plain_rest, plain_ids), (rest, ids) = moves
    assert torch.equal(rest, plain_rest) and plain_ids.any()
    torch.testing.assert_close(ids, times * plain_ids)


def test_ppo_can_let_the_living_value_the_dead():
    [episode] = [each for each in random_episodes(20) if (each.lifetimes < each.steps).any()][:1]
    batch, learner = Batch([episode], True, CPU), learner_of("mappo", value_after_death="teammates", td_lambda=0)
    returns, alive = learner.returns(batch), batch.next_alive
    means = (returns * alive).sum(1, keepdim=True) / alive.sum(1, keepdim=True)
    torch.testing.assert_close(returns[~alive], means.expand_as(returns)[~alive])


def test_a_methods_defaults_may_depend_on_the_task_and_the_agent():
    class Patient(emix_cli.Ippo):
        defaults = {"fast": {"epochs": 7}}

    def epochs(**settings):
        return spec_of(**{"algo": "ippo", "map": "2s3z"} | settings).learner.epochs

    assert [epochs(), epochs(agent="gru"), epochs(map="zerg_5_vs_5"), epochs(preset="paper", agent="set")] == [
        3,
        20,
        20,
        15,
    ]
    assert own_defaults(Patient, "fast", ("2s3z", "set"))["epochs"] == 7
