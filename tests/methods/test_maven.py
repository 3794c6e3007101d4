import numpy as np
import pytest
import torch

from emix_cli.experience.batch import Batch
from tests.support import CPU, EXAMPLES, learner_of, random_episode


@pytest.fixture
def maven(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return learner_of("maven:Maven", learning_rate=0.01)


def batch_of(latents, paid=None):
    """One episode under each of the latents, of which only `paid` earns anything."""
    episode = random_episode(np.random.default_rng(0), steps=3)
    states = [{"latent": np.eye(4, dtype=np.float32)[z], "chance": np.array(0.25, np.float32)} for z in latents]
    rewards = [np.full(3, z == paid, np.float32) for z in latents]
    return Batch([episode._replace(own_state=s, reward=r) for s, r in zip(states, rewards, strict=True)], False, CPU)


def test_the_mixer_reads_the_latent(maven):
    first, second = (maven.choices(batch_of([latent]))[0] for latent in (0, 1))
    second.values = first.values
    assert not torch.allclose(maven.mixer(first), maven.mixer(second))


def test_the_team_learns_to_pick_the_latent_that_pays(maven):
    for step in range(30):
        maven.learn(batch := batch_of(range(4), paid=2), step)
    torch.manual_seed(0)
    picks = [maven.agent.start_episode(batch.obs[0])["latent"].argmax().item() for _ in range(50)]
    assert picks.count(2) > 40
