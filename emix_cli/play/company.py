"""Whoever has a hand in a team's actions besides its policy: teammates in some of its seats, and an attacker."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.experience.episode import Chooser
from emix_cli.play.attacks import Attack

SEATING_STREAM, POOL_STREAM = 5, 7
# A sampled policy beside itself must not draw what the other seats draw.
SEED_OFFSET = 2**33
OWN_SEAT = -1


class Actor(Protocol):
    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        """Forget everything: new episodes start."""

    def act(self, timestep: Timestep, envs: NDArray[np.intp]) -> NDArray[np.int64]:
        """Actions [env, agent]. Only those of the living agents of `envs` count."""


class Company:
    """Each episode's seed decides which seats are taken, and by which member of the pool."""

    def __init__(
        self, pool: Sequence[Actor], seats: int, attack: Attack | None, idlers: tuple[Actor, int] | None, is_ours: bool
    ) -> None:
        """The `idlers` take that many seats more. It `is_ours` if it runs no code of the user's."""
        self._pool_size, self._seats, self.attack, self.is_ours = len(pool), seats, attack, is_ours
        self._members, self._idle_seats = [*pool, *(idlers or ())[:1]], idlers[1] if idlers else 0
        self._member_at: NDArray[np.int64] | None = None

    def begin(self, n_envs: int, seeds: Sequence[int]) -> None:
        self._seeds, self._member_at = seeds, None
        for member in self._members:
            member.begin(n_envs, [seed + SEED_OFFSET for seed in seeds])
        if self.attack:
            self.attack.begin(n_envs, seeds)

    def _draw_seats(self, alive: NDArray[np.bool_]) -> NDArray[np.int64]:
        """The policy always keeps one, even where an episode starts with few agents."""
        member_at = np.full(alive.shape, OWN_SEAT)
        for env, seed in enumerate(self._seeds if self._members else ()):
            order = np.random.default_rng([seed, SEATING_STREAM]).permutation(np.flatnonzero(alive[env]))[:-1]
            member_at[env, order[: self._idle_seats]] = self._pool_size
            if self._pool_size:
                member = np.random.default_rng([seed, POOL_STREAM]).integers(self._pool_size)
                member_at[env, order[self._idle_seats :][: self._seats]] = member
        return member_at

    def own_seats(self, timestep: Timestep) -> NDArray[np.bool_]:
        """[env, agent]: the living agents that the policy acts for."""
        if self._member_at is None:
            self._member_at = self._draw_seats(timestep.alive)
        is_own: NDArray[np.bool_] = timestep.alive & (self._member_at == OWN_SEAT)
        return is_own

    def join_in(
        self,
        timestep: Timestep,
        envs: NDArray[np.intp],
        outputs: NDArray[np.float32],
        actions: NDArray[np.int64],
        choosers: NDArray[np.int8],
    ) -> None:
        """Turn the policy's `actions` into those that are played, and note in `choosers` whose they are."""
        choosers[self._member_at != OWN_SEAT] = Chooser.TEAMMATE
        for number, member in enumerate(self._members):
            seats = timestep.alive & (self._member_at == number)
            if len(own := envs[seats[envs].any(1)]):
                actions[own] += member.act(timestep._replace(alive=seats), own)[own] * seats[own]
        if self.attack and len(running := envs[~timestep.over[envs]]):
            before = actions.copy()
            self.attack.strike(timestep._replace(alive=self.own_seats(timestep)), running, outputs, actions)
            choosers[actions != before] = Chooser.ATTACKER
