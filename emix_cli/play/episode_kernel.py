"""Whole episodes of a compiled task, played by a built-in agent with no Python between their steps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Timestep
from emix_cli.kernels.compiling import call_at, clear, copy_to, entry_point, kernel
from emix_cli.kernels.matrices import Floats, rows, zeros
from emix_cli.play.choosing import Way, choose

Actions = NDArray[np.int64]  # [env, agent]

# One episode's running figures. `random_state` is its exploration's.
TALLY = np.dtype(
    [
        ("random_state", np.uint64),
        ("moments", np.int64),
        ("total_reward", np.float64),
        ("obs_change", np.float64),  # squared, and summed over the steps that an agent lives through
        ("steps_lived", np.int64),
        ("has_ended", np.bool_),
    ],
    align=True,
)


class Log(NamedTuple):
    """Room for an episode in each environment. Once one has ended, its arrays start with those of its `Episode`."""

    obs: Floats  # [env, agent * moment, feature]
    avail: NDArray[np.bool_]  # [env, agent * moment, action]
    recorded: Floats  # [env, agent * moment]: the figure that the `Way` keeps
    lifetimes: NDArray[np.int64]  # [env, agent]
    state: Floats  # [env, moment, feature]
    actions: NDArray[np.int16]  # [env, moment, agent]
    reward: Floats  # [env, moment]: of the step that led to it


# The address of the task's `play`, and the last three arguments that it takes.
Task = tuple[int, tuple[Any, ...], Timestep, Actions]


class Actor(NamedTuple):
    address: int  # of the agent's entry point for one moment
    network: Any
    input_size: int
    memory_size: int
    last_action: int  # its first column in an input, or -1 if the agent sees none
    id: int


@kernel
def _squared_change(before: Floats, after: Floats) -> float:
    total = 0.0
    for feature in range(len(after)):
        change = after[feature] - before[feature]
        total += change * change
    return total


@kernel
def _note(env: int, tally: Any, now: Timestep, actions: Actions, log: Log) -> None:
    """Keep this moment. A log with room for only one measures the change in observations instead."""
    room = log.state.shape[1]
    moment = tally.moments if room > 1 else 0
    copy_to(log.state[env, moment], now.state[env])
    log.reward[env, moment] = now.reward[env]
    tally.total_reward += now.reward[env]
    for agent in range(actions.shape[1]):
        log.actions[env, moment, agent] = actions[env, agent]
        if now.alive[env, agent]:
            row = agent * room + moment
            if room == 1 and tally.moments > 0:
                tally.obs_change += _squared_change(log.obs[env, row], now.obs[env, agent])
                tally.steps_lived += 1
            copy_to(log.obs[env, row], now.obs[env, agent])
            copy_to(log.avail[env, row], now.avail[env, agent])
            log.lifetimes[env, agent] = moment + 1
    tally.moments += 1
    tally.has_ended = now.terminated[env] or now.truncated[env]
    if tally.has_ended:
        row = 0
        for agent in range(actions.shape[1]):
            for source in range(agent * room, agent * room + log.lifetimes[env, agent]):
                copy_to(log.obs[env, row], log.obs[env, source])
                copy_to(log.avail[env, row], log.avail[env, source])
                log.recorded[env, row] = log.recorded[env, source]
                row += 1


@entry_point(allocates=True)
def play_episodes(first: int, end: int, task: Task, actor: Actor, way: Way, tallies: NDArray[Any], log: Log) -> None:
    """Play the environments from `first` to `end`, which have been reset, each to its end.

    A seat is one agent in one of these environments.
    """
    (rules, world, now, actions), (_, n_agents, n_actions) = task, task[2].avail.shape
    seats, room, running = (end - first) * n_agents, log.state.shape[1], end - first
    inputs, outputs = zeros(seats, actor.input_size), zeros(seats, n_actions)
    memories, states = zeros(seats, actor.memory_size), zeros(seats, actor.memory_size)
    while running:
        count = 0
        for env in range(first, end):
            for agent in range(n_agents):
                if now.alive[env, agent] and not tallies[env].has_ended:
                    clear(inputs[count])
                    copy_to(inputs[count], now.obs[env, agent])
                    if actor.last_action >= 0 and tallies[env].moments > 0:
                        inputs[count, actor.last_action + actions[env, agent]] = 1
                    inputs[count, actor.id + agent] = 1
                    copy_to(states[count], memories[(env - first) * n_agents + agent])
                    count += 1
        call_at(actor.address, (actor.network, rows(inputs, 0, count), rows(states, 0, count), rows(outputs, 0, count)))
        row = 0
        for env in range(first, end):
            tally = tallies[env]
            if not tally.has_ended:
                clear(actions[env])
                for agent in range(n_agents):
                    if now.alive[env, agent]:
                        actions[env, agent], figure = choose(way, tally, outputs, row, now.avail[env, agent])
                        log.recorded[env, agent * room + (tally.moments if room > 1 else 0)] = figure
                        copy_to(memories[(env - first) * n_agents + agent], states[row])
                        row += 1
                _note(env, tally, now, actions, log)
                running -= tally.has_ended
        call_at(rules, (first, end, world, now, actions))
