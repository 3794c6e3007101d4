"""Reading settings that are written for PyMARL, PyMARL2 or EPyMARL, by the table in `pymarl_keys.py`."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from emix_cli.base.errors import UsageError, nearest_name, printable
from emix_cli.base.status import note
from emix_cli.base.validation import read_count
from emix_cli.envs.battle.scenario.smacv2_config import BATTLE_KEYS, EPYMARLS_NAMES, RACE_OF_MAP, battle_settings
from emix_cli.envs.starcraft.arguments import SmacArguments
from emix_cli.learner.registry import BUILT_IN, DEFAULT_METHOD, load_method, method_name
from emix_cli.networks.agent_names import AGENTS, OWN_AGENT
from emix_cli.plugins.imports import is_registered_name
from emix_cli.spec import pymarl_keys as table
from emix_cli.spec.origin import as_assignments
from emix_cli.spec.presets import PRESET_NAMES, Layer, read_preset
from emix_cli.spec.run_spec import all_keys, keys_used_by

_IN_ENV_ARGS = "env_args."


def _flat(layer: Layer) -> Layer:
    arguments = layer.get("env_args")
    if not isinstance(arguments, dict):
        return {str(key): value for key, value in layer.items()}
    rest = {str(key): value for key, value in layer.items() if key != "env_args"}
    return rest | {f"{_IN_ENV_ARGS}{key}": value for key, value in arguments.items()}


def _unflat(flat: Layer) -> Layer:
    arguments = {key.removeprefix(_IN_ENV_ARGS): flat[key] for key in flat if key.startswith(_IN_ENV_ARGS)}
    rest = {key: value for key, value in flat.items() if not key.startswith(_IN_ENV_ARGS)}
    return rest | ({"env_args": arguments} if arguments else {})


def _shown(key: str, value: Any) -> str:
    return f"{key}={value!s:.40}"


def _method_of(given: Layer) -> str | None:
    """A name is only a label there, so it counts where there is no learner, or for methods that share QMIX's."""
    words = re.split(r"[^a-z]+", str(given.get("name")).lower())
    named = next((algo for algo in ("-".join(words[:2]), words[0]) if algo in BUILT_IN), None)
    parts = [str(given[key]) for key in ("mixer", "critic_type") if given.get(key)]
    if named in ("emix", "emix-grounded", "twinqmix", "smirl-qmix") or ("learner" not in given and not parts):
        return named or ("iql" if "mixer" in given and "name" not in given else None)
    learners = [str(given["learner"])] if "learner" in given else [learner for learner, _ in table.METHODS]
    pairs = ((learner, part) for learner in learners for part in parts or (None,))
    return next((table.METHODS[pair] for pair in pairs if pair in table.METHODS), None)


def _methods_of(layers: Sequence[Layer]) -> tuple[str | None, Any]:
    """The method that their keys name in the end, and the one that runs, which a later `algo` may name instead."""
    keys, algo = dict[str, Any](), None
    for layer in layers:
        if any(layer.get(key, keys[key]) != keys[key] for key in keys.keys() - {"name"}):
            # The name was that of the method which this layer changes.
            keys.pop("name", None)
        keys |= {key: layer[key] for key in table.METHOD_KEYS if key in layer}
        names_one = any(key in layer and not _is_a_label(key, keys) for key in table.METHOD_KEYS)
        algo = layer.get("algo") or (names_one and _method_of(keys)) or algo
    return _method_of(keys), algo


def _is_a_label(key: str, given: Layer) -> bool:
    return key == "name" and "learner" in given


def _is_count(value: Any) -> bool:
    return type(value) in (int, float) and 0 < value < 10**12


def _env_of_key(key: str) -> str | None:
    """EPyMARL registers PettingZoo's environments as pz-FAMILY-NAME. The particle worlds have moved to mpe2."""
    if match := re.fullmatch(r"pz-([a-z]+)-([a-z0-9-]+)", key):
        family = "mpe2" if match[1] == "mpe" else f"pettingzoo.{match[1]}"
        return f"{family}.{match[2].replace('-', '_')}:parallel_env"
    return key if ":" in key else None


def _overlaid(lower: Any, upper: Any) -> Any:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: _overlaid(lower.get(key), value) for key, value in upper.items()}


class _Reading:
    """Of one of the flat `layers`. `everything` is all of them together. `kind` is their `env`, in PyMARL's sense."""

    def __init__(
        self, layers: list[Layer], number: int, everything: Layer, algo: str, named: str | None, kind: str | None
    ) -> None:
        self.layers, self.given, self.is_file = layers, layers[number], number == 0
        self.everything, self.algo, self.named, self.kind = everything, algo, named, kind
        self.earlier, self.later = (
            reduce(_overlaid, part, dict[str, Any]()) for part in (layers[:number], layers[number + 1 :])
        )
        names_module = ":" in str(everything.get("env")) or everything.get("env_args.key")
        self.is_outside = bool(kind in table.OUTSIDE_KINDS or names_module) and not everything.get("map")
        self.used, self.known = keys_used_by(algo), all_keys(algo)
        self.is_ppo, self.is_on_policy = "clip" in self.used, load_method(algo).on_policy
        self.settings: Layer = {}
        self.mapped: list[str] = []
        self.met: list[str] = []
        self.idle: list[str] = []
        self.overridden: list[str] = []
        self.our_ways: dict[str, list[str]] = {}
        self.faults: list[str] = []

    def is_theirs(self, key: str) -> bool:
        """A method's own settings keep their names, and an outside environment its arguments."""
        is_in_their_terms = self._kind() or self.kind in table.OUTSIDE_KINDS
        if key.startswith(_IN_ENV_ARGS) and ":" in str(self.everything.get("env")) and not is_in_their_terms:
            return False
        if key == "agent":
            # Their agents have names that none of ours has, and none with a module.
            value = self.given[key]
            return isinstance(value, str) and ":" not in value and not nearest_name(value, [*AGENTS, OWN_AGENT])
        return (key in table.ALL_KEYS and key not in self.used) or (key == "env" and key in self._kind())

    def _names_of(self, key: str) -> set[str]:
        return {key, *(() if key in self.used else table.OVERRIDDEN_BY.get(key, ()))}

    def _is_overridden(self, key: str) -> bool:
        """Mappings are merged, and a method or a kind of task tells what the layer's other keys mean."""
        if key in ("algo", "env") or isinstance(self.given[key], dict):
            return False
        later = (other for other, value in self.later.items() if other != "env" or value not in table.KINDS_OF_TASK)
        return any(self._names_of(key) & self._names_of(other) for other in later)

    def _in_the_end(self, setting: str) -> Any:
        """The last value that a layer gives it, under any of its names."""
        values = [value for layer in self.layers for key, value in layer.items() if setting in self._names_of(key)]
        return read_count(values[-1]) if values else None

    def _kind(self) -> Layer:
        return {"env": self.given["env"]} if self.given.get("env") in table.KINDS_OF_TASK else {}

    def give(self, source: str, settings: Layer) -> None:
        """A whole config has keys for other methods too. One that is typed alone is refused later."""
        kept = {key: value for key, value in settings.items() if key in self.used or not self.is_file}
        for key, value in kept.items():
            if (
                self.settings.get(
                    key, self.given[key] if key in self.given and not self.is_theirs(key) and key != "env" else value
                )
                != value
            ):
                self.faults.append(f"{source}, since {key} is also given another value")
        self.settings |= kept
        if kept:
            self.mapped.append(f"{source} → {', '.join(as_assignments({k: _plain(v) for k, v in kept.items()}))}")
        else:
            self.idle.append(source)

    def refuse(self, key: str, remark: str = "") -> None:
        self.faults.append(_shown(key, self.given[key]) + (f" ({remark})" if remark else ""))

    def read(self) -> None:
        for key, value in self.given.items():
            if self._is_overridden(key):
                self.overridden.append(key)
            elif not self.is_theirs(key):
                self._read_ours(key, value)
            elif key == "buffer_size" and self.is_on_policy:
                batch = self._in_the_end("batch_episodes")
                is_fresh = "batch_episodes" in self.later or batch in (None, read_count(value))
                self.met.append(key) if is_fresh else self.refuse(key, f"{self.algo} learns only from its latest batch")
            elif key in table.RENAMED:
                self.give(key, {table.RENAMED[key]: read_count(value)})
            elif key in table.BY_VALUE:
                match = [settings for choice, settings in table.BY_VALUE[key].items() if choice == value]
                if not match:
                    self.refuse(key, "choose gru, mlp, set or MODULE:CLASS" if key == "agent" else "")
                else:
                    self.give(key, match[0]) if match[0] else self.met.append(key)
            elif key in table.ONLY:
                is_met = value == table.ONLY[key] or (value is None and not table.ONLY[key])
                self.met.append(key) if is_met else self.refuse(key, table.REMEDIES.get(key, f"only {table.ONLY[key]}"))
            elif key in table.NO_EFFECT:
                self.give(key, {})
            elif key in table.OUR_WAY:
                self.our_ways.setdefault(table.OUR_WAY[key], []).append(key)
            elif key in table.IS_OF_A_POLICY or key == "test_greedy":
                self._read_acting(key, value)
            elif key == "env" or key.startswith(_IN_ENV_ARGS) or key == "reward_scalarisation":
                self._read_task(key, value)
            else:
                self._read_learning(key, value)
        self._take_back()
        self._imply()
        self.mapped += [f"{', '.join(keys)} → {way}" for way, keys in self.our_ways.items()]

    def _take_back(self) -> None:
        for (key, value), (setting, before, after) in table.TAKE_BACK.items():
            is_asked = key in self.given and self.is_theirs(key) and self.given[key] == value
            if is_asked and self.earlier.get(setting) == before:
                self.give(key, {setting: after})

    def _read_ours(self, key: str, value: Any) -> None:
        if key.startswith(_IN_ENV_ARGS):
            self._read_argument(key, value)
        elif key not in self.known:
            nearest = nearest_name(key, [*self.known, *table.ALL_KEYS])
            self.faults.append(key + (f" (did you mean {nearest!r}?)" if nearest else ""))
        elif key == "env" and isinstance(value, str) and ":" not in value:
            self.refuse(key, "name an environment with --env")
        elif key == "mask_before_softmax" and self.is_ppo and value is not True:
            self.refuse(key, "only True")
        elif key in self.used or not self.is_file:
            self.settings[key] = value
        else:
            self.idle.append(key)

    def _read_argument(self, key: str, value: Any) -> None:
        """SMAC's defaults are dropped, so that the run is of the same task as one that names none."""
        name, everything = key.removeprefix(_IN_ENV_ARGS), self.everything
        if self.kind in table.OUTSIDE_KINDS or not (self._kind() or "env_args.map_name" in self.given):
            self.settings[key] = value
            return
        try:
            arguments = SmacArguments.checked({name: value})
        except UsageError:
            self.refuse(key)
            return
        if arguments.for_the_game_only and str(everything.get("backend")).lower() != "sc2":
            self.refuse(key, "only with --backend sc2")
        elif arguments.model_dump(exclude_defaults=True) or key in self.earlier:
            self.settings[key] = value

    def _read_task(self, key: str, value: Any) -> None:
        describes_smacv2 = key.removeprefix(_IN_ENV_ARGS) in BATTLE_KEYS
        if key == "env":
            self._read_kind(value)
        elif value is None:
            self.give(key, {})
        elif key == "env_args.map_name" and self.kind == "smaclite":
            self.give(key, {"env": f"smaclite:smaclite/{value}-v0"})
        elif describes_smacv2 and self.is_outside:
            self.settings[key] = value
        elif describes_smacv2 or (key == "env_args.map_name" and str(value) in RACE_OF_MAP):
            self._read_smacv2(key)
        elif key == "env_args.map_name":
            self.give(key, {"map": EPYMARLS_NAMES.get(str(value), value)})
        elif key == "env_args.key":
            self.give(key, {"env": env}) if (env := _env_of_key(str(value))) else self.refuse(key, "write MODULE:ID")
        elif key == "env_args.seed":
            self.give(key, {} if "seed" in self.given else {"seed": value})
        elif self.is_outside:
            self.give(key, {"episode_limit" if key == "env_args.time_limit" else "team_reward": value})
        else:
            # EPyMARL passes neither on to a battle.
            self.give(key, {})

    def _read_kind(self, kind: str) -> None:
        if kind in table.OUTSIDE_KINDS:
            self.mapped.append(f"env={kind} → {'an outside environment' if self.is_outside else 'the map instead'}")
        elif self.is_outside or "backend" in self.everything:
            self.mapped.append(f"env={kind} → the {'environment' if self.is_outside else 'back end'} that you named")
        else:
            self.mapped.append(f"env={kind} → the built-in simulator, unless you add --backend sc2")

    def _read_smacv2(self, key: str) -> None:
        """Several keys describe one battle, so the first of them stands for all."""
        keys = [each for each in self.given if each.removeprefix(_IN_ENV_ARGS) in BATTLE_KEYS]
        names = (str(layer.get("env_args.map_name")) for layer in (self.everything, self.given))
        if not (name := next((name for name in names if name in RACE_OF_MAP), None)):
            self.refuse(key, f"only with an env_args.map_name among {', '.join(RACE_OF_MAP)}")
        elif key == next(iter(keys), key):
            arguments = _unflat(self.everything).get("env_args", {})
            try:
                battle = battle_settings(name, {each: arguments[each] for each in BATTLE_KEYS if each in arguments})
            except UsageError as error:
                self.faults.append(str(error))
            else:
                self.give(", ".join([f"env_args.map_name={name}", *keys]), battle)

    def _read_acting(self, key: str, value: Any) -> None:
        """`soft_policies` samples in evaluations whatever `test_greedy` says. A Q-learner there never does."""
        named = self.named if self.given.keys() & table.METHOD_KEYS else None
        own = named or ("" if "learner" in self.given else self.algo)
        if key == "test_greedy":
            fits = isinstance(value, bool)
        else:
            is_of_a_policy = table.IS_OF_A_POLICY[key].get(str(value))
            fits = is_of_a_policy is not None and (own not in BUILT_IN or is_of_a_policy == load_method(own).on_policy)
        if not fits:
            self.refuse(key, (f"not for {own}" if own else ""))
        elif self.is_on_policy and value in ("soft_policies", False):
            self.give(key, {"sampled_evaluation": True})
        else:
            self.give(key, {}) if key == "test_greedy" else self.met.append(key)

    def _read_learning(self, key: str, value: Any) -> None:
        if key in table.METHOD_KEYS:
            is_at_odds = self.given.get("algo") == self.algo != self.named and self.algo in BUILT_IN
            if self.named and is_at_odds and not (self.is_file or key == "name"):
                self.refuse(key, f"that is {self.named}, but algo is {self.algo}; name the method with --algo")
            elif self.named:
                settings: Layer = {} if "algo" in self.given else {"algo": self.named}
                if key == "critic_type" and str(value).endswith("_ns"):
                    settings |= {"share_critic": False}
                self.give(key, {} if _is_a_label(key, self.everything) else settings)
            elif "algo" in self.later or (key == "name" and self.everything.keys() & {"algo", "learner", "mixer"}):
                self.give(key, {})
            else:
                self.refuse(key, "no such method here") if value else self.give(key, {})
        elif key.startswith("target_update_interval"):
            self._read_target_interval(key, value)
        elif key == "adv_hypernet_embed":
            self.give(key, {"hypernet_width": value})
        elif key == "obs_individual_obs":
            if value and self.algo in ("mappo", "coma"):
                self.refuse(key, "no critic here reads every agent's observation")
            else:
                self.give(key, {"agent_specific_state": value} if self.is_ppo else {})
        elif self.is_ppo and key == "q_nstep":
            self.give(key, {"return_steps": value or None})
        elif self.is_ppo:
            self.give(key, {"normalise_values": value} | ({"advantage_units": "critic"} if value else {}))
        elif key == "q_nstep" and value and self.algo == "coma":
            self.refuse(key, "a COMA with n-step returns is another algorithm than PyMARL's, which is the one here")
        else:
            self.refuse(key, "only for MAPPO and IPPO") if value else self.give(key, {})

    def _read_target_interval(self, key: str, value: Any) -> None:
        """PyMARL's Q-learners count episodes. Its COMA and EPyMARL count updates, as we do."""
        if not _is_count(value):
            self.refuse(key)
        elif key.endswith("tau") and self.is_ppo:
            by_share = {"target_share": value} | dict.fromkeys(self.earlier.keys() & {"critic_target_every"})
            self.give(key, by_share if value <= 1 else {"critic_target_every": math.ceil(value)})
        elif key.endswith("tau") and value < 1:
            self.refuse(key, "a tau is only for MAPPO and IPPO")
        else:
            counts_episodes = not (key.endswith("tau") or self.is_on_policy)
            self.give(
                key, {"target_every": max(round(value * (self._updates_per_episode() if counts_episodes else 1)), 1)}
            )

    def _updates_per_episode(self) -> float:
        """They make one update for each round of episodes."""
        rate, envs = self.everything.get("updates_per_episode"), self.everything.get("batch_size_run")
        if _is_count(rate) or _is_count(envs):
            return float(rate if _is_count(rate) else 1 / envs)  # type: ignore[arg-type, operator]
        preset = read_preset(name if (name := str(self.everything.get("preset")).lower()) in PRESET_NAMES else "fast")
        return float(preset.values(self.everything)["updates_per_episode"])

    def _imply(self) -> None:
        given, implied, everything = self.given | self.settings, dict[str, Any](), self.everything
        if "batch_size_run" in self.given:
            implied |= {"updates_per_episode": self._updates_per_episode()}
        if "agent" in self.given and self.is_theirs("agent") and "use_rnn" not in self.everything:
            # A task's default may be the set agent, which is none of theirs.
            self.give("agent", {"agent": "gru"})
        if "learner" not in self.later:
            implied |= table.IMPLIED_BY_LEARNER.get(str(self.given.get("learner")), {})
        is_pymarls_qmix = (everything.get("learner"), everything.get("mixer")) == ("q_learner", "qmix")
        if is_pymarls_qmix and self._in_the_end("mixer_embedding") and "hypernet_layers" not in everything:
            implied |= {"hypernet_layers": 1}
        # A sweep gives a whole config as an override.
        is_epymarls = (self.is_file or "learner" in self.given) and bool(self.given.keys() & table.MARKS_OF_EPYMARL)
        is_gymma = self.given.get("env") == "gymma" or bool(self.given.get("env_args.key") and not self.kind)
        if self.is_ppo and (is_epymarls or (self.is_outside and (is_gymma or self._kind()))):
            implied |= table.IMPLIED_BY_EPYMARLS_RETURNS
        elif self.is_outside and (is_epymarls or is_gymma or self._kind()):
            implied |= table.IMPLIED_BY_EPYMARLS_RUNNER
        if self.is_outside and is_gymma:
            implied |= table.IMPLIED_BY_GYMMA
            # Rewards are summed anyway for a Gymnasium id, and saying so would make it another task in a report.
            if not is_registered_name(str(self.everything.get("env_args.key") or self.everything.get("env"))):
                implied |= {"team_reward": "sum"}
        if is_epymarls:
            implied |= table.IMPLIED_BY_EPYMARL | (table.IMPLIED_BY_EPYMARL_PPO if self.is_ppo else {})
            follows = {critics: self._in_the_end(agents) for critics, agents in table.EPYMARLS_CRITIC_FOLLOWS.items()}
            implied |= {key: value for key, value in follows.items() if value and not self._in_the_end(key)}
        if implied := {key: value for key, value in implied.items() if key in self.used and key not in given}:
            self.give("as their code does", implied)


def _plain(value: Any) -> Any:
    if isinstance(value, dict) and "name" in value:
        return value["name"]
    return value if isinstance(value, str | int | float | None) else str(value)


def translated(file: Layer, overrides: Sequence[Layer]) -> list[Layer]:
    """The same layers in our keys, each read with the values that later ones give in either's keys.

    It says what became of each key, or else names all that can't be honoured.
    """
    layers = [_flat(layer) for layer in (file, *overrides)]
    kind = next((layer["env"] for layer in reversed(layers) if layer.get("env") in table.KINDS_OF_TASK), None)
    if kind == "smaclite":
        layers = [{"env_args.map_name" if key == "map" else key: v for key, v in layer.items()} for layer in layers]
    everything = reduce(_overlaid, layers)
    if not (everything.keys() & table.ALL_KEYS or kind):
        return [file, *overrides]
    own = list[str]()
    with suppress(UsageError):
        own = keys_used_by(method_name(everything["algo"])) if everything.get("algo") else []
    named, chosen = _methods_of([{k: v for k, v in layer.items() if k == "algo" or k not in own} for layer in layers])
    algo = method_name(chosen or DEFAULT_METHOD)
    is_whole = bool((layers[0].keys() - own) & table.MARKS_OF_A_CONFIG) and "preset" not in everything
    everything = ({"preset": "paper"} if is_whole else {}) | everything
    readings = [_Reading(layers, number, everything, algo, named, kind) for number in range(len(layers))]
    # A stored spec has only our keys, whatever its method called them.
    theirs = [each for each in readings if "origin" not in each.given and any(map(each.is_theirs, each.given))]
    if is_whole and readings[0] in theirs:
        readings[0].give("a whole config", {"preset": "paper"})
    for reading in theirs:
        reading.read()
    if faults := [fault for reading in theirs for fault in reading.faults]:
        raise UsageError(printable(f"emix can't honour these settings: {'; '.join(dict.fromkeys(faults))}"))
    for reading in theirs:
        met = f". emix already works as these ask: {', '.join(reading.met)}" if reading.met else ""
        idle = f". These change nothing here: {', '.join(reading.idle)}" if reading.idle else ""
        beaten = f". These are overridden: {', '.join(reading.overridden)}" if reading.overridden else ""
        note(f"read PyMARL's keys: {'; '.join(reading.mapped) or 'none is needed'}{met}{idle}{beaten}.")
    return [
        _unflat(r.settings) if r in theirs else layer for r, layer in zip(readings, (file, *overrides), strict=True)
    ]
