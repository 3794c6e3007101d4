"""What the user's own pysc2 needs to play on the stand-in game, besides SC2PATH."""

from __future__ import annotations

import importlib.machinery
import os
import signal
import sys
from pathlib import Path
from typing import Any

REFUSAL = "emix's simulator can't play "


class SimulatorRefusal(RuntimeError):
    """It is no ProtocolError, which smac would answer by restarting the game for ever."""


def allow_old_protocol_classes() -> None:
    """protobuf 4 and later take the game's classes only in plain Python, and read this before their first import."""
    if importlib.machinery.PathFinder.find_spec("s2clientprotocol"):
        releases = [info.name.split("-")[1] for each in sys.path for info in Path(each).glob("protobuf-*.dist-info")]
        if releases and int(releases[0].split(".")[0]) > 3:
            os.environ.setdefault("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", "python")


def _run_configs(module: Any) -> None:
    config, read, save = module.RunConfig, module.RunConfig.map_data, module.RunConfig.save_replay

    def map_data(self: Any, map_name: str, *players: Any) -> Any:
        """With no bytes, the stand-in finds the map by its name."""
        return read(self, map_name, *players) if Path(map_name).is_absolute() else b""

    def save_replay(self: Any, replay_data: bytes, replay_dir: str, prefix: str | None = None) -> str:
        """The stand-in gives the viewer's page, which must not pass for the game's replay."""
        path = Path(save(self, replay_data, str(Path(replay_dir or "replays").resolve()), prefix))
        path.replace(path.with_suffix(".html"))
        return str(path.with_suffix(".html"))

    config.map_data, config.save_replay = map_data, save_replay


def _maps(module: Any) -> None:
    find = module.get

    def get(map_name: Any) -> Any:
        """The real smac registers its maps on import, and the fast class's modules don't."""
        try:
            return find(map_name)
        except module.NoMapError:
            stock = "32x32_flat" if map_name.startswith("10gen_") else map_name
            unregistered = module.Map()
            unregistered.directory, unregistered.filename, unregistered.players = "SMAC_Maps", stock, 2
            return unregistered

    module.get = get


def _flags(module: Any) -> None:
    """pysc2 reads its flags, which the real smac parses on import."""
    if not module.FLAGS.is_parsed():
        module.FLAGS.mark_as_parsed()


def _process(module: Any) -> None:
    start = module.StarcraftProcess.__init__

    def start_and_keep(self: Any, *positional: Any, **named: Any) -> None:
        """A program may keep only the controller, and the game would end with the forgotten process."""
        start(self, *positional, **named)
        if self.controller:
            self.controller.process = self

    module.StarcraftProcess.__init__ = start_and_keep


def _stop_the_parent() -> None:
    """A trainer would wait for its dead worker for ever."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.current_process().name != "MainProcess":
        parent = getattr(multiprocessing, "parent_process", lambda: None)()
        is_heard = signal.getsignal(signal.SIGINT) != signal.SIG_IGN
        os.kill(parent.pid if parent else os.getppid(), signal.SIGINT if is_heard else signal.SIGTERM)


def _protocol(module: Any) -> None:
    read = module.StarcraftProtocol._read

    def read_or_stop(self: Any) -> Any:
        response = read(self)
        if response.error and response.error[0].startswith(REFUSAL):
            _stop_the_parent()
            raise SimulatorRefusal(response.error[0])
        return response

    module.StarcraftProtocol._read = read_or_stop


CHANGES = {
    "pysc2.run_configs": _flags,
    "pysc2.run_configs.lib": _run_configs,
    "pysc2.lib.sc_process": _process,
    "pysc2.maps.lib": _maps,
    "pysc2.lib.protocol": _protocol,
}
