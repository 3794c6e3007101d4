import os
import subprocess
import sys

import pytest

from emix_cli.play import compiled
from emix_cli.play.episode_kernel import play_episodes
from emix_cli.training import first_run
from tests.support import spec_of

TRAIN = """
import emix_cli
from emix_cli.envs.battle.rules.engine import play
from emix_cli.kernels.compiling import is_worth_caching
from emix_cli.training import first_run

env = emix_cli.make_env(emix_cli.make_spec(map="3m"))
# The test below covers this part, with the cache that the other tests share.
first_run._rehearse = lambda *_: None
first_run.compile_on_two_cores(env, "set")
env.reset([0])
print(not is_worth_caching(play), sum(play.stats.cache_hits.values()), sum(play.stats.cache_misses.values()))
"""


def test_the_rules_come_from_the_other_process(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run([sys.executable, "-c", TRAIN], env=variables, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "1", "0"]


@pytest.mark.parametrize("agent", ["gru", "set"])
def test_the_rehearsal_compiles_the_agents_play_without_starting_a_battle(agent, monkeypatch):
    calls = []
    monkeypatch.setattr(compiled, "play_episodes", lambda *given: calls.append(given) or play_episodes(*given))
    first_run._rehearse(env := spec_of().task.open(1), agent)
    [(first, end, _, actor, *_)] = calls
    assert (first, end) == (0, 0) and not env.battles["loop"].any()
    assert actor.input_size == env.shapes.input_size
