"""The settings that `emix tune` searches, and the values that each may take."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from emix_cli.envs.tasks import TaskSettings
from emix_cli.errors import UsageError
from emix_cli.spec.layers import split_assignments
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.run_spec import RunSpec
from emix_cli.sweep.studies import parse_axis
from emix_cli.validation import read_count

DIGITS, LEAST_RATIO_FOR_LOGARITHMS = 3, 10
# Unless the user names others, those of these that a method has are searched, within this factor of their defaults.
SCALED, FACTOR = ("learning_rate", "critic_rate", "target_every", "entropy_bonus", "beta"), 4
# A search over one of these would make the task easier, or the budgets unequal.
_FIXED = {*TaskSettings.model_fields, *OPERATIONAL_KEYS, "algo", "preset", "seed", "seeds", "steps", "t_max"}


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
    if key.partition(".")[0] in _FIXED:
        raise UsageError(f"{key} can't be searched, since every trial must have the same task and budget")
    values = parse_axis(key, text.replace("..", ", "))
    if ".." not in text and len(values) > 1:
        return Choices(values)
    ends = list(map(read_count, values))
    if not (len(ends) == 2 and all(type(end) in (int, float) for end in ends) and ends[0] < ends[1]):
        raise UsageError(f"--search takes a range, as in {key}=0.001..0.01, or choices, as in {key}=32,64; not {text}")
    return Span(*ends)


def parse_space(assignments: Iterable[str]) -> Space:
    return {key: _values_of(key, text) for key, text in split_assignments(assignments)}


def fitted(space: Space, spec: RunSpec) -> Space:
    """A range takes whole numbers only where its setting does, so that 0..1 is not read as two values."""
    fields = type(spec.learner).model_fields

    def is_real(key: str) -> bool:
        return key in fields and "float" in str(fields[key].annotation)

    return {
        key: Span(*map(float, values)) if isinstance(values, Span) and is_real(key) else values
        for key, values in space.items()
    }


def usual_space(spec: RunSpec) -> Space:
    defaults = spec.learner.model_dump()
    space: Space = {"td_lambda": Span(0.0, 0.95)} if defaults.get("td_lambda") is not None else {}
    for key in (key for key in SCALED if defaults.get(key)):
        is_whole = type(spec.learner).model_fields[key].annotation is int
        space[key] = Span(
            max(defaults[key] // FACTOR, 1) if is_whole else defaults[key] / FACTOR, defaults[key] * FACTOR
        )
    return space
