"""What `save_replay` writes: the viewer's page of an environment's latest episodes."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from emix_cli.base.errors import UsageError
from emix_cli.base.files import claim_new, write_atomically
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.experience.armies import action_names, armies_in
from emix_cli.experience.episode import Episode
from emix_cli.render.recordings import Analysis, Recording, Shot, ending_of
from emix_cli.render.viewer.page import page_of
from emix_cli.render.viewer.records import record_of
from emix_cli.smac.match import Record


def _recording(task: SimulatedBattle, env: BattleEnv, record: Record) -> Recording:
    now, moments, shots = env.reset([record.seed]), [], list[Shot]()
    for step, actions in enumerate([*record.actions, None]):
        total = shots[-1].total_reward + now.reward[0] if shots else 0.0
        shots += [Shot(scene, step, total) for scene in env.scenes(0)]
        chosen = actions or [0] * env.shapes.n_agents
        moments.append([each.copy() for each in (now.obs[0], now.avail[0], now.alive[0], now.state[0])])
        moments[-1] += [np.array(chosen), now.reward[0]]
        if actions:
            # A client of the stand-in has its own masks, and its own limit.
            now.avail[:], now.terminated[:], now.truncated[:] = True, False, False
            env.step(np.array([actions]))
    obs, avail, alive, state, played, reward = map(np.array, zip(*moments, strict=True))
    episode = Episode.from_moments(obs, avail, alive, state, played, reward[1:], terminal=True)
    names = action_names(episode, task, armies_in(episode, task, record.seed))
    ending = ending_of(now.won[0], now.truncated[0], has_wins=True) if now.over[0] else "Unfinished"
    study = Analysis(episode, env.shapes.layout, None, False, names, None)
    recording = Recording(
        task.title_for(record.seed), "Your policy", task.backend, ending, shots, "played through StarCraft2Env"
    )
    return recording._replace(number=record.number, study=study)


def page_of_records(played: Sequence[tuple[SimulatedBattle, Record]]) -> bytes:
    if not played:
        raise UsageError("there is no replay to save, since no step has been played")
    episodes = []
    for task, record in played:
        # The viewer reads the usual features, and the optional ones change no battle.
        view = task.view.with_usual_features().model_copy(update={"state_last_action": False})
        usual = SimulatedBattle(task.scenario, view)
        usual.opponent = task.opponent
        env = usual.open(1, filmed=True)
        assert isinstance(env, BattleEnv)
        episodes.append(record_of(_recording(usual, env, record)))
    return page_of(task.title, task.backend, [], [episodes]).html.encode()


def save_page(task: SimulatedBattle, records: Sequence[Record], folder: Path, prefix: str) -> Path:
    page = page_of_records([(task, record) for record in records if record.actions])
    name = re.sub(r"[^\w.=+-]+", "_", prefix)[:120] + f"_{datetime.now():%Y-%m-%d-%H-%M-%S}.html"
    path = claim_new(folder / name)
    try:
        write_atomically(path, page)
    except BaseException:
        path.unlink()
        raise
    return path
