"""Bringing earlier specs, configs, headers and histories up to date, as plain data."""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from emix_cli.base.errors import UsageError, known_name
from emix_cli.base.redaction import HIDDEN
from emix_cli.base.secrets import with_references
from emix_cli.base.validation import read_yaml
from emix_cli.envs.tasks import backend_of
from emix_cli.spec.origin import learning_settings
from emix_cli.spec.presets import Layer, Preset
from emix_cli.storage.migrations.folders import OLD_WARM_UP

# Format 1 wrote these in every spec.yaml, and no origin. A person would leave most of them out.
_IN_FORMAT_1 = {"algo", "preset", "device", "envs", "test_every", "time_limit", "keep_replay", "tensorboard"}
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


def _with_an_origin(spec: Layer) -> Layer:
    """Format 1 has none, and says `sim` for a PettingZoo task."""
    algo = known_name("method", str(spec.get("algo")), _FORMAT_1_TITLES)
    sections = _format_1_presets()[known_name("preset", str(spec.get("preset")), _format_1_presets())]
    preset, own = Preset(sections["all"], sections["tasks"], sections["backends"]), sections["methods"].get(algo, {})
    defaults = preset.values(spec) | own
    varied = [key for key, value in learning_settings(spec).items() if value != defaults.get(key)]
    origin = {"title": _FORMAT_1_TITLES[algo], "recipe": preset.recipe, "varied": varied, "inferred": True}
    return spec | {"backend": backend_of(spec), "origin": origin | {"own": [key for key in own if key not in varied]}}


def _with_derived_values(spec: Layer) -> Layer:
    """Format 3 doesn't list the values that a warm-up or a checkpoint to start from brought."""
    origin = spec["origin"]
    if not isinstance(origin, dict) or "derived" in origin or spec.get("agent_rate_share", 1) == 1:
        return spec
    brought = ("warm_up_map", "warm_up_map_steps") if spec.get("warm_up_map") else ("epsilon_start",)
    chosen = [*_as_list(origin.get("varied")), *_as_list(origin.get("own"))]
    keys = (key for key in (*brought, "agent_hold_steps", "agent_rate_share") if key in spec and key not in chosen)
    derived = {key: spec[key] for key in keys} if spec.get("warm_up_map") or spec.get("init") else {}
    return spec | {"origin": origin | {"derived": derived}} if derived else spec


def upgraded_spec(spec: Layer) -> Layer:
    """Later settings are filled in by `RunSpec`. Formats 1 to 3 may hold a secret's own value."""
    if "origin" not in spec:
        return with_references(_with_an_origin(spec))
    # Said outright, so that a run without a warm-up is never taken for one that has it.
    stages = {"warm_up_map": spec.get("warm_up_map")}
    return with_references(_with_derived_values(with_named_agent(spec)) | stages)


def upgraded_config(config: Layer) -> Layer:
    """It may be a stored spec of any format, or a file that a person wrote."""
    is_format_1 = config.keys() >= _IN_FORMAT_1 and not config.keys() & {"origin", "share_parameters"}
    if is_format_1 and str(config["algo"]) in _FORMAT_1_TITLES:
        return _with_an_origin(config)
    config = with_named_agent(config)
    return _with_derived_values(config) if "origin" in config else config


def upgraded_snapshot(content: dict[str, Any]) -> dict[str, Any]:
    """Up to format 3, a snapshot has one stage, and only its counters give its step."""
    content = content | ({"spec": upgraded_spec(content["spec"])} if "spec" in content else {})
    if content.get("format_version", 0) > 3:
        return content
    stage, starts = int(bool(content.get("spec", {}).get("warm_up_map"))), content.get("starts", [])
    step = content.get("counters", {}).get("step", 0)
    return content | {"step": step, "stage": stage, "earlier": {}, "starts": list(map(upgraded_start, starts))}


def _is_by(start: dict[str, Any], *releases: str) -> bool:
    return isinstance(versions := start.get("versions"), dict) and str(versions.get("emix")).startswith(releases)


def upgraded_start(start: dict[str, Any]) -> dict[str, Any]:
    """Up to format 3, a command could hold a secret."""

    def cleaned(word: str) -> str:
        key, equals, value = word.removeprefix("--set=").partition("=")
        setting = {key.strip(): int(value) if value.isdecimal() else value}
        return word.removesuffix(value) + HIDDEN if equals and with_references(setting) != setting else word

    command = start.get("command")
    is_old = _is_by(start, "0.1.", "0.2.", "0.3.") and isinstance(command, list)
    return start | {"command": [cleaned(str(word)) for word in command or ()]} if is_old else start


def _old_warm_ups_breaks(spec: Layer, run: Path) -> list[str]:
    with suppress(UsageError, KeyError, TypeError):
        return list(read_yaml(run / OLD_WARM_UP / "spec.yaml")["origin"]["breaks"]) if spec.get("warm_up_map") else []
    return []


def with_old_breaks(spec: Layer, run: Path, starts: Sequence[dict[str, Any]] = ()) -> Layer:
    """Formats 1 and 2 show an extension only in the run's commands. Format 3 keeps a warm-up's breaks in its folder."""
    extensions = [
        f"extended at step {start['step']:,}"
        for start in starts
        if _is_by(start, "0.1.", "0.2.")
        and start.get("step")
        and "--resume" in (command := " ".join(map(str, start.get("command", []))))
        and re.search(r"--steps\b|\b(steps|t_max)=", command)
    ]
    if not (breaks := [*_old_warm_ups_breaks(spec, run), *extensions]):
        return spec
    known = spec["origin"].get("breaks", [])
    return spec | {"origin": spec["origin"] | {"breaks": [*(each for each in breaks if each not in known), *known]}}


def upgraded_header(header: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 name the simulator's version a second time, and take an agent with a hook for the stock one."""
    upgraded = {key: value for key, value in header.items() if key != "simulator_version"}
    return upgraded | {"may_have_own_agent": header["format_version"] < 3}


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
