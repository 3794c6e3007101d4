"""A small matrix product for use inside kernels, where a call to BLAS would cost more than the work.

Each number is summed in one fixed order, whatever the matrices' sizes and the tile's.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from emix_cli.kernels.lanes import LANE, LANES, VECTOR, call_llvm, spread
from emix_cli.kernels.matrices import ITEM_BYTES, parts_of

# A tile's sums stay in registers. Six rows of one vector fill AVX2's, and six of four vectors fill AVX-512's.
TILE_ROWS = 6
INDEX, FLOAT, BYTES = ir.IntType(64), ir.FloatType(), cgutils.voidptr_t


class _Operand:
    """A matrix as the product sees it: an address and the bytes from row to row. Rows are contiguous."""

    def __init__(self, builder: Any, data: Any, down: Any) -> None:
        self.builder, self.data, self.down = builder, data, down

    def address(self, row: Any, offset: Any, kind: Any) -> Any:
        place = self.builder.gep(self.data, [self.builder.add(self.builder.mul(row, self.down), offset)])
        return self.builder.bitcast(place, kind.as_pointer())

    def load(self, row: Any, offset: Any, mask: Any) -> Any:
        place = self.address(row, offset, VECTOR)
        if mask is None:
            return self.builder.load(place, align=ITEM_BYTES)
        name = f"llvm.masked.load.v{LANES}f32.p0"
        return call_llvm(self.builder, name, VECTOR, place, LANE(ITEM_BYTES), mask, VECTOR(None))

    def store(self, row: Any, offset: Any, mask: Any, numbers: Any) -> None:
        place = self.address(row, offset, VECTOR)
        if mask is None:
            self.builder.store(numbers, place, align=ITEM_BYTES)
        else:
            name = f"llvm.masked.store.v{LANES}f32.p0"
            call_llvm(self.builder, name, ir.VoidType(), numbers, place, LANE(ITEM_BYTES), mask)


def _mask(builder: Any, column: Any, n_columns: Any) -> Any:
    left = spread(builder, builder.trunc(builder.sub(n_columns, column), LANE))
    return builder.icmp_signed("<", left.type(list(range(LANES))), left)


def _write_tiles(builder: Any, arguments: Any, column: Any, n_vectors: int, mask: Any) -> None:
    """All the rows of `n_vectors` vectors of columns."""
    total, start, left, right = (_Operand(builder, *arguments[place : place + 2]) for place in range(0, 8, 2))
    left_across, n_rows, _, n_inner, floor = arguments[8:]
    offsets = [builder.mul(builder.add(column, INDEX(n * LANES)), INDEX(ITEM_BYTES)) for n in range(n_vectors)]
    with cgutils.for_range_slice(builder, INDEX(0), n_rows, INDEX(TILE_ROWS)) as (first, _):
        # A tile that hangs over the end works out the last row several times, to the same result.
        rows = [builder.add(first, INDEX(offset)) for offset in range(TILE_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", i, n_rows), i, builder.sub(n_rows, INDEX(1))) for i in rows]
        sums = [[cgutils.alloca_once_value(builder, start.load(i, j, mask)) for j in offsets] for i in rows]
        with cgutils.for_range(builder, n_inner) as inner:
            weights = [right.load(inner.index, j, mask) for j in offsets]
            for i, partials in zip(rows, sums, strict=True):
                number = spread(builder, builder.load(left.address(i, builder.mul(inner.index, left_across), FLOAT)))
                for weight, partial in zip(weights, partials, strict=True):
                    terms = number, weight, builder.load(partial)
                    builder.store(call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", VECTOR, *terms), partial)
        floors = spread(builder, floor)
        for i, partials in zip(rows, sums, strict=True):
            for j, result in zip(offsets, map(builder.load, partials), strict=True):
                total.store(i, j, mask, builder.select(builder.fcmp_ordered("<", result, floors), floors, result))


def _product_in(context: Any, module: Any) -> Any:
    """One copy serves every call in an entry point, which keeps compiling short."""
    kind = ir.FunctionType(ir.VoidType(), [BYTES, INDEX] * 4 + [INDEX] * 4 + [FLOAT])
    function = cgutils.get_or_insert_function(module, kind, "emix_product")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        builder, n_columns, done = ir.IRBuilder(function.append_basic_block()), function.args[10], INDEX(0)
        for n_vectors in (4, 2) if "+avx512f" in context.codegen().magic_tuple()[2] else (1,):
            width = INDEX(n_vectors * LANES)
            end = builder.sub(n_columns, builder.urem(n_columns, width))
            with cgutils.for_range_slice(builder, done, end, width) as (column, _):
                _write_tiles(builder, function.args, column, n_vectors, None)
            done = end
        with cgutils.for_range_slice(builder, done, n_columns, INDEX(LANES)) as (column, _):
            _write_tiles(builder, function.args, column, 1, _mask(builder, column, n_columns))
        builder.ret_void()
    return function


def _call_product(context: Any, builder: Any, total: Any, start: Any, left: Any, right: Any, floor: Any) -> None:
    """Each operand is an address, a shape and strides."""
    operands = total, start, left, right
    places = [value for data, _, strides in operands for value in (builder.bitcast(data, BYTES), strides[0])]
    builder.call(_product_in(context, builder.module), [*places, left[2][1], *total[1], left[1][1], floor])


@intrinsic  # type: ignore[untyped-decorator]
def add_product(_: Any, total: Any, left: Any, right: Any) -> Any:
    """`total += left @ right`. `total` decides the rows and columns, and `left` the inner size.

    Only `left` may be transposed.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        total, left, right = (parts_of(context, builder, *each) for each in zip(signature.args, values, strict=True))
        _call_product(context, builder, total, total, left, right, FLOAT(float("-inf")))

    return types.void(total, left, right), generate


def _layer(floor: float) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def apply(_: Any, outputs: Any, inputs: Any, layer: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            total, left, right = (
                parts_of(context, builder, *pair) for pair in zip(signature.args, values, strict=True)
            )
            bias = cgutils.pointer_add(builder, right[0], builder.mul(left[1][1], right[2][0])), None, [INDEX(0)]
            _call_product(context, builder, total, bias, left, right, FLOAT(floor))

        return types.void(outputs, inputs, layer), generate

    return apply


# Each fills its outputs from its inputs and a layer that is laid out as [input + 1, output], with the bias last.
linear, linear_relu = _layer(float("-inf")), _layer(0.0)


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_: Any, total: Any, matrix: Any) -> Any:
    """`total[0] += matrix.sum(0)`"""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [parts_of(context, builder, *each) for each in zip(signature.args, values, strict=True)]
        total, terms = (_Operand(builder, builder.bitcast(data, BYTES), strides[0]) for data, _, strides in arrays)
        n_rows, n_columns = arrays[1][1]
        with cgutils.for_range_slice(builder, INDEX(0), n_columns, INDEX(LANES)) as (column, _):
            place = builder.mul(column, INDEX(ITEM_BYTES)), _mask(builder, column, n_columns)
            partial = cgutils.alloca_once_value(builder, total.load(INDEX(0), *place))
            with cgutils.for_range(builder, n_rows) as row:
                builder.store(builder.fadd(builder.load(partial), terms.load(row.index, *place)), partial)
            total.store(INDEX(0), *place, builder.load(partial))

    return types.void(total, matrix), generate
