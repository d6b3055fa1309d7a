"""A numba type for one whole row of the model, held in vector registers.

Loops over a row leave it to the compiler to prove that arrays do not overlap and that the length
suits the registers, and it often gives up. Here a row is made of LLVM vectors, so
``a * b + c`` is always a few vector instructions: AVX-512, AVX2 or NEON, whatever the machine has.

The width travels in the array's dtype (see `as_rows`), so numba compiles and caches one version of
a kernel for each width, as it would for any other argument type.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

from glove_spark.kernels.jit import CACHE_LINE, emit_prefetch
from glove_spark.kernels.layout import LANES

LOOK_AHEAD = 3
"""`weighted_sum` prefetches the row of a term this much further on, so that term must exist."""

_INT32 = ir.IntType(32)
_REGISTER = ir.VectorType(ir.FloatType(), LANES)


def as_rows(array: NDArray[np.float32]) -> NDArray[np.void]:
    """View the last axis as one element, which `load` and `store` take as a row."""
    return array.view([("lanes", np.float32, array.shape[-1:])]).reshape(-1)


class Row(types.Type):
    """The numba type of ``registers * LANES`` float32 lanes."""

    def __init__(self, registers: int) -> None:
        self.registers = registers
        super().__init__(name=f"Row({registers})")


@register_model(Row)
class _RowModel(models.PrimitiveModel):
    # A list of registers. One wide vector would read better, but LLVM takes it apart
    # lane by lane unless the width is a power of two, which is ten times slower at 300 dimensions.
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.ArrayType(_REGISTER, row.registers))


def _row_of(rows: Any) -> Row:
    return Row(rows.dtype.size // CACHE_LINE)


def _addresses(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Point at each register of ``rows[index]``, the intrinsic's first two arguments."""
    rows, index = signature.args[:2]
    data = context.make_array(rows)(context, builder, args[0]).data
    element = builder.gep(data, [context.cast(builder, args[1], index, types.intp)])
    first = builder.bitcast(element, _REGISTER.as_pointer())
    return [builder.gep(first, [_INT32(k)]) for k in range(_row_of(rows).registers)]


def _pick(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    mask = ir.Constant(ir.VectorType(_INT32, len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


def _registers(context: Any, builder: Any, value: Any, kind: Any, row: Row) -> list[Any]:
    """Take a row apart, or repeat a number in every lane of one."""
    if isinstance(kind, Row):
        return list(cgutils.unpack_tuple(builder, value, row.registers))
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_REGISTER, None), number, _INT32(0))
    return [_pick(builder, first, [0] * LANES)] * row.registers


@intrinsic
def load(_: Any, rows: Any, index: Any) -> Any:
    """Read ``rows[index]``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args)
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in addresses])

    return _row_of(rows)(rows, index), emit


@intrinsic
def store(_: Any, rows: Any, index: Any, value: Any) -> Any:
    """Set ``rows[index]`` to a row, or every lane of it to a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        registers = _registers(context, builder, args[2], value, _row_of(rows))
        for register, at in zip(
            registers, _addresses(context, builder, signature, args), strict=True
        ):
            builder.store(register, at, align=4)

    return types.void(rows, index, value), emit


@intrinsic
def load_mask(_: Any, masks: Any, index: Any) -> Any:
    """Read a row whose registers, but for the last two, all equal the first, and so share one."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        addresses = _addresses(context, builder, signature, args)
        alike, last = addresses[:-2], addresses[-2:]  # The bias may be in either of the last two.
        wanted = [addresses[0]] * len(alike) + last
        return cgutils.pack_array(builder, [builder.load(at, align=4) for at in wanted])

    return _row_of(masks)(masks, index), emit


@intrinsic
def weighted_sum(_: Any, rows: Any, terms: Any, start: Any, stop: Any) -> Any:
    """Sum ``rows[term["other"]] * term["factor"]`` over ``terms[start:stop]``, in that order.

    A row that outgrows the machine's registers is summed in parts, so that no sum spills.
    """
    row = _row_of(rows)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        records = context.make_array(terms)(context, builder, args[1]).data

        def read(index: Any, name: str) -> Any:
            kind = context.get_data_type(terms.dtype.typeof(name))
            record = builder.gep(records, [index])
            return builder.load(
                cgutils.get_record_member(builder, record, terms.dtype.offset(name), kind)
            )

        def addresses(index: Any) -> list[Any]:
            place = rows, terms.dtype.typeof("other")
            return _addresses(context, builder, row(*place), (args[0], read(index, "other")))

        sums = [
            cgutils.alloca_once_value(builder, ir.Constant(_REGISTER, None))
            for _ in range(row.registers)
        ]

        def add_term(index: Any, part: Iterable[int]) -> None:
            factor = _registers(context, builder, read(index, "factor"), types.float32, row)
            now, soon = addresses(index), addresses(builder.add(index, index.type(LOOK_AHEAD)))
            for k in part:
                emit_prefetch(builder, soon[k])
                term = builder.fmul(builder.load(now[k], align=4), factor[k], flags=["contract"])
                added = builder.fadd(builder.load(sums[k]), term, flags=["contract"])
                builder.store(added, sums[k])

        # Of 32 registers of 16 floats, 28 hold sums. AVX2 has 16 of 8 floats, and 14 hold sums.
        most = 28 if "+avx512f" in context.codegen().magic_tuple()[2] else 7
        for part in np.array_split(range(row.registers), math.ceil(row.registers / most)):
            with cgutils.for_range(builder, args[3], start=args[2]) as loop:
                add_term(loop.index, part)
        return cgutils.pack_array(builder, list(map(builder.load, sums)))

    return row(rows, terms, types.intp, types.intp), emit


@intrinsic
def total(_: Any, row: Any) -> Any:
    """Sum the lanes, in an order that the compiler may not change."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        registers = _registers(context, builder, args[0], row, row)
        chains = 1 + len(registers) // 5  # Several short chains of additions can run at once.
        parts = registers[:chains]
        for number, register in enumerate(registers[chains:]):
            parts[number % chains] = builder.fadd(
                parts[number % chains], register, flags=["contract"]
            )
        part = reduce(builder.fadd, parts)
        while (size := part.type.count) > 1:
            low, high = range(size // 2), range(size // 2, size)
            part = builder.fadd(_pick(builder, part, low), _pick(builder, part, high))
        return builder.extract_element(part, _INT32(0))

    return types.float32(row), emit


@intrinsic
def sqrt(_: Any, row: Any) -> Any:
    """Take the square root of each lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(_REGISTER, [_REGISTER])
        root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{LANES}f32")
        registers = _registers(context, builder, args[0], row, row)
        return cgutils.pack_array(
            builder, [builder.call(root, [register]) for register in registers]
        )

    return row(row), emit


@overload(math.sqrt)
def _sqrt_of(x: Any) -> Any:
    def call(x: Any) -> Any:
        return sqrt(x)

    return call if isinstance(x, Row) else None


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Make a Python operator work lane by lane, between two rows or a row and a number."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        row = left if isinstance(left, Row) else right

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lefts = _registers(context, builder, args[0], left, row)
            rights = _registers(context, builder, args[1], right, row)
            # "contract" allows fused multiply-adds and, unlike fastmath, keeps NaN detectable.
            combine = partial(getattr(builder, instruction), flags=["contract"])
            return cgutils.pack_array(builder, list(map(combine, lefts, rights)))

        return row(left, right), emit

    def call(left: Any, right: Any) -> Any:
        return apply(left, right)

    @overload(operation)
    def choose(left: Any, right: Any) -> Any:
        return call if isinstance(left, Row) or isinstance(right, Row) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
