import hashlib

import numpy as np
import pytest

from emix_cli.envs import SIMULATOR_VERSION
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.records import FLIES
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario, battle_names, smac_map
from emix_cli.training.hardware import use_threads
from tests.support import RandomActor, collect, play_round


def check_invariants(scenario, seeds):
    env = BattleEnv(scenario, len(seeds))

    def check(timestep, envs, actions):
        units = env.units[envs]
        assert all(np.isfinite(array).all() for array in (timestep.obs, timestep.state, timestep.reward))
        assert (np.abs(timestep.obs) <= 1).all() and timestep.avail[envs].any(2).all()
        for field in "health", "shield", "energy":
            assert ((units[field] >= 0) & (units[field] <= units[f"max_{field}"])).all()
        assert (units["alive"] == (units["health"] > 0)).all()
        for x, y, locomotion in units[units["alive"]][["x", "y", "locomotion"]].tolist():
            assert scenario.grid.admits(["walks", "strides", "flies"][min(locomotion, FLIES)], x, y)

    outcomes = play_round(env, RandomActor(seeds[0]), seeds, check)
    assert all(1 <= outcome.length <= scenario.limit for outcome in outcomes)


@pytest.mark.parametrize("name", battle_names())
def test_invariants_under_random_play(name):
    check_invariants(smac_map(name), [1, 2, 3])


@pytest.mark.parametrize("seed", range(20))
def test_invariants_on_random_scenarios(seed):
    random = np.random.default_rng(seed)
    height, width = random.integers(6, 20, 2)
    cells = random.choice(list("..........^/c##"), (height, width))
    ground = np.argwhere(cells[::-1].T == ".")

    def army(kinds):
        # Units may start on top of each other, and on a cell's very edge.
        places = ground[random.integers(len(ground), size=(4, 3))] + random.choice([0, 0.5, 0.99], (4, 3, 2))
        names = ["marine", *random.choice(kinds, 3)]
        return [{"unit": str(name), "positions": place.tolist()} for name, place in zip(names, places, strict=True)]

    kinds = list(unit_kinds())
    orders = [{"kind": "none"}, {"kind": "attack_agents"}, {"kind": "attack_move", "point": [0, 0]}]
    values = {"name": "random", "limit": 60, "terrain": "\n".join(map("".join, cells)), "enemy_order": orders[seed % 3]}
    check_invariants(Scenario.checked(values | {"allies": army(kinds[:-1]), "enemies": army(kinds)}), [seed, seed + 1])
    drawn = [{"unit": "marine"}, {"draw": dict.fromkeys(kinds[:-1], 1), "count": 30}]
    values |= {"starts": {"reflect": 1, "surrounded": 1}, "enemy_order": {"kind": "attack_nearest"}}
    check_invariants(Scenario.checked(values | {"allies": drawn, "enemies": drawn}), [seed, seed + 1])


class FirstChoice:
    """Attacks if it can, and else heads east. No random stream ties one battle to another."""

    def begin(self, n_envs, seeds):
        pass

    def act(self, timestep, envs):
        preference = np.arange(timestep.avail.shape[2], 0, -1.0) / 1000 + (np.arange(timestep.avail.shape[2]) >= 6)
        preference[4] = 0.5
        return (timestep.avail * preference).argmax(2)


def digests(name, size, seeds):
    played = collect(BattleEnv(smac_map(name), size), FirstChoice(), seeds, True)
    return [hashlib.sha256(episode.state.round(3).tobytes()).hexdigest() for episode, _ in played]


@pytest.mark.parametrize("name", ["so_many_baneling", "MMM2", "protoss_10_vs_11"])
def test_results_depend_on_the_seed_not_on_threads_or_neighbours(name):
    alone = [digests(name, 1, [seed])[0] for seed in range(6)]
    use_threads(2)
    assert digests(name, 8, range(6)) == alone and len(set(alone)) == 6


def test_a_change_of_rules_raises_the_simulator_version():
    everything = "".join(digest for name in battle_names() for digest in digests(name, 2, [0, 1]))
    assert (SIMULATOR_VERSION, hashlib.sha256(everything.encode()).hexdigest()[:12]) == ("2", "8f6d46c3e5fe")


def test_a_finished_battle_waits_unchanged():
    env = BattleEnv(smac_map("3m"), 8)
    finals = {}

    def note(timestep, envs, actions):
        finals.update({place: timestep.state[place].copy() for place in envs})

    lengths = {outcome.length for outcome in play_round(env, RandomActor(), range(8), note)}
    assert len(lengths) > 1
    np.testing.assert_array_equal(env.timestep.state, list(finals.values()))


@pytest.mark.parametrize("action", [-1, 0, 6, 9, 10**9])
def test_an_unavailable_action_is_refused(action):
    env = BattleEnv(smac_map("3m"), 1)
    env.reset([0])
    with pytest.raises(ValueError, match=f"action {action} is not available to agent 1"):
        env.step(np.array([[1, action, 1]]))
