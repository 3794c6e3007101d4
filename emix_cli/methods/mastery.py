"""How much of its task a team has learnt, judged by its training episodes."""

from dataclasses import dataclass

RECENT_EPISODES = 100
# A score counts as lasting once it has held for about this share of the run.
LASTING_SHARE_OF_THE_RUN = 0.1
# A team is on course while its best share of wins keeps up with a parabola, which is held between these two shares.
LEAST_WINS_ON_COURSE, WINS_THAT_SUFFICE = 0.03, 0.9
SHARE_OF_THE_RUN_TO_WIN_ALL = 0.75


@dataclass
class _Score:
    recent: float = 0.0
    lasting: float = 0.0
    first: float = 0.0
    best: float = 0.0

    def add(self, value: float, number: int, share_of_the_run: float) -> None:
        """Of the episode with this `number`, counted from 1, which took this share of the run's steps."""
        self.recent += (value - self.recent) / min(number, RECENT_EPISODES)
        if number <= RECENT_EPISODES:
            self.first = self.best = self.lasting = self.recent
        else:
            self.lasting += (value - self.lasting) * min(
                share_of_the_run / LASTING_SHARE_OF_THE_RUN, 1 / RECENT_EPISODES
            )
            self.best = max(self.best, self.recent)

    def share_between(self, low: float, high: float) -> float:
        return max((min(self.recent, self.lasting) - low) / (high - low), 0) if high > low else 0


class Mastery:
    def __init__(self) -> None:
        self.wins, self.returns = _Score(), _Score()
        self.episodes, self.has_wins, self.has_fallen_behind = 0, False, False

    def add(self, total_reward: float, won: bool | None, share_of_the_run: float, progress: float) -> None:
        """The episode took `share_of_the_run`, and `progress` is the share that is over."""
        self.episodes += 1
        self.has_wins |= won is not None
        self.wins.add(bool(won), self.episodes, share_of_the_run)
        self.returns.add(total_reward, self.episodes, share_of_the_run)
        course = min(max((progress / SHARE_OF_THE_RUN_TO_WIN_ALL) ** 2, LEAST_WINS_ON_COURSE), WINS_THAT_SUFFICE)
        self.has_fallen_behind |= self.episodes >= 3 * RECENT_EPISODES and self.wins.best < course

    @property
    def share(self) -> float:
        """From 0 to 1. A team that has won from the start, and has stayed on course, needs no sparing.

        Any other has its lasting score as a share of the best possible. Without wins nobody knows the best return, so
        the best so far stands in for it. The lasting return lags behind that for as long as the return rises.
        """
        if not self.has_wins:
            return self.returns.share_between(self.returns.first, self.returns.best)
        has_won_early = self.episodes >= RECENT_EPISODES and self.wins.best >= LEAST_WINS_ON_COURSE
        is_on_course = has_won_early and not self.has_fallen_behind
        return 1 if is_on_course else self.wins.share_between(0, 1)
