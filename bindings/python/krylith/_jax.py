"""Our calls as one primitive of JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from importlib import import_module
from operator import add, or_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from . import _core
from . import _jax_traces as traces
from ._arrays import Array, OnGpu, library_of, register, require_held_by_jax
from ._device import Device, numbered, on_stream, resolve
from ._linear import LinearCall
from ._plain import Pass
from ._sparse import jax_triplets


class _GpuBuffer:
    """An array inside a running computation. Our work goes on that one's stream."""

    def __init__(self, buffer: Any) -> None:
        self.buffer, self.dtype = buffer, buffer.dtype
        self.shape, self.ndim = tuple(buffer.shape), len(buffer.shape)


class _GpuBuffers(OnGpu):
    def ordinal(self, x: Array) -> int:
        return int(x.buffer.__dlpack_device__()[1])

    def export(self, x: Array, device: Device) -> Any:
        return x.buffer.__dlpack__()

    def release(self, device: Device) -> None:
        pass


register(_GpuBuffer, _GpuBuffers())


def _run(
    call: LinearCall, turn: Pass, device: Device, arrays: Sequence[Array], x: Array, y: Array
) -> None:
    """Under a derivative, a constant A has one array: the stamp of its forward pass."""
    if call.original is not None and arrays:
        stamp = _core.first_element(device._core, library_of(arrays[0]).export(arrays[0], device))
        turn = turn._replace(is_live=traces.is_live(call, stamp))
    call.run(device, arrays, x, turn, y, None)


def _on_buffers(call: LinearCall, turn: Pass, context: Any, out: Any, *buffers: Any) -> None:
    cpu, (kind, ordinal) = 1, out.__dlpack_device__()
    if kind == cpu:
        result, given, *parts = (np.asarray(buffer) for buffer in (out, *buffers))
        return _run(call, turn, resolve("auto"), parts, given, result)
    y, x, *arrays = (_GpuBuffer(buffer) for buffer in (out, *buffers))
    device = on_stream(ordinal, context.stream)
    if call.own_device is None:
        return _run(call, turn, device, arrays, x, y)
    # The caller's operator works on a stream of its own.
    device.synchronize()
    _run(call, turn, device, arrays, x, y)
    call.own_device.synchronize()


def _result_like(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    """It keeps the axes along which x varies under `shard_map`."""
    return x.update(shape=call.result_shape(x.shape, turn.adjoint), weak_type=False)


def _staged(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    result = jax.ShapeDtypeStruct(call.result_shape(x.shape, turn.adjoint), x.dtype)
    turn = turn._replace(is_live=not arrays and traces.follows_changes(call))
    return buffer_callback(partial(_on_buffers, call, turn), result)(x, *arrays)


def _at_once(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    """Outside `jit`, where a failure can raise its own exception."""
    x, *own = (jnp.asarray(array) for array in (x, *arrays))
    library = library_of(x)
    turn = turn._replace(is_live=not own and not turn.is_derivative and traces.is_run_anew(call))
    shape = call.result_shape(x.shape, turn.adjoint)
    if not library.on_gpu:
        y, parts = np.empty(shape, x.dtype), [np.asarray(array) for array in own]
        _run(call, turn, resolve("auto"), parts, np.asarray(x), y)
        return library.wrap(y)
    # A new array that nothing else has seen may still be written.
    result, *operands = jax.block_until_ready((jnp.empty_like(x, shape=shape), x, *own))
    out, vector, *buffers = (_GpuBuffer(array) for array in (result, *operands))
    device = call.own_device or numbered(library.ordinal(x))
    _run(call, turn, device, buffers, vector, out)
    device.synchronize()
    return result


_linear = Primitive("krylith")
# Or a cache of JAX's would keep thousands of calls alive, each with the values that it saw.
_held_weakly: set[type] = getattr(import_module("jax._src.util"), "weakref_cache_key_types", set())


def _tangent_product(
    call: LinearCall, values: Any, indices: Sequence[Any], x: Any, adjoint: bool
) -> Any:
    """With the values' tangent. JAX transposes this itself, into a gradient on A's pattern."""
    values = values.conj() if adjoint else values
    if call.form == "dense":
        return (values.T if adjoint else values) @ x
    if call.form == "batch":
        indices = call.pattern.rows, call.pattern.columns
    rows, columns = indices[::-1] if adjoint else indices
    zeros = jnp.zeros(call.result_shape(x.shape, adjoint), x.dtype)
    if call.form == "batch":
        return zeros.at[:, rows].add(values * x[:, columns])
    return zeros.at[rows].add((values if x.ndim == 1 else values[:, None]) * x[columns])


def _derivative(
    primals: Sequence[Any], tangents: Sequence[Any], *, call: LinearCall, turn: Pass
) -> tuple[Any, Any]:
    x, *arrays = primals
    arrays = arrays or [traces.stamp.bind(call=call)]
    y = _linear.bind(x, *arrays, call=call, turn=turn)
    bind = partial(_linear.bind, call=call, turn=Pass(turn.adjoint, True))
    of_x = [] if isinstance(tangents[0], ad.Zero) else [tangents[0]]
    of_values = []
    if call.original is None and not isinstance(tangents[1], ad.Zero):
        of_values = [
            _tangent_product(call, tangents[1], arrays[1:], -y if call.inverts else x, turn.adjoint)
        ]
    if call.inverts:
        terms = [bind(reduce(add, of_x + of_values), *arrays)]
    else:
        terms = [bind(own, *arrays) for own in of_x] + of_values
    return y, reduce(add, terms)


def _transpose(of_y: Any, x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> tuple[Any, ...]:
    flipped = Pass(not turn.adjoint, True)
    of_x = _linear.bind(ad.instantiate_zeros(of_y).conj(), *arrays, call=call, turn=flipped)
    return of_x.conj(), *[None] * len(arrays)


def _mapped(
    operands: Sequence[Any], axes: Sequence[int | None], *, call: LinearCall, turn: Pass
) -> tuple[Any, int]:
    bind = partial(_linear.bind, call=call, turn=turn)
    moved = {
        k: jnp.moveaxis(operands[k], axis, 0) for k, axis in enumerate(axes) if axis is not None
    }
    if list(moved) == [0] and call.form != "batch":
        # One matrix takes all the vectors as columns.
        x = jnp.moveaxis(moved[0], 0, -1)
        y = bind(x.reshape(len(x), -1), *operands[1:])
        return y.reshape(len(y), *x.shape[1:]), x.ndim - 1
    return jax.lax.map(
        lambda own: bind(*(own.get(k, whole) for k, whole in enumerate(operands))), moved
    ), 0


_linear.def_impl(_at_once)
_linear.def_abstract_eval(_result_like)
mlir.register_lowering(_linear, mlir.lower_fun(_staged, multiple_results=False))
ad.primitive_jvps[_linear] = _derivative
ad.primitive_transposes[_linear] = _transpose
batching.primitive_batchers[_linear] = _mapped


def apply(call: LinearCall, arrays: Sequence[Any], x: Any, x0: Any = None) -> Any:
    if x0 is not None:
        raise ValueError("x0 was given, but JAX is tracing the solve, which starts from zero")
    require_held_by_jax(call.dtype)
    operands = [_fixed(own, call.dtype) for own in (x, *arrays[:1])] + [
        _fixed(own) for own in arrays[1:]
    ]
    if jax.sharding.get_abstract_mesh().manual_axes:
        # Under `shard_map` the result varies wherever an operand does, and so must all of them, for
        # a shared one's gradient to be summed over the devices.
        never = reduce(or_, (jnp.zeros_like(own, bool, ()) for own in operands))
        operands = [jnp.where(never, 0, own) for own in operands]
    _held_weakly.add(type(call))
    return _linear.bind(*operands, call=call, turn=Pass())


def _fixed(array: Any, dtype: Any = None) -> Any:
    """JAX may share the memory of a NumPy array, which could change before the backward pass."""
    return jnp.asarray(array if isinstance(array, jax.Array) else np.array(array), dtype)


def apply_matrix(
    make: Callable[..., LinearCall], A: Any, x: Any, x0: Any = None, return_report: bool = False
) -> Any:
    """Applies the call that `make(A, form, x)` gives."""
    if return_report:
        raise ValueError(
            "return_report is set, but JAX is tracing the solve, which has no report yet"
        )
    form, arrays = ("dense", [A]) if isinstance(A, jax.Array) else ("constant", [])
    if hasattr(A, "nse"):
        rows, columns, values = jax_triplets(A)
        form, arrays = "coo", [values, rows, columns]
    x = _fixed(x)
    with jax.ensure_compile_time_eval():
        call = make(A, form, x)
    traces.note(call)
    return apply(call, arrays, x, x0)
