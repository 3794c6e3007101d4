"""Bringing what earlier releases stored up to date, as plain data."""

from functools import cache
from pathlib import Path
from typing import Any

from emix_cli.envs.tasks import backend_of
from emix_cli.errors import known_name
from emix_cli.settings import read_yaml
from emix_cli.spec.origin import learning_settings
from emix_cli.spec.presets import PRESET_NAMES, Layer, Preset

_FORMAT_1_TITLES = {
    "emix": "EMIX",
    "twinqmix": "TwinQMIX",
    "smirl-qmix": "SMiRL-QMIX",
    "qmix": "QMIX",
    "vdn": "VDN",
    "iql": "IQL",
    "coma": "COMA",
}


@cache
def _format_1_presets() -> dict[str, Any]:
    return read_yaml(Path(__file__).with_name("format_1_presets.yaml"))


def upgraded_spec(spec: Layer) -> Layer:
    """Format 1 has no origin, and says `sim` for a PettingZoo task. Later settings are filled in by `RunSpec`."""
    if "origin" in spec:
        return spec
    algo = known_name("method", str(spec.get("algo")), _FORMAT_1_TITLES)
    sections = _format_1_presets()[known_name("preset", str(spec.get("preset")), PRESET_NAMES)]
    preset, own = Preset(sections["all"], sections["tasks"], sections["backends"]), sections["methods"].get(algo, {})
    defaults = preset.values(spec) | own
    varied = [key for key, value in learning_settings(spec).items() if value != defaults.get(key)]
    origin = {"title": _FORMAT_1_TITLES[algo], "recipe": preset.recipe, "varied": varied, "inferred": True}
    return spec | {"backend": backend_of(spec), "origin": origin | {"own": [key for key in own if key not in varied]}}
