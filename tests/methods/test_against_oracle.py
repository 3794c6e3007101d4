"""The tuned learner against the plain padded one."""

from contextlib import nullcontext

import pytest
import torch

from emix_cli.experience.batch import Batch
from emix_cli.networks.operations import plain_torch
from tests.plain_learner import PlainLearner, on_grid, pad
from tests.support import CPU, Q_METHODS, learner_of, random_episodes, unsettle


def upcoming_noise(learner, batch, padded):
    """What the learner is about to draw, laid out for the oracle."""
    if not hasattr(learner, "noise"):
        return None
    stream = torch.Generator().set_state(learner.noise.get_state())
    shape = len(learner.surprise_mixers), *batch.actions.shape
    draws = [torch.randn(shape, generator=stream).to(batch.device) for _ in range(2)]
    return [[on_grid(noise, padded, offset) for noise in draw] for offset, draw in enumerate(draws)]


def assert_same_update(algo, fused=True, device=CPU, tolerance=1e-5, **settings):
    # The plain learner always charges grounded EMIX's whole price.
    settings |= {"least_mastery": None} if algo == "emix-grounded" else {}
    learner = unsettle(learner_of(algo, device=device, **settings))
    plain, episodes = PlainLearner(learner, algo), random_episodes(9)
    batch = Batch(episodes, learner.settings.skip_dead_agents, device)
    padded = pad(episodes, device)
    noise = upcoming_noise(learner, batch, padded)
    with nullcontext() if fused else plain_torch():
        loss = learner.learn(batch, 0)["loss"]
    if hasattr(learner, "density"):
        padded = padded._replace(reward=padded.reward + learner.settings.alpha * learner.density(padded.state[:, 1:]))
    torch.testing.assert_close(loss, plain.update(padded, noise), rtol=tolerance, atol=0)
    for name, weight in learner.named_parameters():
        if weight.requires_grad:
            torch.testing.assert_close(weight.grad, plain.weights[name].grad, atol=tolerance, rtol=10 * tolerance)


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("algo", Q_METHODS)
def test_every_q_method(algo, preset, fused):
    assert_same_update(algo, fused, preset=preset)


@pytest.mark.parametrize("skip_dead_agents", [True, False])
@pytest.mark.parametrize("sigma", ["features", "history"])
@pytest.mark.parametrize("td_lambda", [0, 0.7, 1])
def test_emix_with_a_heavy_surprise_term(td_lambda, sigma, skip_dead_agents):
    assert_same_update("emix", beta=0.7, td_lambda=td_lambda, sigma=sigma, skip_dead_agents=skip_dead_agents)


@pytest.mark.parametrize("hidden_size", [10, 16, 96])
def test_other_hidden_sizes(hidden_size):
    assert_same_update("qmix", hidden_size=hidden_size)


def test_garbage_after_an_episodes_end_changes_no_gradient():
    """The tuned learner stores no padding, and equals this one."""
    learner, clean = unsettle(learner_of("qmix")), pad(random_episodes())
    past_end = torch.cat([torch.zeros(len(clean.real), 1), 1 - clean.real], 1)
    dirty = clean._replace(
        obs=clean.obs + 50 * past_end[..., None, None],
        state=clean.state + 50 * past_end[..., None],
        reward=clean.reward + 50 * past_end[:, 1:],
    )
    plains = [PlainLearner(learner, "qmix") for _ in range(2)]
    for plain, batch in zip(plains, (clean, dirty), strict=True):
        plain.update(batch)
    assert past_end.any()
    torch.testing.assert_close(*([weight.grad for weight in plain.trained] for plain in plains))
