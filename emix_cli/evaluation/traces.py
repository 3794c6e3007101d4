"""A row for each living agent and step, and another table with one for each living enemy and step."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import UsageError
from emix_cli.envs.shapes import Shapes
from emix_cli.experience.armies import Army
from emix_cli.experience.episode import Chooser
from emix_cli.render.recordings import Analysis
from emix_cli.render.surprise import SurpriseTrace

Trace = dict[str, NDArray[Any]]

MOST_ROWS = 20_000_000
ACCOUNTS = "own_reward", "damage_dealt", "damage_taken", "healed"


def refuse_long_trace(shapes: Shapes, episodes: int) -> None:
    if episodes > (most := MOST_ROWS // (shapes.n_agents * shapes.episode_limit)):
        raise UsageError(f"a trace holds up to {MOST_ROWS:,} rows, so at most {most:,} episodes of this task")


def trace_of(number: int, study: Analysis, surprise: SurpriseTrace, agents: Army | None) -> Trace:
    assert study.outputs is not None
    episode, own = study.episode, surprise.own
    step, agent = episode.alive[:-1].nonzero()
    assert episode.choosers is not None
    action, choosers = episode.actions[step, agent], episode.choosers[step, agent]
    by_agent: Trace = {"surprise": surprise.measured, "died": (~episode.alive[1:]).astype(np.int8)}
    by_agent |= agents.whereabouts if agents else {}
    columns = {"episode": np.full(len(step), number), "step": step, "agent": agent, "action": action}
    columns |= {
        "reward": episode.reward[step],
        "q_value": np.where(choosers == Chooser.TEAMMATE, np.nan, study.outputs[step, agent, action]),
    }
    columns |= {name: values[step, agent] for name, values in by_agent.items()}
    columns |= {"surprise_value": own.values[step, agent], "free_energy": own.free_energy[step]} if own else {}
    columns |= {"action_name": np.array(study.action_names, object)[agent, action]}
    columns |= {} if study.team_value is None else {"team_value": study.team_value[step]}
    columns |= {"chosen_by": np.array([each.name.lower() for each in Chooser], object)[choosers]}
    return columns | {name: values[step, agent] for name, values in episode.accounts.items()}


def enemy_trace_of(number: int, enemies: Army) -> Trace:
    step, enemy = enemies.alive[:-1].nonzero()
    columns = {"episode": np.full(len(step), number), "step": step, "enemy": enemy}
    columns |= {"kind": np.array(enemies.kinds, object)[enemy]}
    by_enemy = enemies.whereabouts | {"died": (~enemies.alive[1:]).astype(np.int8)}
    return columns | {name: values[step, enemy] for name, values in by_enemy.items()}


def joined(traces: Sequence[Trace]) -> Trace:
    return {name: np.concatenate([trace[name] for trace in traces]) for name in traces[0]}


def as_csv(trace: Trace) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(trace)
    writer.writerows(zip(*(map(str, column) for column in trace.values()), strict=True))
    return text.getvalue().encode()
