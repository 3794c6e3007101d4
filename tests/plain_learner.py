"""The oracle: Q-learning on padded batches, one time step at a time, as the equations read.

It shares no code with the tuned learner. Its weights are a plain dict, named as the learner names them.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional


class Padded(NamedTuple):
    obs: torch.Tensor  # [episode, moment, agent, feature]
    avail: torch.Tensor
    alive: torch.Tensor
    state: torch.Tensor
    actions: torch.Tensor
    reward: torch.Tensor  # [episode, step]
    real: torch.Tensor
    terminal: torch.Tensor


def pad(episodes, device="cpu"):
    size, longest = len(episodes), max(episode.steps for episode in episodes)
    first = episodes[0]
    grid = size, longest + 1, len(first.lifetimes)
    out = Padded(
        np.zeros((*grid, first.obs.shape[1]), np.float32),
        np.zeros((*grid, first.avail.shape[1]), bool),
        np.zeros(grid, bool),
        np.zeros((*grid[:2], first.state.shape[1]), np.float32),
        np.zeros(grid, np.int64),
        *(np.zeros((size, longest), np.float32) for _ in range(3)),
    )
    out.avail[..., 0] = True
    for number, episode in enumerate(episodes):
        start = 0
        for agent, life in enumerate(episode.lifetimes):
            out.obs[number, :life, agent] = episode.obs[start : start + life]
            out.avail[number, :life, agent] = episode.avail[start : start + life]
            out.alive[number, :life, agent] = True
            start += life
        out.state[number, : episode.steps + 1] = episode.state
        out.actions[number, : episode.steps + 1] = episode.actions
        out.reward[number, : episode.steps] = episode.reward
        out.real[number, : episode.steps] = 1
        out.terminal[number, episode.steps - 1] = episode.terminal
    return Padded(*(torch.from_numpy(array).to(device) for array in out))


def on_grid(per_step, batch, offset=0):
    """[step, ...] to [episode, moment, ...], at the moment before each step, or with `offset` 1 after it."""
    grid = per_step.new_zeros(*batch.state.shape[:2], *per_step.shape[1:])
    grid[:, offset : offset + batch.real.shape[1]][batch.real > 0] = per_step
    return grid


def linear(weights, name, x):
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def unroll(weights, name, batch):
    size, moments, n_agents, n_actions = batch.avail.shape
    gru = [weights[f"{name}.rnn.{part}_l0"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]
    hidden = batch.obs.new_zeros(size * n_agents, gru[1].shape[1])
    previous = batch.obs.new_zeros(size, n_agents, n_actions)
    ids = torch.eye(n_agents, device=hidden.device).expand(size, -1, -1)
    outputs = []
    for time in range(moments):
        inputs = torch.cat([batch.obs[:, time], previous, ids], 2).flatten(0, 1)
        hidden = torch.gru_cell(linear(weights, f"{name}.fc1", inputs).relu(), hidden, *gru)
        outputs.append(linear(weights, f"{name}.fc2", hidden).view(size, n_agents, n_actions))
        previous = functional.one_hot(batch.actions[:, time], n_actions).float()
    return torch.stack(outputs, 1)


def mix(weights, name, algo, values, state):
    if algo == "iql":
        return values
    if algo in ("vdn", "cql"):
        return values.sum(2, keepdim=True)
    embedding, width = weights[f"{name}.second_weights.weight"].shape
    read = linear(weights, f"{name}.read_state", state).split([width, width, embedding, embedding], 2)
    first = linear(weights, f"{name}.first_weights", read[0].relu()).abs().unflatten(2, (-1, embedding))
    second = linear(weights, f"{name}.second_weights", read[1].relu()).abs()
    hidden = functional.elu((values.unsqueeze(2) @ first).squeeze(2) + read[2])
    return (hidden * second).sum(2, keepdim=True) + linear(weights, f"{name}.state_value", read[3].relu())


def duplex(weights, name, action_values, actions, avail, state):
    def heads(part, x):
        second, bias = weights[f"{name}.{part}.weight"], weights[f"{name}.{part}.bias"]
        hidden = linear(weights, f"{name}.{part}.first", x).relu().chunk(len(second), 2)
        return [hidden[head] @ second[head] + bias[head] for head in range(len(second))]

    weight, bias = heads("weight_and_bias", state)
    weight, chosen = weight.abs() + 1e-10, action_values.gather(3, actions.unsqueeze(3)).squeeze(3)
    joint = torch.cat([state, functional.one_hot(actions, avail.shape[3]).flatten(2)], 2)
    parts = zip(heads("keys", state), heads("of_agents", state), heads("of_actions", joint), strict=True)
    importance = sum((key.abs() + 1e-10) * agent.sigmoid() * action.sigmoid() for key, agent, action in parts)
    advantage = weight * (chosen - action_values.masked_fill(~avail, -torch.inf).amax(3))
    return (weight * chosen + bias + (importance - 1) * advantage.detach()).sum(2, keepdim=True)


def surprise(weights, name, state, values, sigma, noise):
    def two_layers(part, x):
        return linear(weights, f"{name}.{part}.2", linear(weights, f"{name}.{part}.0", x).relu())

    state_code = two_layers("encode_state", state).unsqueeze(2).expand(*values.shape, -1)
    codes = [state_code, two_layers("encode_value", values.unsqueeze(3)), two_layers("encode_sigma", sigma)]
    mean, log_std = two_layers("head", torch.cat(codes, 3)).unbind(3)
    return mean + log_std.clamp(-20, 2).exp() * noise


def deviations(batch, kind):
    if kind == "features":
        return batch.obs.std(3, correction=0, keepdim=True)
    return torch.stack([batch.obs[:, : t + 1].std(1, correction=0) for t in range(batch.obs.shape[1])], 1)


def lambda_returns(batch, reward, ahead, settings):
    returns, later = [], ahead[:, -1]
    for time in reversed(range(reward.shape[1])):
        goes_on = batch.real[:, time + 1, None] if time + 1 < reward.shape[1] else 0
        share = settings.td_lambda * goes_on
        future = (1 - share) * ahead[:, time] + share * later
        later = reward[:, time] + settings.discount * (1 - batch.terminal[:, time, None]) * future
        returns.append(later)
    return torch.stack(returns[::-1], 1)


def grounded_terms(weights, settings, batch):
    """The cost of each step, and the two small models' losses. At the first update, a usual value is the batch's."""
    real, counted = batch.real > 0, batch.alive[:, :-1] & (batch.real > 0).unsqueeze(2)
    seen = torch.cat([batch.obs, functional.one_hot(batch.actions, batch.avail.shape[3])], 3)[:, :-1]
    change = linear(weights, "predictor.change", linear(weights, "predictor.hidden", seen).relu())
    error = (batch.obs[:, :-1] + change - batch.obs[:, 1:]).square().sum(3) * counted
    relative = error / error[counted].mean().detach()
    energy = settings.temperature * (relative.detach() / settings.temperature).exp().mean(2).log()
    cost = settings.beta * batch.reward[real].abs().mean() * energy / energy[real].mean()
    coming = torch.stack([relative.detach()[:, t : t + 5].sum(1) / 5 for t in range(real.shape[1])], 1)
    forecast = linear(weights, "forecast.2", linear(weights, "forecast.0", seen).relu()).squeeze(3)
    every_fourth = (real.flatten().cumsum(0).view_as(real) % 4 == 1).unsqueeze(2)
    return cost.unsqueeze(2), (relative + (forecast - (coming + 0.05).log()).square())[counted & every_fourth].mean()


def plain_loss(weights, algo, settings, batch, noise=None):
    """`noise` is [online or target, surprise mixer, episode, moment, agent]."""
    online, target = unroll(weights, "agent", batch), unroll(weights, "target_agent", batch)
    taken = online.gather(3, batch.actions.unsqueeze(3)).squeeze(3)
    best = online.detach().masked_fill(~batch.avail, -torch.inf).argmax(3, keepdim=True)
    greedy = target.gather(3, best).squeeze(3)
    counted = batch.real.unsqueeze(2)
    if settings.skip_dead_agents:
        taken, greedy = taken * batch.alive, greedy * batch.alive
        if algo == "iql":
            living_mean = greedy.sum(2, keepdim=True) / batch.alive.sum(2, keepdim=True).clamp(min=1)
            greedy, counted = torch.where(batch.alive, greedy, living_mean), counted * batch.alive[:, :-1]
    if algo == "qplex":
        living = batch.alive.unsqueeze(3) if settings.skip_dead_agents else 1
        estimate = duplex(weights, "mixer", online * living, batch.actions, batch.avail, batch.state)[:, :-1]
        ahead = duplex(weights, "target_mixers.0", target * living, best.squeeze(3), batch.avail, batch.state)[:, 1:]
        errors = lambda_returns(batch, batch.reward.unsqueeze(2), ahead, settings).detach() - estimate
        return (errors.square() * counted).sum() / counted.sum() / 2
    mixers = [f"target_mixers.{number}" for number in range(getattr(settings, "target_mixers", 1))]
    ahead = torch.stack([mix(weights, name, algo, greedy[:, 1:], batch.state[:, 1:]) for name in mixers]).amin(0)
    estimate = mix(weights, "mixer", algo, taken[:, :-1], batch.state[:, :-1])
    reward, other_losses = batch.reward.unsqueeze(2), 0

    if algo == "emix-grounded":
        cost, other_losses = grounded_terms(weights, settings, batch)
        reward = reward - cost

    if algo in ("emix", "twinqmix"):
        sigma = deviations(batch, settings.sigma)

        def energies(name, values, draws):
            samples = [surprise(weights, f"{name}.{n}", batch.state, values, sigma, d) for n, d in enumerate(draws)]
            return torch.stack([v.exp().sum(2).log() if algo == "emix" else v.mean(2) for v in samples], 2)

        energy = energies("surprise_mixers", taken.detach(), noise[0])[:, :-1]
        energy_ahead = energies("target_surprise_mixers", greedy, noise[1])[:, 1:].amin(2, keepdim=True)
        reward = reward + settings.beta * (energy_ahead * (1 - batch.terminal.unsqueeze(2)) - energy.detach())
        estimate = estimate + settings.beta * (energy - energy.detach())

    errors = lambda_returns(batch, reward, ahead, settings).detach() - estimate
    if algo == "cql":
        living = batch.alive if settings.skip_dead_agents else 1
        soft = (online.masked_fill(~batch.avail, -1e10).logsumexp(3) * living).sum(2, keepdim=True)[:, :-1]
        losses = errors.square() / 2 + settings.conservative_weight * (soft - estimate)
        return (losses * counted).sum() / counted.sum()
    return (errors.square() * counted).sum() / counted.expand_as(errors).sum() + other_losses


class PlainLearner:
    """Starts from a copy of a tuned learner's weights."""

    def __init__(self, learner, algo):
        self.algo, self.settings = algo, learner.settings
        self.weights = {name: weight.clone() for name, weight in learner.state_dict().items()}
        self.trained = [
            self.weights[name].requires_grad_() for name, p in learner.named_parameters() if p.requires_grad
        ]
        if self.settings.optimiser == "adam":
            self.optimiser = torch.optim.Adam(self.trained, self.settings.learning_rate)
        else:
            self.optimiser = torch.optim.RMSprop(self.trained, self.settings.learning_rate, alpha=0.99, eps=1e-5)

    def update(self, batch, noise=None):
        loss = plain_loss(self.weights, self.algo, self.settings, batch, noise)
        self.optimiser.zero_grad()
        loss.backward()
        apart = {name for name in self.weights if name.startswith(("predictor.", "forecast."))}
        for names in self.weights.keys() - apart, apart:
            torch.nn.utils.clip_grad_norm_([self.weights[name] for name in sorted(names)], self.settings.grad_clip)
        self.optimiser.step()
        return loss.detach()
