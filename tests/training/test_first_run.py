import os
import subprocess
import sys

TRAIN = """
import emix_cli
from emix_cli.envs.battle.rules.engine import play
from emix_cli.training import first_run

env = emix_cli.make_env(emix_cli.make_spec(map="3m"))
first_run.compile_on_two_cores(env, "set")
env.reset([0])
print(not first_run.is_worth_caching(play), sum(play.stats.cache_hits.values()), sum(play.stats.cache_misses.values()))
"""


def test_the_rules_come_from_the_other_process(tmp_path):
    variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    result = subprocess.run([sys.executable, "-c", TRAIN], env=variables, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["True", "1", "0"]
