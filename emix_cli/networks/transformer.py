"""The Multi-Agent Transformer's network (Wen et al., 2022), with one block and one head on each side."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from emix_cli.envs.shapes import Shapes
from emix_cli.networks.memory import Memory
from emix_cli.networks.sequential_agent import Pick, SequentialAgent

# Layers that end a branch start this small, so that the first policy is nearly uniform.
SMALL_GAIN = 0.01

# The keys and values of the seats that have chosen so far.
Past = list[Tensor]


def linear(inputs: int, outputs: int, gain: float = SMALL_GAIN) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    if not layer.weight.is_meta:
        nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def _activated(inputs: int, width: int) -> list[nn.Module]:
    return [linear(inputs, width, 2**0.5), nn.GELU()]


def head(width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(*_activated(width, width), nn.LayerNorm(width), linear(width, outputs))


class _Attention(nn.Module):
    """With its residual connection, which starts from the queries, and its normalisation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key_and_value, self.out = linear(width, width), linear(width, 2 * width), linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, asking: Tensor, source: Tensor, heard: Tensor | None, past: Past | None = None) -> Tensor:
        """All are [team, agent, ...]. `heard` says whom each may attend to. With a `past`, this is the next seat."""
        pairs = self.key_and_value(source)
        if past is not None:
            past.append(pairs)
            pairs = torch.cat(past, 1)
        keys, values = pairs.chunk(2, 2)
        scores = self.query(asking) @ keys.transpose(1, 2) / keys.shape[2] ** 0.5
        weights = (scores if heard is None else torch.where(heard, scores, -torch.inf)).softmax(2)
        outputs: Tensor = self.norm(asking + self.out(weights @ values))
        return outputs


class _FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.Sequential(*_activated(width, width), linear(width, width)), nn.LayerNorm(width)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.norm(inputs + self.layers(inputs))
        return outputs


class TransformerAgent(SequentialAgent):
    """The encoder reads the whole team's observations. The decoder gives a seat's logits from earlier actions."""

    def __init__(self, shapes: Shapes, hidden_size: int) -> None:
        super().__init__(shapes)
        size, width = shapes.input_size, hidden_size
        self.read_obs = nn.Sequential(nn.LayerNorm(size), *_activated(size, width), nn.LayerNorm(width))
        self.among_agents, self.encoder_end = _Attention(width), _FeedForward(width)
        # The first seat has no action before it, and reads one more token instead.
        self.read_action = nn.Sequential(*_activated(shapes.n_actions + 1, width), nn.LayerNorm(width))
        self.among_actions, self.from_actions = _Attention(width), _Attention(width)
        self.decoder_end, self.logits = _FeedForward(width), head(width, shapes.n_actions)

    def forward(self, inputs: Tensor, alive: Tensor, memory: Memory) -> Tensor:  # type: ignore[override]
        seen = self.read_obs(inputs)
        codes: Tensor = self.encoder_end(self.among_agents(seen, seen, alive.unsqueeze(1)))
        return codes

    def _decode(
        self, codes: Tensor, tokens: Tensor, heard: Tensor | None, pasts: tuple[Past, Past] | None = None
    ) -> Tensor:
        first, second = pasts or (None, None)
        table = self.read_action(torch.eye(self.shapes.n_actions + 1, device=codes.device))
        before = functional.embedding(tokens, table)
        heeded = self.from_actions(codes, self.among_actions(before, before, heard, first), heard, second)
        logits: Tensor = self.logits(self.decoder_end(heeded))
        return logits

    def score(self, codes: Tensor, avail: Tensor, actions: Tensor) -> Tensor:
        seats = torch.arange(codes.shape[1], device=codes.device)
        return self._decode(codes, functional.pad(actions[:, :-1] + 1, (1, 0)), seats <= seats.unsqueeze(1))

    def choose(self, codes: Tensor, avail: Tensor, pick: Pick) -> None:
        token, pasts = codes.new_zeros((len(codes), 1), dtype=torch.int64), (Past(), Past())
        for seat, code in enumerate(codes.unbind(1)):
            token = pick(seat, self._decode(code.unsqueeze(1), token, None, pasts)[:, 0]).unsqueeze(1) + 1
