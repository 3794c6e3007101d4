"""Reading an action mask, in any of the layouts that libraries use."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from emix_cli.envs.zoo.actions import Actions
from emix_cli.envs.zoo.forms import Misfit, as_numbers, is_listed, quoted

MASK = "action_mask"
# These list the actions that are allowed, as OpenSpiel does.
_LIST_KEYS = "legal_actions", "legal_moves"
# The keys of an observation or an info that hold a mask. The first one found counts.
MASK_KEYS = MASK, "action_masks", "avail_actions", "available_actions", *_LIST_KEYS
# In Gymnasium's mask of a MultiBinary space, 0 and 1 fix a bit, and this leaves it free.
_FREE_BIT = 2

Mask = NDArray[np.bool_]


def _misfit(actions: Actions, mask: Any, reason: str) -> Misfit:
    return Misfit(f"{actions.agent} got the action mask {quoted(mask)}", reason)


def _combined(parts: list[Mask]) -> Mask:
    """A combination is allowed if each of its parts is."""
    return np.ravel(reduce(np.logical_and.outer, parts))


def _of_array(actions: Actions, values: NDArray[Any], widest: int, widens: bool) -> Mask:
    parts, flat = actions.parts, values.ravel()
    is_bitwise = isinstance(actions.space, spaces.MultiBinary) and flat.size == len(parts)
    if is_bitwise and _FREE_BIT in flat and np.isin(flat, (0, 1, _FREE_BIT)).all():
        return _combined([np.array([bit != 1, bit != 0]) for bit in flat])
    allowed: Mask = flat.astype(np.bool_)
    if values.dtype != np.bool_ and (allowed != flat).any():
        raise _misfit(actions, values, "each entry must be 0 or 1")
    if len(parts) == 1:
        # SMAC pads each agent's mask to the longest of the team.
        if flat.size == actions.count or (flat.size == widest and not allowed[actions.count :].any()):
            return allowed[: actions.count]
        if flat.size == widest and widens and isinstance(actions.space, spaces.Discrete):
            return allowed
        if flat.size == widest:
            raise _misfit(actions, values, f"it allows an action beyond the {actions.count} of its space")
        raise _misfit(actions, values, f"it has {flat.size} entries for {actions.count} actions")
    shape = values.squeeze().shape
    is_by_part = shape == (sum(parts),) or (set(parts) == set(shape[-1:]) and flat.size == sum(parts))
    is_joint = shape in ((actions.count,), tuple(parts))
    if is_by_part and is_joint and len(shape) > 1:
        raise _misfit(actions, values, "its rows could be the parts or their combinations, so give a tuple of parts")
    if is_by_part:
        return _combined(np.split(allowed, np.cumsum(parts)[:-1]))
    if is_joint:
        return allowed
    needed = f"{sum(parts)} for its parts end to end, or {actions.count} for their combinations"
    raise _misfit(actions, values, f"it has the shape {list(values.shape)}, but needs {needed}")


def _by_part(actions: Actions, mask: Any) -> list[tuple[Any, Any]] | None:
    """Each part's space with its mask, if the mask is nested as Gymnasium's `sample(mask)` takes it."""
    space = actions.space
    if isinstance(space, spaces.Dict) and isinstance(mask, Mapping) and mask.keys() == space.spaces.keys():
        return [(part, mask[key]) for key, part in space.spaces.items()]
    if not (isinstance(mask, list | tuple) and all(part is None or is_listed(part) for part in mask)):
        return None
    if isinstance(space, spaces.Tuple):
        parts = list(space.spaces)
    elif isinstance(space, spaces.MultiDiscrete):
        parts = [spaces.MultiDiscrete(np.atleast_1d(counts)) for counts in space.nvec]
    else:
        parts = [spaces.Discrete(count) for count in actions.parts]
    return list(zip(parts, mask, strict=True)) if len(parts) == len(mask) else None


def read_mask(actions: Actions, mask: Any, widest: int = 0, widens: bool = False) -> Mask:
    """Which of the numbered actions are allowed.

    `widest` is the most actions that any agent of the team has. A mask that `widens` may allow any of those.
    """
    if mask is None:
        return np.ones(actions.count, np.bool_)
    if not isinstance(mask, np.ndarray) and (parts := _by_part(actions, mask)):
        return _combined([read_mask(Actions(actions.agent, space), part) for space, part in parts])
    if (values := as_numbers(mask)) is None:
        raise _misfit(actions, mask, f"that doesn't fit its space, {quoted(actions.space)}")
    return _of_array(actions, values, widest, widens)


def _of_list(actions: Actions, listed: Any, widest: int) -> Mask:
    values = as_numbers(sorted(listed) if isinstance(listed, set | frozenset) else listed)
    if values is None or values.dtype == np.bool_ or len(np.unique(values)) < values.size:
        # No list of actions names one twice, so this is a mask under a list's name.
        return read_mask(actions, listed, widest)
    allowed = np.isin([actions.member(number) for number in range(actions.count)], values)
    if not isinstance(actions.space, spaces.Discrete) or allowed.sum() != values.size:
        raise Misfit(f"{actions.agent} got the legal actions {quoted(listed)}", f"its space is {quoted(actions.space)}")
    return allowed


def mask_in(holder: Any, actions: Actions, widest: int) -> Mask | None:
    """The mask that an observation or an info holds, if any."""
    if isinstance(holder, np.ndarray) or not (isinstance(holder, Mapping) and holder):
        return None
    for key in MASK_KEYS:
        if (mask := holder.get(key)) is not None:
            return (_of_list if key in _LIST_KEYS else read_mask)(actions, mask, widest)
    return None
