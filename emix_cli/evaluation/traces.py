"""A row for each living agent and step."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.envs.battle.scenario.scenario import Scenario
from emix_cli.envs.shapes import Shapes
from emix_cli.errors import UsageError
from emix_cli.experience.episode import Episode
from emix_cli.render.surprise import OwnSurprise

Trace = dict[str, NDArray[Any]]

MOST_ROWS = 20_000_000


def refuse_long_trace(shapes: Shapes, episodes: int) -> None:
    if episodes > (most := MOST_ROWS // (shapes.n_agents * shapes.episode_limit)):
        raise UsageError(f"a trace holds up to {MOST_ROWS:,} rows, so at most {most:,} episodes of this task")


def _whereabouts(episode: Episode, scenario: Scenario) -> Trace:
    """Read from the state, which both back ends give. Each is [step, agent]."""
    block, grid = scenario.layout.state["allies"], scenario.grid
    allies = episode.state[:-1, block.start : block.end].reshape(episode.steps, block.rows, -1)
    x, y, health = (allies[..., block.columns.index(name)] for name in ("x", "y", "health"))
    width, height = scenario.playable_size
    return {"x": x * width + grid.width / 2, "y": y * height + grid.height / 2, "health": health}


def trace_of(
    number: int, episode: Episode, surprise: NDArray[np.float32], own: OwnSurprise | None, battle: Scenario | None
) -> Trace:
    q_value = np.zeros(episode.alive.shape, np.float32)
    q_value.T[episode.alive.T] = episode.records["q_value"]
    step, agent = episode.alive[:-1].nonzero()
    by_agent: Trace = {"q_value": q_value, "surprise": surprise, "died": (~episode.alive[1:]).astype(np.int8)}
    by_agent |= _whereabouts(episode, battle) if battle else {}
    columns = {"episode": np.full(len(step), number), "step": step, "agent": agent}
    columns |= {"action": episode.actions[step, agent], "reward": episode.reward[step]}
    columns |= {name: values[step, agent] for name, values in by_agent.items()}
    return columns | ({"surprise_value": own.values[step, agent], "free_energy": own.free_energy[step]} if own else {})


def joined(traces: Sequence[Trace]) -> Trace:
    return {name: np.concatenate([trace[name] for trace in traces]) for name in traces[0]}


def as_csv(trace: Trace) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(trace)
    writer.writerows(zip(*(map(str, column) for column in trace.values()), strict=True))
    return text.getvalue().encode()
