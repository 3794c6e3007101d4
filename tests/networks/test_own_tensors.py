"""Running the agent on tensors that a loss makes itself."""

import numpy as np
import pytest
import torch

from emix_cli import Batch, EmixError
from emix_cli.storage.datasets import _rows
from tests.support import CPU, EXAMPLES, SHAPES, learner_of, random_episodes

AGENTS = [{}, {"agent": "mlp"}, {"share_parameters": False}, {"algo": "messages:MessageQmix"}]


@pytest.fixture(params=AGENTS, ids=str)
def agent(request, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return learner_of(**{"algo": "qmix"} | request.param).agent


@pytest.mark.parametrize("skips_the_dead", [True, False])
def test_changed_observations_are_as_if_they_had_been_seen(agent, skips_the_dead):
    episodes, scale = random_episodes(), torch.tensor(2.0, requires_grad=True)
    batch, seen = (
        Batch([episode._replace(obs=factor * episode.obs + factor - 1) for episode in episodes], skips_the_dead, CPU)
        for factor in (1, 2)
    )
    before = batch.obs.clone()
    changed = batch.with_obs(lambda obs: obs.mul_(scale).add_(1))
    outputs = agent.unroll(changed).now
    torch.testing.assert_close(outputs, agent.unroll(seen).now, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close((changed.obs, changed.next_obs, batch.obs), (seen.obs, seen.next_obs, before))
    assert torch.autograd.grad(outputs.sum(), scale)[0] != 0


def test_an_imagined_step_that_comes_true_gives_the_next_outputs(agent):
    batch = Batch(random_episodes(), True, CPU)
    obs = batch.next_obs.clone().requires_grad_()
    outputs, _ = agent.imagine(obs, batch.actions, agent.memories(batch), batch.next_alive)
    torch.testing.assert_close(outputs, agent.unroll(batch).next, atol=1e-4, rtol=1e-4)
    assert torch.autograd.grad(outputs.sum(), obs)[0][batch.next_alive].any(1).all()


def test_a_batch_is_built_from_plain_arrays():
    episodes = [episode._replace(terminal=True) for episode in random_episodes()]
    rows = [_rows(episode, SHAPES) for episode in episodes]
    arrays = {
        name: np.stack(
            [np.pad(row[name], [(0, 13 - len(row[name])), *[(0, 0)] * (row[name].ndim - 1)]) for row in rows]
        )
        for name in rows[0].keys() - {"actions_onehot"}
    }
    ours = Batch.from_arrays(**arrays | {"reward": torch.from_numpy(arrays["reward"][..., 0])})
    theirs = Batch(episodes, True, CPU)
    for name in "obs", "next_obs", "state", "next_state", "actions", "avail", "alive", "reward", "terminal", "first":
        assert torch.equal(getattr(ours, name), getattr(theirs, name)), name
    with pytest.raises(EmixError, match="state has 2 episodes"):
        Batch.from_arrays(**arrays | {"state": arrays["state"][:2]})
