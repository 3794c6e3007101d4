"""The part of a stage that learns. It is given episodes, and never asks where they came from."""

import copy
import math
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from statistics import fmean

import numpy as np
import torch

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.base.status import count
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.learner.building import make_learner
from emix_cli.learner.declarations import is_capturable
from emix_cli.learner.graphs import Graphs
from emix_cli.methods.method import Metrics
from emix_cli.networks.agent import Agent
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.summary import TEST_KEYS

# Logged figures are means over this many of the latest updates, or episodes.
WINDOW = 100
UPDATES_BETWEEN_LOOKS = 100


class Updater:
    def __init__(self, spec: RunSpec, shapes: Shapes, device: torch.device) -> None:
        self.spec, self.device = spec, device
        self.method = make_learner(spec.method, shapes, spec.learner, spec.seed, device)
        self._skips_the_dead = spec.method.replay(spec.learner).skip_dead_agents
        if device.type == "cuda":
            # The GRU would otherwise round to ten bits, and agree with neither the CPU nor its own graph.
            torch.backends.cudnn.allow_tf32 = False
        has_graphs = device.type == "cuda" and spec.cuda_graphs and is_capturable(spec.method, spec.own_code)
        self.graphs = Graphs(self.method) if has_graphs else None
        self.method.graphed_step = self.graphs.update if self.graphs else None
        self.recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self._updates = 0

    @property
    def notice(self) -> str | None:
        """What the user should know about how the run is going."""
        if self.graphs and self.graphs.failure:
            return f"{self.spec.algo} trains without a CUDA graph, which is slower: {self.graphs.failure}."
        return None

    def on_its_device(self) -> AbstractContextManager[object]:
        return torch.cuda.device(self.device) if self.device.type == "cuda" else nullcontext()

    def actor(self) -> Agent:
        """Each step would wait for a device, so a copy plays on the CPU. The user's code acts where its tensors lie."""
        self.method.set_learning(False)
        stays = self.device.type == "cpu" or self.spec.own_code
        return self.method.agent if stays else copy.deepcopy(self.method.agent).cpu()

    def pick(self, stored: range, random: np.random.Generator) -> tuple[list[int], list[float] | None]:
        """The numbers of the next batch's episodes, and any weights."""
        picked, weighed = self.method.pick_episodes(stored, random)
        numbers, weights = [int(n) for n in picked], None if weighed is None else [float(w) for w in weighed]
        if not numbers or not all(number in stored for number in numbers):
            raise UsageError(f"{self.spec.algo} must pick episodes from {stored.start} to {stored[-1]}, not {numbers}")
        if weights is not None and not (len(weights) == len(numbers) and all(0 <= w < math.inf for w in weights)):
            raise UsageError(f"{self.spec.algo} must give each episode that it picks one finite weight of 0 or more")
        return numbers, weights

    def pick_batch(self, episodes: Sequence[Episode], first_number: int, random: np.random.Generator) -> Batch:
        numbers, weights = self.pick(range(first_number, first_number + len(episodes)), random)
        picks = [episodes[number - first_number] for number in numbers]
        return Batch(picks, self._skips_the_dead, self.device, numbers, weights)

    def update(self, batch: Batch, step: int) -> Metrics:
        figures = self.method.learn(batch, step)
        # Looking makes the host wait for any device but the CPU.
        if self.spec.own_code and (self.device.type == "cpu" or not self._updates % UPDATES_BETWEEN_LOOKS):
            batch.refuse_changes(self.spec.algo)
        self._updates += 1
        count(updates=1)
        return figures

    def read(self, figures: list[Metrics], step: int) -> None:
        """Once a round, since reading makes the host wait for the device."""
        for name in dict.fromkeys(name for update in figures for name in update):
            if name in TEST_KEYS:
                raise UsageError(f"{self.spec.algo} logs {name}, which is one of emix's own figures; rename it")
            for value in torch.stack([update[name].to(self.device) for update in figures if name in update]).tolist():
                if not math.isfinite(value):
                    raise EmixError(f"training diverged at step {step:,}: {name} is {value}")
                self.recent[name].append(value)

    def figures(self) -> dict[str, float]:
        recent = {name: fmean(values) for name, values in self.recent.items()}
        with self.on_its_device():
            return {name: float(value) for name, value in self.method.schedules().items()} | recent
