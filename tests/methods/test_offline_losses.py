"""The offline methods' losses, against their equations written out plainly."""

import itertools

import pytest
import torch

from emix_cli import Batch
from tests.support import CPU, learner_of, random_episodes, unsettle

BATCH = Batch(random_episodes(), True, CPU)


def test_bc_is_the_cross_entropy_of_the_living_agents_actions():
    learner = learner_of("bc")
    logits = learner.agent.unroll(BATCH).now.masked_fill(~BATCH.avail, -torch.inf)
    expected = torch.nn.functional.cross_entropy(logits[BATCH.alive], BATCH.actions[BATCH.alive])
    torch.testing.assert_close(learner.loss(BATCH), expected)


def test_cqls_penalty_is_the_log_sum_exp_over_every_joint_action():
    learner = unsettle(learner_of("cql", conservative_weight=0.3))
    values, penalties = learner.agent.unroll(BATCH).now, []
    for own, avail, actions in zip(values, BATCH.avail, BATCH.actions, strict=True):
        joint = [sum(parts) for parts in itertools.product(*(row[mask] for row, mask in zip(own, avail, strict=True)))]
        penalties.append(torch.stack(joint).logsumexp(0) - own[range(3), actions].sum())
    expected = learner.td_loss(BATCH, BATCH.reward) / 2 + 0.3 * torch.stack(penalties).mean()
    torch.testing.assert_close(learner.loss(BATCH), expected)


def test_icq_sums_its_weighted_errors_and_copies_the_better_actions():
    learner, batch = unsettle(learner_of("icq", value_temperature=0.5, policy_temperature=0.2)), BATCH
    times = torch.cat([torch.arange(episode.steps) for episode in random_episodes()])

    def weight(scores, step, counted):
        peers = (times == times[step]) & counted
        return scores[step].exp() / scores[peers].exp().mean() if counted[step] else 0

    value, weighted = learner.critic(batch.state, batch.obs, batch.actions, batch.alive)
    following = learner.target_critic(batch.next_state, batch.next_obs, batch.next_actions, batch.next_alive)[0]
    targets = torch.zeros(len(batch))
    for step in reversed(range(len(batch))):
        targets[step] = batch.reward[step] + 0.99 * weight(following / 0.5, step, ~batch.terminal) * following[step]
        targets[step] += 0 if batch.last[step] else 0.99 * 0.8 * (targets[step + 1] - following[step])
    log_policy, terms = learner.log_policy(batch), []
    taken = torch.nn.functional.one_hot(batch.actions, 5)
    advantage = ((taken - log_policy.exp()) * weighted).sum(2)
    for step, agent in batch.alive.nonzero():
        terms.append(
            weight(advantage[:, agent] / 0.2, step, batch.alive[:, agent]) * (log_policy * taken)[step, agent].sum()
        )
    expected = (targets - value).square().mean() - torch.stack(terms).mean()
    assert learner.loss(batch).item() == pytest.approx(expected.item(), rel=1e-4)
