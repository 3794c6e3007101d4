"""How kernels are compiled, and how the compiled code is cached."""

import gc
import hashlib
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from llvmlite.binding import Linkage
from numba.core import cgutils, typed_passes, untyped_passes
from numba.core.caching import FunctionCache, NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import PassManager
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from emix_cli.base.status import doing, note

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILING = "Compiling kernels, which later runs reuse"
_ROOT = Path(__file__).parents[2]

# Kernels have no closures, array expressions or raises, so they need none of numba's other passes.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
)


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """For work that makes millions of lasting objects, which the collector would go through again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _EntryLibrary(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        # Once LLVM knows that nothing else calls a kernel, it inlines it and drops the original.
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._optimize_final_module()


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Left as it was written, for an entry point to optimise.

    Numba would optimise each kernel and make machine code of it, with all that it calls, at every level of the calls.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[PassManager]:
        manager = PassManager("kernel")
        for each in _PASSES:
            manager.add_pass(each)
        manager.passes += DefaultPassBuilder.define_nopython_lowering_pipeline(self.state).passes
        manager.finalize()
        return [manager]

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _KernelLibrary if self.state.flags.no_cpython_wrapper else _EntryLibrary
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with without_garbage_collection(), doing(COMPILING):
            return super().compile_extra(function)


_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "pipeline_class": _Compiler}


def kernel(function: Function) -> Function:
    """A function that other kernels call. It may not allocate, so it needs no reference counts."""
    return cast(Function, numba.njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


def allocating_kernel(function: Function) -> Function:
    return cast(Function, numba.njit(_nrt=True, no_cpython_wrapper=True, **_OPTIONS)(function))


@cache
def _source(path: Path) -> tuple[bytes, list[Path]]:
    """A file, and those of this package that it imports at its top."""
    content, names = path.read_bytes(), []
    for module, members in re.findall(r"^from (emix_cli[\w.]*) import (\([^)]*\)|.*)", content.decode(), re.MULTILINE):
        names += [module, *(f"{module}.{member}" for member in re.findall(r"\w+", members))]
    files = (_ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in names)
    return content, [file for file in files if file.is_file()]


@cache
def fingerprint(*paths: Path) -> str:
    """Of these files and all that they import, and so of everything that their kernels can call."""
    files = list(paths)
    for file in files:
        files += [other for other in dict.fromkeys(_source(file)[1]) if other not in files]
    return hashlib.sha256(b"".join(_source(file)[0] for file in files)).hexdigest()


class _NoCache(NullCache):  # type: ignore[misc]
    def save_overload(self, signature: Any, result: Any) -> None:
        note("no cache folder is writable, so the kernels are compiled for each command; NUMBA_CACHE_DIR can name one.")


class _ImportsCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches one file, so it would keep old code after a change to a called kernel."""

    def __init__(self, named_as: Callable[..., Any], function: Callable[..., Any]) -> None:
        super().__init__(named_as)
        self._files = [Path(inspect.getfile(each)) for each in (named_as, function)]

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), fingerprint(*self._files)

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except OSError as error:
            note(f"the compiled kernels can't be cached ({error.strerror}); NUMBA_CACHE_DIR can name another folder.")

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs for compiling, which takes a second."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def entry_point(allocates: bool = False, cached_as: Callable[..., Any] | None = None) -> Callable[[Function], Function]:
    """A compiled function that Python calls, without the GIL. It is cached until a file that it imports changes."""

    def compile_function(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, _nrt=allocates, **_OPTIONS)(function)
        try:
            dispatcher._cache = _ImportsCache(cached_as or function, function)
        except RuntimeError:
            dispatcher._cache = _NoCache()
        return cast(Function, dispatcher)

    return compile_function


def is_worth_caching(entry: Any) -> bool:
    """Whether there is a cache, and the entry point is neither in it nor compiled here."""
    if entry.signatures or isinstance(entry._cache, _NoCache):
        return False
    wanted = entry._cache._index_key((), entry.targetctx.codegen())
    kept = entry._cache._cache_file._load_index()
    return not any((key[0][1:], key[1]) == (wanted[0][1:], wanted[1]) for key in kept)


def bound(entry: Any, *arguments: Any) -> Callable[[], Any]:
    """The call of an entry point with these arguments, which no longer works out their types each time."""
    return partial(entry.compile(tuple(map(numba.typeof, arguments))), *arguments)


def address_of(entry: Any, *arguments: Any) -> int:
    """Of the entry point's code for arguments like these, for `call_at`."""
    signature = tuple(map(numba.typeof, arguments))
    entry.compile(signature)
    compiled = entry.overloads[signature]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


@intrinsic  # type: ignore[untyped-decorator]
def call_at(_: Any, address: Any, arguments: Any) -> Any:
    """Call an entry point that returns nothing, with a tuple of arguments. The two are compiled and cached apart."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        kinds, none = list(arguments), numba.types.none
        function = builder.inttoptr(values[0], context.call_conv.get_function_type(none, kinds).as_pointer())
        given = [builder.extract_value(values[1], place) for place in range(len(kinds))]
        context.call_conv.call_function(builder, function, none, kinds, given)

    return numba.types.void(address, arguments), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_at(_: Any, address: Any, place: Any, amount: Any) -> Any:
    """Add to one of the float64 numbers that begin at an address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        number = builder.gep(builder.inttoptr(values[0], ir.DoubleType().as_pointer()), [values[1]])
        builder.store(builder.fadd(builder.load(number), values[2]), number)

    return numba.types.void(numba.int64, numba.int64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def copy_to(_: Any, target: Any, source: Any) -> Any:
    """Write all of `source` at the start of `target`. Both are contiguous, and they may overlap."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ours, theirs = (context.make_array(signature.args[n])(context, builder, values[n]) for n in range(2))
        cgutils.raw_memmove(builder, ours.data, theirs.data, theirs.nitems, theirs.itemsize)

    return (numba.types.void(target, source), generate) if target.dtype == source.dtype else None


@intrinsic  # type: ignore[untyped-decorator]
def clear(_: Any, array: Any) -> Any:
    """Fill a contiguous array with zeros."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        ours = context.make_array(array)(context, builder, values[0])
        cgutils.memset(builder, ours.data, builder.mul(ours.nitems, ours.itemsize), 0)

    return numba.types.void(array), generate


def spread(builder: Any, number: Any, n_lanes: int) -> Any:
    """An LLVM number in every lane of a vector."""
    first_lane = builder.insert_element(ir.VectorType(number.type, n_lanes)(None), number, cgutils.int32_t(0))
    return builder.shuffle_vector(first_lane, first_lane, ir.VectorType(cgutils.int32_t, n_lanes)(None))
