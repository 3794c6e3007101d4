"""The stand-in's program. pysc2 starts it with the game's arguments, and is its only client."""

import argparse
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerProtocol

if TYPE_CHECKING:
    from emix_cli.stand_in.game import Game

Result = TypeVar("Result")

LOOPBACK = {"127.0.0.1": socket.AF_INET, "localhost": socket.AF_INET, "::1": socket.AF_INET6}
SECONDS_BETWEEN_LOOKS, MOST_BYTES = 0.5, 32_000_000


def _while_the_parent_lives(parent: int, wait: Callable[[], Result]) -> Result:
    """A child of the parent may hold the connection open, so its end alone is no sign."""
    while os.getppid() == parent:
        with suppress(TimeoutError):
            return wait()
    raise SystemExit


def _talk(connection: socket.socket, game: "Game", parent: int) -> None:
    protocol, parts = ServerProtocol(max_size=MOST_BYTES), b""
    while data := _while_the_parent_lives(parent, lambda: connection.recv(2**16)):
        protocol.receive_data(data)
        for event in protocol.events_received():
            if isinstance(event, Request):
                protocol.send_response(protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode in (Opcode.BINARY, Opcode.TEXT, Opcode.CONT):
                parts += event.data
                if event.fin:
                    reply, parts = game.answer(parts), b""
                    if game.has_quit:
                        return
                    protocol.send_binary(reply)
        if game.refusal:
            # A client may take the refusal for a crash, and so never show it.
            sys.stderr.write(f"{game.refusal}.\n")
            game.refusal = ""
        connection.settimeout(None)
        connection.sendall(b"".join(protocol.data_to_send()))
        connection.settimeout(SECONDS_BETWEEN_LOOKS)


def _new_game() -> "Game":
    from emix_cli.stand_in.game import Game

    return Game()


def main(new_game: Callable[[], "Game"] = _new_game) -> None:
    parser, parent = argparse.ArgumentParser(allow_abbrev=False), os.getppid()
    parser.add_argument("-listen", choices=LOOPBACK, default="127.0.0.1")
    parser.add_argument("-port", type=int, required=True)
    options, _ = parser.parse_known_args()
    # It listens before it loads the rules, since pysc2 sleeps for a second after each failed call.
    with suppress(KeyboardInterrupt, ConnectionError):
        with socket.create_server((options.listen, options.port), family=LOOPBACK[options.listen]) as server:
            server.settimeout(SECONDS_BETWEEN_LOOKS)
            game, (connection, _) = new_game(), _while_the_parent_lives(parent, server.accept)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.settimeout(SECONDS_BETWEEN_LOOKS)
        _talk(connection, game, parent)
