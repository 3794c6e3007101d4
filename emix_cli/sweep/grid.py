"""From a grid of settings to the runs of a sweep."""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterable
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from emix_cli.envs.battle.scenario.scenario import is_scenario_file
from emix_cli.envs.predator_prey.hunt import VARIANTS
from emix_cli.errors import UsageError, known_name, unknown_name
from emix_cli.files import expanded
from emix_cli.methods.registry import DEFAULT_METHOD, load_method, method_name
from emix_cli.secrets import as_variables, concealed
from emix_cli.spec.layers import merge, nested, split_assignments
from emix_cli.spec.origin import OPERATIONAL_KEYS, as_assignments, task_options, varied_settings
from emix_cli.spec.presets import PRESETS, Layer
from emix_cli.spec.pymarl_keys import ALL_KEYS, RENAMED
from emix_cli.spec.run_spec import RunSpec, all_keys, keys_used_by
from emix_cli.spec.trust import refuse_untrusted_code
from emix_cli.storage.made_from import all_with_ingredients
from emix_cli.storage.migrations import with_named_agent
from emix_cli.storage.specs import resolve
from emix_cli.validation import Settings, parse_yaml, read_yaml

STUDIES = PRESETS / "studies"
MAX_RUNS = 1000
LONGEST_NAME = 64
TASK_KEYS = "map", "scenario", "env"

Grid = dict[str, list[Any]]  # each key's values; a dotted key reaches into a mapping


class PlannedRun(NamedTuple):
    spec: RunSpec
    place: Path  # within the sweep's folder


class _SeedCount(Settings):
    seeds: Annotated[int, Field(ge=1, le=MAX_RUNS)]


def study_names() -> list[str]:
    return sorted(file.stem for file in STUDIES.glob("*.yaml"))


def read_study(name_or_file: str) -> Grid:
    """Settings as in any spec, except that a list is an axis of the grid, and `seeds: N` means 0 to N - 1."""
    path = expanded(name_or_file)
    if not path.suffix and not path.is_file():
        path = STUDIES / f"{known_name('study', name_or_file, study_names())}.yaml"
    values = {key: value for key, value in with_named_agent(read_yaml(path)).items() if key != "origin"}
    if isinstance(values.get("env_args"), dict):
        values |= {f"env_args.{key}": value for key, value in values.pop("env_args").items()}
    grid = {str(key): value if isinstance(value, list) else [value] for key, value in values.items()}
    if "map" in grid:
        grid["map"] = [
            str(path.parent / expanded(str(name))) if is_scenario_file(str(name)) else name for name in grid["map"]
        ]
    return grid


def refuse_untrusted_study(name_or_file: str, study: Grid, *above: Grid) -> None:
    """The layers `above` it are the user's own words, which vouch for what they name and replace what they don't."""
    whole = reduce(_overlaid, above, study)
    arguments = {key.removeprefix("env_args."): values for key, values in whole.items() if key.startswith("env_args")}
    for key, meaning in *((key, key) for key in ("algo", "agent", "opponent", "env")), ("env_args.key", "env"):
        for name in () if any(key in layer for layer in above) else whole.get(key, ()):
            refuse_untrusted_code(name_or_file, meaning, name, arguments)


def _axis(key: str, text: str) -> list[Any]:
    groups_digits = key == "steps" and re.fullmatch(r"[0-9]{1,3}(,[0-9]{3})+", text)
    if groups_digits or re.search(r"[0-9],0[0-9]", text):
        raise UsageError(f"{key}: {text} could be one number or several; write numbers as 0.01 or 2e6")
    values = parse_yaml(f"[{text}]", key)
    if not isinstance(values, list):
        raise UsageError(f"{key}: {text} is not a list of values")
    return values


def parse_axes(assignments: Iterable[str]) -> Grid:
    """`KEY=A,B` pairs, with YAML values."""
    return {key: _axis(key, text) for key, text in split_assignments(assignments)}


def _with_seeds(grid: Grid) -> Grid:
    if "seeds" not in grid:
        return grid
    if "seed" in grid:
        raise UsageError("give either seeds, a count, or seed, a list")
    if len(grid["seeds"]) != 1:
        raise UsageError("seeds is a count; to choose the seeds, list them under seed")
    count = _SeedCount.checked({"seeds": grid["seeds"][0]}).seeds
    return {key: values for key, values in grid.items() if key != "seeds"} | {"seed": list(range(count))}


def _overlaid(lower: Grid, upper: Grid) -> Grid:
    """Tasks that are named above replace those below."""
    names_tasks = any(key in upper for key in TASK_KEYS)
    return {key: values for key, values in lower.items() if not (names_tasks and key in TASK_KEYS)} | upper


def _folder_name(words: list[str], hidden: Any = None) -> str:
    """Readable where it can be. A digest keeps apart what had to be shortened, or can't be spelled."""
    full = "-".join(words)
    name = re.sub(r"[^A-Za-z0-9_.=-]+", "_", full).strip("._-")[:LONGEST_NAME]
    if name == full and hidden is None:
        return name
    return f"{name or 'task'}-{hashlib.sha256(json.dumps([full, hidden]).encode()).hexdigest()[:8]}"


def _place_of(spec: RunSpec) -> Path:
    """It depends on the run alone, so a grid can grow, and studies can share a folder and their common runs."""
    flat = spec.flat()
    task = [spec.task.name, *(["sc2"] if spec.backend == "sc2" else []), *as_assignments(task_options(flat))]
    method = [
        spec.algo.replace(":", "."),
        *(["paper"] if spec.preset == "paper" else []),
        *as_assignments(varied_settings(flat)),
    ]
    return Path(_folder_name(task, flat.get("scenario")), _folder_name(method), f"seed{spec.seed}")


def _spec_of(point: Layer) -> RunSpec:
    """The game has no predator-prey, so the paper's studies play that as usual under `backend: sc2`."""
    if str(point.get("map")).lower() in VARIANTS and str(point.get("backend")).lower() == "sc2":
        point = point | {"backend": "sim"}
    return resolve(None, reduce(merge, itertools.starmap(nested, point.items())))


def _is_for(algo: str, key: str) -> bool:
    """A key of PyMARL's counts as its counterpart. One that has none is judged with the rest of a run's settings."""
    from emix_cli.methods.declarations import brings_its_agent

    used, key = keys_used_by(algo), key.partition(".")[0]
    if key == "agent":
        return not brings_its_agent(load_method(algo))
    return key in used or (RENAMED[key] in used if key in RENAMED else key in ALL_KEYS - set(all_keys()))


def plan_runs(*layers: Grid) -> list[PlannedRun]:
    """Every run, validated, seed by seed. Later layers win. A key multiplies only the methods that use it."""
    defaults: Grid = {"algo": [DEFAULT_METHOD], "seed": [0]}
    grid = reduce(_overlaid, map(_with_seeds, layers), defaults)
    # From here on, no message can show a secret.
    concealed(grid)
    algos = list(dict.fromkeys(map(method_name, grid["algo"])))
    known = all_keys(*algos)
    for key, values in grid.items():
        if key.partition(".")[0] not in {*known, *ALL_KEYS}:
            raise unknown_name("key", key, [*known, "seeds"])
        if not values:
            raise UsageError(f"{key} has no values")
        if key in OPERATIONAL_KEYS and len(values) > 1:
            raise UsageError(f"{key} takes one value, since it doesn't change what a run learns")
    own_grids = [
        {key: values for key, values in grid.items() if _is_for(algo, key)} | {"algo": [algo]} for algo in algos
    ]
    if unused := [key for key in grid if not any(key in own for own in own_grids)]:
        raise UsageError(f"{unused[0]} is not a setting of {' or '.join(algos)}")
    if (count := sum(math.prod(map(len, own.values())) for own in own_grids)) > MAX_RUNS:
        raise UsageError(f"the grid has {count:,} runs, over the limit of {MAX_RUNS:,}")
    specs = [
        _spec_of(dict(zip(own, point, strict=True))) for own in own_grids for point in itertools.product(*own.values())
    ]
    runs = {_place_of(spec): spec for spec in all_with_ingredients(specs)}
    if len(secrets := {json.dumps(as_variables(spec.with_secrets())) for spec in specs} - {"{}"}) > 1:
        raise UsageError(
            f"the grid gives a secret {len(secrets)} values, and runs that differ only by one can't be told apart"
        )
    # A sweep that is cut short then has whole seeds to compare.
    tasks = list(dict.fromkeys(place.parts[0] for place in runs))
    order = sorted(runs, key=lambda place: (runs[place].seed, tasks.index(place.parts[0])))
    return [PlannedRun(runs[place], place) for place in order]
