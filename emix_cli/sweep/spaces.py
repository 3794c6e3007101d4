"""The settings that `emix tune` searches, and the values that each may take."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from math import inf
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError
from emix_cli.base.validation import parse_yaml, read_count
from emix_cli.envs.tasks import TaskSettings
from emix_cli.spec.layers import split_assignments
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.pymarl_keys import our_name
from emix_cli.spec.run_spec import RunSpec
from emix_cli.sweep.studies import parse_axis

DIGITS, LEAST_RATIO_FOR_LOGARITHMS = 3, 10
# Unless the user names others, those of these that a method has are searched, within this factor of their defaults.
SCALED, FACTOR = ("learning_rate", "critic_rate", "target_every", "entropy_bonus", "beta"), 4
# A search over one of these would make the task easier, or the budgets unequal.
_FIXED = {*TaskSettings.model_fields, *OPERATIONAL_KEYS, "preset", "seed", "seeds", "first_seed", "steps"}
_FIXED |= {"dataset", "updates", "algo", "name", "learner", "mixer", "critic_type"}


class Span(NamedTuple):
    low: float
    high: float

    @property
    def extremes(self) -> list[Any]:
        return [self.low, self.high]

    def draw(self, trial: Any, key: str) -> Any:
        log = self.low > 0 and self.high >= LEAST_RATIO_FOR_LOGARITHMS * self.low
        if isinstance(self.low, int) and isinstance(self.high, int):
            return trial.suggest_int(key, self.low, self.high, log=log)
        rounded = float(f"{trial.suggest_float(key, self.low, self.high, log=log):.{DIGITS}g}")
        return min(max(rounded, self.low), self.high)

    def __str__(self) -> str:
        return f"{self.low:g}..{self.high:g}"


class Choices(NamedTuple):
    extremes: list[Any]

    def draw(self, trial: Any, key: str) -> Any:
        return self.extremes[trial.suggest_categorical(key, range(len(self.extremes)))]

    def __str__(self) -> str:
        return ",".join(map(str, self.extremes))


Space = dict[str, Span | Choices]


def _values_of(key: str, text: str) -> Span | Choices:
    if our_name(key).partition(".")[0] in _FIXED:
        raise UsageError(f"{key} can't be searched, since every trial must have the same method, task and budget")
    is_range = ".." in text and not re.search(r"\.\.[/\\]", text)
    if not is_range and len(values := parse_axis(key, text)) > 1:
        return Choices(values)
    # With a third dot, it can't be told which end that belongs to.
    ends = [] if "..." in text else [read_count(parse_yaml(end, key)) for end in text.split("..")]
    if not (len(ends) == 2 and all(type(end) in (int, float) for end in ends) and -inf < ends[0] < ends[1] < inf):
        raise UsageError(f"--search takes a range, as in {key}=0.001..0.01, or choices, as in {key}=32,64; not {text}")
    return Span(*ends)


def parse_space(assignments: Iterable[str]) -> Space:
    space = {key: _values_of(key, text) for key, text in split_assignments(assignments)}
    if twice := [name for name, times in Counter(map(our_name, space)).items() if times > 1]:
        raise UsageError(f"--search gives {twice[0]} twice, under two names")
    return space


def fitted(span: Span, is_allowed: Callable[[float], bool]) -> Span:
    """A range holds whole numbers only if its setting refuses the others, however its ends were written."""
    is_whole = all(end == int(end) for end in span) and not is_allowed(span.low + 0.5)
    return Span(*map(int if is_whole else float, span))


def usual_space(spec: RunSpec) -> Space:
    defaults = spec.learner.model_dump()
    space: Space = {"td_lambda": Span(0.0, 0.95)} if defaults.get("td_lambda") is not None else {}
    for key in (key for key in SCALED if defaults.get(key)):
        is_whole = type(spec.learner).model_fields[key].annotation is int
        space[key] = Span(
            max(defaults[key] // FACTOR, 1) if is_whole else defaults[key] / FACTOR, defaults[key] * FACTOR
        )
    return space
