"""An environment's own global state."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError
from emix_cli.envs.zoo.forms import Misfit, as_numbers, quoted, refuse_unusable
from emix_cli.envs.zoo.observations import flatten
from emix_cli.envs.zoo.wrappers import can_call, methods_named
from emix_cli.plugins.imports import describe_exception

_ADVICE = "--set ignore_state=true does without it"


class OwnState:
    def __init__(self, method: Callable[[], Any], space: Any, first: Any) -> None:
        self.method, self.space = method, space if isinstance(space, spaces.Dict | spaces.Tuple) else None
        self.size = self._flat(first).size

    def _flat(self, state: Any) -> NDArray[np.float32]:
        values = as_numbers(state)
        if values is None and self.space:
            values = flatten(self.space, state, "the environment's state held")
        if values is None:
            raise Misfit(f"the environment gave the state {quoted(state)}", f"it is no array of numbers, and {_ADVICE}")
        return np.array(values, np.float32).ravel()

    def read(self) -> NDArray[np.float32]:
        if (state := self._flat(self.method())).size != self.size:
            raise Misfit(f"the environment's state had {self.size} numbers at first, and {state.size}", _ADVICE)
        refuse_unusable(state, "a state")
        return state


def find_state(env: Any, trained_size: int | None) -> OwnState | None:
    """From PettingZoo's `state()`, or else from SMAC's `get_state()`. The environment must have been reset.

    A stored run whose state has another size than `get_state()` gives was trained without it, and goes on so.
    """
    core = getattr(env, "unwrapped", env)
    for name in "state", "get_state":
        if not (method := next(methods_named(env, name), None)) or not can_call(method):
            continue
        try:
            first = method()
        except NotImplementedError:
            continue
        except (AttributeError, TypeError) as error:
            # A wrapper has state() even when what it wraps has none. PettingZoo's refusal needs `metadata`.
            inner = getattr(core, name, None)
            if not (callable(inner) and can_call(inner)) or "metadata" in str(error):
                continue
            raise EmixError(f"the environment's {name}() raised {describe_exception(error)}; {_ADVICE}") from None
        # Elsewhere, get_state() is a snapshot to restore the environment from.
        if first is None or (name == "get_state" and as_numbers(first) is None):
            continue
        state = OwnState(method, getattr(env, "state_space", None), first)
        if state.size and (name == "state" or trained_size in (None, state.size)):
            return state
    return None
