"""The run spec: everything that decides a run, validated before any work."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializeAsAny, field_validator

from emix_cli.algorithms.settings import METHODS, Count, LearnerSettings, QSettings
from emix_cli.envs.tasks import Task, TaskSettings, find_task
from emix_cli.errors import UsageError, known_name, unknown_name

MAX_SEED = 2**63 - 1
MAX_THREADS = 1024
MAX_GAMES = 64


def checked_device(device: str) -> str:
    if re.fullmatch(r"cuda:[0-9]{1,2}", device.lower()):
        return device.lower()
    return known_name("device", device, ["auto", "cpu", "cuda", "mps"])


class RunSpec(TaskSettings):
    algo: str
    preset: Literal["fast", "paper"]
    seed: Annotated[int, Field(ge=0, le=MAX_SEED)]
    device: str
    threads: Annotated[int, Field(ge=1, le=MAX_THREADS)] | None
    envs: Annotated[int, Field(ge=1, le=4096)]
    test_every: Count | None
    test_episodes: Annotated[int, Field(ge=1, le=100_000)]
    time_limit: Literal["auto", "terminal", "bootstrap"]
    init: str | None = None
    keep_replay: bool = False
    tensorboard: bool = False
    learner: SerializeAsAny[LearnerSettings]

    _check_device = field_validator("device")(checked_device)

    @classmethod
    def from_flat(cls, values: dict[str, Any]) -> Self:
        """From the one flat mapping that users write, in which the method's settings sit beside the rest."""
        algo = known_name("method", str(values.get("algo")), METHODS)
        method_keys = METHODS[algo].settings.model_fields
        for key in values:
            if key not in all_keys():
                raise unknown_name("key", str(key), all_keys())
            if key not in keys_used_by(algo):
                users = [name for name in METHODS if key in keys_used_by(name)]
                raise UsageError(f"{algo} doesn't use {key}; it is a setting of {', '.join(users)}")
        learner = METHODS[algo].settings.checked({key: values[key] for key in values if key in method_keys})
        spec = cls.checked(
            {key: values[key] for key in values if key not in method_keys} | {"algo": algo, "learner": learner}
        )
        find_task(spec)
        if not isinstance(learner, QSettings) and learner.batch_episodes % spec.envs:
            raise UsageError(f"{algo} learns on-policy, so envs ({spec.envs}) must divide batch_episodes")
        if spec.backend == "sc2" and spec.envs > MAX_GAMES:
            raise UsageError(f"envs is {spec.envs}, over the limit of {MAX_GAMES} real games")
        return spec

    def flat(self) -> dict[str, Any]:
        """Plain values that `from_flat` turns back into this spec."""
        values = self.model_dump(mode="json", exclude={"learner"})
        # An unset task key says nothing, and would only crowd spec.yaml.
        values = {key: value for key, value in values.items() if value or key not in TaskSettings.model_fields}
        if self.scenario:
            values["scenario"] = self.scenario.model_dump(mode="json", exclude_none=True)
        return values | self.learner.model_dump(mode="json")

    @property
    def task(self) -> Task:
        return find_task(self)

    @property
    def method_title(self) -> str:
        return METHODS[self.algo].title


def refuse_untrusted_env(spec: RunSpec, repeated: str | None) -> None:
    """Something stored may have come from a stranger, so it never causes an import by itself."""
    if spec.env and not repeated:
        raise UsageError(f"this run's environment imports code; if you trust it, add --env {spec.env}")


def keys_used_by(algo: str) -> list[str]:
    return [key for key in RunSpec.model_fields if key != "learner"] + list(METHODS[algo].settings.model_fields)


def all_keys() -> list[str]:
    return list(dict.fromkeys(key for algo in METHODS for key in keys_used_by(algo)))
