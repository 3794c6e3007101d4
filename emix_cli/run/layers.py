"""Building a spec from its layers: the preset, then a config file, then `--set`, then named flags."""

from collections.abc import Iterable
from functools import cache, reduce
from pathlib import Path
from typing import Any

from emix_cli.algorithms.settings import METHODS
from emix_cli.envs.tasks import map_settings
from emix_cli.errors import UsageError, known_name
from emix_cli.run.spec import RunSpec, all_keys, keys_used_by
from emix_cli.settings import parse_yaml, read_yaml

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the presets inside the package; a checkout keeps them beside it.
PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "presets"

Layer = dict[str, Any]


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


def _with_task(layer: Layer, folder: Path = Path()) -> Layer:
    """A layer that names a task replaces the one below it."""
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


def _without_keys_of_other_methods(layer: Layer, algo: str, meant_for: Iterable[str]) -> Layer:
    foreign = set(meant_for) - set(keys_used_by(algo))
    return {key: value for key, value in layer.items() if key not in foreign}


_read_preset = cache(read_yaml)


def preset_values(preset_name: str, task: str | None, backend: str, algo: str) -> Layer:
    preset = _read_preset(PRESETS / f"{preset_name}.yaml")
    values = preset["all"]
    for section, name in ("tasks", task), ("backends", backend), ("methods", algo):
        values = values | preset[section].get(name, {})
    return _without_keys_of_other_methods(values, algo, all_keys())


def resolve_spec(config: Path | None = None, *overrides: Layer) -> RunSpec:
    from_file = _with_task(read_yaml(config), config.parent) if config else {}
    chosen = merge_layers(*overrides)
    named = {"algo": "emix", "preset": "fast"} | from_file | chosen
    if blank := [key for key in ("algo", "preset") if named[key] is None]:
        raise UsageError(f"{blank[0]} has no value")
    algo = known_name("method", str(named["algo"]), METHODS)
    preset_name = known_name("preset", str(named["preset"]), ["fast", "paper"])
    if "algo" in from_file:
        # Another method's spec.yaml may serve as a base: what only that method uses is left behind.
        author = known_name("method", str(from_file["algo"]), METHODS)
        from_file = _without_keys_of_other_methods(from_file, algo, keys_used_by(author))

    backend = "pettingzoo" if named.get("env") else str(named.get("backend", "sim")).lower()
    values = merge(merge(preset_values(preset_name, named.get("map"), backend, algo), from_file), chosen)
    return RunSpec.from_flat(values | {"algo": algo, "preset": preset_name})
