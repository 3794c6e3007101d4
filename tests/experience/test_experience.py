import numpy as np
import pytest
import torch

from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import bytes_per_moment
from emix_cli.experience.store import ReplayStore
from emix_cli.experience.tables import Stored
from tests.device_rules import PretendGpus
from tests.plain_learner import pad
from tests.support import (
    CPU,
    SHAPES,
    RandomActor,
    collect,
    learner_of,
    random_episode,
    random_episodes,
    spec_of,
    stored,
)


@pytest.mark.parametrize("skip_dead_agents", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_a_packed_batch_holds_what_a_padded_one_does(seed, skip_dead_agents):
    episodes = random_episodes(1 + seed, seed)
    batch, padded = Batch(episodes, skip_dead_agents, CPU), pad(episodes)
    real = padded.real > 0
    for name in "obs", "avail", "alive", "state", "actions":
        assert torch.equal(getattr(batch, name), getattr(padded, name)[:, :-1][real]), name
        assert torch.equal(getattr(batch, f"next_{name}"), getattr(padded, name)[:, 1:][real]), name
    assert torch.equal(batch.reward, padded.reward[real]) and torch.equal(batch.terminal, padded.terminal[real] > 0)
    assert torch.equal(batch.first, real.cumsum(1)[real] == 1)
    assert torch.equal(batch.last, (real.cumsum(1) == real.sum(1, keepdim=True))[real])
    moments = len(batch) + len(episodes)
    assert len(batch.visited_states) == moments
    assert len(batch.rows.inputs) == (padded.alive.sum() if skip_dead_agents else moments * SHAPES.n_agents)


@pytest.mark.parametrize("skip_dead_agents", [True, False])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("device", [CPU, torch.device("cuda", 0)])
def test_a_batch_from_a_store_equals_one_of_plain_arrays(seed, skip_dead_agents, device):
    episodes = random_episodes(7, seed)
    with PretendGpus().installed():
        kept = stored(episodes, device)
        assert isinstance(kept[0].obs, Stored) and kept[0].obs.column.device == device
        assert kept[0].nbytes == episodes[0].nbytes
        batches = Batch(kept[::-1], skip_dead_agents, device), Batch(episodes[::-1], skip_dead_agents, CPU)
        tensors = [[each.cpu() for each in (*b.rows[:3], b.state, b.next_state, b.visited_states)] for b in batches]
    torch.testing.assert_close(*tensors, atol=0, rtol=0)


@pytest.mark.parametrize("seed", range(10))
def test_the_store_keeps_the_latest_episodes_within_its_limits(seed):
    random = np.random.default_rng(seed)
    store = ReplayStore(60, int(random.integers(3, 20)), float(random.integers(1, 20_000)), batch_episodes=3)
    added = []
    for _ in range(40):
        added.append(random_episode(random))
        store.add(added[-1])
        for kept, episode in zip(store.episodes, added[-len(store) :], strict=True):
            assert all(
                np.array_equal(getattr(kept, name), getattr(episode, name)) for name in ("obs", "avail", "state")
            )
        assert store.nbytes == sum(episode.nbytes for episode in store.episodes)
        assert min(len(added), 3) <= len(store) <= store.max_episodes
        assert store.nbytes <= store.max_bytes or len(store) <= 3
        assert added[-1].nbytes <= (added[-1].steps + 1) * bytes_per_moment(SHAPES) + added[-1].lifetimes.nbytes + sum(
            record.nbytes for record in added[-1].records.values()
        )


def test_the_store_reuses_its_rows_but_never_those_of_a_batch():
    random, store = np.random.default_rng(0), ReplayStore(10**6, max_episodes=4)
    first = [random_episode(random) for _ in range(4)]
    for episode in first:
        store.add(episode)
    batch, table = Batch(list(store.episodes), True, CPU), store.episodes[0].state.column
    for _ in range(300):
        store.add(random_episode(random))
        assert store.episodes[-1].state.column is table
        assert store.episodes[-1].state.places.max() < 8 * (SHAPES.episode_limit + 1)
    expected = Batch(first, True, CPU)
    assert torch.equal(batch.obs, expected.obs) and torch.equal(batch.next_state, expected.next_state)


def test_samples_are_distinct_and_even():
    learner, random = learner_of("qmix", batch_episodes=4), np.random.default_rng(0)
    draws = [learner.pick_episodes(range(1, 9), random)[0] for _ in range(2000)]
    assert all(len(set(draw)) == 4 for draw in draws)
    assert np.bincount(np.ravel(draws))[1:] / 2000 == pytest.approx(0.5, abs=0.04)


def test_collected_episodes_replay_exactly():
    task = spec_of().task
    played, env = collect(task.open(4), RandomActor(), [5, 6, 7], True), task.open(1)
    assert len(played) == 3
    for seed, (episode, outcome) in zip([5, 6, 7], played, strict=True):
        timestep, padded = env.reset([seed]), pad([episode])
        for time in range(episode.steps):
            np.testing.assert_array_equal(timestep.obs[0], padded.obs[0, time])
            timestep = env.step(episode.actions[None, time])
            assert np.float32(timestep.reward[0]) == episode.reward[time]
        np.testing.assert_array_equal(timestep.state[0], episode.state[-1])
        assert timestep.over[0] and outcome.length == episode.steps
        assert outcome.total_reward == pytest.approx(episode.reward.sum())


@pytest.mark.parametrize("time_limit_is_terminal", [True, False])
def test_a_time_limit_is_terminal_only_when_asked(time_limit_is_terminal):
    scenario = spec_of().task.scenario
    short = spec_of(scenario=scenario.model_dump() | {"limit": 3}).task.open(1)
    assert collect(short, RandomActor(), [0], time_limit_is_terminal)[0][0].terminal == time_limit_is_terminal
    assert collect(spec_of().task.open(1), RandomActor(), [0], time_limit_is_terminal)[0][0].terminal


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("field", ["obs", "avail"])
def test_an_episode_of_the_wrong_size_is_refused_before_it_is_copied(field, axis):
    *episodes, last = random_episodes()
    misfit = last._replace(**{field: getattr(last, field).repeat(2, axis)})
    with pytest.raises(ValueError, match=r"don't fit its batch|must match"):
        _ = Batch([*episodes, misfit], True, CPU).rows
