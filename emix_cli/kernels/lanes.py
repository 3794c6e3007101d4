"""Sixteen floats that kernels treat as one number. LLVM fits them to the processor's vectors. NaN always passes on."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from emix_cli.kernels import compiling as compiled
from emix_cli.kernels.compiling import kernel

LANES = 16
VECTOR, LANE = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
# No static type describes numba's own.
Lanes = Any


class _LanesType(types.Type):  # type: ignore[misc]
    pass


lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def spread(builder: Any, number: Any) -> Any:
    return compiled.spread(builder, number, LANES)


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        value if kind == lanes else spread(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define(function: Callable[..., Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_as_lanes(context, builder, signature, values), flags=["contract"])

    type_callable(function)(lambda _: lambda left, right: lanes if lanes in (left, right) else None)
    for kinds in (lanes, lanes), (lanes, types.Number), (types.Number, lanes):
        lower_builtin(function, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, values[0])
    down = builder.mul(values[1], builder.extract_value(matrix.strides, 0))
    row = builder.bitcast(cgutils.pointer_add(builder, matrix.data, down), matrix.data.type)
    return builder.bitcast(builder.gep(row, [values[2]]), VECTOR.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """From `matrix[row, column]` onwards."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4)

    return lanes(matrix, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, matrix: Any, row: Any, column: Any, numbers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(matrix, types.intp, types.intp, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def if_positive(_: Any, test: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane. Any of the three may be a plain number."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        test, then, otherwise = _as_lanes(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", test, VECTOR(None)), then, otherwise)

    return lanes(test, then, otherwise), generate


@intrinsic  # type: ignore[untyped-decorator]
def magnitude(_: Any, numbers: Any) -> Any:
    return lanes(lanes), lambda _, builder, __, values: call_llvm(builder, f"llvm.fabs.v{LANES}f32", VECTOR, *values)


@intrinsic  # type: ignore[untyped-decorator]
def sum_of(_: Any, numbers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, half = values[0], LANES
        while half := half // 2:
            partners = ir.VectorType(LANE, LANES)([lane ^ half for lane in range(LANES)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, LANE(0))

    return types.float32(lanes), generate


@kernel
def tanh(x: Lanes) -> Lanes:
    """Within 3e-7: tanh(x / 2) as p / q, by seven terms of Lambert's continued fraction, then the doubling formula."""
    half = 0.5 * if_positive(x - 9.0, 9.0, if_positive(-9.0 - x, -9.0, x))
    square = half * half
    p = half * (1.0 + square * (5 / 39 + square * (2 / 715 + square * (1 / 135135))))
    q = 1.0 + square * (6 / 13 + square * (10 / 429 + square * (4 / 19305)))
    return (p + p) * q / (p * p + q * q)


@kernel
def sigmoid(x: Lanes) -> Lanes:
    return 0.5 + 0.5 * tanh(0.5 * x)
