"""Each network's kernels against its own torch code."""

from types import SimpleNamespace
from unittest import mock

import numba
import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_sequence

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.kernels.lanes import LANES, load, store, tanh
from emix_cli.networks import fused_agent as agents
from emix_cli.networks import operations
from emix_cli.networks.fused_agent import FusedGruAgent, FusedSetAgent
from emix_cli.networks.memory import EpisodeMemory
from emix_cli.networks.mixers import MonotonicMixer
from emix_cli.networks.operations import plain_torch
from emix_cli.networks.surprise import SurpriseMixer
from emix_cli.training.hardware import use_threads
from tests.support import SHAPES, spec_of


@pytest.fixture(autouse=True, params=[1, 2])
def threads(request, one_thread_in_an_empty_folder):
    use_threads(request.param)
    torch.manual_seed(request.param)


def half_zeros(*shape):
    return torch.randn(shape) * (torch.rand(shape) < 0.5)


class Unrolled(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, inputs, rows_at_time):
        return self.network._over_sequences(inputs, rows_at_time, {})


class Packed(Unrolled):
    def forward(self, inputs, rows_at_time):
        return operations.run_packed(self.network, inputs, rows_at_time)


class Mixing(Unrolled):
    def forward(self, state, values):
        return self.network(SimpleNamespace(state=state, values=values))


def assert_both_paths_agree(twin, network, *inputs, module=operations):
    def results():
        output = network(*inputs)
        with torch.no_grad():
            assert torch.equal(network(*inputs), output)
        push = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).relu()
        return output, *torch.autograd.grad(
            output, [t for t in (*inputs, *network.parameters()) if getattr(t, "requires_grad", False)], push
        )

    with mock.patch.object(module, twin, wraps=getattr(module, twin)) as kernel:
        ours, calls = results(), kernel.call_count
        with plain_torch():
            theirs = results()
    assert kernel.call_count == calls > 0
    for our, their in zip(ours, theirs, strict=True):
        torch.testing.assert_close(our, their, rtol=0, atol=2e-5 * their.abs().max().item())


@pytest.mark.parametrize(
    ("size", "sequences", "actions", "scale"), [(16, 1, 1, 1), (64, 7, 16, 1), (80, 61, 38, 1), (32, 24, 5, 30)]
)
def test_agent(size, sequences, actions, scale):
    shapes = Shapes(n_agents=3, n_actions=actions, obs_size=21, state_size=1, episode_limit=30)
    lengths = sorted(torch.randint(2, 30, (sequences,)).tolist(), reverse=True)
    packed = pack_sequence([scale * half_zeros(length, shapes.input_size) for length in lengths])
    agent, rows_at_time = FusedGruAgent(shapes, size), packed.batch_sizes.numpy()
    assert_both_paths_agree("fused_recurrence", agent, packed.data, EpisodeMemory(rows_at_time, {}))
    assert_both_paths_agree("fused_recurrence", Unrolled(agent), packed.data, rows_at_time, module=agents)


@pytest.mark.parametrize(
    ("task", "sees_id"), [("2s_vs_1sc", True), ("corridor", True), ("MMM2", True), ("terran_5_vs_5", False)]
)
def test_set_agent(task, sees_id):
    shapes, lengths = spec_of(map=task).task.open(1).shapes, range(27, 0, -1)
    packed = pack_sequence([half_zeros(length, shapes.input_size) for length in lengths])
    inputs, agent = packed.data, FusedSetAgent(shapes, 32)
    inputs[:, shapes.columns.id] = torch.eye(shapes.n_agents)[torch.randint(shapes.n_agents, (len(inputs),))]
    agent.sees_id, hidden = sees_id, torch.randn(len(inputs), 32)
    assert_both_paths_agree("fused_sets", Unrolled(agent), inputs, packed.batch_sizes.numpy(), module=agents)
    with torch.no_grad():
        ours = agent.step(inputs, hidden)
        with plain_torch():
            torch.testing.assert_close(ours, agent.step(inputs, hidden))


@pytest.mark.parametrize("inputs", [1, 37])
@pytest.mark.parametrize("kind", [torch.nn.GRU, torch.nn.LSTM])
def test_a_bare_layer_of_any_input_size(kind, inputs):
    packed, rnn = pack_sequence([torch.randn(length, inputs) for length in range(20, 0, -1)]), kind(inputs, 32)
    x, rows_at_time = packed.data.requires_grad_(), packed.batch_sizes.numpy()
    if kind is torch.nn.GRU:
        assert_both_paths_agree("fused_recurrence", Packed(rnn), x, rows_at_time)
    with plain_torch():
        torch.testing.assert_close(operations.run_packed(rnn, x, rows_at_time), rnn(packed)[0].data)


def test_one_step_of_the_agent():
    agent, inputs, hidden = FusedGruAgent(SHAPES, 32), torch.randn(29, SHAPES.input_size), torch.randn(29, 32)
    with torch.no_grad(), mock.patch.object(agents, "fused_step", wraps=agents.fused_step) as kernel:
        ours = agent.step(inputs, hidden)
        with plain_torch():
            torch.testing.assert_close(ours, agent.step(inputs, hidden))
    assert kernel.call_count == 1


def test_a_subclass_runs_its_own_forward():
    class Doubled(FusedGruAgent):
        def forward(self, inputs, memory):
            return 2 * super().forward(inputs, memory)

    agent, doubled = FusedGruAgent(SHAPES, 16), Doubled(SHAPES, 16)
    doubled.load_state_dict(agent.state_dict())
    inputs, rows_at_time = torch.randn(4, SHAPES.input_size), np.array([2, 2])
    torch.testing.assert_close(Unrolled(doubled)(inputs, rows_at_time), 2 * Unrolled(agent)(inputs, rows_at_time))
    assert doubled.kernel_weights() is None


def test_weights_that_are_changed_or_replaced_are_read_again():
    layers, x = SurpriseMixer(5, 1, 16).encode_state, torch.randn(3, 5)
    for change in lambda weight: weight.mul_(2), torch.randn_like, lambda weight: weight.t().contiguous().t():
        for _ in range(2):
            layers[2].weight.data = change(layers[2].weight.data)
            layers[2].weight.data.add_(1)
            torch.testing.assert_close(operations.run_layers(layers, x), layers(x))


@pytest.mark.parametrize("shape", [(64, 64), (192, 64), (64, 247), (33, 50)])
@pytest.mark.parametrize("rank", [0, 3, 500])
def test_orthogonalising(shape, rank):
    matrix = torch.randn(shape[0], rank) @ torch.randn(rank, shape[1])
    ours, _ = operations.orthogonalise([matrix, torch.randn(200, 200)])
    with plain_torch():
        torch.testing.assert_close(ours, operations.orthogonalise([matrix])[0], atol=2e-3, rtol=0)
    leading = torch.linalg.svdvals(ours)[: min(rank, 20)]
    assert ((leading > 0.6) & (leading < 1.25)).all()


@pytest.mark.parametrize(
    ("moments", "agents", "sigma_size", "width", "scale"), [(1, 1, 1, 16, 1), (53, 5, 1, 32, 1), (24, 3, 21, 256, 300)]
)
def test_surprise_mixer(moments, agents, sigma_size, width, scale):
    """At the large scale, many deviations are clamped."""
    inputs = half_zeros(moments, 19), scale * torch.randn(moments, agents), torch.rand(moments, agents, sigma_size)
    assert_both_paths_agree(
        "fused_perceptron", SurpriseMixer(19, sigma_size, width), *inputs, torch.randn(moments, agents)
    )


def test_a_nan_reaches_the_surprise():
    state = torch.tensor([[torch.nan], [1.0]])
    surprise = SurpriseMixer(1, 1, 16)(state, torch.ones(2, 1), torch.ones(2, 1, 1), torch.ones(2, 1))
    assert surprise.isnan().flatten().tolist() == [True, False]


def test_tanh_is_accurate_and_passes_nan_on():
    x = np.concatenate([np.linspace(-12, 12, 99_997), [-np.inf, np.inf, np.nan]]).astype(np.float32).reshape(-1, LANES)
    ours = np.empty_like(x)

    @numba.njit
    def fill(x, ours):
        for row in range(len(x)):
            store(ours, row, 0, tanh(load(x, row, 0)))

    fill(x, ours)
    np.testing.assert_allclose(ours, np.tanh(x.astype(np.float64)), atol=3e-7, rtol=0)


def test_an_edited_forward_or_a_hook_is_never_passed_over():
    class Silent(torch.nn.Linear):
        def forward(self, x):
            return 0 * super().forward(x)

    class Forgetful(torch.nn.GRU):
        def forward(self, x, hidden=None):
            outputs, hidden = super().forward(x, hidden)
            return outputs._replace(data=0 * outputs.data) if isinstance(outputs, tuple) else 0 * outputs, hidden

    x, layers = torch.randn(4, 16), SurpriseMixer(16, 1, 16).encode_state
    assert operations.run_layers(layers, x).all()
    with layers[2].register_forward_hook(lambda *call: 0 * call[2]):
        assert not operations.run_layers(layers, x).any()
    layers[2] = Silent(16, 4)
    assert not operations.run_layers(layers, x).any()

    agent = FusedGruAgent(Shapes(n_agents=1, n_actions=1, obs_size=14, state_size=1, episode_limit=2), 16)
    agent.rnn, bias = Forgetful(16, 16), agent.fc2.bias.expand(4, 1)
    assert torch.equal(agent(x, EpisodeMemory(np.array([2, 2]), {})), bias)
    assert torch.equal(agent.step(x, torch.zeros(4, 16))[0], bias)


@pytest.mark.parametrize(("rows", "inputs", "size"), [(1, 16, 16), (37, 5, 32), (3, 5, 10)])
def test_one_step_of_a_gru_and_of_an_lstm(rows, inputs, size):
    gru, x, hidden = torch.nn.GRU(inputs, size), 3 * torch.randn(rows, inputs), torch.randn(rows, size + 1)[:, 1:]
    with torch.no_grad():
        torch.testing.assert_close(operations.single_layer_step(gru, x, hidden), gru(x[None], hidden[None])[0][0])
        lstm, state = torch.nn.LSTM(inputs, size), torch.randn(rows, 2 * size)
        after = lstm(x[None], tuple(half[None].contiguous() for half in state.chunk(2, 1)))[1]
        torch.testing.assert_close(operations.single_layer_step(lstm, x, state), torch.cat(after, 2)[0])


def mixing(steps, agents, units, width, scale=1):
    """Weights and states are sixty-fourths and eighths, so that no rounding puts the paths on two sides of a kink."""
    mixer, state = MonotonicMixer(Shapes(agents, 1, 1, 19, 1), units, width), (8 * half_zeros(steps, 19)).round() / 8
    for weight in mixer.parameters():
        weight.data = (64 * weight.data).round() / 64
    return Mixing(mixer), scale * state, (scale * half_zeros(steps, agents + 1))[:, 1:].requires_grad_()


@pytest.mark.parametrize("sizes", [(9, 1, 16, 16), (1000, 5, 32, 64), (50, 3, 80, 48, 30)])
def test_monotonic_mixing(sizes):
    assert_both_paths_agree("fused_mixing", *mixing(*sizes))


def test_a_penalty_on_the_mixers_slopes_has_its_gradient():
    mixer, state, values = mixing(20, 3, 16, 16)

    def gradients():
        total = mixer(state, values * mixer.network.state_value.bias).sum()
        [slopes] = torch.autograd.grad(total, values, create_graph=True)
        return torch.autograd.grad(slopes.square().sum() + total, [values, *mixer.parameters()])

    with plain_torch():
        expected = gradients()
    torch.testing.assert_close(gradients(), expected, atol=1e-4, rtol=1e-4)


def test_a_second_derivative_that_a_kernel_would_lose_is_refused():
    x = torch.randn(4, 16, requires_grad=True)
    recurrent = operations.run_packed(torch.nn.GRU(16, 16), x, np.array([2, 2]))
    for output in recurrent, operations.run_layers(SurpriseMixer(16, 1, 16).encode_state, x):
        with pytest.raises(UsageError, match="create_graph"):
            torch.autograd.grad(output.sum(), x, create_graph=True)
