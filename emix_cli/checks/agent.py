"""What `emix check` asks of a trained agent: that it leaks nothing, and is alike in acting and in learning.

Each function gives the fault that it finds, or None.
"""

import copy

import numpy as np
import torch
from torch import Tensor

from emix_cli.envs.base import BatchedEnv
from emix_cli.experience.batch import Batch
from emix_cli.experience.devices import CPU
from emix_cli.experience.episode import Episode
from emix_cli.experience.global_streams import seeded
from emix_cli.learner.explorer import Explorer
from emix_cli.methods.method import Method
from emix_cli.play.living import Living
from emix_cli.play.rounds import Rounds

OUTPUTS = "the agent's outputs"


class _KeepingOutputs(Explorer):
    def choose(self, outputs: Tensor, living: Living) -> np.ndarray:
        kept = self.records.pop(
            OUTPUTS, np.zeros((self._n_envs, self.agent.shapes.n_agents, outputs.shape[1]), np.float32)
        )
        kept[living.env, living.agent] = outputs.numpy()
        actions = super().choose(outputs, living)
        self.records[OUTPUTS] = kept
        return actions


def played_episodes(method: Method, env: BatchedEnv) -> list[Episode]:
    """Through Python, with the agent's outputs among the records."""
    method.set_learning(False)
    played = Rounds(env, keeps_episodes=True, accounts=["own_reward"] * method.reads_rewards).play(
        _KeepingOutputs(method, np.random.default_rng(0)), range(env.size), lambda *_: None
    )
    return [each.episode for each in played if each and each.episode]


def _batch(method: Method, episodes: list[Episode]) -> Batch:
    return Batch(episodes, method.replay(method.settings).skip_dead_agents, CPU)


def _unrolled(method: Method, episodes: list[Episode], is_learning: bool, seed: int = 0) -> Tensor:
    """[step, agent, action], for the living. It runs a copy, since some layers change as they run."""
    batch, agent = _batch(method, episodes), copy.deepcopy(method.agent).train(is_learning)
    with seeded(seed):
        return torch.where(batch.alive.unsqueeze(2), agent.unroll(batch).now, 0).detach()


def _differ(ours: Tensor, theirs: Tensor, tolerance: float = 1e-5) -> bool:
    return not torch.allclose(ours, theirs, tolerance, tolerance, equal_nan=True)


def _with_other_sights(episode: Episode, first_moment: int) -> Episode:
    """Its shapes stay as they are, so that an agent which draws random numbers draws the same ones."""
    moments = np.concatenate([np.arange(lifetime) for lifetime in episode.lifetimes])
    other = np.random.default_rng(0).uniform(-2, 3, episode.obs.shape).astype(np.float32)
    return episode._replace(obs=np.where((moments >= first_moment)[:, None], other, episode.obs))


def leak_across_episodes(method: Method, episodes: list[Episode]) -> str | None:
    first, others = episodes[0], episodes[1:] or episodes
    plain = _unrolled(method, [first, *others], True)
    changed = _unrolled(method, [first, *(_with_other_sights(other, 0) for other in others)], True)
    if _differ(plain[: first.steps], changed[: first.steps]):
        return "its outputs in one episode depend on the others in the batch; for messages, extend TeamAgent"
    return None


def leak_from_the_future(method: Method, episodes: list[Episode]) -> str | None:
    longest = max(episodes, key=lambda episode: episode.steps)
    plain = _unrolled(method, [longest], True)
    for cut in {1, max(longest.steps // 2, 1)}:
        if _differ(plain[:cut], _unrolled(method, [_with_other_sights(longest, cut)], True)[:cut]):
            return "in learning, its outputs depend on later observations; reach other moments only through memory"
    return None


def acting_unlike_learning(method: Method, episodes: list[Episode]) -> str | None:
    """Dropout and other noise may differ between the two, so an agent is compared in the mode that has none."""
    acted = _batch(method, episodes).recorded[OUTPUTS]
    for is_learning in True, False:
        learnt = _unrolled(method, episodes, is_learning)
        if not _differ(learnt, _unrolled(method, episodes, is_learning, seed=1)):
            gap = float((learnt - acted).nan_to_num().abs().max())
            return f"its outputs differ by up to {gap:.2g}" if _differ(learnt, acted, 1e-3) else None
    return None
