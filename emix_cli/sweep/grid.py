"""From a grid of settings to the runs of a sweep."""

import hashlib
import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from emix_cli.base.errors import UsageError, unknown_name
from emix_cli.base.secrets import NOT_SECRET, keys_named
from emix_cli.base.status import note
from emix_cli.base.validation import Settings
from emix_cli.envs.predator_prey.hunt import VARIANTS
from emix_cli.learner.registry import DEFAULT_METHOD, load_method, method_name
from emix_cli.spec.layers import merge, nested
from emix_cli.spec.origin import OPERATIONAL_KEYS, as_assignments, task_options, varied_settings
from emix_cli.spec.presets import Layer, read_preset
from emix_cli.spec.pymarl_keys import ALL_KEYS, RENAMED
from emix_cli.spec.run_spec import RunSpec, all_keys, keys_used_by
from emix_cli.spec.seeds import FIRST_TUNING_SEED
from emix_cli.storage.made_from import all_with_ingredients
from emix_cli.storage.specs import resolve
from emix_cli.sweep.studies import CONFIGURATIONS, Configuration, Grid, overlaid, parts_of

MAX_RUNS = 1000
LONGEST_NAME = 64


class PlannedRun(NamedTuple):
    spec: RunSpec
    place: Path  # within the sweep's folder


class _SeedCount(Settings):
    seeds: Annotated[int, Field(ge=1, le=MAX_RUNS)] = 1
    first_seed: Annotated[int, Field(ge=0, le=FIRST_TUNING_SEED - MAX_RUNS)] = 0


def _with_seeds(grid: Grid) -> Grid:
    """A list of seeds replaces any count below it, and a count any list."""
    if "seed" in grid and grid.keys() & _SeedCount.model_fields:
        raise UsageError("give either seeds, a count, or seed, a list")
    if "seed" in grid:
        return grid | {"seeds": [1], "first_seed": [0]}
    return grid | {"seed": [None]} if grid.keys() & _SeedCount.model_fields else grid


def _with_seeds_listed(grid: Grid) -> Grid:
    if any(len(grid[key]) != 1 for key in _SeedCount.model_fields):
        raise UsageError("seeds is a count; to choose the seeds, list them under seed")
    count = _SeedCount.checked({key: grid[key][0] for key in _SeedCount.model_fields})
    listed = list(range(count.first_seed, count.first_seed + count.seeds)) if grid["seed"] == [None] else grid["seed"]
    return {key: values for key, values in grid.items() if key not in _SeedCount.model_fields} | {"seed": listed}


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
        *filter(None, [spec.origin.configuration]),
        spec.algo.replace(":", "."),
        *([spec.preset] if spec.preset != "fast" else []),
        *as_assignments(varied_settings(flat)),
    ]
    hidden = spec.origin.made_from.get("dataset") or flat.get("scenario") or flat.get("scenarios")
    return Path(
        _folder_name(task, [hidden, spec.teammates] if "teammates" in spec.origin.made_from else hidden),
        _folder_name(method),
        f"seed{spec.seed}",
    )


def _spec_of(point: Layer, name: str | None) -> RunSpec:
    """The game has no predator-prey, so the paper's studies play that as usual under `backend: sc2`."""
    if str(point.get("map")).lower() in VARIANTS and str(point.get("backend")).lower() == "sc2":
        point = point | {"backend": "sim"}
    if isinstance(by_task := point.get("steps"), dict):
        point = {key: value for key, value in point.items() if key != "steps"}
        point |= {"steps": by_task[task]} if (task := task_named(point)) in by_task else {}
    spec = resolve(None, reduce(merge, itertools.starmap(nested, point.items())))
    return spec.model_copy(update={"origin": spec.origin.model_copy(update={"configuration": name})})


def task_named(point: Layer) -> str:
    return str(point.get("map") or point.get("env"))


def _has_a_budget(point: Layer) -> bool:
    steps = point.get("steps", point.get("t_max"))
    return task_named(point) in steps if isinstance(steps, dict) else steps is not None


def _with_equal_steps(points: list[tuple[Layer, Configuration]]) -> list[RunSpec]:
    """The runs of one task are compared, so those without a budget get the largest that was chosen, or else default."""
    specs, rivals = [_spec_of(point, each.name) for point, each in points], defaultdict(list)
    for number, spec in enumerate(specs):
        rivals[spec.map or spec.env or repr(spec.scenario), spec.backend, spec.preset, bool(spec.dataset)].append(
            number
        )
    for numbers in rivals.values():
        chosen = [n for n in numbers if points[n][1].stored or _has_a_budget(points[n][0])]
        if len(budgets := {specs[n].learner.steps for n in numbers}) > 1 and chosen != numbers:
            steps = max([specs[n].learner.steps for n in chosen] or budgets)
            for number in set(numbers) - set(chosen):
                specs[number] = _spec_of(points[number][0] | {"steps": steps}, points[number][1].name)
            name = specs[numbers[0]].task.name
            note(f"the budgets on {name} would differ, so each run without one of its own gets {steps:,} steps.")
    return specs


def _refuse_unlike(spec: RunSpec, repeated: Configuration, above: Sequence[Grid]) -> None:
    """A run is repeated only with what it was made from, unless the user names something else."""
    for key, digest in repeated.made_from.items():
        if not any(key in layer for layer in above) and spec.origin.made_from.get(key, digest) != digest:
            raise UsageError(
                f"{spec.flat()[key]} has changed since the run of --like was made from it, so this would be another "
                "experiment; put it back, or sweep without --like"
            )


def is_for(algo: str, key: str) -> bool:
    """A key of PyMARL's counts as its counterpart. One that has none is judged with the rest of a run's settings."""
    from emix_cli.learner.agent_choice import brings_its_agent
    from emix_cli.learner.declarations import own_defaults

    used, key = keys_used_by(algo), key.partition(".")[0]
    if key == "agent":
        method = load_method(algo)
        usual = method.Settings.model_construct(**read_preset("fast").all | own_defaults(method, "fast"))
        return not brings_its_agent(method, usual)
    return key in used or (RENAMED[key] in used if key in RENAMED else key in ALL_KEYS - set(all_keys()))


def _grids_by_method(shared: Grid, configuration: Configuration, above: Sequence[Grid]) -> tuple[Grid, list[Grid]]:
    """The whole grid of a configuration, and what each of its methods uses of that."""
    defaults: Grid = {"algo": [DEFAULT_METHOD], "seed": [None], "seeds": [1], "first_seed": [0]}
    grid = _with_seeds_listed(reduce(overlaid, map(_with_seeds, (shared, configuration.grid, *above)), defaults))
    ordinary = keys_named([layer.get(NOT_SECRET) for layer in (shared, configuration.grid, *above)])
    grid |= {NOT_SECRET: [ordinary]} if ordinary else {}
    for key, values in grid.items():
        if not values:
            raise UsageError(f"{key} has no values")
        if key in OPERATIONAL_KEYS and len(values) > 1:
            raise UsageError(f"{key} takes one value, since it doesn't change what a run learns")
    algos = dict.fromkeys(map(method_name, grid["algo"]))
    # PyMARL gives an on-policy method a buffer too, which must then equal its batch.
    unclaimed = {"buffer_size"} if all(load_method(algo).on_policy for algo in algos) else set()
    return grid, [
        {key: grid[key] for key in grid if key in unclaimed or is_for(algo, key)} | {"algo": [algo]} for algo in algos
    ]


def _as_it_was_trained(configuration: Configuration) -> Configuration:
    """A default may have changed since the run that it repeats. Other defaults follow from the agent's."""
    grid, stored = configuration.grid, configuration.stored
    for only_the_agent in (True, False) if stored else ():
        spec = _spec_of({key: value for key, [value] in grid.items() if is_for(grid["algo"][0], key)}, None)
        former = {key: value for key, value in spec.learner.former_values().items() if key not in configuration.derived}
        then, now = former | stored, spec.flat()
        keys = ["agent"] if only_the_agent else now
        grid = grid | {key: [then[key]] for key in keys if then.get(key, now[key]) != now[key]}
    return configuration._replace(grid=grid)


def _refuse_unused(keys: Iterable[str], grids: list[Grid], where: str = "") -> None:
    algos = list(dict.fromkeys(grid["algo"][0] for grid in grids))
    used = set(_SeedCount.model_fields).union(*grids)
    for key in (key for key in keys if key not in used):
        if key.partition(".")[0] not in {*all_keys(*algos), *ALL_KEYS}:
            raise UsageError(where + str(unknown_name("key", key, [*all_keys(*algos), "seeds", CONFIGURATIONS])))
        raise UsageError(f"{where}{key} is not a setting of {' or '.join(algos)}")


def plan_runs(study: Grid, *above: Grid) -> list[PlannedRun]:
    """Every run, validated, seed by seed. Later layers win. A key multiplies only the methods that use it."""
    shared, configurations = parts_of(study)
    if CONFIGURATIONS in study and any("algo" in layer for layer in above):
        raise UsageError("each configuration names its own method, so leave out --algo")
    grids, keys = list[tuple[Configuration, Grid]](), dict[str, Any]()
    for configuration in map(_as_it_was_trained, configurations):
        whole, own = _grids_by_method(shared, configuration, above)
        given = [key for key in configuration.grid if key in whole]
        _refuse_unused(given, own, f"{configuration.name}: " if configuration.name else "")
        grids, keys = grids + [(configuration, grid) for grid in own], keys | whole
    _refuse_unused(keys, [grid for _, grid in grids])
    if (count := sum(math.prod(map(len, grid.values())) for _, grid in grids)) > MAX_RUNS:
        raise UsageError(f"the grid has {count:,} runs, over the limit of {MAX_RUNS:,}")
    points = [
        (dict(zip(grid, point, strict=True)), configuration)
        for configuration, grid in grids
        for point in itertools.product(*grid.values())
    ]
    specs = all_with_ingredients(_with_equal_steps(points))
    for spec, (_, configuration) in zip(specs, points, strict=True):
        _refuse_unlike(spec, configuration, above)
    runs = {_place_of(spec): spec for spec in specs}
    # A sweep that is cut short then has whole seeds to compare.
    tasks = list(dict.fromkeys(place.parts[0] for place in runs))
    order = sorted(runs, key=lambda place: (runs[place].seed, tasks.index(place.parts[0])))
    return [PlannedRun(runs[place], place) for place in order]
