"""Measuring a policy."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean, pstdev
from typing import Any

from numpy.typing import NDArray

from emix_cli.base.errors import EmixError
from emix_cli.base.intervals import wilson_interval
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.battle.opponents.names import MEMBERS
from emix_cli.envs.workers import WorkerEnv
from emix_cli.experience.episode import Episode
from emix_cli.play.company import Actor
from emix_cli.play.outcomes import Outcome
from emix_cli.play.rounds import Rounds

MOST_LOSSES_IN_A_ROW = 5

# Called with each episode's number, as it ends.
EpisodeSink = Callable[[int, Episode], None]


@dataclass(frozen=True)
class Evaluation:
    episodes: list[Outcome]
    has_wins: bool
    observed_surprise: float | None  # None when no agent lived through a step
    surprise_per_episode: float | None = None  # None unless it was measured
    trace: dict[str, NDArray[Any]] | None = field(default=None, repr=False, compare=False)
    enemy_trace: dict[str, NDArray[Any]] | None = field(default=None, repr=False, compare=False)
    checkpoint: str | None = field(default=None, compare=False)  # the file that was played, past any link
    step: int | None = field(default=None, compare=False)  # of its training
    opponents: list[str] | None = None  # the member of a pool that each episode met
    maps: list[str] | None = None  # the battle of a set that each episode played
    backend_version: str | None = field(default=None, compare=False)

    def _split(self, labels: list[str] | None, order: Iterable[str]) -> dict[str, "Evaluation"]:
        own: dict[str, list[Outcome]] = {name: [] for name in order}
        for name, episode in zip(labels or (), self.episodes, strict=False):
            own[name].append(episode)
        return {name: Evaluation(episodes, self.has_wins, None) for name, episodes in own.items() if episodes}

    @property
    def by_map(self) -> dict[str, "Evaluation"]:
        """The episodes of each battle of a set. Empty without one."""
        return self._split(self.maps, sorted(set(self.maps or ())))

    def _mean(self, figure: str) -> float:
        """The battles of a set count alike, however the episodes divide between them."""
        groups = self.by_map.values() or [self]
        return fmean(fmean(getattr(episode, figure) for episode in group.episodes) for group in groups)

    @property
    def by_opponent(self) -> dict[str, "Evaluation"]:
        """The episodes of each member of a pool. Empty without one."""
        return self._split(self.opponents, MEMBERS)

    @property
    def wins(self) -> int:
        return sum(episode.won for episode in self.episodes)

    @property
    def win_rate(self) -> float | None:
        return self._mean("won") if self.has_wins else None

    @property
    def win_rate_ci(self) -> tuple[float, float] | None:
        if not self.has_wins:
            return None
        return wilson_interval(self._mean("won") * len(self.episodes) if self.maps else self.wins, len(self.episodes))

    @property
    def mean_return(self) -> float:
        return self._mean("total_reward")

    @property
    def return_deviation(self) -> float:
        return pstdev(episode.total_reward for episode in self.episodes)

    @property
    def mean_length(self) -> float:
        return fmean(episode.length for episode in self.episodes)

    @property
    def surprise_per_step(self) -> float | None:
        return None if self.surprise_per_episode is None else self.surprise_per_episode / self.mean_length

    def summary(self) -> dict[str, float | None]:
        names = ["win_rate", "mean_return", "mean_length", "observed_surprise"]
        names += ["surprise_per_episode", "surprise_per_step"] if self.surprise_per_episode is not None else []
        return {name: getattr(self, name) for name in names}


def joined_evaluations(by_map: dict[str, Evaluation], order: Sequence[int] | None = None) -> Evaluation:
    """`order` has the place of each episode among all of theirs, one battle after another."""
    parts = list(by_map.values())

    def listed(of_each: Iterable[Sequence[Any] | None]) -> list[Any]:
        values = [value for own in of_each for value in own or ()]
        return [values[place] for place in order] if order and values else values

    def mean(figures: list[float | None]) -> float | None:
        known = [(x, len(part.episodes)) for x, part in zip(figures, parts, strict=True) if x is not None]
        return fmean(*zip(*known, strict=True)) if known else None

    return replace(
        parts[0],
        episodes=listed(part.episodes for part in parts),
        observed_surprise=mean([part.observed_surprise for part in parts]),
        surprise_per_episode=mean([part.surprise_per_episode for part in parts]),
        opponents=listed(part.opponents for part in parts) or None,
        maps=listed([name] * len(part.episodes) for name, part in by_map.items()),
    )


class LossWatch:
    """Counts episodes that an environment lost, and gives up when it loses nothing else."""

    def __init__(self) -> None:
        self.fruitless_rounds = 0

    def note_round(self, kept: int) -> None:
        self.fruitless_rounds = 0 if kept else self.fruitless_rounds + 1
        if self.fruitless_rounds >= MOST_LOSSES_IN_A_ROW:
            raise EmixError(f"the environment crashed in every episode of {MOST_LOSSES_IN_A_ROW} rounds in a row")


def evaluate_policy(
    env: BatchedEnv,
    actor: Actor,
    seeds: Sequence[int],
    has_wins: bool,
    keep: EpisodeSink | None = None,
    time_limit_is_terminal: bool = True,
    accounts: Sequence[str] = (),
) -> Evaluation:
    """Exactly one episode per seed. One that is lost to a crash is played again."""
    outcomes: dict[int, Outcome] = {}
    surprise = samples = 0.0
    rounds = Rounds(
        env,
        keeps_episodes=keep is not None,
        time_limit_is_terminal=time_limit_is_terminal,
        measures_change=True,
        accounts=accounts,
    )
    watch = LossWatch()
    waiting = list(range(len(seeds)))
    while waiting:
        numbers, waiting = waiting[: env.size], waiting[env.size :]
        before = len(outcomes)
        for number, played in zip(numbers, rounds.play(actor, [seeds[number] for number in numbers]), strict=True):
            if played is None:
                waiting.append(number)
                continue
            outcomes[number] = played.outcome
            surprise, samples = surprise + played.obs_change, samples + played.steps_lived
            if keep and played.episode:
                keep(number, played.episode)
        watch.note_round(len(outcomes) - before)
    episodes = [outcomes[number] for number in range(len(seeds))]
    has_wins = has_wins or (isinstance(env, WorkerEnv) and env.reports_wins)
    return Evaluation(episodes, has_wins, float(surprise / samples) if samples else None)
