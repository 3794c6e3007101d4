"""A program that talks to the game through real pysc2, as a project's own copy of the class does. It prints facts."""

import json
import os
import sys

from pysc2 import maps, run_configs
from s2clientprotocol import common_pb2, debug_pb2, raw_pb2
from s2clientprotocol import sc2api_pb2 as api

CONFIG = run_configs.get()
PROCESS = CONFIG.start(want_rgb=False)
GAME = PROCESS.controller


def create(name, difficulty=api.VeryHard, score=False):
    path = maps.get(name).path
    request = api.RequestCreateGame(
        local_map=api.LocalMap(map_path=path, map_data=CONFIG.map_data(path)), random_seed=4
    )
    request.player_setup.add(type=api.Participant)
    request.player_setup.add(type=api.Computer, race=common_pb2.Terran, difficulty=difficulty)
    GAME.create_game(request)
    GAME.join_game(api.RequestJoinGame(race=common_pb2.Terran, options=api.InterfaceOptions(raw=True, score=score)))


def units():
    return list(GAME.observe().observation.raw_data.units)


def order(unit, ability, east=None, target=None):
    point = None if east is None else common_pb2.Point2D(x=unit.pos.x + east, y=unit.pos.y)
    command = raw_pb2.ActionRawUnitCommand(
        ability_id=ability, unit_tags=[unit.tag], target_world_space_pos=point, target_unit_tag=target and target.tag
    )
    return GAME.act(api.Action(action_raw=raw_pb2.ActionRaw(unit_command=command)))


def kill(victims):
    GAME.debug(debug_pb2.DebugCommand(kill_unit=debug_pb2.DebugKillUnit(tag=[unit.tag for unit in victims])))


def spawn(unit_type, owner, x):
    unit = debug_pb2.DebugCreateUnit(unit_type=unit_type, owner=owner, pos=common_pb2.Point2D(x=x, y=16), quantity=2)
    GAME.debug(debug_pb2.DebugCommand(create_unit=unit))


def described():
    return [[u.owner, u.unit_type, u.pos.x, u.pos.y, u.health, u.shield, u.weapon_cooldown] for u in units()]


def two_episodes():
    """The agents walk east for five steps, and then shoot at the first living enemy."""
    create("2s3z")
    seen = []
    for _ in range(2):
        for step in range(12):
            now = units()
            for agent in (unit for unit in now if unit.owner == 1):
                order(agent, 16, east=2) if step < 5 else order(agent, 23, target=next(u for u in now if u.owner == 2))
            GAME.step(8)
        seen.append(described())
        kill(units())
        GAME.step(2)
    return seen


def created_armies():
    create("10gen_terran")
    before, marine = units(), len(GAME.data().units) - 9 + 4
    spawn(marine, 1, 8), spawn(73, 2, 24), GAME.step(1)
    made = described()
    order(units()[0], 4), GAME.step(6), kill(units()[:1]), GAME.step(2)
    return [len(before), made, len(units())]


def refusals():
    attempts = {
        "difficulty": lambda: create("3m", api.Easy),
        "map": lambda: create("5z_vs_1ul"),
        "interface": lambda: create("3m", score=True),
        "ability": lambda: order(units()[0], 380),
        "move": lambda: order(units()[0], 16, east=3),
        "request": lambda: GAME.restart(),
        "debug": lambda: GAME.debug(debug_pb2.DebugCommand(game_state=debug_pb2.god)),
        "unit": lambda: spawn(109, 2, 24),
        "length": lambda: (order(units()[0], 4), GAME.step(16)),
        "short": lambda: (GAME.step(4), order(units()[0], 4)),
    }
    reasons = {}
    for name, attempt in attempts.items():
        try:
            attempt()
        except RuntimeError as error:
            reasons[name] = str(error)
        if name == "interface":
            GAME.join_game(api.RequestJoinGame(options=api.InterfaceOptions(raw=True)))
    create("4m")
    return reasons


def replay():
    order(units()[0], 4), GAME.step(8)
    return CONFIG.save_replay(GAME.save_replay(), "", "mine")


if __name__ == "__main__":
    facts = {each.__name__: each() for each in (refusals, replay, two_episodes, created_armies)}
    sys.stdout.write(json.dumps(facts | {"pid": PROCESS.pid, "version": GAME.ping().game_version}) + "\n")
    sys.stdout.flush()
    # The stand-in must end although nobody tells it to.
    os._exit(0)
