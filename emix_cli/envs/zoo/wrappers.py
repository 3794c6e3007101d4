"""Looking through an environment's wrappers."""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

# Where wrappers keep what they wrap, and where environments keep their worlds.
_WRAPPED = "env", "aec_env", "unwrapped"
_WORLDS = "world", "scenario"
MOST_LAYERS = 64


def layers_of(env: Any, places: tuple[str, ...] = (*_WRAPPED, *_WORLDS)) -> list[Any]:
    """The environment and all that it wraps, outermost first."""
    layers = [env]
    for layer in layers:
        for inner in (getattr(layer, name, None) for name in places):
            if hasattr(inner, "__dict__") and all(inner is not known for known in layers) and len(layers) < MOST_LAYERS:
                layers.append(inner)
    return layers


def can_call(method: Callable[..., Any], *arguments: Any, **named: Any) -> bool:
    try:
        inspect.signature(method).bind(*arguments, **named)
    except TypeError:
        return False
    except ValueError:
        # A compiled function may have no signature to check.
        return True
    return True


def methods_named(env: Any, name: str) -> Iterator[Callable[..., Any]]:
    """Outermost first. Gymnasium's wrappers don't pass a method on, so each layer is asked."""
    return filter(callable, (getattr(layer, name, None) for layer in layers_of(env, _WRAPPED)))


def getters_named(env: Any, name: str) -> list[Callable[..., Any]]:
    """The properties of that name, as functions, or else the methods."""
    owners = [layer for layer in layers_of(env, _WRAPPED) if isinstance(getattr(type(layer), name, None), property)]
    return [partial(getattr, owner, name) for owner in owners] or list(methods_named(env, name))
