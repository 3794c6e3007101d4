"""Real smac on the stand-in, beside the fast class. These tests need the sc2 extra."""

import sys
from importlib.util import find_spec

import pytest

from emix_cli.envs.battle.scenario.scenario import map_names
from tests.stand_in.test_through_pysc2 import emix_run

pytestmark = pytest.mark.skipif(not (find_spec("smac") and find_spec("pysc2")), reason="the sc2 extra is not installed")

SIDE_BY_SIDE = """
import sys
import numpy as np
from smac.env import StarCraft2Env
from emix_cli import smac as fast

for name in sys.argv[1:]:
    theirs, ours, random = StarCraft2Env(name, seed=3), fast.StarCraft2Env(name, seed=3), np.random.default_rng(0)
    assert "pysc2" in sys.modules and not isinstance(theirs, fast.StarCraft2Env)
    for _ in range(2):
        theirs.reset(), ours.reset()
        is_over = False
        while not is_over:
            assert theirs.get_avail_actions() == ours.get_avail_actions(), name
            np.testing.assert_allclose(theirs.get_obs(), ours.get_obs(), atol=1e-5, err_msg=name)
            np.testing.assert_allclose(theirs.get_state(), ours.get_state(), atol=1e-5, err_msg=name)
            avail = np.array(ours.get_avail_actions())
            actions = (avail * (random.random(avail.shape) + 0.3 * (np.arange(avail.shape[1]) > 3))).argmax(1)
            (reward, is_over, info), (our_reward, *ending) = theirs.step(actions), ours.step(actions)
            assert abs(reward - our_reward) < 1e-4 and [is_over, info] == ending, name
    theirs.close()
"""

HANDED_OVER = """
from smac.env import StarCraft2Env
from emix_cli import smac as fast
sees = lambda env: bool(env.reset()[0][0][4:19].any())
class FarSighted(StarCraft2Env):
    def unit_sight_range(self, agent):
        return 30
plain, patched, later = (StarCraft2Env("3m") for _ in range(3))
patched.unit_sight_range = lambda agent: 30
print(sees(plain), type(plain) is fast.StarCraft2Env, sees(FarSighted("3m")), sees(patched), patched.step([1] * 3)[1])
StarCraft2Env.unit_sight_range = FarSighted.unit_sight_range
print(sees(later), sees(StarCraft2Env("3m")))
"""


def test_it_plays_the_same_episodes_on_every_map():
    ended = emix_run("--python", sys.executable, "-c", SIDE_BY_SIDE, *map_names())
    assert ended.returncode == 0, ended.stderr


def test_plain_code_gets_the_fast_class_and_a_replaced_rule_gets_smacs_own():
    ended = emix_run("-c", HANDED_OVER)
    assert ended.stdout.split() == ["False", "True", "True", "True", "False", "True", "True"], ended.stderr
