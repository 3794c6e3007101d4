"""One update under the `paper` settings, against the same update by PyMARL, PyMARL2 or EPyMARL."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from emix_cli.base.validation import read_yaml
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.networks.operations import plain_torch
from tests.plain_learner import PlainLearner, pad
from tests.support import CPU, DATA, EXAMPLES, learner_of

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
        with nullcontext() if path == "fused" else plain_torch():
            figures = learner.learn(Batch(episodes, False, CPU), 0)
        loss = figures["loss"]
        assert figures["grad_norm"].item() == pytest.approx(arrays["grad_norm"], rel=1e-5)
    assert loss.item() == pytest.approx(arrays["loss"], rel=1e-5)
    for name, weight in trained.items():
        np.testing.assert_allclose(weight.grad, theirs(arrays, name, "grad/"), atol=2e-6, rtol=1e-4, err_msg=name)
        np.testing.assert_allclose(weight.detach(), theirs(arrays, name, "after/"), atol=2e-5, rtol=0, err_msg=name)


def reference(algo):
    return dict(np.load(DATA / "pymarl_updates" / f"{algo}.npz"))


def assert_matches(learner, theirs_of, gradients):
    """`theirs_of(name, prefix)` gives a weight in our layout, or None where the file has none."""
    checked = 0
    for name, weight in learner.named_parameters():
        for prefix, ours, tolerance in ("after/", weight.detach(), 1e-5), ("grad/", weight.grad, 2e-6):
            is_known = weight.requires_grad and (prefix == "after/" or name.startswith(gradients))
            if is_known and (expected := theirs_of(name, prefix)) is not None:
                np.testing.assert_allclose(ours, expected, atol=tolerance, rtol=0, err_msg=prefix + name)
                checked += 1
    assert checked >= 8


def load(learner, theirs_of):
    learner.load_state_dict({name: torch.from_numpy(theirs_of(name, "")) for name in learner.state_dict()})


CRITIC_LAYERS = {"first": "fc1", "rest.1": "fc2", "rest.3": "fc3"}


def critic_key(name):
    network, _, rest = name.partition(".")
    layer, _, part = rest.rpartition(".")
    return f"{network}/{CRITIC_LAYERS[layer]}.{part}"


@pytest.mark.parametrize("variant", ["", "masked/"])
def test_coma(variant):
    arrays = reference("coma")
    learner = learner_of("coma", SHAPES, preset="paper", **{"mask_before_softmax": True} if variant else {})

    def theirs_of(name, prefix):
        if name.startswith("agent"):
            return theirs(arrays, name, variant + prefix if prefix else "")
        weight = arrays[prefix + critic_key(name)]
        return weight[:, np.r_[0:14, 24:66, 14:24, 66:69]] if name.endswith("first.weight") else weight

    load(learner, theirs_of)
    figures = learner.learn(Batch(list(episodes_of(arrays)), True, CPU), int(arrays["step"]))
    for key in "actor_loss", "grad_norm":
        assert figures[key].item() == pytest.approx(arrays[variant + key], abs=1e-5)
    assert_matches(learner, theirs_of, gradients="agent")


QPLEX_HEADS = {
    "weight_and_bias": ["hyper_w_final", "V"],
    **{
        ours: [f"si_weight.{other}_extractors.{head}" for head in range(4)]
        for ours, other in {"keys": "key", "of_agents": "agents", "of_actions": "action"}.items()
    },
}


def test_qplex():
    arrays = reference("qplex")
    learner = learner_of("qplex", SHAPES, preset="paper", optimiser="adam", learning_rate=1e-3, td_lambda=0.6)

    def theirs_of(name, prefix):
        if "mixer" not in name:
            return theirs(arrays, name, prefix)
        network, heads, *layer, part = name.replace("mixers.0", "mixer").split(".")
        each = [arrays[f"{prefix}{network}/{head}.{0 if layer else 2}.{part}"] for head in QPLEX_HEADS[heads]]
        return (
            np.concatenate(each) if layer else np.stack([array.T if array.ndim == 2 else array[None] for array in each])
        )

    load(learner, theirs_of)
    batch, real = Batch(list(episodes_of(arrays)), False, CPU), np.arange(9) < arrays["length"][:, None]
    with torch.no_grad():
        value, next_value = learner.team_values(*learner.choices(batch))
        importance, targets = (
            learner.mixer.importance(batch.state, batch.actions),
            learner.returns(batch, batch.reward, next_value),
        )
    for key, ours in {"q_tot": value, "next_q_tot": next_value, "importance": importance, "targets": targets}.items():
        np.testing.assert_allclose(ours, arrays[key][real].reshape(ours.shape), atol=1e-5, err_msg=key)
    figures = learner.learn(batch, 0)
    assert [figures["loss"].item(), figures["grad_norm"].item()] == pytest.approx(
        [float(arrays["loss"]), float(arrays["grad_norm"])], rel=1e-5
    )
    assert_matches(learner, theirs_of, gradients="")


@pytest.mark.parametrize("algo", ["mappo", "ippo"])
def test_ppo_under_the_documented_settings_for_epymarls(algo):
    arrays, settings = reference(algo), read_yaml(EXAMPLES / "epymarl_ppo.yaml")
    learner = learner_of(algo, SHAPES, **settings)

    def theirs_of(name, prefix):
        layer = critic_key(name) if "critic" in name else name.replace(".", "/", 1).removesuffix("_l0")
        weight = arrays.get(f"plain/{prefix}{layer}" if prefix else layer)
        if name == "agent.fc1.weight":
            # Their agent has no columns for the previous action. Ours has, and never feeds them.
            return np.insert(weight, [10] * 7, 0, axis=1)
        return weight

    load(learner, theirs_of)
    episodes = []
    for number, episode in enumerate(episodes_of(arrays)):
        old = np.pad(arrays["old_log_prob"][number].reshape(9, 3), [(0, 1), (0, 0)])
        kept = np.concatenate([old[:life, agent] for agent, life in enumerate(episode.lifetimes)])
        # The plain reference adds no value after an episode's end.
        episodes.append(episode._replace(terminal=True, records={"log_probability": kept}))
    batch, real = Batch(episodes, True, CPU), np.arange(9) < arrays["length"][:, None]
    np.testing.assert_allclose(learner.returns(batch), arrays["plain/targets"][real], atol=1e-5)
    # The other one, of their usual settings, does so for the longest episodes.
    longest = Batch([episodes[0]._replace(terminal=settings["time_limit"] == "terminal")], True, CPU)
    longest.reward = (longest.reward - arrays["reward_mean"].item()) / arrays["reward_var"].item() ** 0.5
    np.testing.assert_allclose(learner.returns(longest), arrays["targets"][0], atol=1e-5)
    target_before = learner.target_critic.first.bias.clone()
    figures = learner.learn(batch, 0)
    for ours, key in {
        "loss": "critic_loss",
        "actor_loss": "actor_loss",
        "entropy": "entropy",
        "grad_norm": "grad_norm",
    }.items():
        assert figures[ours].item() == pytest.approx(arrays[f"plain/{key}"].mean(), rel=1e-5, abs=1e-5), key
    assert_matches(learner, theirs_of, gradients="none")
    torch.testing.assert_close(
        learner.target_critic.first.bias, 0.99 * target_before + 0.01 * learner.critic.first.bias
    )
