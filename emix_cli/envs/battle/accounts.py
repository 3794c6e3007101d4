"""What each agent did in a battle's latest step, and its share of the team's reward."""

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.base import Accounts
from emix_cli.envs.battle.rules.records import Records


def accounts_of(battles: Records, agents: Records, reward: NDArray[np.float64]) -> Accounts:
    """`agents` are their units [battle, agent].

    An agent earns what its own damage and kills paid. The rest, such as the reward for a win, is divided equally among
    those who took part in the step.
    """
    worth = agents["dealt"] + agents["kills"] * battles["kill_reward"][:, None]
    earned = worth * (battles["enemy_weight"] * battles["reward_scale"])[:, None]
    took_part = agents["alive"] | (agents["dealt"] > 0) | (agents["taken"] > 0)
    took_part |= ~took_part.any(1, keepdims=True)
    rest = took_part * ((reward - earned.sum(1)) / took_part.sum(1))[:, None]
    columns = {"damage_dealt": agents["dealt"], "damage_taken": agents["taken"], "healed": agents["healed"]}
    return {name: values.astype(np.float32) for name, values in ({"own_reward": earned + rest} | columns).items()}
