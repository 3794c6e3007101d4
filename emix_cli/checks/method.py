"""A check for a method's author: it trains, it resumes and reloads exactly, and its agent is sound."""

import signal
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.checks import agent as agent_checks
from emix_cli.checks.capture import capture_fault
from emix_cli.evaluation.scores import evaluate_policy
from emix_cli.experience.devices import CPU
from emix_cli.learner.building import build_method
from emix_cli.learner.declarations import is_capturable
from emix_cli.learner.registry import method_name
from emix_cli.methods.method import TARGET, Method
from emix_cli.play.policy import Policy
from emix_cli.spec.layers import merge_layers
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec, keys_used_by
from emix_cli.storage.checkpoint import load_checkpoint
from emix_cli.storage.folder import RunFolder
from emix_cli.storage.history import read_tests, sound_snapshot
from emix_cli.storage.specs import resolve
from emix_cli.training.launch import new_run, resumed_run
from emix_cli.training.progress import Progress
from emix_cli.training.stopping import Stopped
from emix_cli.training.trainer import Trainer

# Small enough for seconds, with enough updates to refresh every target.
SHORT_RUN = {
    **{"map": "3m", "steps": 2000, "envs": 4, "test_every": 500, "test_episodes": 4, "device": "cpu", "threads": 1},
    **{"batch_episodes": 4, "updates_per_episode": 0.5, "target_every": 2},
}
SHORT_UPDATES = 40


class Verdict(NamedTuple):
    claim: str
    fault: str | None


class _Halfway(Stopped):
    """Told apart from the user's own Ctrl-C."""


def short_spec(algo: object, *layers: Layer) -> RunSpec:
    name = method_name(algo)
    short = {key: value for key, value in SHORT_RUN.items() if key in keys_used_by(name)}
    if any(layer.get("dataset") for layer in layers):
        short |= {"updates": SHORT_UPDATES, "test_every": SHORT_UPDATES // 4, "steps": 0}
        del short["map"]
    return resolve(None, merge_layers(short, *layers), {"algo": name})


def _unchanged_layers(start: Method, end: dict[str, Tensor]) -> list[str]:
    """A layer that is frozen on purpose doesn't count, and nor does a target's copy of it."""
    trained = {name.rpartition(".")[0] for name, weight in start.named_parameters() if weight.requires_grad}
    layers: dict[str, list[bool]] = {}
    for name, weight in start.named_parameters():
        layers.setdefault(name.rpartition(".")[0] or name, []).append(torch.equal(weight, end[name]))
    unchanged = [layer for layer, same in layers.items() if all(same)]
    targets = [name for name, _ in start.named_children() if name.startswith(TARGET)]
    stale = [
        t
        for t in targets
        if (parts := [n for n in layers if f"{n}.".startswith(f"{t}.")]) and set(parts) <= set(unchanged)
    ]
    own_weights = [name for name, weight in start.named_parameters(recurse=False) if weight.requires_grad]
    return [layer for layer in unchanged if layer in trained or layer in own_weights] + stale


def _differences(ours: Any, theirs: Any, place: str = "") -> list[str]:
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        keys = (key for key in ours | theirs if key != "seconds")
        return [name for key in keys for name in _differences(ours.get(key), theirs.get(key), f"{place}.{key}")]
    are_tensors = isinstance(ours, Tensor) and isinstance(theirs, Tensor)
    is_same = torch.equal(ours, theirs) if are_tensors else type(ours) is type(theirs) and ours == theirs
    return [] if is_same else [place.lstrip(".")]


def _train_in_halves(spec: RunSpec, out: Path) -> None:
    def stop_halfway(progress: Progress) -> None:
        if 2 * progress.step >= spec.budget:
            raise _Halfway(signal.SIGINT)

    with suppress(_Halfway), new_run(spec, out) as launch:
        launch.train(stop_halfway)
    with resumed_run(out, {}, trust=True) as launch:
        launch.train()


def _listed(names: list[str], fault: str) -> str | None:
    return (
        fault.format(", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else ""))
        if names
        else None
    )


def check(spec: RunSpec) -> list[Verdict]:
    with tempfile.TemporaryDirectory() as scratch:
        whole, halves = RunFolder(Path(scratch, "whole")), RunFolder(Path(scratch, "halves"))
        try:
            with new_run(spec, whole.path) as launch:
                launch.train()
        except UsageError:
            raise
        except EmixError as error:
            return [Verdict("It trains", str(error))]
        _train_in_halves(spec, halves.path)
        end, resumed = (load_checkpoint(folder.latest).trusting(spec.own_code.values()) for folder in (whole, halves))
        tests, snapshot = read_tests(whole), sound_snapshot(whole)
        unlike = _differences(end.networks, resumed.networks) + _differences(tests, read_tests(halves), "evaluation")
    spec = spec.stages[-1]
    with closing(spec.training_task.open(spec.envs)) as env:
        trainer = Trainer(spec, env, CPU)
        trainer.load_state(snapshot)
        trainer.learner.set_learning(False)
        seeds, agents = range(spec.envs), (trainer.learner.agent, end.agent(CPU))
        with trainer.average.in_the_agent():
            trained, reloaded = (
                evaluate_policy(trainer.evaluator.env, Policy(agent), seeds, False).episodes for agent in agents
            )
        method = trainer.learner
        episodes = agent_checks.played_episodes(method, env)
    unchanged = _unchanged_layers(build_method(spec.method, end.shapes, spec.learner, spec.seed), end.networks)
    advice = "keep state on self, and draw from no source that emix can't seed, such as a clock"
    verdicts = [
        Verdict("It trains", None if tests[-1]["updates"] else "it made no update; raise steps"),
        Verdict("Every network changes", _listed(unchanged, "{} stayed as at the start")),
        Verdict("It resumes exactly", _listed(unlike, "a stop changes {}; " + advice)),
        Verdict(
            "Its checkpoint plays alike", None if trained == reloaded else "the reloaded agent plays other episodes"
        ),
        Verdict("Nothing leaks across episodes", agent_checks.leak_across_episodes(method, episodes)),
        Verdict("Nothing leaks from the future", agent_checks.leak_from_the_future(method, episodes)),
        Verdict("It acts as it learns", agent_checks.acting_unlike_learning(method, episodes)),
    ]
    if is_capturable(spec.method, spec.own_code):
        verdicts.append(Verdict("Its update can be captured", capture_fault(method, episodes)))
    return verdicts
