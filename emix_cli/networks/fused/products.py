"""A small matrix product for use inside kernels, where a call to BLAS would cost more than the work."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Six rows of sixteen floats, and their operands, just fill the sixteen registers of AVX2.
TILE_ROWS, LANES = 6, 16


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """`total += left @ right`, a tile at a time, summed in registers. LLVM fits the vectors to the processor.

    `total` decides the rows and columns, and `left` the inner size. `left` may have any strides; the others need
    contiguous rows, and `total` a multiple of `LANES` columns.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total, left, right = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in range(3))
        n_rows, n_columns = cgutils.unpack_tuple(builder, total.shape)
        index, lane, vector = n_rows.type, ir.IntType(32), ir.VectorType(ir.FloatType(), LANES)
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f32"
        )

        def address(matrix: Any, i: Any, j: Any, kind: Any) -> Any:
            down, across = cgutils.unpack_tuple(builder, matrix.strides)
            offset = builder.add(builder.mul(i, down), builder.mul(j, across))
            return builder.bitcast(
                builder.gep(builder.bitcast(matrix.data, cgutils.voidptr_t), [offset]), kind.as_pointer()
            )

        with (
            cgutils.for_range_slice(builder, index(0), n_columns, index(LANES)) as (column, _),
            cgutils.for_range_slice(builder, index(0), n_rows, index(TILE_ROWS)) as (first, _),
        ):
            # A tile that hangs over the end works out the last row several times, to the same result.
            rows = [builder.add(first, index(offset)) for offset in range(TILE_ROWS)]
            rows = [builder.select(builder.icmp_signed("<", i, n_rows), i, builder.sub(n_rows, index(1))) for i in rows]
            places = [address(total, i, column, vector) for i in rows]
            sums = [cgutils.alloca_once_value(builder, builder.load(place, align=4)) for place in places]
            with cgutils.for_range(builder, builder.extract_value(left.shape, 1)) as inner:
                weights = builder.load(address(right, inner.index, column, vector), align=4)
                for i, partial in zip(rows, sums, strict=True):
                    number = builder.load(address(left, i, inner.index, ir.FloatType()))
                    first_lane = builder.insert_element(vector(None), number, lane(0))
                    spread = builder.shuffle_vector(first_lane, first_lane, ir.VectorType(lane, LANES)(None))
                    builder.store(builder.call(multiply_add, [spread, weights, builder.load(partial)]), partial)
            for place, partial in zip(places, sums, strict=True):
                builder.store(builder.load(partial), place, align=4)

    return types.void(total, left, right), generate
