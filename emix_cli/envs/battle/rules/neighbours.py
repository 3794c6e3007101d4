"""Finding a unit's neighbours sixteen at a time, in a single-precision copy of the living units' outlines.

A search may find a few too many, so its caller tests each one exactly.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from emix_cli.envs.battle.rules.records import AT_ONCE, Battle, Unit
from emix_cli.kernels.compiling import kernel, spread

# Several times what single precision can be out by on the largest map.
ROUNDING = 5e-5
VECTOR = ir.VectorType(ir.FloatType(), AT_ONCE)


@kernel
def note_place(battle: Battle, unit: Unit) -> None:
    """After every move."""
    battle.outlines[0, unit.rank_by_x], battle.outlines[1, unit.rank_by_x] = unit.x, unit.y


@kernel
def note_outlines(battle: Battle) -> None:
    for rank in range(battle.n_living):
        unit = battle.units[battle.by_x[rank]]
        battle.outlines[0, rank], battle.outlines[1, rank], battle.outlines[2, rank] = unit.x, unit.y, unit.radius


@intrinsic  # type: ignore[untyped-decorator]
def _search(_: Any, outlines: Any, first: Any, numbers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(context.make_array(outlines)(context, builder, values[0]).data, [values[1]])
        places = (builder.gep(start, [values[1].type(row * outlines.shape[1])]) for row in range(3))
        xs, ys, radii = (builder.load(builder.bitcast(place, VECTOR.as_pointer()), align=4) for place in places)
        singles = (builder.fptrunc(number, ir.FloatType()) for number in cgutils.unpack_tuple(builder, values[2]))
        x, y, reach, ahead_x, ahead_y = (spread(builder, number, AT_ONCE) for number in singles)
        dx, dy, limit = builder.fsub(xs, x), builder.fsub(ys, y), builder.fadd(radii, reach)
        apart = builder.fadd(builder.fmul(dx, dx), builder.fmul(dy, dy))
        ahead = builder.fadd(builder.fmul(dx, ahead_x), builder.fmul(dy, ahead_y))
        is_near = builder.fcmp_ordered("<", apart, builder.fmul(limit, limit))
        found = builder.and_(is_near, builder.fcmp_ordered(">", ahead, VECTOR([-ROUNDING] * AT_ONCE)))
        return builder.zext(builder.bitcast(found, ir.IntType(AT_ONCE)), ir.IntType(64))

    return types.int64(outlines, types.int64, types.UniTuple(types.float64, 5)), generate


@kernel
def neighbours(battle: Battle, first: int, unit: Unit, reach: float, ahead_x: float, ahead_y: float) -> int:
    """A bit for each rank from `first` whose edge is within `reach` of the unit's centre, and which isn't behind it."""
    found: int = _search(battle.outlines, first, (unit.x, unit.y, reach + ROUNDING, ahead_x, ahead_y))
    return found & int((1 << min(battle.n_living - first, AT_ONCE)) - 1)


@kernel
def lowest(bits: int) -> int:
    return int(trailing_zeros(bits))
