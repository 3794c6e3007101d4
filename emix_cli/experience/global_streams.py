"""Seeding the random streams that any code can draw from: torch's, NumPy's and Python's."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def seeded(seed: int, gpus: Sequence[torch.device] = ()) -> Iterator[None]:
    """Afterwards the streams are as they were, so the caller's own draws are not disturbed."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(gpus):
            random.seed(seed)
            np.random.seed(divmod(seed, 2**32))
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


def host_streams() -> tuple[object, ...]:
    """A value that changes with every draw from one of the CPU's streams."""
    numpy_state = np.random.get_state(legacy=False)
    numpy_stream = numpy_state["state"]["key"].tobytes(), numpy_state["state"]["pos"], numpy_state["has_gauss"]
    return random.getstate(), numpy_stream, torch.get_rng_state().numpy().tobytes()
