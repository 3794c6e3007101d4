"""A stand-in for the game's program: its websocket protocol on loopback, played by our simulator.

The first episode after a launch uses the launch's seed, the next that seed plus one, and so on. A file `crash-N`
in the game's folder makes one game die at its Nth step. On SMACv2's map nothing appears until the client has asked
for both armies. With a file `strict`, the game dies unless they are those that the episode's seed draws.
"""

import argparse
import contextlib
import os
from pathlib import Path

import numpy as np
from s2clientprotocol import sc2api_pb2 as api
from websockets.sync.server import serve

from emix_cli.envs.battle.assembly import draw_armies
from emix_cli.envs.battle.env import BattleEnv
from emix_cli.envs.battle.rules.orders import EAST, NORTH, SOUTH, STOP, WEST
from emix_cli.envs.battle.scenario.catalogue import unit_kinds
from emix_cli.envs.battle.scenario.scenario import Scenario, smac_map, smacv2_names
from emix_cli.envs.layout import ACTIONS_BEFORE_ATTACKS
from emix_cli.envs.starcraft.camera import STOCK_TYPES
from emix_cli.envs.starcraft.installation import SMACV2_MAP

MOVE, ATTACK, HEAL = 16, 23, 386
FIRST_CUSTOM_TYPE = 1970
SMACV2_AGENTS = sorted(set(unit_kinds()) - {"spine_crawler"})


class StandIn:
    def __init__(self, folder):
        self.folder, self.status, self.steps, self.episodes, self.wiped = folder, api.launched, 0, 0, False

    def ping(self, request, reply):
        reply.game_version, reply.base_build, reply.data_build = "4.10.0.75689", 75689, 75689

    def create_game(self, request, reply):
        name, self.seed, self.asked_for = request.local_map.map_data.decode(), request.random_seed, []
        self.is_v2 = name == SMACV2_MAP
        self.env = BattleEnv(smac_map("zerg_5_vs_5" if self.is_v2 else name), 1)
        self.status = api.init_game

    def join_game(self, request, reply):
        reply.player_id, self.status = 1, api.in_game
        if not self.is_v2:
            self.spawn()

    def data(self, request, reply):
        for number in range(FIRST_CUSTOM_TYPE + len(SMACV2_AGENTS)):
            reply.units.add(unit_id=number)

    def create_armies(self):
        kinds = [
            SMACV2_AGENTS[unit.unit_type - FIRST_CUSTOM_TYPE] if unit.owner == 1 else STOCK_TYPES[unit.unit_type]
            for unit in self.asked_for
        ]
        owners = [unit.owner for unit in self.asked_for]
        [scenario] = (
            smac_map(name)
            for name in smacv2_names()
            if name.endswith(f"_{owners.count(1)}_vs_{owners.count(2)}") and kinds[0] in smac_map(name).type_order
        )
        if (self.folder / "strict").exists():
            drawn, places = draw_armies(scenario, self.seed + self.episodes)
            if kinds != drawn or not np.allclose([(unit.pos.x, unit.pos.y) for unit in self.asked_for], places):
                os._exit(1)
            self.env = BattleEnv(scenario, 1)
        else:
            groups = [
                {"unit": kind, "within": [(u.pos.x, u.pos.y)] * 2}
                for kind, u in zip(kinds, self.asked_for, strict=True)
            ]
            armies = {"allies": groups[: owners.count(1)], "enemies": groups[owners.count(1) :]}
            self.env = BattleEnv(Scenario.checked(scenario.model_dump() | armies | {"starts": None, "ranges": None}), 1)
        self.asked_for = []
        self.spawn()

    def spawn(self):
        self.env.reset([self.seed + self.episodes])
        self.episodes, self.wiped = self.episodes + 1, False

    def game_info(self, request, reply):
        start = reply.start_raw
        start.map_size.x = start.map_size.y = 32
        start.playable_area.p0.x = start.playable_area.p0.y = 2
        start.playable_area.p1.x = start.playable_area.p1.y = 30
        start.terrain_height.data = bytes(32 * 32)
        start.pathing_grid.bits_per_pixel = 1
        start.pathing_grid.data = np.packbits(self.env.ground["walkable"][0, :32, :32].T).tobytes()

    def observation(self, request, reply):
        names, units = list(unit_kinds()), self.env.units[0]
        custom = SMACV2_AGENTS if self.is_v2 else sorted({names[kind] for kind in units["kind"][units["is_agent"]]})
        stock = {name: number for number, name in STOCK_TYPES.items()}
        for index in np.flatnonzero(units["alive"]):
            unit, name, seen = units[index], names[units["kind"][index]], reply.observation.raw_data.units.add()
            seen.tag, seen.owner = index + 1, 1 if unit["is_agent"] else 2
            seen.unit_type = FIRST_CUSTOM_TYPE + custom.index(name) if unit["is_agent"] else stock[name]
            seen.pos.x, seen.pos.y, seen.facing = unit["x"], unit["y"], np.arctan2(unit["facing_y"], unit["facing_x"])
            seen.health, seen.shield, seen.energy = unit["health"], unit["shield"], unit["energy"]
            seen.health_max, seen.shield_max = unit["max_health"], unit["max_shield"]
            seen.weapon_cooldown = max(unit["cooldown"], 0)

    def action(self, request, reply):
        n_agents = self.env.shapes.n_agents
        self.actions = np.zeros((1, n_agents), np.int64)
        for action in request.actions:
            command = action.action_raw.unit_command
            agent, point = command.unit_tags[0] - 1, command.target_world_space_pos
            dx, dy = point.x - self.env.units["x"][0, agent], point.y - self.env.units["y"][0, agent]
            self.actions[0, agent] = {
                MOVE: (EAST if dx > 0 else WEST) if abs(dx) > abs(dy) else (NORTH if dy > 0 else SOUTH),
                ATTACK: ACTIONS_BEFORE_ATTACKS + command.target_unit_tag - 1 - n_agents,
                HEAL: ACTIONS_BEFORE_ATTACKS + command.target_unit_tag - 1,
            }.get(command.ability_id, STOP)

    def step(self, request, reply):
        if self.asked_for:
            self.create_armies()
            return
        if self.wiped:
            if self.is_v2:
                self.env.units["alive"] = False
            else:
                self.spawn()
            return
        self.steps += 1
        with contextlib.suppress(FileNotFoundError):
            (self.folder / f"crash-{self.steps}").unlink()
            os._exit(1)
        # Rounding to the protocol's float32 can allow an action that the simulator's own mask just forbids.
        self.env.timestep.avail[:] = True
        self.env.step(self.actions)

    def debug(self, request, reply):
        self.asked_for += [command.create_unit for command in request.debug if command.HasField("create_unit")]
        self.wiped = True

    def save_replay(self, request, reply):
        reply.data = f"stand-in replay of {self.episodes} episodes".encode()

    def quit(self, request, reply):
        os._exit(0)

    def talk(self, socket):
        while True:
            request = api.Request.FromString(socket.recv(decode=False))
            response, kind = api.Response(id=request.id), request.WhichOneof("request")
            getattr(response, kind).SetInParent()
            getattr(self, kind)(getattr(request, kind), getattr(response, kind))
            response.status = self.status
            socket.send(response.SerializeToString())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("-port", type=int)
    parser.add_argument("-dataDir", type=Path)
    options, _ = parser.parse_known_args()
    (options.dataDir / f"{os.getpid()}.pid").touch()
    with serve(StandIn(options.dataDir).talk, "127.0.0.1", options.port, ping_interval=None, max_size=None) as server:
        server.serve_forever()
