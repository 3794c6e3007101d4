"""A sweep's grid as the user gives it: in a study file, in flags, or as stored runs to repeat."""

import re
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.files import expanded
from emix_cli.base.secrets import NOT_SECRET, refuse_literal_secrets
from emix_cli.base.validation import Settings, parse_yaml, read_yaml
from emix_cli.envs.tasks import TaskSettings
from emix_cli.envs.team_names import OTHERS
from emix_cli.spec.config_files import located
from emix_cli.spec.layers import split_assignments
from emix_cli.spec.origin import ConfigurationName, Origin, learning_settings, varied_settings, without_derived
from emix_cli.spec.presets import PRESETS, Layer
from emix_cli.spec.pymarl_keys import our_name
from emix_cli.spec.trust import refuse_untrusted_code
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.migrations.records import upgraded_config
from emix_cli.sweep.stored_runs import spec_in

STUDIES = PRESETS / "studies"
TASK_KEYS = "map", "scenario", "scenarios", "env"
# The one key of a grid whose values are not settings, but each a `Configuration`.
CONFIGURATIONS = "configurations"

Grid = dict[str, list[Any]]  # each key's values; a dotted key reaches into a mapping


class Configuration(NamedTuple):
    """Settings that belong together, so that the grid doesn't mix them with another's."""

    name: str | None
    grid: Grid
    stored: Layer = {}  # the learning settings of a run that it repeats
    derived: tuple[str, ...] = ()  # the rest of that run's settings, which followed from those
    made_from: dict[str, str] = {}  # the digests of that run's code and weights


class _Configurations(Settings):
    configurations: dict[ConfigurationName, dict[str, Any]]


def study_names() -> list[str]:
    return sorted(file.stem for file in STUDIES.glob("*.yaml"))


def with_paths(grid: Grid, folder: Path) -> Grid:
    """Its paths lead from `folder`. The budgets by task follow their scenario files."""
    grid = {key: [located(key, value, folder) for value in values] for key, values in grid.items()}
    if "steps" in grid:
        grid["steps"] = [
            {located("map", task, folder): n for task, n in steps.items()} if isinstance(steps, dict) else steps
            for steps in grid["steps"]
        ]
    return grid


def _grid_of(written: Layer, folder: Path) -> Grid:
    values = without_derived(upgraded_config(written))
    # In a stored spec, these lists are each one value and not an axis.
    values |= {key: [values[key]] for key in ("teammates", "scenarios") if "origin" in written and key in values}
    if isinstance(values.get("env_args"), dict):
        values |= {f"env_args.{key}": value for key, value in values.pop("env_args").items()}
    grid = {str(key): value if isinstance(value, list) else [value] for key, value in values.items()}
    return with_paths(grid, folder)


def read_study(name_or_file: str) -> Grid:
    """Settings as in any spec, except that a list is an axis of the grid, and `seeds: N` means 0 to N - 1."""
    path = expanded(name_or_file)
    if not path.suffix and not path.is_file():
        path = STUDIES / f"{known_name('study', name_or_file, study_names())}.yaml"
    written = read_yaml(path)
    if CONFIGURATIONS not in written:
        return _grid_of(written, path.parent)
    named = _Configurations.checked({CONFIGURATIONS: written.pop(CONFIGURATIONS)}, path).configurations
    configurations = [Configuration(name, _grid_of(own, path.parent)) for name, own in named.items()]
    return _grid_of(written, path.parent) | {CONFIGURATIONS: configurations}


def study_like(paths: Sequence[Path]) -> Grid:
    """The task, the method and the chosen settings of each of these runs."""
    configurations = []
    for path in paths:
        if not (spec := spec_in(RunFolder(path))):
            raise UsageError(f"--like names the folder of a run, and there is none in {path}")
        chosen = {key: spec[key] for key in (*TaskSettings.model_fields, "dataset", "algo", "preset") if key in spec}
        grid = {key: [value] for key, value in (chosen | varied_settings(spec)).items()}
        origin, stored = Origin.checked(spec["origin"]), learning_settings(without_derived(spec))
        configurations.append(Configuration(origin.configuration, grid, stored, (*origin.derived,), origin.made_from))
    return {CONFIGURATIONS: configurations}


def overlaid(lower: Grid, upper: Grid) -> Grid:
    """A setting above replaces the one below under any of its names, and so does a task."""
    replaced = {*map(our_name, upper), *(TASK_KEYS if upper.keys() & TASK_KEYS else ())}
    return {key: values for key, values in lower.items() if key in upper or our_name(key) not in replaced} | upper


def parts_of(study: Grid) -> tuple[Grid, list[Configuration]]:
    """What its configurations share, and those. A study that names none has one, with no name."""
    if study.get(CONFIGURATIONS) == []:
        raise UsageError("configurations has no entries")
    shared = {key: values for key, values in study.items() if key != CONFIGURATIONS}
    return shared, study.get(CONFIGURATIONS, [Configuration(None, {})])


def refuse_secrets_in(study: Grid, *above: Grid) -> None:
    """The layers `above` the study may put references in the place of its secrets."""
    shared, configurations = parts_of(study)
    ordinary = {NOT_SECRET: [grid.get(NOT_SECRET) for grid in (shared, *(c.grid for c in configurations), *above)]}
    for each in configurations:
        whole = reduce(overlaid, (each.grid, *above), shared)
        refuse_literal_secrets(ordinary, *({key: value} for key, values in whole.items() for value in values))


def refuse_untrusted_study(source: str, study: Grid, *above: Grid) -> None:
    """The layers `above` it are the user's own words, which vouch for what they name and replace what they don't."""
    shared, configurations = parts_of(study)
    for each in configurations:
        # A repeated run gets all of its stored settings back, and not only those that its origin lists.
        stored = {key: [value] for key, value in each.stored.items()}
        whole = reduce(overlaid, (stored, each.grid, *above), shared)
        arguments = {key.removeprefix("env_args."): v for key, v in whole.items() if key.startswith("env_args")}
        for key, meaning in *((key, key) for key in ("algo", "agent", *OTHERS, "env")), ("env_args.key", "env"):
            for name in () if any(key in layer for layer in above) else whole.get(key, ()):
                # Naming the code in a flag would put it in every configuration.
                refuse_untrusted_code(source, meaning, name, arguments, can_be_named=CONFIGURATIONS not in study)


def parse_axis(key: str, text: str) -> list[Any]:
    groups_digits = key == "steps" and re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", text)
    if groups_digits or re.search(r"[0-9],0[0-9]", text):
        raise UsageError(f"{key}: {text} could be one number or several; write numbers as 0.01 or 2e6")
    values = parse_yaml(f"[{text}]", key)
    if not isinstance(values, list):
        raise UsageError(f"{key}: {text} is not a list of values")
    return values


def parse_axes(assignments: Iterable[str]) -> Grid:
    """`KEY=A,B` pairs, with YAML values."""
    return {key: parse_axis(key, text) for key, text in split_assignments(assignments)}
