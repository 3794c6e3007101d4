"""What comes of playing an episode."""

from typing import NamedTuple

from emix_cli.experience.episode import Episode


class Outcome(NamedTuple):
    won: bool
    total_reward: float
    length: int


class Played(NamedTuple):
    outcome: Outcome
    episode: Episode | None  # only where episodes are kept
    obs_change: float = 0  # squared, and summed over the steps that an agent lives through
    steps_lived: int = 0
