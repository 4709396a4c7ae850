"""Which values of a constant A a call means, when JAX traces it once and runs it many times."""

from __future__ import annotations

import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive, find_top_trace, get_opaque_trace_state
from jax.extend.source_info_util import current_name_stack
from jax.interpreters import mlir

from ._linear import LinearCall
from ._originals import Original
from ._plain import Edition

_AS_TRACED = -1
_STAMP_TYPE = jax.ShapeDtypeStruct((1,), np.float32)
_REMEDY = "pass A to that function as a JAX array, or change it only outside any gradient or trace"


@dataclass
class _State:
    is_staged: bool
    has_run: bool = False
    first_stamp: int | None = None
    """That of A when JAX compiled the call."""


_states: weakref.WeakKeyDictionary[LinearCall, _State] = weakref.WeakKeyDictionary()
_programs: weakref.WeakKeyDictionary[Edition, weakref.ref[Any]] = weakref.WeakKeyDictionary()
"""The outermost trace that last used these values."""
_baked: weakref.WeakSet[LinearCall | Edition] = weakref.WeakSet()
"""Their A changes within the traced function, so each call in it keeps the values that it saw."""


def _outermost_staging() -> Any:
    """The trace that records the whole function, as under `jit`; None if calls run at once."""
    found, trace = None, find_top_trace(())
    while trace is not None:
        found = trace if hasattr(trace, "frame") else found
        trace = getattr(trace, "parent_trace", None)
    return found


def _note_change(trace: object, edition: Edition) -> None:
    if get_opaque_trace_state() == trace:
        _baked.add(edition)


def note(call: LinearCall) -> None:
    """Records the trace in which the call is made."""
    program = _outermost_staging()
    _states[call] = _State(is_staged=program is not None)
    for edition in call.original.editions if call.original and program else ():
        edition.on_change = partial(_note_change, get_opaque_trace_state())
        _programs[edition] = weakref.ref(program)
        earlier = edition.earlier()
        if earlier and earlier in _programs and _programs[earlier]() is program:
            _baked.update((call, earlier))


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
    return any(own in _baked for own in (call, *original.editions))


def _reused_trace() -> ValueError:
    return ValueError(
        "A has got new values since JAX traced a function that uses it, and JAX reuses that "
        f"trace, so it is in doubt which values are meant; {_REMEDY}"
    )


def follows_changes(call: LinearCall) -> bool:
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


def is_run_anew(call: LinearCall) -> bool:
    """Outside `jit`: whether JAX runs an earlier trace forward again, and A has changed since.
    `checkpoint` does so for a step in a loop.
    """
    if call.original is None or "rematted_computation" in str(current_name_stack()):
        return False
    state = _states[call]
    if _is_baked(call, call.original) or not state.is_staged:
        return False
    is_changed = not call.original.is_current()
    has_run, state.has_run = state.has_run, True
    if is_changed and not has_run:
        _baked.add(call)
    return is_changed and has_run


def is_live(call: LinearCall, seen: float) -> bool:
    """Whether the forward pass with this stamp saw A as it is now, or else as it was traced."""
    if call.original is None or seen == _AS_TRACED:
        return False
    if seen == _stamp_of(call.original):
        return True
    if seen == _states[call].first_stamp:
        return False
    raise ValueError(
        "A has got new values between a compiled forward pass and its backward pass, and the "
        f"earlier ones are gone; {_REMEDY}"
    )


def _stamp_as_traced(*, call: LinearCall) -> Any:
    return jnp.full(1, _AS_TRACED, np.float32)


def _stamp_at_once(*, call: LinearCall) -> Any:
    if is_run_anew(call):
        raise _reused_trace()
    return _stamp_as_traced(call=call)


def _staged_stamp(*, call: LinearCall) -> Any:
    original = call.original
    if original is None or not follows_changes(call):
        return _stamp_as_traced(call=call)
    _states[call].first_stamp = _stamp_of(original)
    return jax.pure_callback(lambda: np.full(1, _stamp_of(original), np.float32), _STAMP_TYPE)


stamp = Primitive("krylith_stamp")
stamp.def_impl(_stamp_at_once)
stamp.def_abstract_eval(lambda *, call: jax.core.ShapedArray(_STAMP_TYPE.shape, _STAMP_TYPE.dtype))
mlir.register_lowering(stamp, mlir.lower_fun(_staged_stamp, multiple_results=False))
