"""A user's opponent, teammate or attacker: a class with one function, of which each episode gets an instance."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emix_cli.base.errors import EmixError, UsageError
from emix_cli.plugins.imports import describe_exception, import_named


def is_among(answer: object, allowed: NDArray[np.bool_]) -> bool:
    return isinstance(answer, int | np.integer) and bool(0 <= answer < len(allowed) and allowed[int(answer)])


class OwnPlayers:
    def __init__(self, name: str, parent: type, function: str, stream: int) -> None:
        """Each instance draws from this `stream` of its episode's seed."""
        self.name, self._role, self._function, self._stream = name, parent.__name__.lower(), function, stream
        self._kind, self._instances = import_named(name), dict[int, Any]()
        if not (isinstance(self._kind, type) and issubclass(self._kind, parent)):
            raise UsageError(f"{name} is not a subclass of emix_cli.{parent.__name__}")
        if getattr(self._kind, function) is getattr(parent, function):
            raise UsageError(f"{name} needs an {function} of its own")

    @contextmanager
    def _naming_its_faults(self) -> Iterator[None]:
        try:
            yield
        except EmixError:
            raise
        except Exception as error:
            raise EmixError(f"the {self._role} {self.name} failed: {describe_exception(error)}") from error

    def begin(self, places: Iterable[int], seeds: Iterable[int]) -> None:
        for place, seed in zip(places, seeds, strict=True):
            with self._naming_its_faults():
                self._instances[place] = self._kind()
            self._instances[place].random = np.random.default_rng([seed, self._stream])

    def ask(self, place: int, *arguments: object) -> Any:
        with self._naming_its_faults():
            return getattr(self._instances[place], self._function)(*arguments)
