"""A small matrix product for use inside kernels, where a call to BLAS would cost more than the work."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from emix_cli.compiled import kernel

# Six rows of sixteen floats, and their operands, just fill the sixteen registers of AVX2.
TILE_ROWS, TILE_COLUMNS = 6, 16

Matrix = NDArray[np.float32]


@intrinsic  # type: ignore[untyped-decorator]
def _add_tile(_: Any, total: Any, left: Any, right: Any, row: Any, column: Any) -> Any:
    """One tile of `total += left @ right`, summed in registers. LLVM fits the vectors to the processor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrices = [context.make_array(signature.args[n])(context, builder, arguments[n]) for n in range(3)]
        vector = ir.VectorType(ir.FloatType(), TILE_COLUMNS)
        lane = ir.IntType(32)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{TILE_COLUMNS}f32"
        )

        def address(matrix: int, i: Any, j: Any) -> Any:
            width = builder.extract_value(matrices[matrix].shape, 1)
            return builder.gep(matrices[matrix].data, [builder.add(builder.mul(i, width), j)])

        def vector_address(matrix: int, i: Any) -> Any:
            return builder.bitcast(address(matrix, i, arguments[4]), vector.as_pointer())

        rows = [builder.add(arguments[3], arguments[3].type(offset)) for offset in range(TILE_ROWS)]
        sums = [cgutils.alloca_once_value(builder, builder.load(vector_address(0, i), align=4)) for i in rows]
        with cgutils.for_range(builder, builder.extract_value(matrices[2].shape, 0)) as inner:
            weights = builder.load(vector_address(2, inner.index), align=4)
            for i, partial in zip(rows, sums, strict=True):
                first_lane = builder.insert_element(vector(None), builder.load(address(1, i, inner.index)), lane(0))
                spread = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(lane, TILE_COLUMNS)(None))
                builder.store(builder.call(multiply_add, [spread, weights, builder.load(partial)]), partial)
        for i, partial in zip(rows, sums, strict=True):
            builder.store(builder.load(partial), vector_address(0, i), align=4)

    return types.void(total, left, right, types.intp, types.intp), generate


@kernel
def add_product(total: Matrix, left: Matrix, right: Matrix, n_rows: int) -> None:
    """`total += left @ right` on at least the first `n_rows`. All three are contiguous and made of whole tiles."""
    for column in range(0, right.shape[1], TILE_COLUMNS):
        for row in range(0, n_rows, TILE_ROWS):
            _add_tile(total, left, right, row, column)
