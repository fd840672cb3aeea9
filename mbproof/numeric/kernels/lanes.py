"""Four floats at a time, for the kernels' inner loops.

The compiler's own vectorised loops take longer to enter than a row of ten states takes to add: with
plain loops, a member of ten states takes twice as long.

Rows are padded with zeros to a multiple of LANES, so these loops need no remainder. LLVM maps the
vectors to whatever the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_Build = Callable[..., Any]


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _instruction(result: Any, build: _Build, *arguments: Any) -> tuple[Any, _Build]:
    """A signature and its code. `build` gets an array as the address of its data."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(
            builder,
            *(
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ),
        )

    return result(*arguments), generate


def _address(builder: Any, data: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), _VECTOR.as_pointer())


def _load(_: Any, row: Any, index: Any) -> Any:
    """`row[index : index + LANES]` of a contiguous row."""

    def build(builder: Any, data: Any, index: Any) -> Any:
        return builder.load(_address(builder, data, index), align=8)

    return _instruction(_LANES, build, row, types.intp)


def _store(_: Any, row: Any, index: Any, lanes: Any) -> Any:
    def build(builder: Any, data: Any, index: Any, lanes: Any) -> Any:
        builder.store(lanes, _address(builder, data, index), align=8)
        return lanes

    return _instruction(_LANES, build, row, types.intp, _LANES)


def _repeat(_: Any, value: Any) -> Any:
    def build(builder: Any, value: Any) -> Any:
        lanes = ir.Constant(_VECTOR, None)
        for lane in range(LANES):
            lanes = builder.insert_element(lanes, value, cgutils.int32_t(lane))
        return lanes

    return _instruction(_LANES, build, types.float64)


def _add_up(_: Any, lanes: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        a, b, c, d = (builder.extract_element(lanes, cgutils.int32_t(i)) for i in range(LANES))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return _instruction(types.float64, build, _LANES)


def _absolute(_: Any, lanes: Any) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fabs.v{LANES}f64")
        return builder.call(function, [lanes])

    return _instruction(_LANES, build, _LANES)


load, store, repeat, add_up, absolute = map(intrinsic, (_load, _store, _repeat, _add_up, _absolute))


def _define(operation: Callable[[Any, Any], Any], name: str) -> None:
    def build(builder: Any, first: Any, second: Any) -> Any:
        return getattr(builder, name)(first, second, flags=("contract",))

    apply = intrinsic(lambda _, first, second: _instruction(_LANES, build, _LANES, _LANES))
    overload(operation)(
        lambda first, second: (
            (lambda first, second: apply(first, second)) if first == second == _LANES else None
        )
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
