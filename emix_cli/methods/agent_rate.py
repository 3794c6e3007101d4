"""The agent's own learning rate, in whichever optimisers hold its weights."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from emix_cli.methods.optimiser import Optimiser

Groups = list[dict[str, Any]]


def _split(groups: Groups, agents: set[int], share: float) -> Groups:
    parts = (
        group | {"params": [weight for weight in group["params"] if (id(weight) in agents) == is_agents], "lr": rate}
        for group in groups
        for is_agents, rate in ((False, group["lr"]), (True, group["lr"] * share))
    )
    return [part for part in parts if part["params"]]


def _lend_groups(kept: list[Groups], agents: set[int], share: float, optimiser: Any, *_: object) -> None:
    kept.append(optimiser.param_groups)
    optimiser.param_groups = _split(optimiser.param_groups, agents, share)


def _return_groups(kept: list[Groups], optimiser: Any, *_: object) -> None:
    optimiser.param_groups = kept.pop()


@contextmanager
def agent_rate(
    optimisers: Iterable[Optimiser | torch.optim.Optimizer], weights: Iterable[Tensor], share: float
) -> Iterator[None]:
    """In here, the `weights` have this share of each optimiser's rate.

    One of torch's has groups of its own, which a scheduler may count, so they are split only during each step.
    """
    agents = set(map(id, weights))
    with ExitStack() as changes:
        for optimiser in optimisers:
            if isinstance(optimiser, Optimiser):
                optimiser.rate_shares = dict.fromkeys(agents, share)
                changes.callback(setattr, optimiser, "rate_shares", {})
            else:
                kept = list[Groups]()
                changes.enter_context(optimiser.register_step_pre_hook(partial(_lend_groups, kept, agents, share)))
                changes.enter_context(optimiser.register_step_post_hook(partial(_return_groups, kept)))
        yield
