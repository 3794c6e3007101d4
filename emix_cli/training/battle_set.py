"""A stage on a set of battles. Each has a stage of its own, at its own size, and all train one agent."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

from emix_cli.evaluation.scores import Evaluation, joined_evaluations
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.checkpoint import OF_A_BATTLE, Checkpoint
from emix_cli.storage.other_armies import refuse_unshared_agent
from emix_cli.training.offline import DatasetStage, refuse_changed_data
from emix_cli.training.stage import Guard, Stage
from emix_cli.training.trainer import Trainer

TOTALS = "episodes", "lost_episodes", "updates", "rounds"


class SetStage(Stage):
    """A battle has its own mixer or critic, store and targets. They share the agent's weights and their optimiser."""

    def __init__(self, spec: RunSpec, parts: Sequence[Stage]) -> None:
        first, self._parts = parts[0], list(parts)
        self.spec, self.task, self._weights = spec, spec.task, list(spec.weights.values())
        # The first battle's stand for the set's, wherever one is enough.
        self.env, self.device, self.store, self.replay = first.env, first.device, first.store, first.replay
        self.updater, self.learner, self.average = first.updater, first.learner, first.average
        self.evaluator, self.stopwatch = first.evaluator, first.stopwatch
        for part in parts[1:]:
            refuse_unshared_agent(first.env.shapes, first.task.name, part.task, part.env.shapes, self.learner.agent)
            part.learner.share_the_agent_of(self.learner)
            part.average, part.stopwatch, part.updater.recent = self.average, self.stopwatch, self.updater.recent
        for part in parts:
            if isinstance(part, DatasetStage):
                part.updates_per_round = 1
        self._reach(0)

    @property
    def parts(self) -> list[Stage]:
        return self._parts

    @property
    def stored(self) -> int:
        return sum(part.stored for part in self.parts)

    def _reach(self, step: int) -> None:
        """Every schedule follows the set's steps."""
        self.step = step
        for part in self.parts:
            part.step = part.learner.step = step
        for name in TOTALS:
            setattr(self, name, sum(getattr(part, name) for part in self.parts))

    def _next_part(self) -> Stage:
        """The one that is furthest behind its share. An on-policy method so fills a batch before the agent changes."""
        turns = [part.updates if self.learner.on_policy else part.rounds for part in self.parts]
        return self.parts[min(range(len(turns)), key=lambda number: (turns[number] + 0.5) / self._weights[number])]

    def read(self) -> None:
        if self.spec.dataset:
            refuse_changed_data(self.spec)
        for part in self.parts:
            part.read()

    def advance(self, changing: Guard) -> None:
        if self.spec.learner.imitation_steps and not self.step:
            with changing():
                return self._imitate()
        with changing():
            (part := self._next_part()).advance(nullcontext)
            return self._reach(part.step)

    def _imitate(self) -> None:
        sources = []
        for number, part in enumerate(self.parts, 1):
            assert isinstance(part, Trainer)
            sources.append(part.play_to_imitate(self.spec.learner.imitation_steps * number // len(self.parts)))
            self._reach(part.step)
        self.parts[0].fit_the_agent(list(zip(self.parts, sources, strict=True)))
        self._reach(self.step)

    def start_from(self, checkpoint: Checkpoint, step: int = 0) -> None:
        """The battles share the agent's weights. The first battle loads them last, so its version is the one kept."""
        for part in reversed(self.parts):
            part.start_from(checkpoint, step)
        for part in self.parts:
            part.learner.reset_targets()
        self._reach(step)

    def go_on_from(self, checkpoint: Checkpoint, totals: dict[str, int]) -> None:
        """The run's history has only the set's totals, so each battle gets the share that its weight gives it."""
        edges = [weight / sum(self._weights) for weight in accumulate(self._weights, initial=0.0)]
        for part, (start, end) in zip(self.parts, pairwise(edges), strict=True):
            shares = {name: round(end * total) - round(start * total) for name, total in totals.items()}
            part.go_on_from(checkpoint.for_task(part.task), shares)
        self._reach(checkpoint.step)

    def test(self, number: int = 0) -> Evaluation:
        return joined_evaluations({part.task.name: part.test(number) for part in self.parts})

    def finish(self) -> None:
        for part in self.parts:
            part.finish()

    def checkpoint(self) -> Checkpoint:
        first = self.parts[0].checkpoint()
        others = {
            OF_A_BATTLE.format(number) + name: weight.clone()
            for number, part in enumerate(self.parts[1:], 1)
            for name, weight in part.learner.state_dict().items()
            if name.partition(".")[0] not in ("agent", "target_agent")
        }
        return replace(first, spec=self.spec, networks=first.networks | others)

    def state(self) -> dict[str, Any]:
        # All battles log their figures in one place, which the first one saves.
        return self.parts[0].state() | {"other_battles": [part.state() | {"recent": {}} for part in self.parts[1:]]}

    def load_state(self, state: dict[str, Any]) -> None:
        for part, own in zip(self.parts, [state, *state["other_battles"]], strict=True):
            part.load_state(own)
        self._reach(self.parts[0].step)
