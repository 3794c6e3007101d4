"""The stage that learns from datasets. Its steps are updates, and it plays only to be evaluated."""

import numpy as np
import torch

from emix_cli.base.errors import UsageError
from emix_cli.base.status import doing
from emix_cli.envs.base import BatchedEnv
from emix_cli.experience.batch import Batch
from emix_cli.experience.devices import home_of_store
from emix_cli.experience.episode import Episode, bytes_per_moment
from emix_cli.experience.global_streams import seeded
from emix_cli.experience.store import ReplayStore
from emix_cli.methods.method import Method
from emix_cli.methods.turn import Turn
from emix_cli.networks.agent import starts_episodes
from emix_cli.spec.run_spec import RunSpec
from emix_cli.storage.dataset_reading import read_episodes
from emix_cli.storage.made_from import data_digest
from emix_cli.training.memory import datasets_size
from emix_cli.training.stage import Guard, Stage

UPDATES_PER_ROUND = 10


def as_if_played(episode: Episode, method: Method, device: torch.device, random: np.random.Generator) -> Episode:
    """With what the agent's `start_episode` and the method's `record` would have added, by their first weights."""
    if starts_episodes(method.agent):
        started = method.agent.start_episode(torch.tensor(episode.by_moment(episode.obs)[0]).to(device))
        state = {name: torch.as_tensor(value).numpy(force=True) for name, value in started.items()}
        episode = episode._replace(own_state=state)
    if type(method).record is Method.record:
        return episode
    batch = Batch([episode], True, device)
    rows, agents = (torch.tensor(each).to(device) for each in (batch.rows.of_the_living, episode.alive.T.nonzero()[0]))
    outputs, avail, obs = (
        each[rows] for each in (method.agent.unroll(batch).per_row, batch.rows.avail, batch.rows.obs)
    )
    own = {name: values[rows] for name, values in batch.rows_episode_state.items()}
    turn = Turn(outputs, avail, obs, agents, torch.zeros_like(agents), random, own)
    records = method.record(turn, batch.rows.actions[rows])
    return episode._replace(records={name: values.numpy(force=True) for name, values in records.items()})


def refuse_changed_data(spec: RunSpec) -> None:
    if (planned := spec.origin.made_from.get("dataset")) and planned != data_digest(spec.dataset):
        raise UsageError(f"{' or '.join(spec.dataset)} has changed since this run was planned; start a new run")


class DatasetStage(Stage):
    updates_per_round = UPDATES_PER_ROUND

    def __init__(self, spec: RunSpec, env: BatchedEnv, device: torch.device) -> None:
        super().__init__(spec, env, device)
        self._data = ReplayStore(0)

    def read(self) -> None:
        spec, shapes, random = self.spec, self.env.shapes, np.random.default_rng(self.spec.seed)
        refuse_changed_data(spec)
        size = datasets_size(spec, shapes)[1]
        self._data = ReplayStore(int(size / bytes_per_moment(shapes)), device=home_of_store(self.device, size))
        self.learner.set_learning(False)
        with doing("Reading the datasets"), self.updater.on_its_device(), torch.no_grad(), seeded(spec.seed):
            for path in spec.dataset:
                for episode in read_episodes(path, self.task, shapes, spec.reads_state):
                    if spec.time_limit != "auto" and episode.steps == shapes.episode_limit:
                        episode = episode._replace(terminal=spec.time_limit == "terminal")
                    self._data.add(as_if_played(episode, self.learner, self.device, random))
        if len(self._data) < (batch := spec.learner.batch_episodes):
            raise UsageError(f"the data has {len(self._data):,} episodes, and batch_episodes is {batch:,}")

    def _next_batch(self, random: np.random.Generator) -> Batch:
        return self.updater.pick_batch(self._data.episodes, 0, random)

    def advance(self, changing: Guard) -> None:
        figures, first_step = [], self.step
        with changing():
            with self._learning() as random:
                for _ in range(min(self.updates_per_round, self.spec.learner.steps - self.step)):
                    self.step += 1
                    figures.append(self._update(self._next_batch(random)))
            self._end_round(figures, first_step)

    def finish(self) -> None:
        self._data.clear()
