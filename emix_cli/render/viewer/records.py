"""Filmed episodes as the plain data that the page's script reads. Units are listed agents first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from emix_cli.envs.battle.rules.records import HEAL, LOOPS_PER_SECOND, WALKS
from emix_cli.envs.predator_prey.hunt import WINDOW
from emix_cli.envs.scenes import BattleScene, Scene
from emix_cli.experience.episode import Chooser
from emix_cli.render.bodies import Bodies, bodies_in, rows_of
from emix_cli.render.recordings import Analysis, Recording

Record = dict[str, Any]
DIGITS = 5


def _figures(values: Any) -> list[float | None]:
    """JSON has no word for what is not finite."""
    return [float(f"{value:.{DIGITS}g}") if np.isfinite(value) else None for value in np.ravel(values).tolist()]


def _in_sight(study: Analysis, moments: list[Bodies]) -> NDArray[np.bool_]:
    """[moment, agent, unit], by each agent's own observation."""
    n_agents, n_units = int(moments[0].is_agent.sum()), len(moments[0].alive)
    if study.layout is None:
        places, alive = np.stack([bodies.places for bodies in moments]), np.stack([bodies.alive for bodies in moments])
        is_near = (abs(places[:, :n_agents, None] - places[:, None]) <= WINDOW // 2).all(3)
        seen: NDArray[np.bool_] = is_near & alive[:, None] & ~np.eye(n_agents, n_units, dtype=np.bool_)
        return seen
    obs, seen = study.episode.by_moment(study.episode.obs), np.zeros((len(moments), n_agents, n_units), np.bool_)
    allies, enemies = (
        obs[:, :n_agents, block.start + block.columns.index("health") : block.end : len(block.columns)] > 0
        for block in (study.layout.observation["allies"], study.layout.observation["enemies"])
    )
    seen[..., n_agents:] = enemies[..., : n_units - n_agents]
    for agent in range(n_agents):
        seen[:, agent, np.delete(np.arange(n_agents), agent)] = allies[:, agent, : n_agents - 1]
    return seen


def _turns(recording: Recording, study: Analysis, moments: list[Bodies]) -> list[list[Record]]:
    """Of each agent, for each step that it lives to play."""
    episode, in_sight = study.episode, _in_sight(study, moments)
    avail, turns = episode.by_moment(episode.avail), [list[Record]() for _ in range(in_sight.shape[1])]
    for step, agent in np.argwhere(episode.alive[:-1]).tolist():
        options = np.flatnonzero(avail[step, agent])
        turn: Record = {"action": int(episode.actions[step, agent]), "options": options.tolist()}
        turn["sees"] = np.flatnonzero(in_sight[step, agent]).tolist()
        chooser = Chooser.POLICY if episode.choosers is None else Chooser(episode.choosers[step, agent])
        turn |= {"chosenBy": chooser.name.lower()} if chooser != Chooser.POLICY else {}
        if study.outputs is not None and chooser != Chooser.TEAMMATE:
            outputs = study.outputs[step, agent, options]
            turn["outputs"] = _figures(softmax(outputs) if study.are_logits else outputs)
        if recording.surprise:
            [turn["surprise"]] = _figures(recording.surprise.measured[step, agent])
        turns[agent].append(turn)
    return turns


def _fighter(unit: Any, n_agents: int) -> Record:
    """`unit` holds its record at each moment that it lives."""
    first, life = unit[0], np.ceil(unit["health"]).astype(int)
    return {
        **{"maxHealth": float(first["max_health"]), "maxShield": float(first["max_shield"])},
        **{"sight": float(first["sight"]), "reach": float(first["aim_range"])},
        **{"period": float(first["period"]) / LOOPS_PER_SECOND, "heals": bool(first["effect"] == HEAL)},
        **{"health": life.tolist(), "shield": np.ceil(unit["shield"]).astype(int).tolist()},
        "cooldown": (unit["cooldown"].clip(0) / LOOPS_PER_SECOND).round(2).tolist(),
        "isAbove": bool(first["locomotion"] != WALKS),
        "firstTarget": 0 if first["effect"] == HEAL else n_agents,
    }


def _units(recording: Recording, study: Analysis, scenes: list[Scene]) -> list[Record]:
    moments = list(map(bodies_in, scenes))
    first, turns = moments[0], _turns(recording, study, moments)
    places, facings, alive = (np.stack([getattr(b, name) for b in moments]) for name in ("places", "facings", "alive"))
    fighters = np.stack([scene.units for scene in scenes if isinstance(scene, BattleScene)] or [np.zeros(0)])
    units = []
    for index, life in enumerate(alive.sum(0).tolist()):
        # One place more than it has moments shows where it fell.
        x, y = places[: life + 1, index].astype(float).round(2).T.tolist()
        unit = {
            "kind": first.names[index].replace("_", " "),
            "glyph": first.glyphs[index],
            "life": life,
            "x": x,
            "y": y,
        }
        unit |= {} if life or first.fallen[index] else {"isAbsent": True}
        unit |= {"number": int(first.numbers[index]), "isAgent": bool(first.is_agent[index])}
        unit |= {
            "radius": float(first.radii[index]),
            "facing": np.arctan2(*facings[:life, index].T[::-1]).round(1).tolist(),
        }
        unit |= _fighter(fighters[: max(life, 1), index], len(turns)) if fighters.size else {"window": WINDOW}
        unit |= {"killedBy": int(fighters["killed_by"][-1, index])} if fighters.size else {}
        if index < len(turns):
            unit |= {"turns": turns[index], "actionNames": study.action_names[index]}
        units.append(unit)
    return units


def record_of(recording: Recording) -> Record:
    study = recording.study
    assert study
    scenes = list({shot.step: shot.scene for shot in recording.shots}.values())
    return {
        **{"number": recording.number, "title": recording.task, "method": recording.method, "source": recording.source},
        **{
            "ending": recording.ending,
            "length": study.episode.steps,
            "return": _figures(recording.shots[-1].total_reward)[0],
        },
        "terrain": list(rows_of(scenes[0])),
        "outputsAreProbabilities": study.are_logits,
        "hasSurprise": recording.surprise is not None,
        "reward": _figures(study.episode.reward),
        "value": None if study.team_value is None else _figures(study.team_value),
        "knowsHits": isinstance(scenes[0], BattleScene) and scenes[0].blows is not None,
        "events": [
            [[kind, source, target, round(amount, 2)] for kind, source, target, amount in recording.events(step)]
            for step in range(study.episode.steps)
        ],
        "units": _units(recording, study, scenes),
    }
