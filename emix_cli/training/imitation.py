"""Fitting an agent's outputs to a new method while it keeps its choices.

QMIX reads an agent's outputs through its mixer, VDN as shares of the return, and MAPPO as logits. A method that was
simply handed another's agent would unlearn the policy along with the old meaning.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from emix_cli.base.status import count
from emix_cli.experience.batch import Batch
from emix_cli.learner.declarations import gives_logits
from emix_cli.methods.method import Method, frozen_copy
from emix_cli.methods.optimiser import Optimiser
from emix_cli.methods.targets import lambda_returns
from emix_cli.networks.agent import Agent, SeparateAgents

STEPS_PER_UPDATE = 40
# The old choices are a softmax that gives the best action this chance on average. A policy gradient explores by it.
SURENESS = 0.9
# For action values, these are that softmax's temperature and the root of its loss's weight, in typical returns.
VALUE_TEMPERATURE, PULL = 0.006, 0.5
UNAVAILABLE = -1e20


def _choosing(agent: Agent, batch: Batch) -> Tensor:
    """Its outputs [row, action] wherever it has a choice."""
    return torch.where(batch.avail, agent.unroll(batch).now, UNAVAILABLE)[batch.alive & (batch.avail.sum(2) > 1)]


def _temperature(outputs: Tensor) -> float:
    candidates = torch.logspace(-6, 4, 101).tolist()
    return float(min(candidates, key=lambda each: abs(float((outputs / each).softmax(1).amax(1).mean()) - SURENESS)))


def _typical_return(method: Method, batch: Batch) -> float:
    """In the units that the method learns in."""
    reward = batch.reward
    if method.reward_moments:
        moments = copy.deepcopy(method.reward_moments)
        moments.fit(reward, batch.real)
        reward = moments.standardise(reward)
    returns = lambda_returns(reward, torch.zeros_like(reward), batch.terminal, batch.last, method.settings.discount, 1)
    return float(returns.square().mean().sqrt()) or 1.0


def _scale_outputs(agent: Agent, factor: float, batch: Batch) -> bool:
    """This changes no choice. It is taken back, and gives False, for a network that doesn't end in a linear layer."""
    weights, outputs = copy.deepcopy(agent.state_dict()), agent.eval().unroll(batch).now
    for member in agent.members if isinstance(agent, SeparateAgents) else [agent]:
        for last in [layer for layer in member.modules() if isinstance(layer, nn.Linear)][-1:]:
            for weight in last.parameters():
                weight.mul_(factor)
    if not (is_scaled := torch.allclose(agent.unroll(batch).now / factor, outputs, 1e-3, 1e-3)):
        agent.load_state_dict(weights)
    return is_scaled


@contextmanager
def _also_minimising(loss: Tensor, agent: Agent) -> Iterator[None]:
    """In here, every gradient of the agent has that of `loss` added, whichever optimiser follows it."""
    weights = [weight for weight in agent.parameters() if weight.requires_grad]
    with ExitStack() as hooks:
        for weight, pull in zip(weights, torch.autograd.grad(loss, weights, materialize_grads=True), strict=True):
            hooks.enter_context(weight.register_hook(pull.add))  # type: ignore[no-untyped-call]
        yield


def imitate(sources: Sequence[tuple[Method, Callable[[], Batch]]]) -> int:
    """The methods share one agent, and their batches are of its own play. Returns how many updates they made.

    Logits need only the right scale. Values are learnt by the method's own update, beside a pull to the old choices.
    """
    (method, next_batch), teachers = sources[0], [frozen_copy(each.agent) for each, _ in sources]
    agent, teacher, batch = method.agent, teachers[0], next_batch()
    are_logits = gives_logits(type(method))
    with torch.no_grad():
        old, typical = _temperature(_choosing(teacher, batch)), _typical_return(method, batch)
        new = 1 if are_logits else VALUE_TEMPERATURE * typical
        is_scaled = _scale_outputs(agent, new / old, batch)
    for each, _ in sources:
        each.reset_targets()
        each.set_learning(True)
    updates = 0 if are_logits and is_scaled else method.settings.imitation_steps // STEPS_PER_UPDATE
    alone = [Optimiser(each.agent.parameters(), each.settings, each.settings.learning_rate) for each, _ in sources]
    for done in range(updates):
        turn = done % len(sources)
        (method, next_batch), teacher, optimiser = sources[turn], teachers[turn], alone[turn]
        agent, batch, share = method.agent, next_batch(), min(2 * (1 - done / updates), 1)
        loss = functional.cross_entropy(_choosing(agent, batch) / new, (_choosing(teacher, batch) / old).softmax(1))
        if are_logits:
            optimiser.gradient_step(loss, share * optimiser.rate)
        else:
            with _also_minimising((PULL * typical) ** 2 * loss, agent):
                method.learn(batch, method.step, agent_share=share)
        count(updates=1)
    return 0 if are_logits else updates
