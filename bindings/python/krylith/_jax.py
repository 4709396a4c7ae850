"""Our calls as one primitive of JAX."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial, reduce
from importlib import import_module
from operator import add, or_
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive, find_top_trace, get_opaque_trace_state
from jax.extend.source_info_util import current_name_stack
from jax.interpreters import ad, batching, mlir

from . import _core
from ._arrays import Array, OnGpu, library_of, register, require_held_by_jax
from ._batch import PlainSolver, Reports
from ._device import Device, numbered, on_stream, resolve
from ._linear import BatchCall, LinearCall, MatrixCall
from ._originals import Original
from ._setups import Pass
from ._sparse import jax_triplets

_AS_TRACED = -1
_STAMP_TYPE = jax.ShapeDtypeStruct((1,), np.float32)
_REMEDY = "pass A to that function as a JAX array, or change it only outside any gradient or trace"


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


def _stamp_of(original: Original) -> int:
    """As a float holds it."""
    return original.stamp() % 2**24


def _await_computations() -> None:
    """A callback inside one of them, which JAX runs on a thread of its own, would wait forever."""
    if not isinstance(threading.current_thread(), threading._DummyThread):
        arrays = jax.live_arrays()
        # Those are the default platform's alone, and the host's may be turned off.
        with suppress(RuntimeError):
            arrays += jax.live_arrays("cpu") if jax.default_backend() != "cpu" else []
        for array in arrays:
            # Its failure is for whoever reads it.
            with suppress(RuntimeError):
                array.block_until_ready()


def _is_baked(call: LinearCall, original: Original) -> bool:
    return call.is_baked or any(edition.is_baked for edition in original.editions)


def _reused_trace() -> ValueError:
    return ValueError(
        "A has got new values since JAX traced a function that uses it, and JAX reuses that "
        f"trace, so it is in doubt which values are meant; {_REMEDY}"
    )


def _follows_changes(call: LinearCall) -> bool:
    """For a computation that is being compiled: whether it takes a constant A as that is when it
    runs. If A changed while JAX traced the program, each call keeps the values that it saw.
    """
    if call.original is None:
        return False
    for own in call.original.matrices:
        own._await_users = _await_computations
    if _is_baked(call, call.original):
        return False
    with jax.ensure_compile_time_eval():
        if call.original.is_current():
            return True
    if not any(edition.is_succeeded for edition in call.original.editions):
        raise _reused_trace()
    return False


def _is_run_anew(call: LinearCall) -> bool:
    """Outside `jit`: whether JAX runs an earlier trace forward again, and A has changed since.
    `checkpoint` does so for a step in a loop.
    """
    if call.original is None or "rematted_computation" in str(current_name_stack()):
        return False
    if _is_baked(call, call.original) or not call.is_staged:
        return False
    is_changed = not call.original.is_current()
    call.is_baked = is_changed and not call.has_run
    call.has_run = True
    return is_changed and not call.is_baked


def _is_live(call: LinearCall, stamp: float) -> bool:
    """Whether the forward pass with this stamp saw A as it is now, or else as it was traced."""
    if call.original is None or stamp == _AS_TRACED:
        return False
    if stamp == _stamp_of(call.original):
        return True
    if stamp == call.first_stamp:
        return False
    raise ValueError(
        "A has got new values between a compiled forward pass and its backward pass, and the "
        f"earlier ones are gone; {_REMEDY}"
    )


def _run(
    call: LinearCall,
    turn: Pass,
    is_live: bool,
    device: Device,
    arrays: Sequence[Array],
    x: Array,
    y: Array,
) -> None:
    """Under a derivative, a constant A has one array: the stamp of its forward pass."""
    if call.original is not None and arrays:
        library = library_of(arrays[0])
        is_live = _is_live(
            call, _core.first_element(device._core, library.export(arrays[0], device))
        )
    call.run(device, arrays, x, turn, y, None, is_live)


def _on_buffers(
    call: LinearCall, turn: Pass, is_live: bool, context: Any, out: Any, *buffers: Any
) -> None:
    cpu, (kind, ordinal) = 1, out.__dlpack_device__()
    if kind == cpu:
        result, given, *parts = (np.asarray(buffer) for buffer in (out, *buffers))
        return _run(call, turn, is_live, resolve("auto"), parts, given, result)
    y, x, *arrays = (_GpuBuffer(buffer) for buffer in (out, *buffers))
    device = on_stream(ordinal, context.stream)
    if call.own_device is None:
        return _run(call, turn, is_live, device, arrays, x, y)
    # The caller's operator works on a stream of its own.
    device.synchronize()
    _run(call, turn, is_live, device, arrays, x, y)
    call.own_device.synchronize()


def _result_like(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    """It keeps the axes along which x varies under `shard_map`."""
    return x.update(shape=call.result_shape(x.shape, turn.adjoint), weak_type=False)


def _staged(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    result = jax.ShapeDtypeStruct(call.result_shape(x.shape, turn.adjoint), x.dtype)
    is_live = not arrays and _follows_changes(call)
    return buffer_callback(partial(_on_buffers, call, turn, is_live), result)(x, *arrays)


def _at_once(x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> Any:
    """Outside `jit`, where a failure can raise its own exception."""
    x, *own = (jnp.asarray(array) for array in (x, *arrays))
    library = library_of(x)
    is_live = not own and not turn.is_derivative and _is_run_anew(call)
    shape = call.result_shape(x.shape, turn.adjoint)
    if not library.on_gpu:
        y = np.empty(shape, x.dtype)
        _run(
            call,
            turn,
            is_live,
            resolve("auto"),
            [np.asarray(array) for array in own],
            np.asarray(x),
            y,
        )
        return library.wrap(y)
    # A new array that nothing else has seen may still be written.
    result, *operands = jax.block_until_ready((jnp.empty_like(x, shape=shape), x, *own))
    out, vector, *buffers = (_GpuBuffer(array) for array in (result, *operands))
    device = call.own_device or numbered(library.ordinal(x))
    _run(call, turn, is_live, device, buffers, vector, out)
    device.synchronize()
    return result


def _stamp_as_traced(*, call: LinearCall) -> Any:
    return jnp.full(1, _AS_TRACED, np.float32)


def _stamp_at_once(*, call: LinearCall) -> Any:
    if _is_run_anew(call):
        raise _reused_trace()
    return _stamp_as_traced(call=call)


def _staged_stamp(*, call: LinearCall) -> Any:
    original = call.original
    if original is None or not _follows_changes(call):
        return _stamp_as_traced(call=call)
    call.first_stamp = _stamp_of(original)
    return jax.pure_callback(lambda: np.full(1, _stamp_of(original), np.float32), _STAMP_TYPE)


_stamp = Primitive("krylith_stamp")
_stamp.def_impl(_stamp_at_once)
_stamp.def_abstract_eval(lambda *, call: jax.core.ShapedArray(_STAMP_TYPE.shape, _STAMP_TYPE.dtype))
mlir.register_lowering(_stamp, mlir.lower_fun(_staged_stamp, multiple_results=False))

_linear = Primitive("krylith")
# Or a cache of JAX's would keep thousands of calls alive, each with the values that it saw.
_held_weakly: set[type] = getattr(import_module("jax._src.util"), "weakref_cache_key_types", set())
_held_weakly.update((MatrixCall, BatchCall))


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
    primals: Sequence[Any], tangents: Sequence[Any], *, call: LinearCall, turn: Pass
) -> tuple[Any, Any]:
    x, *arrays = primals
    arrays = arrays or [_stamp.bind(call=call)]
    y = _linear.bind(x, *arrays, call=call, turn=turn)
    apply = partial(_linear.bind, call=call, turn=Pass(turn.adjoint, True))
    of_x = [] if isinstance(tangents[0], ad.Zero) else [tangents[0]]
    of_values = []
    if call.original is None and not isinstance(tangents[1], ad.Zero):
        of_values = [
            _tangent_product(call, tangents[1], arrays[1:], -y if call.inverts else x, turn.adjoint)
        ]
    if call.inverts:
        terms = [apply(reduce(add, of_x + of_values), *arrays)]
    else:
        terms = [apply(own, *arrays) for own in of_x] + of_values
    return y, reduce(add, terms)


def _transpose(of_y: Any, x: Any, *arrays: Any, call: LinearCall, turn: Pass) -> tuple[Any, ...]:
    flipped = Pass(not turn.adjoint, True)
    of_x = _linear.bind(ad.instantiate_zeros(of_y).conj(), *arrays, call=call, turn=flipped)
    return of_x.conj(), *[None] * len(arrays)


def _mapped(
    operands: Sequence[Any], axes: Sequence[int | None], *, call: LinearCall, turn: Pass
) -> tuple[Any, int]:
    apply = partial(_linear.bind, call=call, turn=turn)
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
    operands = [_fixed(own, call.dtype) for own in (x, *arrays[:1])] + [
        _fixed(own) for own in arrays[1:]
    ]
    if jax.sharding.get_abstract_mesh().manual_axes:
        # Under `shard_map` the result varies wherever an operand does, and so must all of them, for
        # a shared one's gradient to be summed over the devices.
        never = reduce(or_, (jnp.zeros_like(own, bool, ()) for own in operands))
        operands = [jnp.where(never, 0, own) for own in operands]
    return _linear.bind(*operands, call=call, turn=Pass())


def _fixed(array: Any, dtype: Any = None) -> Any:
    """JAX may share the memory of a NumPy array, which could change before the backward pass."""
    return jnp.asarray(array if isinstance(array, jax.Array) else np.array(array), dtype)


def _outermost_staging() -> Any:
    """The trace that records the whole function, as under `jit`; None if calls run at once."""
    found, trace = None, find_top_trace(())
    while trace is not None:
        found = trace if hasattr(trace, "frame") else found
        trace = getattr(trace, "parent_trace", None)
    return found


def _matrix_call(A: Any, x: Any, x0: Any, options: Mapping[str, Any] | None) -> Any:
    form, arrays = ("dense", [A]) if isinstance(A, jax.Array) else ("constant", [])
    if hasattr(A, "nse"):
        rows, columns, values = jax_triplets(A)
        form, arrays = "coo", [values, rows, columns]
    x = _fixed(x)
    with jax.ensure_compile_time_eval():
        call = MatrixCall(A, form, x, options)
    trace, program = get_opaque_trace_state(), _outermost_staging()
    call.is_staged = program is not None
    for edition in call.original.editions if call.original and program else ():
        edition.is_tracing = lambda: bool(get_opaque_trace_state() == trace)
        edition.program = weakref.ref(program)
        if (earlier := edition.earlier()) is not None and earlier.program() is program:
            call.is_baked = earlier.is_baked = True
    return _apply(call, arrays, x, x0)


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
