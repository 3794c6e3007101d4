"""The one loop that plays episodes, for every method and agent, in training, evaluation and films."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from emix_cli.base.status import count
from emix_cli.envs.base import BatchedEnv
from emix_cli.envs.stepping import CompiledEnv
from emix_cli.kernels.threads import Work, helpers
from emix_cli.play.company import Actor
from emix_cli.play.compiled import CompiledPlayer, why_not_compiled
from emix_cli.play.outcomes import Outcome, Played
from emix_cli.play.policy import Policy
from emix_cli.play.watchers import ChangeMeter, EpisodeLog, Watcher

# Waits for a round to end. An episode that the environment lost, as to a crash of the game, gives None.
Round = Callable[[], list[Played | None]]


class Rounds:
    """Plays one episode per seed, each to its end, so that short ones count no more than long ones."""

    def __init__(
        self,
        env: BatchedEnv,
        keeps_episodes: bool,
        measures_change: bool = False,
        time_limit_is_terminal: bool = True,
        accounts: Sequence[str] = (),
    ) -> None:
        """The episodes that it keeps have those of the environment's `accounts` that are named."""
        self.accounts = accounts
        self.env, self.keeps_episodes, self.measures_change = env, keeps_episodes, measures_change
        self.time_limit_is_terminal = time_limit_is_terminal
        self._compiled: CompiledPlayer | None = None

    def why_in_python(self, actor: Actor) -> str | None:
        """None where compiled code plays the same episodes, with no Python between their steps."""
        if not isinstance(actor, Policy) or (self.keeps_episodes and self.measures_change):
            return "its episodes are being studied"
        if actor.company or self.accounts:
            return "it has teammates or an attacker" if actor.company else "it keeps each agent's own reward"
        way = actor.for_compiled_code()
        return why_not_compiled(self.env, actor.agent) or (way if isinstance(way, str) else None)

    def start(self, actor: Actor, seeds: Sequence[int], watcher: Watcher | None = None, ahead: bool = False) -> Round:
        """Begin a round, with the weights as they are now.

        A compiled round goes on in helper threads. So may another if it is `ahead` of some other work of the caller's.
        """
        if watcher or self.why_in_python(actor):
            return self._start_in_python(actor, seeds, watcher, ahead)
        assert isinstance(actor, Policy)
        way = actor.for_compiled_code()
        assert not isinstance(way, str)
        self._compiled = self._compiled or CompiledPlayer(self.env, self.keeps_episodes)
        self._compiled.start(actor.agent, seeds, *way)
        return partial(self._compiled.finish, self.time_limit_is_terminal)

    def play(self, actor: Actor, seeds: Sequence[int], watcher: Watcher | None = None) -> list[Played | None]:
        return self.start(actor, seeds, watcher)()

    def _start_in_python(self, actor: Actor, seeds: Sequence[int], watcher: Watcher | None, ahead: bool) -> Round:
        played = list[Played | None]()
        moments = self._step_through(actor, seeds, watcher, played)
        may_leave = ahead and helpers() and isinstance(self.env, CompiledEnv) and not self.env.needs_python
        if not (may_leave and isinstance(actor, Policy) and actor.take_a_copy(partial(next, moments))):
            for ended, going_on in moments:
                count(episodes=ended, steps=going_on)
            return lambda: played
        work = Work(list, [moments])

        def finish() -> list[Played | None]:
            work.finish()
            return played

        return finish

    def _step_through(
        self, actor: Actor, seeds: Sequence[int], watcher: Watcher | None, results: list[Played | None]
    ) -> Iterator[tuple[int, int]]:
        """After each moment it yields how many episodes have ended and how many go on. At last it fills `results`."""
        env, timestep = self.env, self.env.reset(seeds)
        actor.begin(env.size, seeds)
        log = (
            EpisodeLog(actor if isinstance(actor, Policy) else None, env, self.accounts)
            if self.keeps_episodes
            else None
        )
        meter = ChangeMeter(env) if self.measures_change else None
        totals, lengths, present = np.zeros(len(seeds)), np.zeros(len(seeds), np.int64), np.arange(len(seeds))
        while True:
            actions = actor.act(timestep, present)
            for each in log, meter, watcher:
                if each:
                    each(timestep, present, actions)
            before, present = len(present), present[~timestep.over[present]]
            yield before - len(present), len(present)
            if not len(present):
                break
            timestep = env.step(actions)
            totals[present] += timestep.reward[present]
            lengths[present] += 1

        def played(place: int) -> Played:
            outcome = Outcome(bool(timestep.won[place]), float(totals[place]), int(lengths[place]))
            episode = (
                log.episode(place, self.time_limit_is_terminal or bool(timestep.terminated[place])) if log else None
            )
            return Played(outcome, episode, *(meter.of(place) if meter else ()))

        results += [None if timestep.lost[place] else played(place) for place in range(len(seeds))]
