"""`emix run`: its forms, old names, and a project's own packages and maps."""

import sys
from pathlib import Path

import pytest

from tests.envs.battle.test_any_map import write_map  # noqa: F401
from tests.stand_in.test_through_pysc2 import emix_run

PROJECT = {
    "lab/__init__.py": "",
    "lab/train.py": """
import collections, numpy, yaml
from numpy.lib.ufunclike import isneginf
from smac.env import CoinGame, StarCraft2Env
from smac.env.pettingzoo import StarCraft2PZEnv
from smac.env.starcraft2.maps import smac_maps
from smac.env.starcraft2.starcraft2 import Direction
assert isinstance(yaml.load("a: 1"), collections.Mapping) and numpy.int is int and Direction.EAST == 2
try:
    yaml.load("!!python/object/apply:os.getcwd []")
    raise SystemExit("the loader runs code")
except yaml.YAMLError:
    pass
smac_maps.map_param_registry = {"3m": {"limit": 7}}
assert smac_maps.SMACMap.directory == "SMAC_Maps"
zoo = StarCraft2PZEnv.parallel_env(map_name="2s3z", max_cycles=1)
zoo.reset()
cut_short = zoo.step(dict.fromkeys(zoo.agents, 0))[3]
print(CoinGame, StarCraft2Env("3m").episode_limit, StarCraft2Env("4m").n_agents, list(cut_short.items())[2])
""",
    "smac/__init__.py": "",
    "smac/env/__init__.py": "from smac.env.starcraft2.starcraft2 import StarCraft2Env\nCoinGame = 'coins'",
    "smac/env/starcraft2/starcraft2.py": "raise SystemExit('this needs the game')",
}


def test_an_old_project_with_a_copy_of_smac_runs_as_a_module():
    for name, text in PROJECT.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    ended = emix_run("-u", "-m", "lab.train")
    assert ended.stdout == "coins 7 4 ('zealot_0', True)\n", ended.stderr
    for name in "collections.Mapping", "numpy.int", "yaml.load without a Loader":
        assert ended.stderr.count(f"emix: {name} no longer exists") == 1


def test_a_shell_script_gets_the_python_that_is_named():
    Path("train.sh").write_text('python -c "import sys; print(sys.prefix)" && echo "$1"')
    assert emix_run("--python", sys.prefix, "train.sh", "a b").stdout == f"{sys.prefix}\na b\n"


def test_a_projects_own_map_takes_the_place_of_its_namesake(monkeypatch, write_map):  # noqa: F811
    from emix_cli.smac import StarCraft2Env, project_maps

    Path("maps").mkdir(), Path("more").mkdir(), Path(".hidden").mkdir()
    write_map("maps/mine"), write_map(".hidden/mine", squads=[])
    monkeypatch.setenv(project_maps.VARIABLE, str(project_maps.map_folders([Path()])).replace("'", '"'))
    assert StarCraft2Env("mine").n_agents == 5
    write_map("more/mine", squads=[(1, "Marine_RL", 1), (1, "Marine", 2)])
    monkeypatch.setenv(project_maps.VARIABLE, str(project_maps.map_folders([Path()])).replace("'", '"'))
    with pytest.raises(KeyError, match="different battles of one name"):
        StarCraft2Env("mine")


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        (["-u"], "name a script"),
        (["-uI", "-m", "lab"], "with -I"),
        (["-X", "dev", "gone.py"], "no script at gone.py"),
        (["--python", "gone/python", "-m", "lab"], "no Python at gone/python"),
        (["--python", "true", "-m", "lab"], "needs Python 3.7 or newer"),
    ],
)
def test_refusals(refused, words, reason):
    assert reason in refused("run", *words)
