import math
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.experience.batch import Batch
from emix_cli.methods.mastery import Mastery
from emix_cli.storage.checkpoint import load_checkpoint
from tests.support import CPU, EXAMPLES, SHAPES, learner_of, random_episodes, spec_of, train, unsettle
from tests.traces import forecast_correlation


def reward_of(learner, episodes):
    """What its temporal-difference loss is given."""
    given = []
    learner.td_loss = lambda batch, reward: given.append(reward) or torch.zeros(())
    getattr(learner, "price_share", torch.ones(())).fill_(1)
    learner.loss(batch := Batch(episodes, True, CPU))
    return batch, given[0]


def test_the_cost_is_beta_of_the_usual_reward_shared_out_by_pooled_surprise():
    learner = unsettle(learner_of("emix-grounded", beta=0.4, temperature=2))
    batch, reward = reward_of(learner, random_episodes())
    errors = torch.zeros(batch.alive.shape)
    with torch.no_grad():
        for step, agent in batch.alive.nonzero().tolist():
            obs, action = batch.obs[step, agent], torch.eye(SHAPES.n_actions)[batch.actions[step, agent]]
            predicted = obs + learner.predictor.change(learner.predictor.hidden(torch.cat([obs, action])).relu())
            errors[step, agent] = (predicted - batch.next_obs[step, agent]).square().sum()
    assert (batch.alive & ~batch.next_alive).any()
    energy = 2 * (errors / errors[batch.alive].mean() / 2).exp().mean(1).log()
    torch.testing.assert_close(reward, batch.reward - 0.4 * batch.reward.abs().mean() * energy / energy.mean())


def test_pooling_lies_between_the_mean_and_the_largest_and_is_zero_for_no_surprise():
    surprise = torch.tensor([[0.0, 0, 0], [0, 3, 6]])
    cold, hot = (learner_of("emix-grounded", temperature=t).pool(surprise).tolist() for t in (0.01, 1000))
    assert cold == pytest.approx([0, 6 - 0.01 * math.log(3)], abs=1e-5) and hot == pytest.approx([0, 3], abs=0.01)


def test_a_team_that_earns_nothing_has_nothing_to_gain_by_hiding():
    episodes = [episode._replace(reward=np.zeros_like(episode.reward)) for episode in random_episodes()]
    assert reward_of(learner_of("emix-grounded"), episodes)[1].abs().max() < 1e-6


def test_the_units_of_observations_and_rewards_do_not_change_the_price():
    episodes = random_episodes()
    scaled = [episode._replace(obs=50 * episode.obs, reward=7 * episode.reward) for episode in episodes]
    plain, other = (reward_of(learner_of("emix-grounded"), each)[1] for each in (episodes, scaled))
    torch.testing.assert_close(7 * plain, other, rtol=1e-4, atol=1e-4)


def test_with_no_price_it_learns_as_qmix_does():
    ours, qmix = learner_of("emix-grounded", beta=0, grad_clip=1e9), learner_of("qmix", grad_clip=1e9)
    for seed in range(3):
        for learner in ours, qmix:
            learner.learn(Batch(random_episodes(seed=seed), True, CPU), 0)
    torch.testing.assert_close({name: ours.state_dict()[name] for name in qmix.state_dict()}, dict(qmix.state_dict()))


def test_its_values_come_to_foretell_who_will_be_surprised():
    run = train(spec_of(map="so_many_baneling", algo="emix-grounded", steps=80_000, test_every=80_000), Path("run"))
    assert forecast_correlation(emix_cli.evaluate(run.path, 32, trace=True).trace) > 0.5


def test_the_plain_alternative_charges_for_each_death(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    episodes = random_episodes()
    batch, reward = reward_of(learner_of("death_price:DeathPriceQmix", death_price=2), episodes)
    deaths = sum((episode.lifetimes <= episode.steps).sum() for episode in episodes)
    assert (batch.reward - reward).sum() == pytest.approx(2 * deaths) and deaths


def shares_over(returns, wins=None):
    mastery, count = Mastery(), len(returns)
    for number, total in enumerate(returns):
        mastery.add(total, None if wins is None else wins(number), 1 / count, number / count)
        yield mastery.share


def test_a_team_pays_in_full_only_if_it_has_won_from_the_start_and_kept_on_course():
    early = list(shares_over([0] * 5000, lambda number: number % 10 <= number // 350))
    stalled = list(shares_over([0] * 5000, lambda number: number % 5 == 0))
    late = list(shares_over([0] * 5000, lambda number: number > 2500))
    assert set(early[100:]) == {1}
    assert stalled[1000] == 1 and max(stalled[2000:]) < 0.25
    assert max(late[:2500]) == 0 and late[3000] == pytest.approx(1 - 1 / math.e, abs=0.01) and late[-1] > 0.99


@pytest.mark.parametrize("offset", [0, -500])
def test_without_wins_a_team_pays_once_its_return_has_stopped_rising_and_while_it_holds(offset):
    returns = offset + np.concatenate([np.linspace(0, 40, 2000), np.full(2500, 40), np.full(500, 20)])
    shares = np.array(list(shares_over(returns)))
    assert shares[:2000].max() < 0.8 and shares[4400] > 0.99 and shares[-1] < 0.6


def test_a_team_that_has_never_won_learns_exactly_as_qmix_does():
    spec = {"map": "3s_vs_4z", "steps": 3000, "test_every": 3000, "test_episodes": 1, "grad_clip": 0.1}
    ours, qmix = (
        load_checkpoint(train(spec_of(algo=algo, **spec), Path(algo)).path) for algo in ("emix-grounded", "qmix")
    )
    torch.testing.assert_close(ours.agent_weights, qmix.agent_weights, rtol=0, atol=0)
