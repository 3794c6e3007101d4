import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch

import emix_cli
from emix_cli.envs.shapes import Shapes
from emix_cli.evaluation.surprise import SurpriseMeter
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.learner.building import make_learner
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.training.hardware import use_threads
from tests.support import CPU, TINY, collect, spec_of, train

pytestmark = pytest.mark.usefixtures("real_surprise")

WALKERS = Shapes(n_agents=3, n_actions=3, obs_size=4, state_size=1, episode_limit=200)


def walk(seed, steps=20, scale=1):
    """Agent 0 walks as told. Agent 1 is also jolted, with a variance of 0.25. Agent 2 walks, and dies by chance."""
    random = np.random.default_rng(seed)
    actions = random.integers(3, size=(steps + 1, 3))
    obs = np.ones((steps + 1, 3, 4), np.float32)
    obs[1:, :, 0] += 0.2 * (actions[:-1] - 1).cumsum(0)
    obs[:, 1, 1], obs[:, 1, 2], obs[:, 2, 3] = 0.5 * random.normal(size=steps + 1), -1, -1
    alive = np.arange(steps + 1)[:, None] < [steps + 1, steps + 1, random.geometric(0.1)]
    state, avail = np.zeros((steps + 1, 1), np.float32), np.ones((steps + 1, 3, 3), bool)
    return Episode.from_moments(scale * obs, avail, alive, state, actions, np.zeros(steps), True)


def fitted(**kind):
    meter = SurpriseMeter(WALKERS, 0)
    for number in range(200):
        meter.add(number, walk(number, **kind))
    meter.fit()
    return meter


@pytest.mark.parametrize(("steps", "scale"), [(20, 1), (150, 255)])
def test_surprise_is_what_cannot_be_foreseen_and_includes_death(steps, scale):
    meter, episodes = fitted(steps=steps, scale=scale), [walk(1000 + n, steps, scale) for n in range(100)]
    surprise = np.stack([meter(episode) for episode in episodes]) / scale**2
    alive = np.stack([episode.alive for episode in episodes])
    assert surprise[..., 0].mean() < 0.01 and surprise[..., 1].mean() == pytest.approx(0.25, rel=0.15)
    assert surprise[alive[:, :-1] & ~alive[:, 1:]].min() > 2 and not surprise[~alive[:, :-1]].any()


@pytest.fixture(scope="module")
def traced(tiny_run):
    return emix_cli.evaluate(tiny_run.path, 6, seed=3, trace=True)


def test_measuring_changes_no_other_score_and_needs_only_the_seed(emix, tiny_run, traced):
    def scores(*options):
        return json.loads(emix("evaluate", tiny_run.path, "--episodes", 6, "--seed", 3, "--json", *options).out)

    plain, measured = scores(), scores("--surprise", "--envs", 7)
    assert measured.keys() - plain.keys() == {"surprise_per_episode", "surprise_per_step"}
    assert [e["length"] for e in measured["episodes"]] == [e["length"] for e in plain["episodes"]]
    assert measured["mean_return"] == pytest.approx(plain["mean_return"])
    assert measured["surprise_per_episode"] == pytest.approx(traced.surprise_per_episode, rel=1e-4)
    assert measured["surprise_per_step"] * plain["mean_length"] == pytest.approx(measured["surprise_per_episode"])
    use_threads(2)
    state = torch.get_rng_state()
    assert (
        emix_cli.evaluate(tiny_run.path, 6, seed=3, surprise=True).surprise_per_episode == traced.surprise_per_episode
    )
    assert torch.equal(state, torch.get_rng_state())


def test_the_model_never_sees_an_episode_that_is_scored():
    assert max(episode_seeds(0, Purpose.EVALUATION, 0, 1000)) < min(episode_seeds(0, Purpose.FITTING, 0, 256)) < 2**32


def test_a_trace_tells_what_the_simulator_and_the_policy_did(tiny_run, traced):
    trace, spec = traced.trace, emix_cli.make_spec(tiny_run.spec)
    env, policy, rows = emix_cli.make_env(spec), emix_cli.load_policy(tiny_run.path), []

    def note(timestep, envs, actions):
        for agent in np.flatnonzero(timestep.alive[0] & ~timestep.over[0]):
            unit = env.units[0, agent]
            rows.append([env.battles["steps"][0], agent, actions[0, agent], unit["x"], unit["y"], unit["health"] / 45])

    [(episode, outcome)] = collect(env, policy, episode_seeds(3, Purpose.EVALUATION, 4, 1), True, note)
    ours = {name: column[trace["episode"] == 4] for name, column in trace.items()}
    np.testing.assert_allclose(
        np.transpose([ours[k] for k in ("step", "agent", "action", "x", "y", "health")]), rows, atol=1e-4
    )
    batch = Batch([episode], True, CPU)
    values = policy.agent.unroll(batch).now.gather(2, batch.actions[..., None])[..., 0]
    np.testing.assert_allclose(ours["q_value"], values[batch.alive], atol=1e-5)
    np.testing.assert_allclose(ours["reward"], episode.reward[ours["step"]])
    assert ours["died"].sum() == (~env.units["alive"][0, :3]).sum() and ours["step"].max() + 1 == outcome.length
    assert trace["surprise"].sum() / 6 == pytest.approx(traced.surprise_per_episode, rel=1e-5)


def test_the_traced_energy_is_the_learners_without_its_noise(tiny_run, traced, monkeypatch):
    checkpoint = load_checkpoint(tiny_run.path)
    seeds = episode_seeds(3, Purpose.EVALUATION, 0, 1)
    [(episode, _)] = collect(checkpoint.spec.task.open(1), emix_cli.load_policy(tiny_run.path), seeds, False)
    learner = make_learner(checkpoint.spec.method, checkpoint.shapes, checkpoint.spec.learner, 0, CPU)
    learner.load_state_dict(checkpoint.networks)
    monkeypatch.setattr(torch, "randn", lambda *shape, **_: torch.zeros(shape))
    learner.loss(Batch([episode._replace(terminal=False)], True, CPU))
    steps = np.unique(traced.trace["step"][traced.trace["episode"] == 0], return_index=True)[1]
    logged = learner.take_metrics()["free_energy"].item()
    assert traced.trace["free_energy"][steps].mean() == pytest.approx(logged, rel=1e-5)


def test_the_file_holds_what_the_api_returns(emix, tiny_run, traced):
    assert emix("evaluate", tiny_run.path, "--episodes", 6, "--seed", 3, "--trace", "t.csv").status == 0
    header, *rows = csv.reader(Path("t.csv").read_text().splitlines())
    assert header == list(traced.trace)
    assert header[:7] == ["episode", "step", "agent", "action", "reward", "q_value", "surprise"]
    for written, column in zip(np.transpose(rows), traced.trace.values(), strict=True):
        assert written.astype(column.dtype).tolist() == column.tolist()


def test_columns_follow_the_task_and_the_method():
    run = train(spec_of(**TINY, map="predator_prey_easy", algo="mappo"), Path("run"))
    assert list(emix_cli.evaluate(run.path, 1, trace=True).trace)[6:] == [
        "surprise",
        "died",
        "action_name",
        "team_value",
        "chosen_by",
    ]


def test_refusals(refused, tiny_run):
    assert "must end in .csv" in refused("evaluate", tiny_run.path, "--trace", tiny_run.best)
    assert "there is no folder" in refused("evaluate", tiny_run.path, "--trace", "gone/t.csv")
    assert "at most 111,111 episodes" in refused("evaluate", tiny_run.path, "--trace", "t.csv", "--episodes", 200_000)


def test_the_teams_value_is_the_mixers(tmp_path):
    trace = emix_cli.evaluate(train(spec_of(**TINY, algo="vdn"), tmp_path / "run").path, 1, trace=True).trace
    sums = np.bincount(trace["step"], trace["q_value"])
    np.testing.assert_allclose(trace["team_value"], sums[trace["step"]], atol=1e-5)
