"""Operations that have a fused twin. This is the one place that chooses between a twin and plain torch.

A twin stands in only for torch's own classes, so a subclass's `forward`, or a hook, always runs.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from emix_cli.networks.fused.choice import fused_best_available
from emix_cli.networks.fused.mixing import fused_mixing
from emix_cli.networks.fused.perceptron import fused_perceptron
from emix_cli.networks.fused.products import LANES
from emix_cli.networks.fused.recurrence import fused_gru, fused_gru_step
from emix_cli.networks.fused.sums import fused_decaying_sums


def kernels_take(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def _is_stock(module: nn.Module, kind: type[nn.Module]) -> bool:
    has_hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks
    return type(module) is kind and not has_hooks


def is_plain_gru(rnn: nn.RNNBase) -> bool:
    return _is_stock(rnn, nn.GRU) and rnn.num_layers == 1 and rnn.bias


def run_packed(rnn: nn.RNNBase, x: Tensor, rows_at_time: NDArray[np.int64]) -> Tensor:
    """`rnn` over packed sequences, from zero states: [row, feature] to [row, hidden]."""
    if kernels_take(x) and is_plain_gru(rnn) and rnn.input_size == rnn.hidden_size and rnn.hidden_size % LANES == 0:
        assert isinstance(rnn, nn.GRU)
        return fused_gru(rnn, x, rows_at_time)
    hidden: Tensor = rnn(PackedSequence(x, torch.from_numpy(rows_at_time)))[0].data
    return hidden


def gru_step(gru: nn.RNNBase, x: Tensor, hidden: Tensor) -> Tensor:
    """One moment of a plain GRU: the next state, [row, hidden]."""
    cell = fused_gru_step if kernels_take(x) and not torch.is_grad_enabled() else torch.gru_cell
    return cell(x, hidden, *gru.all_weights[0])


def run_layers(layers: nn.Sequential, x: Tensor) -> Tensor:
    """`layers(x)`, for [row, feature]. Faster for linear, ReLU, linear with few outputs."""
    kinds = nn.Sequential, nn.Linear, nn.ReLU, nn.Linear
    if kernels_take(x) and len(layers) == 3 and all(map(_is_stock, (layers, *layers), kinds)):
        first, _, second = layers
        assert isinstance(first, nn.Linear) and isinstance(second, nn.Linear)
        is_narrow = second.out_features <= LANES and (first.in_features <= LANES or not x.requires_grad)
        has_biases = all(layer.bias is not None for layer in (first, second))
        if is_narrow and has_biases and first.out_features % LANES == 0 and x.shape[1:] == (first.in_features,):
            return fused_perceptron(first, second, x)
    outputs: Tensor = layers(x)
    return outputs


def _plain_mixing(values: Tensor, first: Tensor, bias: Tensor, second: Tensor) -> Tensor:
    hidden = functional.elu((values.unsqueeze(2) * first.abs().view(*values.shape, -1)).sum(1) + bias)
    return (hidden * second.abs()).sum(1)


def mix_monotonically(values: Tensor, first: Tensor, bias: Tensor, second: Tensor) -> Tensor:
    """elu(values |first| + bias) |second|, with each step's own weights.

    `values` is [step, agent], `first` [step, agent * unit], `bias` and `second` [step, unit], and the result [step].
    """
    inputs, (steps, agents), units = (values, first, bias, second), values.shape, bias.shape[-1]
    fit = (first.shape, bias.shape, second.shape) == ((steps, agents * units), (steps, units), (steps, units))
    return fused_mixing(_plain_mixing, *inputs) if fit and all(map(kernels_take, inputs)) else _plain_mixing(*inputs)


def best_available(scores: Tensor, avail: Tensor) -> Tensor:
    """[row, action] to [row]. Of equals it takes the first. The choice is available even when scores are NaN."""
    if kernels_take(scores) and scores.dim() == 2 and scores.shape == avail.shape:
        return torch.from_numpy(fused_best_available(scores.detach().numpy(), avail.numpy()))
    return torch.where(avail, scores.nan_to_num(torch.finfo(scores.dtype).min), -torch.inf).argmax(-1)


def decaying_sums(terms: Tensor, decay: Tensor) -> Tensor:
    """S[t] = terms[t] + decay[t] S[t + 1], for `terms` [step, ...] and `decay` [step]."""
    needs_gradient = terms.requires_grad or decay.requires_grad
    if kernels_take(terms) and kernels_take(decay) and decay.shape == terms.shape[:1] and not needs_gradient:
        return fused_decaying_sums(terms, decay)
    # Each pass doubles how far the sums reach.
    decay, reach = decay.view(-1, *[1] * (terms.dim() - 1)), 1
    while reach < len(terms):
        terms = torch.cat([terms[:-reach] + decay[:-reach] * terms[reach:], terms[-reach:]])
        decay, reach = torch.cat([decay[:-reach] * decay[reach:], decay[-reach:]]), 2 * reach
    return terms
