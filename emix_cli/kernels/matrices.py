"""Matrices inside kernels. These check no index, and compile far faster than NumPy's constructors and slices."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numpy.typing import NDArray

Floats = NDArray[np.float32]
# Every view has this one type, so that a kernel that takes them is compiled once.
MATRIX = types.Array(types.float32, 2, "A")
ITEM_BYTES, CACHE_LINE = 4, 64


def _matrix(context: Any, builder: Any, data: Any, shape: Any, strides: Any, owner: Any = None) -> Any:
    result = context.make_array(MATRIX)(context, builder)
    data = builder.bitcast(data, result.data.type)
    populate_array(result, data=data, shape=shape, strides=strides, itemsize=ITEM_BYTES, meminfo=owner)
    return result._getvalue()


def parts_of(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, list[Any], list[Any]]:
    """The address, shape and strides of an array."""
    array = context.make_array(kind)(context, builder, value)
    return array.data, cgutils.unpack_tuple(builder, array.shape), cgutils.unpack_tuple(builder, array.strides)


@intrinsic  # type: ignore[untyped-decorator]
def zeros(_: Any, n_rows: Any, n_columns: Any) -> Any:

    def generate(context: Any, builder: Any, signature: Any, shape: Any) -> Any:
        across = shape[0].type(ITEM_BYTES)
        down = builder.mul(shape[1], across)
        owner = context.nrt.meminfo_alloc_aligned(builder, builder.mul(shape[0], down), CACHE_LINE)
        data = context.nrt.meminfo_data(builder, owner)
        cgutils.memset(builder, data, builder.mul(shape[0], down), 0)
        return _matrix(context, builder, data, list(shape), [down, across], owner)

    return MATRIX(types.intp, types.intp), generate


def _view_along(axis: int) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def view(_: Any, matrix: Any, first: Any, count: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            data, shape, strides = parts_of(context, builder, matrix, values[0])
            shape[axis] = values[2]
            data = cgutils.pointer_add(builder, data, builder.mul(values[1], strides[axis]))
            return _matrix(context, builder, data, shape, strides, _owner(context, builder, matrix, values[0]))

        return MATRIX(matrix, types.intp, types.intp), generate

    return view


def _owner(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """A new reference to an array's memory, for a view of it. Only entry points count references."""
    if not context.enable_nrt:
        return None
    context.nrt.incref(builder, kind, value)
    return context.make_array(kind)(context, builder, value).meminfo


# Each is called with a matrix, the first to take, and how many.
rows, columns = _view_along(0), _view_along(1)


@intrinsic  # type: ignore[untyped-decorator]
def transposed(_: Any, matrix: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, shape, strides = parts_of(context, builder, matrix, values[0])
        return _matrix(context, builder, data, shape[::-1], strides[::-1], _owner(context, builder, matrix, values[0]))

    return MATRIX(matrix), generate


@intrinsic  # type: ignore[untyped-decorator]
def carved(_: Any, numbers: Any, first: Any, n_rows: Any, n_columns: Any) -> Any:
    """A matrix made of contiguous numbers, from `first` on. It doesn't keep them alive."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, across = parts_of(context, builder, numbers, values[0])[0], values[1].type(ITEM_BYTES)
        strides = [builder.mul(values[3], across), across]
        return _matrix(context, builder, builder.gep(data, [values[1]]), list(values[2:]), strides)

    return MATRIX(numbers, types.intp, types.intp, types.intp), generate
