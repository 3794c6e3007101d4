import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.experience.batch import Batch
from emix_cli.play.policy import Policy
from emix_cli.play.rounds import Rounds
from emix_cli.training.trainer import Trainer
from tests.support import CPU, TINY, learner_of, random_episode, spec_of, unsettle

SCRIPTED = {"teammates": "focus", "seats": 2}


@pytest.mark.parametrize(
    "task",
    [
        {"map": "MMM"} | SCRIPTED,
        {"map": "3m+8m"},
        {"map": "3m", "opponent": "self"},
        {"map": "2s3z", "env_args": {"reward_sparse": True}},
    ],
)
def test_a_battles_shares_sum_to_the_teams_reward(task):
    spec = spec_of(**TINY, **task, algo="iql", own_rewards=True)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    batch = Batch([episode for episode, _ in trainer._kept_of(trainer.play())], True, CPU)
    torch.testing.assert_close(batch.rewards.sum(1), batch.reward)
    assert batch.reward.any()


def test_damage_is_what_the_units_lose_and_pays_whoever_dealt_it(tiny_run):
    played = emix_cli.evaluate(tiny_run.path, 6, trace=True, **SCRIPTED)
    agents, enemies = played.trace, played.enemy_trace
    for number, outcome in enumerate(played.episodes):
        ours, theirs = agents["episode"] == number, enemies["episode"] == number
        for agent in range(3):
            own = ours & (agents["agent"] == agent)
            np.testing.assert_allclose(
                -45 * np.diff(agents["health"][own]), agents["damage_taken"][own][:-1], atol=1e-3
            )
        # A marine has 45 health, a kill pays 10 more and a win 200, and all of that is scaled to 20.
        paid = agents["damage_dealt"][ours].sum() + 10 * enemies["died"][theirs].sum() + 200 * outcome.won
        assert paid * 20 / 365 == pytest.approx(outcome.total_reward, rel=1e-4) and paid
    is_last = np.array([played.episodes[n].length - 1 for n in agents["episode"]]) == agents["step"]
    assert ((agents["own_reward"] > 1e-5) == (agents["damage_dealt"] > 0))[~is_last].all()


def test_only_a_medivac_heals():
    spec = spec_of(**TINY, map="MMM", teammates="focus", seats=9)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    policy = Policy(trainer.learner.agent, company=trainer.evaluator.company)
    played = Rounds(trainer.env, True, accounts=["healed"]).play(policy, range(4))
    assert np.count_nonzero(sum(each.episode.accounts["healed"].sum(0) for each in played)) == 1


def test_an_outside_environment_gives_its_own():
    spec = spec_of(
        **TINY,
        map=None,
        env="tests.envs.zoo.test_gymnasium:Duel",
        env_args={"reward": [1, 2]},
        algo="ippo",
        own_rewards=True,
    )
    env = spec.task.open(4)
    try:
        trainer = Trainer(spec, env, CPU)
        assert Batch([trainer.play()()[0].episode], True, CPU).rewards.tolist() == [[1, 2]]
    finally:
        env.close()


@pytest.mark.parametrize("algo", ["iql", "ippo"])
def test_each_agent_learns_from_its_own(algo):
    episode = random_episode(np.random.default_rng(0), steps=5)._replace(terminal=True)
    own = np.random.default_rng(1).random((5, 3), np.float32)
    batch = Batch([episode._replace(accounts={"own_reward": own})], True, CPU)
    learner = unsettle(learner_of(algo, own_rewards=True, td_lambda=1, discount=0.5))
    returns = torch.tensor(
        np.array([0.5 ** np.arange(5 - step) @ own[step:] for step in range(5)]), dtype=torch.float32
    )
    if algo == "ippo":
        torch.testing.assert_close(learner.returns(batch), returns)
    else:
        errors = returns - emix_cli.of_actions(learner.agent.unroll(batch).now, batch.actions)
        torch.testing.assert_close(learner.loss(batch), errors.square()[batch.alive].mean())


def test_a_run_that_does_not_read_them_keeps_none_and_one_that_cannot_is_refused(refused):
    spec = spec_of(**TINY, algo="iql")
    trainer = Trainer(spec, spec.task.open(4), CPU)
    assert trainer.why_in_python is None
    with pytest.raises(emix_cli.EmixError, match="reads_rewards = True"):
        _ = Batch([trainer.play()()[0].episode], True, CPU).rewards
    assert "has only the team's" in refused(
        "train", "--map", "predator_prey", "--algo", "iql", "--set", "own_rewards=true"
    )


def test_a_method_that_reads_them_resumes_and_can_be_captured():
    emix_cli.check_method("iql", own_rewards=True, standardise_rewards=True, steps=500, hidden_size=16)
