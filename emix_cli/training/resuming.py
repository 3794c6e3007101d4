"""Which spec a resumed run goes on with."""

from collections.abc import Callable
from typing import Any

from emix_cli.base.errors import UsageError, unknown_name
from emix_cli.base.secrets import NOT_SECRET, refuse_literal_secrets
from emix_cli.base.status import note
from emix_cli.base.validation import read_count
from emix_cli.envs.battle.opponents.names import opponent_name
from emix_cli.envs.tasks import backend_of
from emix_cli.envs.team_names import attack_name, classes_among, teammate_names
from emix_cli.learner.registry import method_name
from emix_cli.networks.agent_names import agent_name
from emix_cli.spec.derived import fitted_warm_up, gentle_start
from emix_cli.spec.layers import merge
from emix_cli.spec.origin import OPERATIONAL_KEYS
from emix_cli.spec.presets import Layer, read_preset
from emix_cli.spec.pymarl_keys import our_name
from emix_cli.spec.run_spec import RunSpec, all_keys, refuse_untrusted_env
from emix_cli.spec.trust import Trust, refuse_untrusted_others
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import sound_checkpoint, sound_snapshot
from emix_cli.storage.made_from import located_other, refuse_changed_code
from emix_cli.storage.migrations.folders import where_it_trained

CHANGEABLE_ON_RESUME = "steps", "updates", *OPERATIONAL_KEYS
_CHANGEABLE = f"only {', '.join(CHANGEABLE_ON_RESUME)} can change"


def _edits(folder: RunFolder, trained: RunSpec, trusted: Trust) -> Layer:
    """What spec.yaml now says, where that is not what the run was trained with."""
    if not folder.spec.exists():
        note(f"{folder.spec} is missing, and is restored from the run's other files.")
        return {}
    remedy = f"Delete {folder.spec}, and resuming restores it"
    try:
        stored, before = folder.read_spec(), trained.flat()
        written = RunSpec.from_flat(stored, Trust(tuple(filter(trusted.covers, trained.own_code.values())))).flat()
    except UsageError as error:
        raise UsageError(f"{folder.spec} is damaged or was edited: {error}. {remedy}") from None
    edits = {
        key: written.get(key) for key in written | before if key != "origin" and written.get(key) != before.get(key)
    }
    if fixed := [key for key in edits if key not in CHANGEABLE_ON_RESUME]:
        named = ", ".join(
            f"{key}={before.get(key)}" if not key.startswith("scenario") else "another scenario" for key in fixed
        )
        raise UsageError(f"{folder.spec} was changed: the run was trained with {named}, and {_CHANGEABLE}. {remedy}")
    return edits


def _followers(before: RunSpec, steps: object, reached: int) -> Layer:
    """The derived values, worked out again for another budget. A span that the run has passed stays as it was."""
    settings, derived = before.learner, before.origin.derived
    values: Layer = before.flat() | {"steps": steps}
    if "warm_up_map_steps" in derived and reached < settings.warm_up_map_steps:
        fitted = fitted_warm_up(read_preset(before.preset).values(values), {"steps": steps}, True)
        values["warm_up_map_steps"] = max(int((values | fitted)["warm_up_map_steps"]), reached + 1)
    gentle = gentle_start(values, needs_imitation=bool(settings.imitation_steps) and not reached)
    # Steps that are added to a run on datasets start gently too.
    derived = derived | {key: None for key in gentle if not settings.steps and key not in before.origin.varied}
    values |= gentle
    if reached > 0 and reached >= settings.end_of_the_hold:
        values["agent_hold_steps"] = settings.agent_hold_steps
    return {key: values[key] for key in derived}


def _with_changes(before: RunSpec, changes: Layer, reached: int) -> RunSpec:
    stored, known = before.flat(), all_keys(before.algo)
    changes = {key if key in known else our_name(key): value for key, value in changes.items()}
    changes |= {"backend": backend_of(stored | changes)}
    for key, value in changes.items():
        if key not in known:
            raise unknown_name("key", key, known)
        had, given = stored.get(key), merge(stored, {key: value})[key]
        if key not in CHANGEABLE_ON_RESUME and had not in (given, read_count(given)):
            raise UsageError(f"a resumed run keeps its {key}; {_CHANGEABLE}")
    if NOT_SECRET in changes:
        changes[NOT_SECRET] = [stored.get(NOT_SECRET), changes[NOT_SECRET]]
    if budgets := [
        key for key in ("steps", "updates") if key in changes and read_count(changes[key]) != stored.get(key)
    ]:
        if "updates" in budgets and reached > (before.updates or reached):
            raise UsageError("the run has left its datasets behind, so only --steps can extend it")
        followers = _followers(before, changes.get("steps", stored["steps"]), reached - (before.updates or 0))
        origin, derived = stored["origin"], {key: value for key, value in followers.items() if key not in budgets}
        varied, own = dict.fromkeys([*origin["varied"], *budgets]), [key for key in origin["own"] if key not in budgets]
        stored["origin"] = origin | {"varied": list(varied), "own": own, "derived": derived}
        changes |= derived
    return RunSpec.from_flat(merge(stored, changes), trusted=True)


def _budgets(spec: RunSpec) -> tuple[int | None, int]:
    return spec.updates, spec.learner.steps


def _extension(before: RunSpec, reached: int) -> str:
    """Its schedules followed the earlier budget, and a finished run may have dropped its replay store."""
    if reached < before.budget:
        return f"planned for {before.budget:,} steps until step {reached:,}"
    return f"extended from {before.budget:,} steps" + (" with its replay store" if before.keep_replay else "")


def spec_to_resume(folder: RunFolder, changes: Layer, trust: bool = False) -> RunSpec:
    """Naming the run's method or environment again vouches for it, and `trust` vouches for both."""
    changes = changes | ({"algo": method_name(changes["algo"])} if "algo" in changes else {})
    changes |= {"agent": agent_name(changes["agent"])} if "agent" in changes else {}
    spellings: dict[str, Callable[[Any], Any]] = {
        "opponent": opponent_name,
        "teammates": teammate_names,
        "attack": attack_name,
    }
    changes |= {key: located_other(spell(changes[key])) or None for key, spell in spellings.items() if key in changes}
    snapshot, checkpoint = sound_snapshot(folder), sound_checkpoint(folder.latest) or sound_checkpoint(folder.best)
    recorded = snapshot.get("spec") or (checkpoint.spec.flat() if checkpoint else None)
    stored = recorded or folder.read_spec()
    refuse_literal_secrets({NOT_SECRET: stored.get(NOT_SECRET)}, changes)
    trusted = Trust((changes.get("algo", ""), changes.get("agent", "")), trust)
    before = RunSpec.from_flat(stored, trusted)
    _ = before.method
    refuse_untrusted_env(before, before.env if trust or changes.get("env") == before.env else None)
    refuse_untrusted_others(vars(before), Trust(tuple(name for _, name in classes_among(changes)), trust))
    refuse_changed_code(before, folder)
    edits = (
        {key: value for key, value in _edits(folder, before, trusted).items() if key not in changes} if recorded else {}
    )
    if "steps" in edits and "spec" in snapshot:
        note(f"{folder.spec} was changed from {before.learner.steps:,} steps to {edits['steps']:,}, which now count.")
    progress = snapshot or sound_snapshot(RunFolder(where_it_trained(folder.path)))
    reached = max(progress.get("step", 0), checkpoint.step if checkpoint else 0)
    spec = _with_changes(before, edits | changes, reached)
    if checkpoint and (_budgets(spec), reached) == (_budgets(checkpoint.spec), checkpoint.step):
        # An extension that is taken back before it has trained leaves no trace.
        then = checkpoint.spec.learner
        learner = spec.learner.model_copy(
            update={key: getattr(then, key) for key in vars(then) if key in spec.origin.derived}
        )
        return spec.model_copy(update={"origin": checkpoint.spec.origin, "learner": learner})
    if _budgets(spec) == _budgets(before):
        return spec
    if spec.budget < reached or (spec.updates or reached) < min(reached, before.updates or 0):
        raise UsageError(f"the run has reached step {reached:,}, and a new budget can only extend it from there")
    return spec.after_break(_extension(before, reached)) if reached else spec
