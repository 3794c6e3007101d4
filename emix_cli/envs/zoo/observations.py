"""What an agent observes, checked against its space and laid out as one vector."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.zoo.forms import Misfit, as_numbers, is_listed, quoted
from emix_cli.envs.zoo.masks import MASK, MASK_KEYS

# Where a dict keeps the observation beside a mask, when the space describes the observation alone.
_OBSERVATION_KEYS = "observation", "observations", "obs"


def _one_hots(space: Any, values: NDArray[Any]) -> NDArray[np.float32] | None:
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).astype(np.int64)
    if values.size != counts.size:
        return None
    places = values.ravel().astype(np.float64) - np.ravel(space.start)
    if not ((places >= 0) & (places < counts) & (places == np.floor(places))).all():
        return None
    flat = np.zeros(counts.sum(), np.float32)
    flat[counts.cumsum() - counts + places.astype(np.int64)] = 1
    return flat


def flatten(space: Any, value: Any, source: str) -> NDArray[Any]:
    """Gymnasium's layout, without its casts: numbers keep their values, whatever dtype the space declares.

    `source` opens the message if the value doesn't fit, as in "scout observed".
    """
    flat, size = None, None
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        flat, size = as_numbers(value), space.low.size if isinstance(space, spaces.Box) else spaces.flatdim(space)
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        flat = None if (values := as_numbers(value)) is None else _one_hots(space, values)
    elif isinstance(space, spaces.Dict):
        if isinstance(value, Mapping):
            if strays := [key for key in value if key not in space.spaces and key not in MASK_KEYS]:
                raise Misfit(f"{source} the key {quoted(strays[0])}", "its space has no such key")
            if lacking := [key for key in space.spaces if key not in value]:
                raise Misfit(f"{source} a dict without the key {quoted(lacking[0])}", "its space has that key")
            flat = np.concatenate([[], *(flatten(part, value[key], source) for key, part in space.spaces.items())])
    elif isinstance(space, spaces.Tuple):
        if is_listed(value) and len(value) == len(space):
            flat = np.concatenate([[], *(flatten(*pair, source) for pair in zip(space, value, strict=True))])
    elif space.contains(value):
        flat = np.asarray(spaces.flatten(space, value))
    if flat is None:
        raise Misfit(f"{source} {quoted(value)}", f"that doesn't fit its space, {quoted(space)}")
    if size not in (None, flat.size):
        raise Misfit(f"{source} {flat.size} numbers", f"its space has {size}")
    return flat.ravel()


class Observations:
    """One agent's. A mask under `action_mask` is no feature."""

    def __init__(self, agent: object, space: Any) -> None:
        if not isinstance(space, spaces.Space):
            raise UsageError(f"{agent}'s observation space is {quoted(space)}, which is not one of Gymnasium's")
        if isinstance(space, spaces.Dict):
            space = spaces.Dict({key: part for key, part in space.items() if key != MASK})
        try:
            self.size = spaces.flatdim(space)
        except (ValueError, NotImplementedError):
            raise UsageError(f"{agent}'s observations have no fixed size: {quoted(space)}") from None
        self.space, self._source, self._is_dict = space, f"{agent} observed", isinstance(space, spaces.Dict)

    def read(self, observation: Any) -> NDArray[Any]:
        if not self._is_dict and isinstance(observation, Mapping):
            keys = [key for key in observation if key not in MASK_KEYS]
            if len(keys) == 1 and keys[0] in _OBSERVATION_KEYS:
                observation = observation[keys[0]]
        return flatten(self.space, observation, self._source)
