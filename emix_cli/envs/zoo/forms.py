"""Reading the plain values that an environment gives. Each has a form that we know, or is refused."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError

# A loss squares its inputs, and must stay within single precision.
LARGEST = 1e15
LONGEST_QUOTE = 60

ByAgent = dict[Any, Any]


class Misfit(EmixError):
    """The environment gave something that has no known form. Whoever knows the step adds it to the message."""

    def __init__(self, deed: str, reason: str = "") -> None:
        self.deed, self.reason = deed, (f"; {reason}" if reason else "")
        super().__init__(deed + self.reason)

    def at(self, step: int) -> EmixError:
        return EmixError(f"{self.deed} at step {step}{self.reason}")


def quoted(value: Any) -> str:
    """Short, and on one line."""
    text = " ".join(repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value).split())
    return text if len(text) <= LONGEST_QUOTE else f"{text[: LONGEST_QUOTE - 3]}..."


def is_listed(value: Any) -> bool:
    """Whether it is a list, a tuple, or an array of any library with at least one axis."""
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def as_numbers(value: Any) -> NDArray[Any] | None:
    """None unless it is a real number or a regular array of them. Text that spells a number is not one."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None
    if array.dtype.kind == "O" and all(isinstance(entry, Real | np.bool_) for entry in array.flat):
        return array.astype(np.float64)
    return array if array.dtype.kind in "biuf" else None


def read_reward(value: Any) -> float:
    if not isinstance(value, float):
        if (array := as_numbers(value)) is None or array.size != 1:
            raise Misfit(f"the environment gave the reward {quoted(value)}", "each must be one number")
        value = float(array.item())
    if not abs(value) < LARGEST:
        raise Misfit(f"the environment gave a reward of {value:g}")
    return float(value)


def read_flag(value: Any, name: str) -> bool:
    if value is True or value is False:
        return value
    if (array := as_numbers(value)) is None or array.size != 1 or array.item() not in (0, 1):
        raise Misfit(f"the environment gave {quoted(value)} for {name}", "a flag is true or false")
    return bool(array.item())


def refuse_unusable(values: NDArray[Any], what: str) -> None:
    if not np.vdot(values, values) < LARGEST**2:
        if not math.isfinite(worst := float(np.abs(values).max())):
            raise Misfit(f"the environment gave {what} that is not finite")
        raise Misfit(f"the environment gave {what} as large as {worst:.3g}", "scale it down")
