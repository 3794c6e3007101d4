import numba
import numpy as np

from emix_cli.envs.battle.rules.neighbours import neighbours, note_outlines
from emix_cli.envs.battle.rules.records import AT_ONCE, BATTLE


@numba.njit
def search(battles, first, index, reach, x, y):
    note_outlines(battles[0])
    return neighbours(battles[0], first, battles[0].units[index], reach, x, y)


def test_a_search_misses_nobody_on_the_very_edge_and_finds_nobody_far_beyond_it():
    random, battles = np.random.default_rng(0), np.zeros(1, BATTLE)
    battles["n_living"], battles["by_x"][0, :40] = 21, np.arange(40)
    units = battles["units"][0, :40]
    for _ in range(200):
        centre, reach, angles = random.uniform(2, 62, 2), random.uniform(0.1, 2), random.uniform(0, 7, 41)
        units["radius"], beyond = random.uniform(0.3, 1.5, 40), random.choice([-0.1, 0, 0.001], 40)
        apart, (x, y) = reach + units["radius"] + beyond, (np.cos(angles[40]), np.sin(angles[40]))
        angles[1] = angles[40] + np.pi / 2 - 1e-9
        apart[39] = 0
        units["x"], units["y"] = centre[0] + apart * np.cos(angles[:40]), centre[1] + apart * np.sin(angles[:40])
        found = sum(search(battles, first, 39, reach, x, y) << first for first in (0, AT_ONCE))
        ahead, is_found = apart * np.cos(angles[:40] - angles[40]), np.array([found >> n & 1 for n in range(40)], bool)
        assert is_found[:21][((beyond <= 0) & (ahead > 0))[:21]].all()
        assert not is_found[(beyond > 0) | (ahead < -0.001) | (np.arange(40) >= 21)].any()
