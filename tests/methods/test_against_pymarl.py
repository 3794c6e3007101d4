"""One update under the `paper` settings, against the same update by PyMARL."""

import numpy as np
import pytest
import torch

from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import pack
from emix_cli.experience.episode import Episode
from tests.plain_learner import PlainLearner, pad
from tests.support import CPU, DATA, learner_of

SHAPES = Shapes(n_agents=3, n_actions=7, obs_size=10, state_size=14, episode_limit=9)
MIXER_LAYERS = {
    "read_state": ["hyper_w_1.0", "hyper_w_final.0", "hyper_b_1", "V.0"],
    "first_weights": ["hyper_w_1.2"],
    "second_weights": ["hyper_w_final.2"],
    "state_value": ["V.2"],
}


def theirs(arrays, name, prefix=""):
    network, *_, layer, part = name.split(".")
    if "agent" in network:
        return arrays[f"{prefix}{network}/{layer}.{part.removesuffix('_l0')}"]
    return np.concatenate([arrays[f"{prefix}{network.rstrip('s')}/{old}.{part}"] for old in MIXER_LAYERS[layer]])


def episodes_of(arrays):
    for number, length in enumerate(arrays["length"]):
        obs, avail, state, actions = (arrays[key][number, : length + 1] for key in ("obs", "avail", "state", "actions"))
        reward, terminal = arrays["reward"][number, :length], arrays["terminated"][number, length - 1]
        yield Episode.from_moments(obs, avail, obs.any(2), state, actions, reward, terminal)


@pytest.mark.parametrize("path", ["fused", "portable", "oracle"])
@pytest.mark.parametrize("algo", ["qmix", "vdn", "iql"])
def test_loss_gradients_and_updated_weights(algo, path):
    arrays = dict(np.load(DATA / "pymarl_updates" / f"{algo}.npz"))
    learner = learner_of(algo, SHAPES, preset="paper")
    learner.load_state_dict({name: torch.from_numpy(theirs(arrays, name)) for name in learner.state_dict()})
    episodes = list(episodes_of(arrays))
    assert not episodes[4].terminal and any(e.lifetimes.min() <= e.steps for e in episodes)
    trained = {name: weight for name, weight in learner.named_parameters() if weight.requires_grad}
    if path == "oracle":
        plain = PlainLearner(learner, algo)
        loss, trained = plain.update(pad(episodes)), {name: plain.weights[name] for name in trained}
    else:
        learner.agent.fused = learner.target_agent.fused = path == "fused"
        figures = learner.update(pack(episodes, False, CPU), 0)
        loss = figures["loss"]
        assert figures["grad_norm"].item() == pytest.approx(arrays["grad_norm"], rel=1e-5)
    assert loss.item() == pytest.approx(arrays["loss"], rel=1e-5)
    for name, weight in trained.items():
        np.testing.assert_allclose(weight.grad, theirs(arrays, name, "grad/"), atol=2e-6, rtol=1e-4, err_msg=name)
        np.testing.assert_allclose(weight.detach(), theirs(arrays, name, "after/"), atol=2e-5, rtol=0, err_msg=name)
