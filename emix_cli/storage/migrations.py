"""Bringing what earlier releases stored up to date, as plain data."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from emix_cli.envs.tasks import backend_of
from emix_cli.errors import known_name
from emix_cli.validation import read_yaml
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


def upgraded_snapshot(content: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 keep the method's attributes beside its optimisers."""
    if content["format_version"] > 2:
        return content
    attributes = {name: value for name, value in content["training"].items() if name != "optimisers"}
    return content | {"training": {"optimisers": content["training"]["optimisers"], "attributes": attributes}}


def with_old_extensions(spec: Layer, starts: list[dict[str, Any]]) -> Layer:
    """Formats 1 and 2 show that a run was extended only in the commands that started it."""
    breaks = [
        f"extended at step {start['step']:,}"
        for start in starts
        if str(start.get("versions", {}).get("emix")).startswith(("0.1.", "0.2."))
        and start.get("step")
        and "--resume" in (command := " ".join(map(str, start.get("command", []))))
        and re.search(r"--steps\b|\b(steps|t_max)=", command)
    ]
    return (
        spec | {"origin": spec["origin"] | {"breaks": [*breaks, *spec["origin"].get("breaks", [])]}} if breaks else spec
    )
