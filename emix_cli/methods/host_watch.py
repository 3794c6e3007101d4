"""A CUDA graph holds whatever the host knew when it was captured. This watches for any of that to change."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

import torch

from emix_cli.experience.global_streams import host_streams
from emix_cli.methods.method import Method
from emix_cli.methods.state import Print

# Each change of the networks costs new captures, so a method that goes on changing them is faster without graphs.
MOST_REWIRINGS = 8


class NoGraph(Exception):
    """Its message says why the method can't have one."""


def _barred(place: str) -> property:
    def refuse(*_: Any) -> NoReturn:
        raise NoGraph(f"its loss reads a number that changes, in {place}")

    return property(refuse, refuse)


class HostWatch:
    def __init__(self, method: Method) -> None:
        self._method, self._moving, self._rewirings = method, {"step"}, -1
        self._prints, self._wiring = self._steady_prints(), list[Any]()

    def _steady_prints(self) -> dict[str, Print]:
        kept = self._method._kept
        return {place: kept.print_of(place, slot) for place, slot in kept.slots().items() if place not in self._moving}

    def _wiring_now(self) -> list[Any]:
        method = self._method
        tensors = *method.parameters(), *method.buffers(), *method._kept.fixed_tensors()
        networks = [
            (id(part), part.training, *part._forward_hooks, *part._forward_pre_hooks) for part in method.modules()
        ]
        return [*networks, *((tensor.data_ptr(), tensor.requires_grad) for tensor in tensors)]

    def has_news(self) -> bool:
        """Whether something has changed that the graphs so far took for constant."""
        prints, wiring, slots = self._steady_prints(), self._wiring_now(), self._method._kept.slots()
        moved = {place for place in prints | self._prints if prints.get(place) != self._prints.get(place)}
        if shared := [place for place in moved if place in slots and not slots[place].is_attribute]:
            raise NoGraph(f"it changes {min(shared)}, which is outside the method")
        is_rewired = wiring != self._wiring
        self._moving |= moved
        self._prints = {place: prints[place] for place in prints.keys() - moved}
        self._wiring, self._rewirings = wiring, self._rewirings + is_rewired
        if self._rewirings > MOST_REWIRINGS:
            raise NoGraph("it keeps replacing its networks or their tensors")
        return is_rewired or bool(moved)

    def changed_by(self, update: Callable[[], None]) -> str | None:
        """Torch's generators don't count, since `batch.draw` draws from them again for each replay."""
        kept = self._method._kept
        before, wiring, streams = kept.prints(), self._wiring_now(), host_streams()[:2]
        update()
        after, slots = kept.prints(), kept.slots()
        changed = [p for p in after if after[p] != before.get(p) and not isinstance(slots[p].get(), torch.Generator)]
        changed += ["Python's or NumPy's random stream"] if host_streams()[:2] != streams else []
        changed += ["a network or a buffer, other than in place"] if self._wiring_now() != wiring else []
        return next(iter(changed), None)

    @contextmanager
    def out_of_reach(self) -> Iterator[None]:
        """In here, reading a value that changes is an error, and so is a random draw on the host."""
        bars: dict[Any, dict[str, property]] = defaultdict(dict)
        for place, slot in self._method._kept.slots().items():
            if slot.is_attribute and (place in self._moving or isinstance(slot.get(), torch.Generator)):
                bars[slot.owner][slot.name] = _barred(place)
        classes, streams = {owner: type(owner) for owner in bars}, host_streams()
        try:
            for owner, kind in classes.items():
                owner.__class__ = type(kind.__name__, (kind,), bars[owner])
            yield
        finally:
            for owner, kind in classes.items():
                owner.__class__ = kind
        if host_streams() != streams:
            raise NoGraph("its loss draws random numbers on the host, other than by batch.draw")
