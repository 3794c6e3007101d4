"""Bringing what earlier releases stored up to date, as plain data."""

import itertools
import re
from functools import cache
from pathlib import Path
from typing import Any

from emix_cli.envs.tasks import backend_of
from emix_cli.errors import known_name
from emix_cli.spec.origin import learning_settings
from emix_cli.spec.presets import PRESET_NAMES, Layer, Preset
from emix_cli.validation import read_yaml

_AGENT_BOOLEANS = "set_agent", "recurrent"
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
        # Said outright, so that a run without a warm-up is never taken for one that has it.
        return with_named_agent(spec) | {"warm_up_map": spec.get("warm_up_map")}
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


def upgraded_header(header: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 name the simulator's version a second time."""
    return {key: value for key, value in header.items() if key != "simulator_version"}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def with_named_agent(settings: Layer) -> Layer:
    """Format 2 chooses the agent by two booleans. So do the configs and studies of its time, the latter in lists."""
    if not settings.keys() & _AGENT_BOOLEANS:
        return settings
    choices = itertools.product(*(_as_list(settings.get(key)) for key in _AGENT_BOOLEANS))
    names = [
        "set" if is_set else "mlp" if recurs is False else "gru" if is_set is False else None
        for is_set, recurs in choices
    ]
    agents = list(dict.fromkeys(filter(None, names)))
    upgraded = {key: value for key, value in settings.items() if key not in _AGENT_BOOLEANS}
    if isinstance(origin := settings.get("origin"), dict):
        renamed = {
            part: list(dict.fromkeys("agent" if key in _AGENT_BOOLEANS else str(key) for key in _as_list(origin[part])))
            for part in origin.keys() & {"varied", "own"}
        }
        upgraded["origin"] = origin | renamed
    return upgraded | ({"agent": agents if agents[1:] else agents[0]} if agents and "agent" not in upgraded else {})
