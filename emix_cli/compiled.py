"""How kernels are compiled, and how the compiled code is cached."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

prange = cast("type[range]", numba.prange)

# Reordering sums lets loops vectorise. Assuming that nothing is NaN or infinite would hide a diverging run.
VECTOR_MATH = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """A function that other kernels call. It may not allocate, so it needs no reference counts."""
    return cast(
        Function, numba.njit(_nrt=False, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
    )


@cache
def _fingerprint(folder: Path) -> str:
    sources = [*sorted(folder.glob("*.py")), Path(__file__)]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


class _FolderCache(FunctionCache):  # type: ignore[misc]
    """Numba's own cache watches one file, so it would keep old code after a change to a called kernel."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _fingerprint(Path(inspect.getfile(self._py_func)).parent)


def entry_point(**options: Any) -> Callable[[Function], Function]:
    """A compiled function that Python calls. It is cached until a file in its folder changes."""

    def compile_function(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        dispatcher._cache = _FolderCache(function)
        return cast(Function, dispatcher)

    return compile_function
