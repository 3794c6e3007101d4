"""The replay store."""

from collections import deque

from emix_cli.experience.episode import Episode


class ReplayStore:
    """The latest episodes: at most `max_episodes`, within `max_bytes` as long as a batch of them remains."""

    def __init__(self, max_episodes: int, max_bytes: float, batch_episodes: int) -> None:
        self.max_episodes = max_episodes
        self.max_bytes = max_bytes
        self.batch_episodes = batch_episodes
        self.episodes: deque[Episode] = deque()
        self.nbytes = 0

    def __len__(self) -> int:
        return len(self.episodes)

    def clear(self) -> None:
        self.episodes.clear()
        self.nbytes = 0

    def add(self, episode: Episode) -> None:
        self.episodes.append(episode)
        self.nbytes += episode.nbytes
        while len(self) > self.max_episodes or (self.nbytes > self.max_bytes and len(self) > self.batch_episodes):
            self.nbytes -= self.episodes.popleft().nbytes
