"""One moment's living agents, as rows for the agent network."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.base import Timestep
from emix_cli.envs.shapes import Shapes
from emix_cli.kernels.compiling import entry_point

Indices = NDArray[np.int64]
Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


class Living(NamedTuple):
    env: Indices
    agent: Indices
    seat: Indices  # its place in a flattened [env, agent]
    inputs: Floats  # observation, previous action, agent id
    obs: Floats
    avail: Mask


@entry_point()
def _fill(
    envs: Indices,
    alive: Mask,
    obs: Floats,
    previous: Indices,
    places: Indices,
    inputs: Floats,
    first_action: int,
    first_id: int,
) -> int:
    """Fill a column of `places` and a row of `inputs` for each living agent, and count them."""
    row, (_, n_agents, obs_size) = 0, obs.shape
    for env in envs:
        for agent in range(n_agents):
            if alive[env, agent]:
                seat = env * n_agents + agent
                places[0, row], places[1, row], places[2, row] = env, agent, seat
                own, seen = inputs[row], obs[env, agent]
                for feature in range(obs_size):
                    own[feature] = seen[feature]
                if previous[seat] >= 0:
                    own[first_action + previous[seat]] = 1
                own[first_id + agent] = 1
                row += 1
    return row


def gather_living(timestep: Timestep, envs: Indices, previous: Indices, shapes: Shapes) -> Living:
    """`previous` is each seat's last action, or -1."""
    size, n_agents = len(timestep.alive), shapes.n_agents
    # The kernel checks no index.
    found = timestep.alive.shape[1:], timestep.obs.shape, timestep.avail.shape[1:]
    if found != ((n_agents,), (size, n_agents, shapes.obs_size), (n_agents, shapes.n_actions)):
        raise UsageError("the policy was made for a task with other agents, observations or actions")
    envs = np.arange(size)[envs]
    if size * n_agents > len(previous) and (envs * n_agents >= len(previous)).any():
        raise UsageError(f"call begin({size}) before the policy acts in {size} environments")
    places = np.empty((3, len(envs) * n_agents), np.int64)
    inputs = np.zeros((places.shape[1], shapes.input_size), np.float32)
    obs, columns = np.asarray(timestep.obs, np.float32), shapes.columns
    count = _fill(envs, timestep.alive, obs, previous, places, inputs, columns.last_action.start, columns.id.start)
    env, agent, seat = places[:, :count]
    avail = timestep.avail.reshape(size * n_agents, -1).take(seat, 0)
    return Living(env, agent, seat, inputs[:count], inputs[:count, columns.obs], avail)


@entry_point()
def are_available(actions: Indices, avail: Mask) -> bool:
    """`actions` is [row], and `avail` [row, action]."""
    all_are = True
    for row in range(len(avail)):
        all_are &= 0 <= actions[row] < avail.shape[1] and avail[row, actions[row]]
    return all_are
