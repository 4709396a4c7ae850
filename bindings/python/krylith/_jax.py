"""Our calls as one primitive of JAX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ._arrays import Array, OnGpu, library_of, register, require_held_by_jax
from ._batch import PlainSolver, Reports
from ._device import Device, numbered, on_stream, resolve
from ._linear import BatchCall, LinearCall, MatrixCall
from ._matrix import jax_triplets


class _GpuBuffer:
    """An array inside a running computation. Our work goes on that one's stream."""

    def __init__(self, buffer: Any) -> None:
        self.buffer, self.dtype = buffer, buffer.dtype
        self.shape, self.ndim = tuple(buffer.shape), len(buffer.shape)


class _GpuBuffers(OnGpu):
    def ordinal(self, x: Array) -> int:
        return int(x.buffer.__dlpack_device__()[1])

    def in_place(self, x: Array) -> bool:
        return True

    def contiguous(self, x: Array) -> Array:
        return x

    def export(self, x: Array, device: Device) -> Any:
        return x.buffer.__dlpack__()

    def release(self, device: Device) -> None:
        pass


register(_GpuBuffer, _GpuBuffers())


def _on_buffers(call: LinearCall, adjoint: bool, context: Any, out: Any, *buffers: Any) -> None:
    cpu, (kind, ordinal) = 1, out.__dlpack_device__()
    if kind == cpu:
        result, given, *parts = (np.asarray(buffer) for buffer in (out, *buffers))
        return call.run(resolve("auto"), parts, given, adjoint, result)
    y, x, *arrays = (_GpuBuffer(buffer) for buffer in (out, *buffers))
    device = on_stream(ordinal, context.stream)
    if call.own_device is None:
        return call.run(device, arrays, x, adjoint, y)
    # The caller's operator works on a stream of its own.
    device.synchronize()
    call.run(device, arrays, x, adjoint, y)
    call.own_device.synchronize()


def _result_like(x: Any, *arrays: Any, call: LinearCall, adjoint: bool) -> Any:
    return jax.core.ShapedArray(call.result_shape(x.shape, adjoint), x.dtype)


def _staged(x: Any, *arrays: Any, call: LinearCall, adjoint: bool) -> Any:
    result = jax.ShapeDtypeStruct(call.result_shape(x.shape, adjoint), x.dtype)
    return buffer_callback(partial(_on_buffers, call, adjoint), result)(x, *arrays)


def _at_once(x: Any, *arrays: Any, call: LinearCall, adjoint: bool) -> Any:
    """Outside `jit`, where a failure can raise its own exception."""
    x, *own = (jnp.asarray(array) for array in (x, *arrays))
    library = library_of(x)
    shape = call.result_shape(x.shape, adjoint)
    if not library.on_gpu:
        y = np.empty(shape, x.dtype)
        call.run(resolve("auto"), [np.asarray(array) for array in own], np.asarray(x), adjoint, y)
        return library.wrap(y)
    # A new array that nothing else has seen may still be written.
    result, *operands = jax.block_until_ready((jnp.empty_like(x, shape=shape), x, *own))
    out, vector, *buffers = (_GpuBuffer(array) for array in (result, *operands))
    device = call.own_device or numbered(library.ordinal(x))
    call.run(device, buffers, vector, adjoint, out)
    device.synchronize()
    return result


_linear = Primitive("krylith")


def _tangent_product(
    call: LinearCall, values: Any, indices: Sequence[Any], x: Any, adjoint: bool
) -> Any:
    """With the values' tangent. JAX transposes this itself, into a gradient on A's pattern."""
    values = values.conj() if adjoint else values
    if call.form == "dense":
        return (values.T if adjoint else values) @ x
    if isinstance(call, BatchCall):
        indices = call.solver.pattern.rows, call.solver.pattern.columns
    rows, columns = indices[::-1] if adjoint else indices
    zeros = jnp.zeros(call.result_shape(x.shape, adjoint), x.dtype)
    if isinstance(call, BatchCall):
        return zeros.at[:, rows].add(values * x[:, columns])
    return zeros.at[rows].add((values if x.ndim == 1 else values[:, None]) * x[columns])


def _derivative(
    primals: Sequence[Any], tangents: Sequence[Any], *, call: LinearCall, adjoint: bool
) -> tuple[Any, Any]:
    x, *arrays = primals
    apply = partial(_linear.bind, call=call, adjoint=adjoint)
    y = apply(x, *arrays)
    of_x = [] if isinstance(tangents[0], ad.Zero) else [tangents[0]]
    of_values = []
    if arrays and not isinstance(tangents[1], ad.Zero):
        of_values = [
            _tangent_product(call, tangents[1], arrays[1:], -y if call.inverts else x, adjoint)
        ]
    if call.inverts:
        terms = [apply(reduce(add, of_x + of_values), *arrays)]
    else:
        terms = [apply(own, *arrays) for own in of_x] + of_values
    return y, reduce(add, terms)


def _transpose(of_y: Any, x: Any, *arrays: Any, call: LinearCall, adjoint: bool) -> tuple[Any, ...]:
    of_x = _linear.bind(ad.instantiate_zeros(of_y).conj(), *arrays, call=call, adjoint=not adjoint)
    return of_x.conj(), *[None] * len(arrays)


def _mapped(
    operands: Sequence[Any], axes: Sequence[int | None], *, call: LinearCall, adjoint: bool
) -> tuple[Any, int]:
    apply = partial(_linear.bind, call=call, adjoint=adjoint)
    moved = {
        k: jnp.moveaxis(operands[k], axis, 0) for k, axis in enumerate(axes) if axis is not None
    }
    if list(moved) == [0] and isinstance(call, MatrixCall):
        # One matrix takes all the vectors as columns.
        x = jnp.moveaxis(moved[0], 0, -1)
        y = apply(x.reshape(len(x), -1), *operands[1:])
        return y.reshape(len(y), *x.shape[1:]), x.ndim - 1
    return jax.lax.map(
        lambda own: apply(*(own.get(k, whole) for k, whole in enumerate(operands))), moved
    ), 0


_linear.def_impl(_at_once)
_linear.def_abstract_eval(_result_like)
mlir.register_lowering(_linear, mlir.lower_fun(_staged, multiple_results=False))
ad.primitive_jvps[_linear] = _derivative
ad.primitive_transposes[_linear] = _transpose
batching.primitive_batchers[_linear] = _mapped


def _apply(call: LinearCall, arrays: Sequence[Any], x: Any, x0: Any = None) -> Any:
    if x0 is not None:
        raise ValueError("x0 was given, but JAX is tracing the solve, which starts from zero")
    require_held_by_jax(call.dtype)
    floats = (jnp.asarray(own, call.dtype) for own in (x, *arrays[:1]))
    return _linear.bind(*floats, *arrays[1:], call=call, adjoint=False)


def _matrix_call(A: Any, x: Any, x0: Any, options: Mapping[str, Any] | None) -> Any:
    form, arrays = ("dense", [A]) if isinstance(A, jax.Array) else ("constant", [])
    if hasattr(A, "nse"):
        rows, columns, values = jax_triplets(A)
        form, arrays = "coo", [values, rows, columns]
    x = jnp.asarray(x)
    return _apply(MatrixCall(A, form, x, options), arrays, x, x0)


def multiply(A: Any, x: Any) -> Any:
    return _matrix_call(A, x, None, None)


def solve(A: Any, b: Any, x0: Any, options: Mapping[str, Any], return_report: bool) -> Any:
    if return_report:
        raise ValueError(
            "return_report is set, but JAX is tracing the solve, which has no report yet"
        )
    return _matrix_call(A, b, x0, options)


def solve_batch(
    solver: PlainSolver, device: Device | None, values: Any, b: Any, x0: Any
) -> tuple[Any, Reports]:
    call = BatchCall(solver, device, values, b)
    return _apply(call, [values], b, x0), call.report
