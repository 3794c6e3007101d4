"""A run in progress: its stages, one after another, with one curve, one clock and one history."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.shapes import Shapes
from emix_cli.methods.method import Method
from emix_cli.spec.presets import Layer
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import Checkpoint
from emix_cli.storage.dataset_reading import parts_with_their_data
from emix_cli.storage.folder import Row
from emix_cli.storage.other_armies import refuse_misfit
from emix_cli.storage.snapshot import Stored
from emix_cli.storage.summary import OF_A_MAP
from emix_cli.training.battle_set import SetStage
from emix_cli.training.offline import DatasetStage
from emix_cli.training.stage import Stage
from emix_cli.training.trainer import Trainer
from emix_cli.training.wide import WideTrainer

DEFAULT_TESTS_PER_RUN = 20
TOTALS = "episodes", "lost_episodes", "updates"

OpenEnv = Callable[[RunSpec], BatchedEnv]
ChooseDevice = Callable[[RunSpec, Shapes], torch.device]


def kind_of(stage: RunSpec) -> type[Stage]:
    return DatasetStage if stage.dataset else WideTrainer if stage.learner.window_steps else Trainer


def _stage_of(spec: RunSpec, envs: list[BatchedEnv], device: torch.device) -> Stage:
    parts = [kind_of(part)(part, env, device) for part, env in zip(parts_with_their_data(spec), envs, strict=True)]
    return SetStage(spec, parts) if parts[1:] else parts[0]


class Run:
    """Every evaluation and every checkpoint is of the run's own task, whichever stage is training."""

    def __init__(
        self, spec: RunSpec, open_env: OpenEnv, choose_device: ChooseDevice, copies: Layer | None = None
    ) -> None:
        """`copies` stand in for the checkpoints that the spec names as its opponent and its teammates."""
        self._started = time.monotonic()
        self.spec = spec
        played = spec.model_copy(update=copies)
        # Opening a whole stage gives its first part's environment, and refuses a stage that can't fit in memory.
        opened = [
            (stage, [open_env(each) for each in (stage, *parts_with_their_data(stage)[1:])]) for stage in played.stages
        ]
        self.device = choose_device(opened[-1][0], opened[-1][1][0].shapes)
        self.stages = [_stage_of(stage, envs, self.device) for stage, envs in opened]
        self.number = 0  # of the stage that is training
        self.earlier = Counter[str]()  # the totals of the stages before it
        self.tests: list[Row] = []
        self.starts: list[Row] = []  # as in provenance.json
        last = self.stages[-1]
        for stage in self.stages[:-1]:
            refuse_misfit(stage.env.shapes, stage.task.name, last.task, last.env.shapes, last.learner.agent)

    @property
    def trainer(self) -> Stage:
        return self.stages[self.number]

    @property
    def is_in_last_stage(self) -> bool:
        return self.number == len(self.stages) - 1

    @property
    def _updates_before(self) -> int:
        """A stage that follows the datasets counts its steps from 0, and the run goes on from their updates."""
        return (self.spec.updates or 0) if self.number else 0

    @property
    def step(self) -> int:
        return self._updates_before + self.trainer.step

    @property
    def why_in_python(self) -> str | None:
        """Why its training episodes are played through Python. None where they are compiled."""
        parts = (part for stage in self.stages for part in stage.parts)
        return next((part.why_in_python for part in parts if isinstance(part, Trainer)), None)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def totals(self) -> dict[str, int]:
        return {name: self.earlier[name] + getattr(self.trainer, name) for name in TOTALS}

    @property
    def is_finished(self) -> bool:
        return bool(self.tests) and self.tests[-1]["step"] >= self.spec.budget

    @property
    def test_is_due(self) -> bool:
        """At the start, at each multiple of the interval, after the datasets, and at the end."""
        if not self.tests:
            return True
        steps, last = self.spec.budget, int(self.tests[-1]["step"])
        if self.step >= steps:
            # A warm-up's last round may pass the whole budget, and the run's own task still gets one.
            return last < steps and self.is_in_last_stage and bool(self.trainer.rounds)
        interval = self.spec.test_every or max(steps // DEFAULT_TESTS_PER_RUN, 1)
        return self.step // interval > last // interval or last < (self.spec.updates or 0) <= self.step

    def leave_a_finished_stage(self) -> None:
        """The next stage starts from its weights, with an empty store."""
        if not self.is_in_last_stage and self.trainer.step >= self.trainer.spec.learner.steps:
            finished, self.earlier = self.trainer, Counter(self.totals)
            self.number += 1
            self.trainer.start_from(finished.checkpoint(), finished.step - self._updates_before)
            finished.finish()

    def _on_its_own_task(self) -> Stage:
        """A warm-up's weights go to a learner that is then dropped, so that scoring them changes no stage."""
        if self.trainer.spec.map == self.spec.map:
            return self.trainer
        last = self.stages[-1]
        scored = last.spec.model_copy(update={"opponent": last.spec.scored_task.opponent, "cuda_graphs": False})
        scorer = Stage(scored, last.evaluator.env, self.device)
        scorer.start_from(self.trainer.checkpoint(), self.step)
        return scorer

    def test_row(self) -> Row:
        with self.trainer.stopwatch.timing("evaluating"):
            evaluation = self._on_its_own_task().test(len(self.tests))
        return {
            "step": self.step,
            "seconds": round(self.seconds, 3),
            **evaluation.summary(),
            **{OF_A_MAP + name: own.win_rate for name, own in evaluation.by_map.items()},
            **self.totals,
        } | self.trainer.updater.figures()

    def add_test(self, row: Row) -> None:
        """An environment may mention `battle_won` only when it is true. Every other test then won nothing."""
        self.trainer.note_test()
        self.tests.append(row)
        if any(test["win_rate"] is not None for test in self.tests):
            for test in self.tests:
                test["win_rate"] = test["win_rate"] or 0.0

    def checkpoint(self) -> Checkpoint:
        return replace(self._on_its_own_task().checkpoint(), spec=self.spec, step=self.step)

    def go_on_from(self, checkpoint: Checkpoint, tests: list[Row]) -> None:
        """Without a snapshot: the run's own checkpoint, and its tests so far."""
        self.number = sum(stage.spec.learner.steps <= checkpoint.step for stage in self.stages[:-1])
        self.tests, latest = tests, tests[-1] if tests else {}
        self._started -= latest.get("seconds", 0)
        self.trainer.read()
        own = replace(checkpoint, step=checkpoint.step - self._updates_before)
        self.trainer.go_on_from(own, {name: int(latest.get(name, 0)) for name in TOTALS})

    # What a snapshot needs

    @property
    def stores(self) -> list[Stored]:
        parts = self.trainer.parts
        return [Stored(part.store, self.earlier["episodes"] + part.episodes, part.env.shapes) for part in parts]

    @property
    def learner(self) -> Method:
        return self.trainer.learner

    def state(self) -> dict[str, Any]:
        """All but the replay store."""
        history = {"spec": self.spec.flat(), "seconds": self.seconds, "tests": self.tests, "starts": self.starts}
        return history | {"step": self.step, "stage": self.number, "earlier": dict(self.earlier)} | self.trainer.state()

    def load_state(self, state: dict[str, Any]) -> None:
        self.number, self.earlier = state["stage"], Counter(state["earlier"])
        self._started -= state["seconds"]
        self.tests, self.starts = state["tests"], state["starts"]
        self.trainer.read()
        self.trainer.load_state(state)
