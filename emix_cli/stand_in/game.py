"""The stand-in's answers to the game's requests. Whatever it doesn't simulate is refused by name."""

import tempfile
from pathlib import Path, PureWindowsPath
from typing import Any

from emix_cli.base.errors import UsageError
from emix_cli.envs.battle.scenario.sc2map import read_sc2map
from emix_cli.envs.battle.scenario.scenario import smac_map
from emix_cli.envs.battle.task import SimulatedBattle
from emix_cli.envs.starcraft.installation import SMACV2_MAP
from emix_cli.smac.project_maps import is_smacv2s, project_battle
from emix_cli.stand_in import replies
from emix_cli.stand_in.field import VIEW, Field
from emix_cli.stand_in.wire import field, fields, message, repeated


def _numbered(names: str) -> dict[int, str]:
    return dict(enumerate(names.split(), 1))


REQUESTS = _numbered(
    "create_game join_game restart_game start_replay leave_game quick_save quick_load quit game_info observation "
    "action step data query save_replay replay_info available_maps save_map ping debug obs_action map_command"
)
ACTIONS = _numbered("raw feature_layer render ui - chat")
RAW_ACTIONS = _numbered("unit_command camera_move toggle_autocast")
DEBUGS = _numbered("draw game_state create_unit kill_unit test_process score end_game unit_value")
DIFFICULTIES = _numbered("VeryEasy Easy Medium MediumHard Hard Harder VeryHard CheatVision CheatMoney CheatInsane")
INTERFACES = {2: "score", 3: "feature_layer", 4: "render", 7: "raw_crop_to_playable_area"}
ID, ERROR, STATUS = 97, 98, 99
LAUNCHED, INIT_GAME, IN_GAME = 1, 2, 3
PARTICIPANT, COMPUTER, VERY_HARD = 1, 2, 7
SUCCESS, FAILURE = field(1, 1), field(1, 3)
# The start of every refusal, by which `emix run` tells it from a crash.
REFUSAL = "emix's simulator can't play "


def _point(data: bytes) -> tuple[float, float]:
    point = message(data)
    return point.get(1, 0), point.get(2, 0)


class Game:
    """Each `on_` function takes a request's bytes, and gives its reply's."""

    def __init__(self) -> None:
        self.status, self.has_quit, self.refusal = LAUNCHED, False, ""
        self._field: Field

    def answer(self, data: bytes) -> bytes:
        request = message(data)
        reply = field(ID, request.pop(ID)) if ID in request else b""
        [(number, content)] = request.items()
        name = REQUESTS.get(number, number)
        try:
            if not (handle := getattr(self, f"on_{name}", None)):
                raise UsageError(f"the request {name}")
            reply += field(number, handle(content))
        except UsageError as error:
            self.refusal = f"{REFUSAL}{error}"
            reply += field(ERROR, self.refusal.encode(errors="backslashreplace"))
        return reply + field(STATUS, self.status)

    def on_ping(self, _: bytes) -> bytes:
        return replies.ping()

    def on_quit(self, _: bytes) -> bytes:
        self.has_quit = True
        return b""

    def on_create_game(self, data: bytes) -> bytes:
        request, players = message(data), [message(each) for each in repeated(data, 3)]
        if 1 not in request or request.get(6):
            raise UsageError("realtime" if request.get(6) else "a map from Battle.net")
        if [player.get(1) for player in players] != [PARTICIPANT, COMPUTER]:
            raise UsageError("other players than one participant against the computer")
        if (difficulty := players[1].get(3)) != VERY_HARD:
            raise UsageError(f"the difficulty {DIFFICULTIES.get(difficulty or 0)}; it has only VeryHard, which is 7")
        local = message(request[1])
        name = PureWindowsPath(local.get(1, b"map").decode()).stem
        self._field, self.status = self._field_of(name, local.get(7, b""), request.get(5)), INIT_GAME
        return b""

    @staticmethod
    def _field_of(name: str, content: bytes, seed: int | None) -> Field:
        if is_smacv2s(name, content):
            return Field(smac_map("terran_5_vs_5").model_copy(update={"name": SMACV2_MAP}), seed, is_empty=True)
        try:
            if not content:
                return Field(project_battle(name), seed, is_empty=False)
            with tempfile.TemporaryDirectory() as folder:
                (file := Path(folder, f"{name}.SC2Map")).write_bytes(content)
                return Field(read_sc2map(file), seed, is_empty=False)
        except UsageError as error:
            raise UsageError(f"the map {name}: {error}") from None

    def on_join_game(self, data: bytes) -> bytes:
        options = message(message(data).get(3, b""))
        if asked := [name for number, name in INTERFACES.items() if options.get(number, 0) != 0]:
            raise UsageError(f"the interface option {asked[0]}")
        self.status = IN_GAME
        return field(1, replies.AGENTS)

    def on_game_info(self, _: bytes) -> bytes:
        return replies.game_info(self._field.ground)

    def on_data(self, _: bytes) -> bytes:
        return replies.unit_types(self._field.types_of_agents)

    def on_observation(self, _: bytes) -> bytes:
        return self._field.observe()

    def _command(self, action: bytes) -> bool:
        kind, raw = next(fields(action), (0, b""))
        part, data = next(fields(raw), (0, b"")) if kind == 1 else (0, b"")
        if part != 1:
            raise UsageError(f"the action {RAW_ACTIONS.get(part) or ACTIONS.get(kind, 'that is empty')}")
        command, tags = dict[int, Any](), []
        for number, value in fields(data):
            tags += [value] * (number == 4)
            command[number] = value
        if command.get(5):
            raise UsageError("queue_command")
        aim = command.get(1, 0), _point(command[2]) if 2 in command else None, command.get(3)
        return all([self._field.order(tag, *aim) for tag in tags])  # noqa: C419

    def on_action(self, data: bytes) -> bytes:
        return b"".join(SUCCESS if self._command(action) else FAILURE for action in repeated(data, 1))

    def on_step(self, data: bytes) -> bytes:
        self._field.step(message(data).get(1) or 1)
        return b""

    def on_debug(self, data: bytes) -> bytes:
        for number, content in (part for command in repeated(data, 1) for part in fields(command)):
            if (name := DEBUGS.get(number)) == "kill_unit":
                self._field.kill(repeated(content, 1))
            elif name == "create_unit":
                unit = message(content)
                self._field.create(unit.get(1, 0), unit.get(2, 0), _point(unit.get(3, b"")), unit.get(4, 1))
            else:
                raise UsageError(f"the debug command {name}")
        return b""

    def on_save_replay(self, _: bytes) -> bytes:
        """The viewer's page, since only the game can write its own replays."""
        from emix_cli.smac.replays import page_of_records

        played = [
            (SimulatedBattle(scenario, VIEW), record) for scenario, record in self._field.records if record.actions
        ]
        return field(1, page_of_records(played))
