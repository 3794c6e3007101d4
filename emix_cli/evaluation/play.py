"""Putting a checkpoint's policy on a task, to evaluate it or to film it."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from emix_cli.envs.base import BatchedEnv, Timestep
from emix_cli.envs.shapes import Shapes
from emix_cli.envs.tasks import Task, TaskSettings, find_task
from emix_cli.envs.workers import WorkerEnv
from emix_cli.errors import UsageError
from emix_cli.evaluation.scores import Evaluation, LossWatch, evaluate_policy
from emix_cli.evaluation.surprise import SurpriseTracer, has_surprise
from emix_cli.experience.collector import Outcome, collect, play_round
from emix_cli.experience.seeds import Purpose, episode_seeds
from emix_cli.methods.policy import Policy
from emix_cli.render.film import Shot, Take
from emix_cli.spec.layers import merge, merge_layers, without_fixed_backend
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import refuse_untrusted_env
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.threads import helpers


def refuse_misfit(checkpoint: Checkpoint, task_name: str, shapes: Shapes) -> None:
    ours, theirs = (
        f"{s.n_agents} agents, {s.obs_size} observation features and {s.n_actions} actions"
        for s in (checkpoint.shapes, shapes)
    )
    if ours != theirs:
        raise UsageError(f"the policy is for {ours} ({checkpoint.spec.task.name}), but {task_name} has {theirs}")


def task_for(checkpoint: Checkpoint, *changes: Layer) -> Task:
    """The checkpoint's own task, with `changes`. A module that it names is imported only if they name it again."""
    own = without_fixed_backend({name: getattr(checkpoint.spec, name) for name in TaskSettings.model_fields})
    changed = merge_layers(*changes)
    if not (changed.get("map") or changed.get("scenario")):
        refuse_untrusted_env(checkpoint.spec, changed.get("env"))
    if str(changed.get("backend")).lower() == "sim":
        # These describe an installation of the game, not the battle.
        own["env_args"] = {key: value for key, value in own["env_args"].items() if key != "game_version"}
        own["worker_timeout"] = own["worker_timeout"] if own.get("backend") != "sc2" else None
    return find_task(TaskSettings.checked(merge(own, changed)))


@dataclass(frozen=True)
class Player:
    checkpoint: Checkpoint
    task: Task
    env: BatchedEnv
    policy: Policy

    def evaluate(self, episodes: int, seed: int) -> Evaluation:
        seeds = episode_seeds(seed, Purpose.EVALUATION, 0, episodes)
        return evaluate_policy(self.env, self.policy, seeds, self.task.has_wins)

    def film(self, episodes: int, seed: int, tracer: SurpriseTracer | None = None) -> Iterator[Take]:
        """The episodes that `evaluate` plays first for this seed."""
        watch = LossWatch()
        for episode_seed in episode_seeds(seed, Purpose.EVALUATION, 0, episodes):
            while (take := self._take(episode_seed, tracer)) is None:
                watch.note_round(0)
            watch.note_round(1)
            yield take

    def game_replay(self, episodes: int, seed: int) -> tuple[bytes, list[Outcome]]:
        """StarCraft II's own replay file. A crash takes the earlier episodes with it, so all are played again."""
        assert isinstance(self.env, WorkerEnv)
        seeds, watch = episode_seeds(seed, Purpose.EVALUATION, 0, episodes), LossWatch()
        outcomes: list[Outcome] = []
        while len(outcomes) < episodes:
            [outcome] = play_round(self.env, self.policy, [seeds[len(outcomes)]], lambda *_: None)
            if outcome is None:
                watch.note_round(0)
            outcomes = [] if outcome is None else [*outcomes, outcome]
        return self.env.call("replay", {0: ()})[0], outcomes

    def _take(self, seed: int, tracer: SurpriseTracer | None) -> Take | None:
        shots: list[Shot] = []
        truncated = False

        def keep(timestep: Timestep, envs: NDArray[np.intp], actions: NDArray[np.int64]) -> None:
            nonlocal truncated
            step, total = (shots[-1].step + 1, shots[-1].total_reward) if shots else (0, 0.0)
            shots.extend(Shot(scene, step, total + timestep.reward[0]) for scene in self.env.scenes(0))
            truncated = bool(timestep.truncated[0])

        played = collect(self.env, self.policy, [seed], self.task.time_limit_is_terminal, keep)
        if not played:
            return None
        [(episode, outcome)] = played
        ending = "Victory" if outcome.won else "Time limit" if truncated else "Defeat" if self.task.has_wins else "Done"
        trace = tracer(episode) if tracer else None
        return Take(self.task.name, self.checkpoint.method_title, self.task.backend, ending, shots, trace)


@contextmanager
def open_player(
    checkpoint: Checkpoint, task: Task, size: int, device: torch.device, filmed: bool = False
) -> Iterator[Player]:
    policy = Policy(checkpoint.agent(device))
    with closing(task.open(size, filmed, torch.get_num_threads() + helpers())) as env:
        refuse_misfit(checkpoint, task.name, env.shapes)
        yield Player(checkpoint, task, env, policy)


def film_each(
    checkpoints: Sequence[Checkpoint], task: Task, episodes: int, seed: int, surprise: bool
) -> list[list[Take]]:
    """Each policy's takes, from the same seeds. With `surprise`, those of EMIX carry a trace."""
    if surprise and not any(map(has_surprise, checkpoints)):
        raise UsageError(f"--surprise shows EMIX's surprise, but this is {checkpoints[0].method_title}")
    with closing(task.open(1, True, 1)) as env:
        for checkpoint in checkpoints:
            refuse_misfit(checkpoint, task.name, env.shapes)
        tracers = [SurpriseTracer(c, env.shapes) if surprise and has_surprise(c) else None for c in checkpoints]
        players = [Player(c, task, env, Policy(c.agent(torch.device("cpu")))) for c in checkpoints]
        return [list(player.film(episodes, seed, tracer)) for player, tracer in zip(players, tracers, strict=True)]
