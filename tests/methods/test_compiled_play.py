"""Compiled episodes against those that are played through Python."""

import numba
import numpy as np
import pytest
import torch

from emix_cli import Coma, GruAgent, Vdn, log_policy, of_actions
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.experience.batch import Batch
from emix_cli.kernels import threads
from emix_cli.methods.coma import action_probabilities, epsilon_after_masking
from emix_cli.networks.choices import best_available
from emix_cli.play.choosing import Way, choose
from emix_cli.play.compiled import why_not_compiled
from emix_cli.play.episode_kernel import TALLY
from emix_cli.play.policy import Policy
from emix_cli.play.rounds import Rounds
from emix_cli.training.trainer import Trainer
from tests.support import CPU, EXAMPLES, collect, learner_of, play_round, spec_of, unsettle

SEEDS = range(5, 12)


class General(Policy):
    """Only `Policy` itself is compiled."""


class Scripted:
    def __init__(self, episodes):
        self.episodes = episodes

    def begin(self, n_envs, seeds):
        self.moment = -1

    def act(self, timestep, envs):
        self.moment += 1
        return np.stack([episode.actions[min(self.moment, episode.steps)] for episode in self.episodes]).astype(int)


def setting(task, env_args=None, **settings):
    env = spec_of(map=task, env_args=env_args or {}).task.open(len(SEEDS))
    return env, unsettle(learner_of("vdn", env.shapes, **settings)).agent


def compiled_round(env, agent, epsilon, limit_is_terminal=False):
    policy = Policy(agent)
    policy.for_compiled_code = lambda: (Way(epsilon), np.random.default_rng(0))
    rounds = Rounds(env, keeps_episodes=True, time_limit_is_terminal=limit_is_terminal)
    assert rounds.why_in_python(policy) is None
    return [(played.episode, played.outcome) for played in rounds.play(policy, SEEDS)]


def assert_same_rounds(ours, theirs):
    assert len(ours) == len(theirs) == len(SEEDS)
    for (episode, outcome), (true_episode, true_outcome) in zip(ours, theirs, strict=True):
        assert outcome == pytest.approx(true_outcome)
        for field, true_field in zip(episode[:7], true_episode[:7], strict=True):
            np.testing.assert_array_equal(field, true_field, strict=True)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("2s3z", {"agent": "gru"}),
        ("MMM", {"previous_action": False}),
        ("predator_prey", {"hidden_size": 32}),
        ("terran_5_vs_5", {"agent": "set"}),
        ("3m+8m", {"agent": "set"}),
        ("3m", {"env_args": {"obs_last_action": True, "obs_instead_of_state": True}}),
    ],
)
def test_greedy_episodes_and_their_surprise_are_the_collectors(task, settings):
    env, agent = setting(task, **settings)
    assert_same_rounds(compiled_round(env, agent, 0), collect(env, General(agent), SEEDS, False))
    ours, theirs = (evaluate_policy(env, kind(agent), range(9), True) for kind in (Policy, General))
    assert ours.observed_surprise == pytest.approx(theirs.observed_surprise, rel=1e-5)
    np.testing.assert_allclose(ours.episodes, theirs.episodes)


@pytest.mark.parametrize("task", ["3m", "predator_prey"])
def test_exploring_episodes_are_what_their_actions_lead_to(task):
    env, agent = setting(task)
    played = compiled_round(env, agent, 0.5, limit_is_terminal=True)
    assert_same_rounds(played, collect(env, Scripted([episode for episode, _ in played]), SEEDS, True))


def test_exploration_is_epsilon_greedy_over_the_available_actions():
    env, agent = setting("8m")
    episodes, greedy, chances, departures = [e for e, _ in compiled_round(env, agent, 0.4)], General(agent), [], []
    greedy.begin(env.size)

    def compare(timestep, envs, actions):
        living = timestep.alive[envs]
        departures.extend((greedy.act(timestep, envs) != actions)[envs][living])
        chances.extend(0.4 * (1 - 1 / timestep.avail[envs][living].sum(1)))
        # Its next input is the action that was played.
        greedy._previous[:] = actions.ravel()

    play_round(env, Scripted(episodes), SEEDS, compare)
    assert len(chances) > 500 and np.mean(departures) == pytest.approx(np.mean(chances), abs=0.04)
    first_actions = np.concatenate([episode.actions[:2].ravel() for episode, _ in compiled_round(env, agent, 1)])
    assert np.bincount(first_actions, minlength=6)[1:6].min() > len(first_actions) / 10


@numba.njit
def count_choices(way, streams, logits, avail, counts):
    for _ in range(20_000):
        counts[choose(way, streams[0], logits.copy(), 0, avail)[0]] += 1


@pytest.mark.parametrize(("epsilon", "masks_last"), [(0.0, False), (0.3, False), (0.3, True)])
def test_sampled_actions_follow_the_policy_that_is_learnt(epsilon, masks_last):
    logits, avail = torch.tensor([[3.0, 1.0, -1.0, 2.5, 0.0, 0.5]]), torch.tensor([[0, 1, 1, 0, 1, 1]]).bool()
    counts, way = np.zeros(6), Way(epsilon, samples=True, masks_last=masks_last)
    count_choices(way, np.zeros(1, TALLY), logits.numpy(), avail[0].numpy(), counts)
    share = epsilon_after_masking(logits, avail, epsilon) if masks_last else epsilon
    np.testing.assert_allclose(counts / counts.sum(), action_probabilities(logits, avail, share)[0], atol=0.01)
    assert not counts[[0, 3]].any()


@pytest.mark.parametrize("agent", ["gru", "set"])
def test_ppo_is_given_the_log_probabilities_of_the_actions_that_were_played(agent):
    spec = spec_of(algo="mappo", map="2s3z", agent=agent, envs=4, batch_episodes=4)
    trainer = Trainer(spec, spec.task.open(4), CPU)
    learner = unsettle(trainer.learner)
    batch = Batch([played.episode for played in trainer.play()()], True, CPU)
    expected = of_actions(log_policy(learner.agent.unroll(batch).now, batch.avail), batch.actions)
    assert trainer.why_in_python is None and expected.min() < -1
    torch.testing.assert_close(batch.recorded["log_probability"], expected)


@numba.njit
def choose_for_each(way, streams, scores, avail, choices):
    for row in range(len(scores)):
        choices[row] = choose(way, streams[0], scores, row, avail[row])[0]


def test_the_best_available_action_among_ties_and_nans():
    torch.manual_seed(0)
    scores, avail, ours = torch.randn(500, 6).round(), torch.rand(500, 6) < 0.4, np.zeros(500, int)
    avail[torch.arange(500), torch.randint(6, (500,))] = True
    for odd in torch.nan, torch.inf, -torch.inf:
        scores[torch.rand(500, 6) < 0.15] = odd
    choose_for_each(Way(), np.zeros(1, TALLY), scores.numpy(), avail.numpy(), ours)
    assert ours.tolist() == best_available(scores, avail).tolist() and avail[torch.arange(500), ours].all()


class Fidgety(GruAgent):
    def forward(self, inputs, memory):
        return super().forward(inputs, memory) + torch.randn(())


class Counting(GruAgent):
    calls = 0

    def forward(self, inputs, memory):
        self.calls += 1
        return super().forward(inputs, memory) * (1 + self.calls % 3)


@pytest.mark.parametrize(("agent", "plays_beside"), [(GruAgent, True), (Fidgety, False), (Counting, False)])
def test_a_plain_agent_plays_beside_its_updates_where_that_changes_nothing(agent, plays_beside, monkeypatch):
    def weights_after_training(helpers):
        threads.set_helpers(helpers)
        spec = spec_of(algo="vdn", agent=agent, envs=8, batch_episodes=4, epsilon_start=0.3)
        trainer = Trainer(spec, spec.task.open(8), CPU)
        for _ in range(4):
            trainer.play_and_learn()
        return trainer.learner.state_dict()

    rounds_beside = []
    monkeypatch.setattr("emix_cli.play.rounds.Work", lambda *work: rounds_beside.append(work) or threads.Work(*work))
    torch.testing.assert_close(weights_after_training(1), weights_after_training(0), atol=0, rtol=0)
    assert len(rounds_beside) == 4 * plays_beside


def test_helpers_change_nothing():
    env, agent = setting("3m")
    alone = compiled_round(env, agent, 0.3)
    threads.set_helpers(3)
    assert_same_rounds(compiled_round(env, agent, 0.3), alone)


class OwnExploration(Vdn):
    def explore(self, turn):
        return turn.epsilon_greedy(1)


class OwnShare(Coma):
    def uniform_share(self, logits, avail):
        return 1


class OwnRecords(Vdn):
    def record(self, turn, actions):
        return {"action": actions}


@pytest.mark.parametrize(
    ("algo", "is_compiled"),
    [
        *((algo, True) for algo in ("emix", "mappo", "coma", "attention_mixer:AttentionQmix")),
        *((algo, False) for algo in (OwnExploration, OwnRecords, OwnShare, "lstm_agent:LstmQmix")),
    ],
)
def test_a_methods_own_acting_is_never_passed_over(algo, is_compiled, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    spec = spec_of(algo=algo, envs=2)
    trainer = Trainer(spec, spec.task.open(2), CPU)
    assert (
        len(trainer.play()()) == 2 and (trainer.why_in_python is None) == bool(trainer._rounds._compiled) == is_compiled
    )


def test_an_agent_of_another_size_never_reaches_the_kernel():
    assert "another team" in why_not_compiled(setting("8m")[0], setting("3m")[1])


def test_an_agent_that_dies_before_the_first_moment_has_no_life_in_its_episode():
    env = spec_of(map="zerg_10_vs_10").task.open(1)
    agent, rounds = learner_of("vdn", env.shapes, agent="set").agent, Rounds(env, keeps_episodes=True)
    # In this draw, a baneling bursts during the loop that comes before the first observation.
    [usual], [unlucky] = (rounds.play(Policy(agent), [seed]) for seed in (0, 5008))
    [(plain, _)] = collect(env, General(agent), [5008], True)
    assert usual.episode.lifetimes.all() and not plain.lifetimes.all()
    assert unlucky.episode.lifetimes.tolist() == plain.lifetimes.tolist()
    assert torch.isfinite(learner_of("emix", env.shapes, agent="set").learn(Batch([plain], True, CPU), 0)["loss"])
