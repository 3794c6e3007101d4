"""Replaying a capturable method's loss, gradient and step as a CUDA graph, in one launch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from emix_cli.base.errors import named_cause
from emix_cli.experience.batch import Batch
from emix_cli.experience.padding import FixedBatch, PaddedBatch
from emix_cli.experience.window_batch import WindowBatch
from emix_cli.methods.method import Method, state_of
from emix_cli.methods.optimiser import Optimiser

# Records what a function asks of the device, and returns the function that does it again.
Capture = Callable[[Callable[[], None]], Callable[[], None]]

UPDATES_BETWEEN_CHECKS = 500
# Rounding may tip one near tie between two actions, so a graph is given up only when it differs this often in a row.
MOST_DIFFERENCES = 3
TOLERANCE = 1e-3
# Adam makes a whole step of a gradient that is no more than rounding.
TOLERANCE_OF_STEPS = 0.1
DIFFERS = "its replayed update differs from the eager one, as it does after a plain .mean() or with a Python schedule"


def capture_on_cuda(device: torch.device, run: Callable[[], None]) -> Callable[[], None]:
    """The libraries set themselves up in a first run, which must be on the stream that is then recorded."""
    # A graph records only the current device's work.
    with torch.cuda.device(device):
        stream, graph, current = torch.cuda.Stream(), torch.cuda.CUDAGraph(), torch.cuda.current_stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(current)
        try:
            with torch.cuda.stream(stream):
                run()
            with torch.cuda.graph(graph, stream=stream):
                run()
        except Exception:
            # A capture that fails may leave the generator marked as capturing, and its stream current.
            for generator in torch.cuda.default_generators[device.index or 0 :][:1]:
                generator.graphsafe_set_state(generator.clone_state())
            raise
        finally:
            torch.cuda.set_stream(current)
            current.wait_stream(stream)
    return graph.replay


def _optimisers(method: Method) -> list[Optimiser]:
    return [each for each in (method.optimiser, *state_of(method).optimisers()) if isinstance(each, Optimiser)]


class _State:
    """All that a capturable loss may change, to be put back at the same addresses."""

    def __init__(self, method: Method) -> None:
        values = (value for part in method.modules() for value in vars(part).values())
        self._streams = [(value, value.get_state()) for value in values if isinstance(value, torch.Generator)]
        groups = (
            list(method.parameters()),
            list(method.buffers()),
            [t for o in _optimisers(method) for t in o.tensors()],
        )
        self._places = [tensor for group in groups for tensor in group]
        self.weights, self.buffers, self._moments = ([tensor.detach().clone() for tensor in group] for group in groups)

    def restore(self) -> None:
        for generator, state in self._streams:
            generator.set_state(state)
        for place, value in zip(self._places, [*self.weights, *self.buffers, *self._moments], strict=True):
            place.detach().copy_(value)


def _are_close(ours: list[Tensor], theirs: list[Tensor], tolerance: float = TOLERANCE) -> bool:
    """As two long vectors."""
    if [tensor.shape for tensor in ours] != [tensor.shape for tensor in theirs]:
        return False
    our, their = (
        torch.cat([t.detach().flatten().cpu().double().nan_to_num(0, 0, 0) for t in ts]) for ts in (ours, theirs)
    )
    return bool(torch.dist(our, their) <= tolerance * torch.linalg.vector_norm(their) + 1e-6)


@dataclass
class _Graph:
    batch: FixedBatch  # whose sources the graph reads
    replay: Callable[[], None]
    names: list[str]
    figures: Tensor  # [name]
    gradients: list[Tensor]
    unchecked_updates: int


class Graphs:
    """A graph for each shape of batch. One is used only after it has matched the eager update on a later batch."""

    def __init__(self, method: Method, capture: Capture | None = None, patience: int = UPDATES_BETWEEN_CHECKS) -> None:
        """A graph that has matched makes `patience` updates before it is compared again."""
        self.method, self._patience = method, patience
        self._device = method.optimiser.parameters[0].device
        self._rates = [(optimiser, torch.zeros((), device=self._device)) for optimiser in _optimisers(method)]
        self._capture = capture or partial(capture_on_cuda, self._device)
        # Why every update is now eager.
        self.failure = (
            "it has an optimiser of torch.optim" if len(self._rates) <= len(state_of(method).optimisers()) else None
        )
        self.replays = self._differences = 0
        self._graphs: dict[tuple[object, ...], _Graph] = {}

    def update(self, batch: Batch) -> None:
        if not batch.is_unread:
            self._give_up("its update works on the batch before its loss does")
        if self.failure:
            return self.method.gradient_step(batch)
        fixed = batch.fixed() if isinstance(batch, WindowBatch) else PaddedBatch(batch)
        # A graph holds the agent's share of the learning rate as a constant.
        share = self.method.settings.agent_share(self.method.step)
        graph = self._graphs.get(shape := (*fixed.shape, share))
        if graph is None:
            self._try_to_capture(shape, fixed)
            return self.method.gradient_step(batch)
        if graph.unchecked_updates >= self._patience:
            return self._check(graph, fixed, batch)
        graph.unchecked_updates += 1
        self.replays += 1
        return self.method.log(**self._replay(graph, fixed))

    def _give_up(self, reason: str) -> None:
        self.failure = self.failure or reason
        self._graphs.clear()

    @contextmanager
    def _apart(self) -> Iterator[None]:
        """What the method does in here leaves no trace."""
        method, device = self.method, self._device
        before, logged = _State(method), method.take_metrics()
        try:
            with torch.random.fork_rng([device] if device.type == "cuda" else []):
                yield
        finally:
            before.restore()
            method.take_metrics()
            method.log(**logged)

    def _try_to_capture(self, shape: tuple[object, ...], fixed: FixedBatch) -> None:
        method, results = self.method, list[Any]()

        def run() -> None:
            method.gradient_step(fixed.on_device_only())
            figures = method.take_metrics()
            results[:] = list(figures), torch.stack(list(figures.values())), self._gradients()

        with self._apart(), ExitStack() as held:
            for optimiser, rate in self._rates:
                held.enter_context(optimiser.reading_its_rate_from(rate))
            try:
                # This shows which of the batch's tensors the loss reads.
                method.gradient_step(fixed)
                method.take_metrics()
                replay = self._capture(run)
                self._graphs[shape] = _Graph(fixed, replay, results[0], results[1], results[2], self._patience)
            except Exception as error:
                self._give_up(f"capturing failed ({named_cause(error)})")

    def _gradients(self) -> list[Tensor]:
        return [weight.grad for weight in self.method.optimiser.parameters if weight.grad is not None]

    def _replay(self, graph: _Graph, fixed: FixedBatch) -> dict[str, Tensor]:
        torch._foreach_copy_(graph.batch.sources(graph.batch), fixed.sources(graph.batch))
        for optimiser, rate in self._rates:
            rate.fill_(optimiser.rate_at(self.method.step))
        graph.replay()
        return dict(zip(graph.names, graph.figures.clone().unbind(), strict=True))

    def _check(self, graph: _Graph, fixed: FixedBatch, batch: Batch) -> None:
        """The eager update is the one that counts."""
        method = self.method
        before, earlier = _State(method), method.take_metrics()
        with self._apart():
            figures, after = self._replay(graph, fixed), _State(method)
        method.gradient_step(batch)
        true_figures, true = method.take_metrics(), _State(method)
        method.log(**earlier)
        method.log(**true_figures)
        steps, true_steps = (torch._foreach_sub(state.weights, before.weights) for state in (after, true))
        agrees = (
            figures.keys() == true_figures.keys()
            and all(_are_close([figures[name]], [true_figures[name]]) for name in figures)
            and all(_are_close([ours], [theirs]) for ours, theirs in zip(after.buffers, true.buffers, strict=True))
            and _are_close(graph.gradients, self._gradients())
            and _are_close(list(steps), list(true_steps), TOLERANCE_OF_STEPS)
        )
        self._differences = 0 if agrees else self._differences + 1
        if agrees:
            graph.unchecked_updates = 0
        elif self._differences >= MOST_DIFFERENCES:
            self._give_up(DIFFERS)
