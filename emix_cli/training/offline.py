"""The stage that learns from datasets. Its steps are updates, and it plays only to be evaluated."""

from collections.abc import Sequence

import numpy as np
import torch

from emix_cli.envs.base import BatchedEnv
from emix_cli.errors import UsageError
from emix_cli.experience.batch import Batch
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.resident import fits_on, make_resident
from emix_cli.methods.method import Method
from emix_cli.methods.turn import Turn
from emix_cli.networks.agent import starts_episodes
from emix_cli.spec.run_spec import RunSpec
from emix_cli.status import doing
from emix_cli.storage.dataset_reading import read_episodes
from emix_cli.storage.made_from import data_digest
from emix_cli.training.stage import Guard, Stage

UPDATES_PER_ROUND = 10


def _as_if_played(episode: Episode, method: Method, random: np.random.Generator) -> Episode:
    """With what the agent's `start_episode` and the method's `record` would have added, by their first weights."""
    if starts_episodes(method.agent):
        started = method.agent.start_episode(torch.from_numpy(episode.by_moment(episode.obs)[0].copy()))
        episode = episode._replace(own_state={name: torch.as_tensor(value).numpy() for name, value in started.items()})
    if type(method).record is Method.record:
        return episode
    batch = Batch([episode], True, torch.device("cpu"))
    rows, agents = torch.from_numpy(batch.rows.of_the_living), torch.from_numpy(episode.alive.T.nonzero()[0])
    seen = (each[rows] for each in (method.agent.unroll(batch).per_row, batch.rows.avail, batch.rows.obs))
    state = {name: values[rows] for name, values in batch.rows_episode_state.items()}
    turn = Turn(*seen, agents, torch.zeros_like(agents), random, state)  # type: ignore[call-arg, arg-type]
    records = method.record(turn, batch.rows.actions[rows])
    return episode._replace(records={name: values.numpy() for name, values in records.items()})


class DatasetStage(Stage):
    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        super().__init__(spec, env, device)
        self._episodes: list[Episode] = []

    def read(self) -> None:
        spec, shapes, random = self.spec, self.env.shapes, np.random.default_rng(self.spec.seed)
        if spec.origin.made_from.get("dataset") not in (None, data_digest(spec.dataset)):
            raise UsageError(f"{' or '.join(spec.dataset)} has changed since this run was planned; start a new run")
        with doing("Reading the datasets"), self._acting(), torch.no_grad(), seeded(spec.seed):
            for path in spec.dataset:
                for episode in read_episodes(path, self.task, shapes, spec.reads_state):
                    if spec.time_limit != "auto" and episode.steps == shapes.episode_limit:
                        episode = episode._replace(terminal=spec.time_limit == "terminal")
                    self._episodes.append(_as_if_played(episode, self.learner, random))
        if len(self._episodes) < (batch := spec.learner.batch_episodes):
            raise UsageError(f"the data has {len(self._episodes):,} episodes, and batch_episodes is {batch:,}")
        if fits_on(self.device, sum(episode.nbytes for episode in self._episodes)):
            self._episodes = [make_resident(episode, self.device) for episode in self._episodes]

    def _stored(self) -> tuple[range, Sequence[Episode]]:
        return range(len(self._episodes)), self._episodes

    def advance(self, changing: Guard) -> None:
        figures = []
        with changing():
            with self._learning() as random:
                for _ in range(min(UPDATES_PER_ROUND, self.spec.learner.steps - self.step)):
                    self.step += 1
                    figures.append(self._update(random))
            self.rounds += 1
            self._read(figures)

    def finish(self) -> None:
        self._episodes = []
