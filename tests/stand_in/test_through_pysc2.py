"""The stand-in game, as real pysc2 starts and drives it under `emix run`."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest

from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.smac.match import Luck
from emix_cli.stand_in.server import main
from tests.support import wait_until

pytestmark = pytest.mark.skipif(not find_spec("pysc2") or sys.platform == "win32", reason="the stand-in needs pysc2")


def emix_run(*words, folder=None):
    command = [sys.executable, "-m", "emix_cli", "run", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, cwd=folder, timeout=300)


@pytest.fixture(scope="module")
def facts(tmp_path_factory):
    ended = emix_run(
        "--python", sys.executable, "-u", Path(__file__).with_name("client.py"), folder=tmp_path_factory.mktemp("p")
    )
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.splitlines()[-1])


def assert_plays_the_simulators_episodes(facts):
    env, luck = BattleEnv(smac_map("2s3z"), 1), Luck(4)
    units = env.units[0]
    for seen in facts["two_episodes"]:
        env.reset([luck.draw()])
        for step in range(12):
            env.timestep.avail[:] = True
            env.step(np.full((1, 5), 4 if step < 5 else 6 + units["alive"][5:].argmax()) * units["alive"][:5])
        columns = [units[name] for name in ("x", "y", "health", "shield")] + [
            units["cooldown"].clip(0) * units["is_agent"]
        ]
        assert (units["shield"] < units["max_shield"]).any()
        np.testing.assert_allclose(np.array(seen)[:, 2:], np.stack(columns, 1)[units["alive"]], atol=1e-4)
        luck.follow(units)


def assert_creates_and_kills_units(facts):
    before, made, left = facts["created_armies"]
    assert (before, left) == (0, 3) and [unit[:2] for unit in made] == [[1, 1974]] * 2 + [[2, 73]] * 2
    assert [unit[2] for unit in made] == pytest.approx([8, 8, 24, 24], abs=1.1)


REASONS = {
    **{"difficulty": "the difficulty Easy", "map": "the map 5z_vs_1ul", "interface": "the interface option score"},
    **{"ability": "the ability 380", "move": "a move by 3 cells", "request": "the request restart_game"},
    **{"debug": "the debug command game_state", "unit": "the unit type 109"},
    **{"length": "a step length of 16", "short": "a step length of 4"},
}


def test_a_client_plays_the_simulator_and_is_refused_all_else_by_name(facts):
    """One test, since each of the suite's processes would start the client again."""
    assert_plays_the_simulators_episodes(facts)
    assert_creates_and_kills_units(facts)
    for name, words in REASONS.items():
        assert words in facts["refusals"][name]
    replay = Path(facts["replay"])
    assert "stand-in" in facts["version"] and replay.suffix == ".html" and "simulator" in replay.read_text("utf-8")
    wait_until(lambda: not psutil.pid_exists(facts["pid"]) or psutil.Process(facts["pid"]).status() == "zombie")


def test_it_listens_only_on_the_loopback_address(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["game", "-listen", "0.0.0.0", "-port", "1"])
    with pytest.raises(SystemExit):
        main()
    assert "invalid choice" in capsys.readouterr().err


WORKER = """
import multiprocessing, runpy, sys
def work():
    runpy.run_path(sys.argv[1])["create"]("3m", difficulty=1)
ours, theirs = multiprocessing.Pipe()
multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
ours.recv()
"""


def test_a_refusal_in_a_worker_stops_the_whole_run():
    ended = emix_run("-c", WORKER, Path(__file__).with_name("client.py"))
    assert ended.returncode != 0 and "can't play the difficulty VeryEasy" in ended.stderr
