"""Building a spec from its layers: the preset, then a config file, then `--set`, then named flags."""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from emix_cli.envs.tasks import OUTSIDE_BACKENDS, map_settings
from emix_cli.errors import UsageError, known_name
from emix_cli.methods.registry import BUILT_IN, DEFAULT_METHOD, load_method, method_name
from emix_cli.methods.settings import EpsilonSettings, MethodSettings
from emix_cli.networks.agent_names import OWN_AGENT
from emix_cli.secrets import concealed
from emix_cli.spec.config_files import Configs, read_configs
from emix_cli.spec.origin import Origin, learning_settings
from emix_cli.spec.presets import PRESET_NAMES, Layer, Preset, read_preset
from emix_cli.spec.pymarl import translated
from emix_cli.spec.run_spec import RunSpec, keys_used_by
from emix_cli.spec.trust import refuse_untrusted_code
from emix_cli.validation import parse_yaml, read_count

FINE_TUNING_RATE_SHARE, LONGEST_HOLD, FULL_STAY = 0.2, 20_000, 300_000
# Every release writes these in a spec.yaml. A person would leave most of them out.
_MARKS_OF_A_WHOLE_SPEC = {"algo", "preset", "device", "envs", "test_every", "time_limit", "keep_replay", "tensorboard"}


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
    # From here on, no message can show a secret.
    concealed(whole := reduce(merge, layers, dict[str, Any]()))
    return whole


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


def _with_task(layer: Layer, folder: Path = Path()) -> Layer:
    """A layer that names a task replaces the one below it."""
    layer = without_fixed_backend(layer)
    if layer.get("map") is not None:
        named = map_settings(str(layer["map"]), folder)
        if layer.get("scenario") or layer.get("env"):
            raise UsageError("give either a map, a scenario or an env, not several")
        return layer | named | {"env": None}
    if layer.get("env") or layer.get("scenario"):
        return {"map": None, "scenario": None, "env": None} | layer
    return layer


def merge_layers(*layers: Layer) -> Layer:
    return reduce(merge, map(_with_task, layers), {})


def _is_whole(layer: Layer) -> bool:
    return layer.keys() >= _MARKS_OF_A_WHOLE_SPEC


def _as_base_for(algo: str, layer: Layer, trust: bool) -> Layer:
    """Another method's settings may serve as a base: what only that method uses is left behind."""
    author, used = method_name(layer.get("algo", algo)), keys_used_by(algo)
    if author != algo:
        # A whole spec has no misspelt key, so a stranger's method need not be imported to tell its keys.
        is_known = author in BUILT_IN or (trust and not _is_whole(layer))
        authors = keys_used_by(author) if is_known else layer if _is_whole(layer) else ()
        return {key: value for key, value in layer.items() if key in used or key not in authors}
    return load_method(algo).Settings.former_values() | layer if _is_whole(layer) else layer


def _chosen_keys(layer: Layer) -> set[str]:
    """A whole spec names every setting, so only its origin tells which were chosen."""
    if layer.get("origin") is not None:
        return set(Origin.checked(layer["origin"], "origin").varied)
    return set() if _is_whole(layer) else set(layer)


def _within_the_backends_envs(own: Layer, preset: Preset, named: Layer) -> Layer:
    """Real games are dear, so a method runs no more of them than the preset allows. It keeps its batch."""
    most = preset.for_backend(named).get("envs")
    return own | {"envs": math.gcd(own["envs"], most)} if most and isinstance(own.get("envs"), int) else own


def _batch_for_more_envs(defaults: Layer, given: Layer) -> Layer:
    """An on-policy batch is at least a round, so it grows when the user asks for a multiple of it in `envs`."""
    envs, batch = given.get("envs"), defaults.get("batch_episodes")
    if "batch_episodes" in given or not (isinstance(envs, int) and isinstance(batch, int) and batch > 0):
        return {}
    return {"batch_episodes": envs} if envs > batch and envs % batch == 0 else {}


def _for_trained_weights(settings: MethodSettings) -> Layer:
    """A run's usual start is meant for random weights. It would wreck a policy that `init` or a warm-up brings."""
    gentle = {"agent_rate_share": FINE_TUNING_RATE_SHARE, "agent_hold_steps": settings.own_steps // 3}
    if settings.warm_up_map:
        # In a short stay, the new mixer or critic learns too little to guide the agent, which so moves less.
        return gentle | {
            "agent_rate_share": round(FINE_TUNING_RATE_SHARE * min(settings.own_steps / FULL_STAY, 1) ** 2, 3)
        }
    gentle["agent_hold_steps"] = min(gentle["agent_hold_steps"], LONGEST_HOLD)
    return gentle | ({"epsilon_start": settings.epsilon_end} if isinstance(settings, EpsilonSettings) else {})


def _fitted_warm_up(usual: Layer, given: Layer, has_the_stock_agent: bool) -> Layer:
    """A task's `usual` warm-up is for one shared set agent of random weights. It keeps its share of another budget."""
    values = usual | given
    is_unfit = values.get("init") or values["share_parameters"] is False or not has_the_stock_agent
    if not values["warm_up_map"] or (is_unfit and not given.get("warm_up_map")):
        return {"warm_up_map": None, "warm_up_map_steps": 0}
    if not (usual["warm_up_map_steps"] and isinstance(steps := read_count(values["steps"]), int) and steps > 0):
        return {}
    share = usual["warm_up_map_steps"] * steps // usual["steps"]
    return {"warm_up_map_steps": share} | ({} if share else {"warm_up_map": None})


def resolve_spec(
    config: Configs = None, *overrides: Layer, trust: bool = False, upgrade: Callable[[Layer], Layer] = dict
) -> RunSpec:
    """Without `trust`, only the `overrides` may name code to import. `upgrade` brings each file up to date."""
    files, folder = read_configs(config)
    written, source = (
        reduce(merge, map(upgrade, files), dict[str, Any]()),
        config if isinstance(config, Path) else "--config",
    )
    for layer in written, *overrides:
        # From here on, no message can show a secret.
        concealed(layer)
    for key in "algo", "agent", "opponent":
        if not (trust or any(layer.get(key) for layer in overrides)):
            refuse_untrusted_code(source, key, written.get(key))
    in_file, *ours = translated(written, overrides)
    from_file, chosen = _with_task(in_file, folder), merge_layers(*ours)
    named = {"algo": DEFAULT_METHOD, "preset": "fast"} | merge(from_file, chosen)
    if not (trust or "env" in chosen):
        refuse_untrusted_code(source, "env", named.get("env"), merge(from_file, chosen).get("env_args"))
    if blank := [key for key in ("algo", "preset") if named[key] is None]:
        raise UsageError(f"{blank[0]} has no value")
    algo, preset_name = method_name(named["algo"]), known_name("preset", str(named["preset"]), PRESET_NAMES)
    from emix_cli.methods.declarations import agent_makers, brings_its_agent, own_defaults, own_title

    method, preset, used = load_method(algo), read_preset(preset_name), keys_used_by(algo)
    own = own_defaults(method, preset_name)
    common = MethodSettings.field_defaults() | preset.values(own | named)
    task_and_agent = named.get("map"), str((common | own | named)["agent"]).lower()
    own = _within_the_backends_envs(own_defaults(method, preset_name, task_and_agent), preset, named)
    defaults = {key: value for key, value in common.items() if key in used} | own
    if method.on_policy:
        chosen |= _batch_for_more_envs(defaults, from_file | chosen)
    given = merge(_as_base_for(algo, from_file, trust), chosen)
    defaults |= _fitted_warm_up(common, own | given, not agent_makers(method))
    values = merge(defaults, given) | {"algo": algo, "preset": preset_name}
    if brings_its_agent(method):
        if "agent" in _chosen_keys(from_file) | chosen.keys() and values["agent"] != OWN_AGENT:
            raise UsageError(f"{algo} builds its own agent in make_agent, so it takes no other; leave out --agent")
        values["agent"] = OWN_AGENT
    elif values["agent"] == OWN_AGENT and "agent" not in chosen:
        values["agent"] = defaults["agent"]
    origin = Origin.checked({"title": own_title(method), "recipe": preset.recipe, "varied": (), "own": ()}, algo)
    spec = RunSpec.from_flat(values | {"origin": origin}, trusted=True)
    if spec.init or spec.warm_up:
        picked, usual = _chosen_keys(from_file) | chosen.keys(), _for_trained_weights(spec.learner)
        # The spec of a run that started so holds its own such values.
        start = values if (from_file.get("init") or from_file.get("warm_up_map")) and _is_whole(from_file) else usual
        gentle = {key: start[key] for key in usual.keys() - picked}
        # Whatever the user does choose for these counts as varied, even the value that other runs have by default.
        defaults = {key: value for key, value in defaults.items() if key not in usual} | gentle
        spec = RunSpec.from_flat(values | gentle | {"origin": origin}, trusted=True)

    # Choosing a default is no variation, unless another task has another default.
    ambiguous = (_chosen_keys(from_file) | _chosen_keys(chosen)) & (preset.keys_that_vary - own.keys())
    settings, plain_defaults = learning_settings(spec.with_secrets()), to_jsonable_python(defaults)
    differing = {key for key in settings if key in from_file | chosen and settings[key] != plain_defaults.get(key)}
    varied = [key for key in settings if key in ambiguous | differing]
    unmoved = method.Settings.former_values().items()
    decided = [key for key in settings if key in own and key not in varied and (key, settings[key]) not in unmoved]
    return spec.model_copy(
        update={"origin": origin.model_copy(update={"varied": tuple(varied), "own": tuple(decided)})}
    )
