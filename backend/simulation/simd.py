"""A Numba type of four float32 lanes in one SIMD register, for 3D vectors whose fourth lane is 0.

LLVM does not vectorize loops that index vertices indirectly, so the solver's kernels use this type instead.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.extending import models, overload, register_model

# Numba's annotation keeps the typing context as a parameter, which callers do not pass.
intrinsic: Callable[[Any], Any] = extending.intrinsic

_LANES = ir.VectorType(ir.FloatType(), 4)
_INDEX = ir.IntType(32)
_FLAGS = ("fast",)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("float32x4")


_VECTOR = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, _LANES)


def _is_vector_array(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _get_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.uintp)
    return builder.gep(builder.bitcast(data, _LANES.as_pointer()), [index])


@intrinsic
def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
    """Return row `index` of a contiguous float32 `array` (n, 4)."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, signature, arguments), align=4)

    return (_VECTOR(array, index), generate_code) if _is_vector_array(array) else None


@intrinsic
def store_vector(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _get_pointer(context, builder, signature, arguments), align=4)

    return (types.none(array, index, vector), generate_code) if _is_vector_array(array) else None


@intrinsic
def create_vector(typing_context: Any, x: Any, y: Any, z: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.Constant(_LANES, [0.0] * 4)
        for lane, value in enumerate(arguments):
            vector = builder.insert_element(vector, value, _INDEX(lane))
        return vector

    return _VECTOR(types.float32, types.float32, types.float32), generate_code


@intrinsic
def compute_dot(typing_context: Any, first: Any, second: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments, flags=_FLAGS)
        x, y, z = (builder.extract_element(products, _INDEX(lane)) for lane in range(3))
        return builder.fadd(builder.fadd(x, y), z)

    return types.float32(_VECTOR, _VECTOR), generate_code


@intrinsic
def compute_maximum(typing_context: Any, vector: Any, scalar: Any) -> Any:
    """Return the larger of `scalar` and each lane of `vector`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = arguments[0], _broadcast_scalar(builder, arguments[1])
        return builder.select(builder.fcmp_ordered(">", first, second), first, second)

    return _VECTOR(_VECTOR, types.float32), generate_code


def _broadcast_scalar(builder: Any, value: Any) -> Any:
    if value.type == _LANES:
        return value
    vector = builder.insert_element(ir.Constant(_LANES, ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, 4), [0] * 4))


def _overload_operator(function: Callable[..., Any], instruction: str) -> None:
    """Define `function` for two vectors, and for a scalar and a vector, as the LLVM `instruction`."""

    @intrinsic
    def apply_instruction(typing_context: Any, first: Any, second: Any) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operands = (_broadcast_scalar(builder, argument) for argument in arguments)
            return getattr(builder, instruction)(*operands, flags=_FLAGS)

        return _VECTOR(_VECTOR if first == _VECTOR else types.float32, _VECTOR), generate_code

    @overload(function)
    def select_implementation(first: Any, second: Any) -> Any:
        def implementation(first: Any, second: Any) -> Any:
            return apply_instruction(first, second)

        return implementation if second == _VECTOR else None


for _function, _instruction in ((operator.add, "fadd"), (operator.sub, "fsub"), (operator.mul, "fmul")):
    _overload_operator(_function, _instruction)


@njit(cache=True)
def pad_rows(rows: np.ndarray) -> np.ndarray:
    """Return `rows` (n, 3) as an (n, 4) array for `load_vector`."""
    padded = np.empty((len(rows), 4), np.float32)
    for i in range(len(rows)):
        store_vector(padded, i, create_vector(rows[i, 0], rows[i, 1], rows[i, 2]))
    return padded


@njit(cache=True)
def unpad_rows(padded: np.ndarray, rows: np.ndarray) -> None:
    """Copy the first three columns of `padded` (n, 4) to `rows` (n, 3)."""
    for i in range(len(rows)):
        rows[i, 0], rows[i, 1], rows[i, 2] = padded[i, 0], padded[i, 1], padded[i, 2]
