"""Short vectors for numba: eight numbers that one operator works on at once.

numba vectorises long loops only, and most triangles span a few samples. These are plain LLVM
vectors, so they compile for any CPU and give the same bits on each. Python can't call them.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model

from vnn_core.kernels import define, inlined, intrinsic

LANES = 8
Vector = Any  # Lanes of float32, int32 or bool. A scalar operand is copied to every lane.


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, LANES))


FLOATS, INTS, MASK = Lanes(types.float32), Lanes(types.int32), Lanes(types.boolean)


def _lower(result: Any, given: tuple, wanted: tuple, emit: Callable) -> tuple:
    """An intrinsic's signature and code: `emit(builder, *arguments)`, with scalars spread out."""

    def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: tuple) -> ir.Value:
        def convert(value: ir.Value, source: types.Type, target: types.Type) -> ir.Value:
            if isinstance(source, types.Array):
                return context.make_array(source)(context, builder, value).data
            if isinstance(source, Lanes) or not isinstance(target, Lanes):
                return value
            blank = context.get_value_type(target)(ir.Undefined)
            scalar = context.cast(builder, value, source, target.dtype)
            first = builder.insert_element(blank, scalar, cgutils.int32_t(0))
            return builder.shuffle_vector(first, blank, context.get_value_type(INTS)(None))

        return emit(builder, *map(convert, arguments, given, wanted))

    return result(*given), generate


def _lanes_among(*operands: types.Type) -> Lanes | None:
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


def _define(function: Callable, on_floats: str | None, on_others: str | None) -> None:
    """Give a Python operator to lanes, as the named instructions or comparisons."""

    def apply(a: types.Type, b: types.Type) -> tuple:
        lanes = _lanes_among(a, b)
        name = str(on_floats if lanes == FLOATS else on_others)
        if name.rstrip("_").isalpha():
            return _lower(lanes, (a, b), (lanes, lanes), lambda on, x, y: getattr(on, name)(x, y))
        compare = ir.IRBuilder.fcmp_ordered if lanes == FLOATS else ir.IRBuilder.icmp_signed
        return _lower(MASK, (a, b), (lanes, lanes), lambda on, x, y: compare(on, name, x, y))

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: tuple) -> ir.Value:
        return apply(*signature.args)[1](context, builder, signature, arguments)

    define(function, lambda *given: apply(*given)[0].return_type if _lanes_among(*given) else None)
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(function, *operands)(generate)


_define(operator.add, "fadd", "add")
_define(operator.sub, "fsub", "sub")
_define(operator.mul, "fmul", "mul")
_define(operator.truediv, "fdiv", None)
_define(operator.and_, None, "and_")
_define(operator.or_, None, "or_")
_define(operator.lshift, None, "shl")
_define(operator.rshift, None, "lshr")  # Zeros come in, whatever the sign.
_define(operator.lt, "<", "<")
_define(operator.gt, ">", ">")
_define(operator.eq, "==", "==")


def _address(builder: ir.IRBuilder, data: ir.Value, at: ir.Value) -> ir.Value:
    vector = ir.VectorType(data.type.pointee, LANES)
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> tuple:
    """Eight elements of a contiguous array, from a flat index that is not checked."""

    def emit(builder: ir.IRBuilder, data: ir.Value, index: ir.Value) -> ir.Value:
        return builder.load(_address(builder, data, index), align=4)

    return _lower(Lanes(array.dtype), (array, at), (array, at), emit)


@intrinsic
def store(_: Any, array: Any, at: Any, vectors: Any, stride: Any) -> tuple:
    """Write a tuple of vectors from a flat index, each `stride` elements after the last."""

    def emit(builder: ir.IRBuilder, data: ir.Value, *arguments: ir.Value) -> None:
        index, values, step = arguments
        for vector in cgutils.unpack_tuple(builder, values):
            builder.store(vector, _address(builder, data, index), align=4)
            data = builder.gep(data, [step])

    given = (array, at, vectors, stride)
    return _lower(types.void, given, given, emit)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> tuple:
    lanes = _lanes_among(a, b) or FLOATS
    return _lower(lanes, (mask, a, b), (MASK, lanes, lanes), ir.IRBuilder.select)


@intrinsic
def lane_numbers(_: Any) -> tuple:
    """0.0, 1.0, ..., 7.0."""
    numbers = ir.VectorType(ir.FloatType(), LANES)([float(lane) for lane in range(LANES)])
    return _lower(FLOATS, (), (), lambda builder: numbers)


@intrinsic
def to_int(_: Any, values: Any) -> tuple:
    """Round towards zero."""
    integers = ir.VectorType(cgutils.int32_t, LANES)
    return _lower(INTS, (values,), (FLOATS,), lambda builder, x: builder.fptosi(x, integers))


@intrinsic
def to_float(_: Any, values: Any) -> tuple:
    floats = ir.VectorType(ir.FloatType(), LANES)
    return _lower(FLOATS, (values,), (INTS,), lambda builder, x: builder.sitofp(x, floats))


@intrinsic
def spread(_: Any, value: Any) -> tuple:
    """An integer in every lane."""
    return _lower(INTS, (value,), (INTS,), lambda builder, x: x)


@intrinsic
def gather_pairs(_: Any, array: Any, start: Any, indices: Any) -> tuple:
    """The elements of an int32 array at `start + indices`, unchecked, and the ones after them."""

    def emit(builder: ir.IRBuilder, data: ir.Value, offset: ir.Value, lanes: ir.Value) -> ir.Value:
        data, pair = builder.gep(data, [offset]), ir.IntType(64)
        pairs = ir.VectorType(pair, LANES)(ir.Undefined)
        for lane in map(cgutils.int32_t, range(LANES)):
            at = builder.gep(data, [builder.extract_element(lanes, lane)])
            value = builder.load(builder.bitcast(at, pair.as_pointer()), align=4)
            pairs = builder.insert_element(pairs, value, lane)
        halves = pairs, builder.lshr(pairs, pairs.type([32] * LANES))
        return cgutils.pack_array(builder, [builder.trunc(half, lanes.type) for half in halves])

    return _lower(types.UniTuple(INTS, 2), (array, start, indices), (array, start, INTS), emit)


def _every_second(first: int) -> Any:
    """Every second lane of two vectors, laid end to end."""
    picks = ir.VectorType(cgutils.int32_t, LANES)(list(range(first, 2 * LANES, 2)))

    @intrinsic
    def pick(_: Any, a: Any, b: Any) -> tuple:
        return _lower(a, (a, b), (a, a), lambda builder, x, y: builder.shuffle_vector(x, y, picks))

    return pick


evens, odds = _every_second(0), _every_second(1)


@intrinsic
def smallest(_: Any, values: Any) -> tuple:
    """The least of eight integers."""

    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        signature = ir.FunctionType(cgutils.int32_t, [x.type])
        name = f"llvm.vector.reduce.smin.v{LANES}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [x])

    return _lower(types.int32, (values,), (INTS,), emit)


@intrinsic
def floor(_: Any, values: Any) -> tuple:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        signature, name = ir.FunctionType(x.type, [x.type]), f"llvm.floor.v{LANES}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [x])

    return _lower(FLOATS, (values,), (FLOATS,), emit)


@inlined
def ceil(values: Vector) -> Vector:
    return 0 - floor(0 - values)


@inlined
def least(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


@inlined
def most(a: Vector, b: Vector) -> Vector:
    return where(a > b, a, b)


@inlined
def magnitude(values: Vector) -> Vector:
    return most(values, 0 - values)


@inlined
def within(values: Vector, low: float, high: float) -> Vector:
    """NaN becomes `low`."""
    return least(most(values, low), high)
