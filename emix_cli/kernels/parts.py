"""Sharing one kernel's work among threads that wait in compiled code.

An update has a dozen kernels of under a millisecond, and waking a sleeping thread and its caller takes a third of one.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from emix_cli.kernels import threads
from emix_cli.kernels.calling import flushing_denormals
from emix_cli.kernels.compiling import allocating_kernel, entry_point, kernel

# A job is described by these words of an array that the threads share.
# The last three stand on cache lines of their own, since threads keep reading them.
CODE, ARGUMENTS, N_PARTS, GIVE_WAY, IN_USE, PARTS_LEFT, PARTS_DONE, GENERATION = 0, 1, 2, 3, 4, 16, 32, 48
# A helper that has given way this often with no work goes to sleep. That is about ten milliseconds.
PATIENCE = 10_000
WORD = ir.IntType(64)
PART = ir.FunctionType(ir.VoidType(), [WORD, WORD])

SharedState = NDArray[np.int64]


class Parts(NamedTuple):
    """`total` things, in runs of `size`. It never depends on how many threads there are."""

    total: int
    size: int

    @property
    def number(self) -> int:
        return -(-self.total // self.size)


@kernel
def span_of(part: int, parts: Parts) -> tuple[int, int]:
    return part * parts.size, min((part + 1) * parts.size, parts.total)


def _cell(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic  # type: ignore[untyped-decorator]
def _read(_: Any, shared: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_cell(context, builder, signature, values), "acquire", 8)

    return types.int64(shared, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _add(_: Any, shared: Any, place: Any, amount: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.atomic_rmw("add", _cell(context, builder, signature, values), values[2], "seq_cst")

    return types.void(shared, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _replace(_: Any, shared: Any, place: Any, old: Any, new: Any) -> Any:
    """Whether it held `old`, and so now holds `new`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_value(
            builder.cmpxchg(_cell(context, builder, signature, values), *values[2:], "seq_cst"), 1
        )

    return types.boolean(shared, types.int64, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def _call(_: Any, code: Any, numbers: Any) -> Any:
    """A C function of a tuple of integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [WORD] * len(numbers))
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), cgutils.unpack_tuple(builder, values[1]))

    return types.void(types.int64, numbers), generate


@kernel
def _take_parts(shared: SharedState) -> bool:
    """Whether there were any. A job can't end while one of its parts is taken, so only then is it safe to read."""
    left = any_left = _read(shared, PARTS_LEFT)
    while left > 0:
        if _replace(shared, PARTS_LEFT, left, left - 1):
            _call(shared[CODE], (shared[ARGUMENTS], shared[N_PARTS] - left))
            _add(shared, PARTS_DONE, 1)
        left = _read(shared, PARTS_LEFT)
    return bool(any_left)


@entry_point()
def _help(shared: SharedState, generation: int) -> None:
    idle = 0
    while idle < PATIENCE and _read(shared, GENERATION) == generation:
        idle = 0 if _take_parts(shared) else idle + 1
        _call(shared[GIVE_WAY], ())


@kernel
def _lead(shared: SharedState, n_parts: int, code: int, arguments: int) -> None:
    """It never waits for a helper to come, and works alone while another thread has a job under way."""
    if not _replace(shared, IN_USE, 0, 1):
        for part in range(n_parts):
            _call(code, (arguments, part))
        return
    shared[CODE], shared[ARGUMENTS], shared[N_PARTS], shared[PARTS_DONE] = code, arguments, n_parts, 0
    _add(shared, PARTS_LEFT, n_parts)
    _take_parts(shared)
    while _read(shared, PARTS_DONE) < n_parts:
        _call(shared[GIVE_WAY], ())
    _add(shared, IN_USE, -1)


def _job_of(part: Any) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def job(typing: Any, arguments: Any) -> Any:
        """The address of a C function that does one part, and that of its arguments, on the caller's stack."""
        called = typing.resolve_function_type(numba.typeof(part), (types.int64, *arguments), {})

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compiled, kept = part.overloads[called.args], cgutils.alloca_once_value(builder, values[0])
            context.add_linking_libs([compiled.library])
            code = ir.Function(builder.module, PART, builder.module.get_unique_name("part"))
            code.linkage, inner = "internal", ir.IRBuilder(code.append_basic_block())
            given = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(code.args[0], kept.type)))
            context.call_internal_no_propagate(inner, compiled.fndesc, called, [code.args[1], *given])
            inner.ret_void()
            return context.make_tuple(builder, signature.return_type, [builder.ptrtoint(a, WORD) for a in (code, kept)])

        return types.UniTuple(types.int64, 2)(arguments), generate

    return job


@cache
def _shared(process: int) -> SharedState:
    shared = np.zeros(GENERATION + 16, np.int64)
    if sys.platform == "win32":
        give_way = ctypes.windll.kernel32.SwitchToThread
    else:
        give_way = ctypes.CDLL(None).sched_yield
    shared[GIVE_WAY] = ctypes.cast(give_way, ctypes.c_void_p).value or 0
    return shared


def _work_a_shift(shared: SharedState, generation: int) -> None:
    # A helper must round as the thread that learns does, or results would depend on which took a part.
    with flushing_denormals():
        _help(shared, generation)


def _begin_shift(shared: SharedState) -> tuple[Callable[[], None], Callable[[], None]]:
    """What a helper does, and what sends it away."""
    _help(shared, -1)  # compiled here, since a helper that compiled it would hold up the caller
    return partial(_work_a_shift, shared, int(shared[GENERATION])), partial(np.add.at, shared, GENERATION, 1)


def in_parts(function: Callable[..., None]) -> Callable[..., None]:
    """Turns the kernel `function(part, parts, ...)` into an entry point `(parts, ...)` that does every part."""
    job = _job_of(allocating_kernel(function))

    def lead(shared: SharedState, n_parts: int, arguments: tuple[Any, ...]) -> None:
        code, kept = job(arguments)
        _lead(shared, n_parts, code, kept)

    # Compiled code is found by its name.
    lead.__qualname__ = f"{function.__module__}.{function.__name__}_in_parts"
    entry = entry_point(cached_as=function)(lead)

    def run(parts: Parts, *arguments: Any) -> None:
        shared, n_parts = _shared(os.getpid()), parts.number
        if n_parts > 1:
            threads.stand_by(partial(_begin_shift, shared))
        entry(shared, n_parts, (parts, *arguments))

    return run
