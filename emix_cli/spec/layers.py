"""Resolving a spec from named layers: the preset, the method, derived values, config files and then overrides."""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.secrets import NOT_SECRET, keys_named, refuse_literal_secrets
from emix_cli.base.validation import parse_yaml
from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.battle.scenario.spelled import is_battle_name
from emix_cli.envs.battle.several import JOINER
from emix_cli.envs.tasks import OUTSIDE_BACKENDS, map_settings
from emix_cli.envs.team_names import OTHERS
from emix_cli.learner.registry import BUILT_IN, DEFAULT_METHOD, load_method, method_name
from emix_cli.methods.settings import MethodSettings
from emix_cli.networks.agent_names import AGENTS, OWN_AGENT
from emix_cli.spec.config_files import Configs, dataset_paths, read_configs
from emix_cli.spec.derived import (
    Start,
    batch_for_more_envs,
    fitted_warm_up,
    for_a_set,
    for_teammates,
    gentle_start,
    offline_budget,
)
from emix_cli.spec.origin import Origin, learning_settings, without_derived
from emix_cli.spec.presets import PRESET_NAMES, Layer, Preset, read_preset
from emix_cli.spec.pymarl import translated
from emix_cli.spec.run_spec import RunSpec, keys_used_by
from emix_cli.spec.trust import refuse_untrusted_code

if TYPE_CHECKING:
    from emix_cli.methods.method import Method

# Layers by their names, weakest first.
Layers = dict[str, Layer]


def split_assignments(assignments: Iterable[str]) -> list[tuple[str, str]]:
    texts: dict[str, str] = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals or not text:
            raise UsageError(f"--set takes KEY=VALUE, not {assignment!r}")
        if key in texts:
            raise UsageError(f"--set gives {key} twice")
        texts[key] = text
    return list(texts.items())


def nested(key: str, value: Any) -> Layer:
    """A dotted key reaches into a mapping."""
    first, *rest = key.split(".")
    return {first: reduce(lambda inner, part: {part: inner}, reversed(rest), value)}


def parse_assignments(assignments: Iterable[str]) -> Layer:
    """`KEY=VALUE` pairs, with YAML values."""
    layers = [nested(key, parse_yaml(text, f"--set {key}")) for key, text in split_assignments(assignments)]
    return reduce(merge, layers, {})


def merge(lower: Layer, upper: Layer) -> Layer:
    """`upper` wins, key by key in nested mappings."""
    return lower | {
        key: merge(lower[key], value) if isinstance(value, dict) and isinstance(lower.get(key), dict) else value
        for key, value in upper.items()
    }


def without_fixed_backend(layer: Layer) -> Layer:
    """A task with only one back end takes it along when another task replaces it."""
    is_fixed = layer.get("backend") in OUTSIDE_BACKENDS and (layer.get("env") or layer.get("map") == "particle_world")
    return {key: value for key, value in layer.items() if not (is_fixed and key == "backend")}


def _with_task(layer: Layer) -> Layer:
    """A layer that names a task replaces the one below it."""
    layer = without_fixed_backend(layer)
    if layer.get("map") is not None:
        named = map_settings(str(layer["map"]), layer.get("scenarios"))
        if layer.get("scenario") or layer.get("env"):
            raise UsageError("give either a map, a scenario or an env, not several")
        return layer | named | {"env": None}
    if layer.get("env") or layer.get("scenario"):
        return {"map": None, "scenario": None, "scenarios": None, "env": None} | layer
    return layer


def merge_layers(*layers: Layer) -> Layer:
    return reduce(merge, map(_with_task, layers), {})


def _values_of(layers: Layers) -> Layer:
    return reduce(merge, layers.values(), {})


def _preset_of(given: Layer) -> tuple[str, Preset]:
    name = known_name("preset", str(given.get("preset", "fast")), PRESET_NAMES)
    return name, read_preset(name)


def _within_the_backends_envs(own: Layer, preset: Preset, given: Layer) -> Layer:
    """Real games are dear, so a method runs no more of them than the preset allows. It keeps its batch."""
    most = preset.for_backend(given).get("envs")
    return own | {"envs": math.gcd(own["envs"], most)} if most and isinstance(own.get("envs"), int) else own


def _defaults(algo: str, given: Layer, start: Start | None = None) -> Layers:
    """The layers that lie under `given`. Each is worked out from the values above it."""
    from emix_cli.learner.agent_choice import has_its_own_maker
    from emix_cli.learner.declarations import own_defaults

    method, (preset_name, preset), used = load_method(algo), _preset_of(given), keys_used_by(algo)
    derived: Layer = {}
    if start and start.agent in AGENTS and "agent" not in own_defaults(method, preset_name) | given:
        derived["agent"] = start.agent
    if start and start.hidden_size not in (None, preset.all["hidden_size"]) and "hidden_size" not in given:
        derived["hidden_size"] = start.hidden_size
    named = own_defaults(method, preset_name) | derived | given
    common = MethodSettings.field_defaults() | preset.values(named)
    task_and_agent = given.get("map"), str((common | named)["agent"]).lower()
    recipes = {BUILT_IN[name]: values for name, values in preset.for_methods(*task_and_agent).items()}
    own = _within_the_backends_envs(own_defaults(method, preset_name, task_and_agent, recipes), preset, given)
    layers = {"preset": {key: value for key, value in common.items() if key in used}, "method": own, "derived": derived}
    derived |= offline_budget(given) | for_teammates(layers["preset"] | own, given)
    derived |= batch_for_more_envs(common | own, given) if method.on_policy else {}
    derived |= fitted_warm_up(common, own | given, not has_its_own_maker(method))
    derived |= for_a_set(_values_of(layers) | given)
    derived |= gentle_start(_values_of(layers) | given, bool(start and start.needs_imitation))
    return layers


def _without_its_defaults(stored: Layer, algo: str) -> Layer:
    """A stored spec names every value. Only those that were chosen, edited or since retuned count as given."""
    origin, author = Origin.checked(stored["origin"], "origin"), method_name(stored.get("algo", algo))
    # A stranger's method is never imported just to learn its defaults.
    is_known = author in (algo, *BUILT_IN)
    stored = (load_method(author).Settings.former_values() if is_known else {}) | stored
    unchosen = learning_settings(stored).keys() - set(origin.varied)
    kept = without_derived(stored) | {key: stored[key] for key in origin.varied if key in stored}
    start = Start(str(stored["agent"]), needs_imitation=False) if "agent" in stored.keys() - kept.keys() else None
    usual = to_jsonable_python(_values_of(_defaults(author if is_known else algo, kept, start)))
    usual |= {key: kept.get(key) for key in (() if is_known else origin.own)}
    # Whether a method builds its own agent is found out again.
    usual |= {"agent": OWN_AGENT} if kept.get("agent") == OWN_AGENT else {}
    return {key: value for key, value in kept.items() if not (key in unchosen and (key, value) in usual.items())}


def _as_base_for(algo: str, file: Layer, trust: bool) -> Layer:
    """Another method's settings may serve as a base: what only that method uses is left behind."""
    author, used = method_name(file.get("algo", algo)), keys_used_by(algo)
    if file.get("origin") is not None:
        # emix wrote it, so it has no misspelt key.
        file, authors = _without_its_defaults(file, algo), list(file)
    else:
        authors = keys_used_by(author) if author in BUILT_IN or trust else []
    return {key: value for key, value in file.items() if author == algo or key in used or key not in authors}


def _origin_of(spec: RunSpec, layers: Layers, picked: set[str]) -> Origin:
    """`picked` are the keys that a person wrote. Choosing a default counts only if other runs may have another."""
    settings, derived, own = learning_settings(spec.flat()), layers["derived"], layers["method"]
    usual = to_jsonable_python(layers["preset"] | own | derived)
    given = (layers["config"] | layers["overrides"]).keys()
    ambiguous = picked & (read_preset(spec.preset).keys_that_vary - own.keys() | derived.keys())
    varied = tuple(key for key in settings if key in given and (key in ambiguous or settings[key] != usual.get(key)))
    unmoved = spec.learner.former_values().items()
    decided = tuple(key for key in settings if key in own and key not in varied and (key, settings[key]) not in unmoved)
    followers = {key: settings[key] for key in settings if key in derived and key not in varied}
    return spec.origin.model_copy(update={"varied": varied, "own": decided, "derived": followers})


def _spec_of(method: "type[Method]", algo: str, layers: Layers) -> RunSpec:
    from emix_cli.learner.declarations import own_title

    values = _values_of(layers)
    preset_name, preset = _preset_of(values)
    origin = Origin.checked({"title": own_title(method), "recipe": preset.recipe, "varied": (), "own": ()}, algo)
    ordinary = keys_named([layer.get(NOT_SECRET) for layer in layers.values()])
    refuse_literal_secrets(values := values | {NOT_SECRET: ordinary})
    return RunSpec.from_flat(values | {"algo": algo, "preset": preset_name, "origin": origin}, trusted=True)


def _read_layers(
    config: Configs, overrides: tuple[Layer, ...], trust: bool, upgrade: Callable[[Layer], Layer]
) -> tuple[Layer, Layer]:
    """The config files and the overrides, each as one layer in our keys."""
    files, source = list(map(upgrade, read_configs(config))), config if isinstance(config, Path) else "--config"
    written = reduce(merge, files, dict[str, Any]())
    # An override may put a reference in the place of a file's secret.
    refuse_literal_secrets(reduce(merge, overrides, written), {NOT_SECRET: written.get(NOT_SECRET)}, *overrides)
    for key in "algo", "agent", *OTHERS:
        if not (trust or any(layer.get(key) for layer in overrides)):
            refuse_untrusted_code(source, key, written.get(key))
    in_file, *ours = translated(written, overrides)
    from_file, chosen = _with_task(in_file), merge_layers(*ours)
    named = merge(from_file, chosen)
    if not (trust or "env" in chosen):
        refuse_untrusted_code(source, "env", named.get("env"), named.get("env_args"))
    if blank := [key for key in ("algo", "preset") if named.get(key, "") is None]:
        raise UsageError(f"{blank[0]} has no value")
    if "warm_up_map" in chosen and not chosen["warm_up_map"]:
        from_file.pop("warm_up_map_steps", None)
    by_hand = [key for file in files if "origin" not in file for key in file]
    if from_file.get("origin") is not None:
        origin = Origin.checked(from_file["origin"], "origin")
        from_file["origin"] = origin.model_copy(update={"varied": (*origin.varied, *by_hand)})
    return from_file, chosen


def _set_of(tasks: list[Layer]) -> Layer | None:
    """Where datasets record several battles, and agree in all else."""
    rest = [{key: value for key, value in task.items() if key not in ("map", "scenario")} for task in tasks]
    files = [Scenario.checked(task["scenario"]) for task in tasks if task.get("scenario")]
    names = {task["map"] for task in tasks if is_battle_name(task.get("map"))} | {each.name for each in files}
    are_battles = all(task.get("scenario") or is_battle_name(task.get("map")) for task in tasks)
    if len(names) < 2 or not are_battles or any(each != rest[0] for each in rest):
        return None
    return rest[0] | map_settings(JOINER.join(names), files)


def _task_of_the_datasets(given: Layer, task_of: Callable[[str], Layer], trust: bool) -> Layer:
    """What they record, unless another task is named. A stored spec has it already."""
    paths = dataset_paths(given.get("dataset"))
    if not (paths and isinstance(paths, list)) or given.get("origin") is not None:
        return {}
    named = {key: given[key] for key in ("map", "scenario", "env") if given.get(key)}
    first, *others = [task for task in map(task_of, paths) if task] or [{}]
    if not named and first and (joined := _set_of([first, *others])):
        return joined
    if not named and (not first or any(task != first for task in others)):
        raise UsageError("the datasets don't all record one task, so name it with --map or --env")
    if named and (not named.items() <= first.items() or any(task != first for task in others)):
        return {}
    if not (trust or named):
        refuse_untrusted_code(paths[0], "env", first.get("env"), first.get("env_args"))
    # A dataset of a whole set has its armies filled up.
    return first | ({"own_sizes": False} if JOINER in first.get("map", "") else {})


def _picked_keys(layer: Layer) -> set[str]:
    """A stored spec names every setting, so only its origin tells which a person picked."""
    return set(layer if layer.get("origin") is None else Origin.checked(layer["origin"], "origin").varied)


def resolve_spec(
    config: Configs = None,
    *overrides: Layer,
    trust: bool = False,
    upgrade: Callable[[Layer], Layer] = dict,
    start_of: Callable[[str, str], Start | None] = lambda init, algo: None,
    task_of: Callable[[str], Layer] = lambda dataset: {},
) -> RunSpec:
    """Without `trust`, only the `overrides` may name code to import. `upgrade` brings each file up to date."""
    from_file, chosen = _read_layers(config, overrides, trust, upgrade)
    picked = _picked_keys(from_file) | _picked_keys(chosen)
    from_file = merge(_task_of_the_datasets(merge(from_file, chosen), task_of, trust), from_file)
    algo = method_name((from_file | chosen).get("algo", DEFAULT_METHOD))
    method = load_method(algo)
    from emix_cli.learner.agent_choice import brings_its_agent, refuse_ignored_agent

    chosen = chosen if chosen.get("origin") is None else _without_its_defaults(chosen, algo)
    above = {"config": _as_base_for(algo, from_file, trust), "overrides": chosen}
    given = _values_of(above)
    start = start_of(given["init"], algo) if given.get("init") and isinstance(given["init"], str) else None
    layers = _defaults(algo, given, start) | above
    spec = _spec_of(method, algo, layers)
    if brings_its_agent(method, spec.learner):
        if "agent" in picked and spec.learner.agent != OWN_AGENT:
            raise UsageError(f"{algo} builds its own agent in make_agent, so it takes no other; leave out --agent")
        above["config"].pop("agent", None)
        layers = _defaults(algo, given | {"agent": OWN_AGENT}, start) | above
        layers["method"]["agent"] = OWN_AGENT
        spec = _spec_of(method, algo, layers)
    else:
        refuse_ignored_agent(method, spec.learner)
    return spec.model_copy(update={"origin": _origin_of(spec, layers, picked)})
