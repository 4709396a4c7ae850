"""The matrices and solvers that differentiable calls keep.

A backward pass finds its forward pass's here, and so does the next step of a training loop.
"""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import numpy as np

from . import _core
from ._arrays import Array, DType, copy_on_host, library_of
from ._config import text_of
from ._device import Device
from ._errors import ConvergenceError
from ._linear import copies
from ._matrix import Matrix, plain_matrix
from ._operator import Operator
from ._plain import Pass
from ._report import Report
from ._solver import Solver, require_solved, solve_or_raise
from ._sparse import sparse_parts

_KEPT = 4


def fixed(options: Mapping[str, Any]) -> dict[str, Any]:
    """A solver's options, with copies of those that decide x and could be changed in place."""
    inputs = dict(options.get("inputs") or {})
    own = {**options, "inputs": inputs}
    if own.get("config") is not None:
        own["config"] = text_of(own["config"])
    for place in (own, inputs):
        if (given := place.get("null_space")) is not None:
            place["null_space"] = copy_on_host(given)
    return own


class _Snapshot:
    """Frameworks reuse memory, and change it in place, so only its contents tell."""

    def __init__(self, array: Array, device: Device) -> None:
        self._device = device
        self._core = _core.snapshot(device._core, self._exported(array))

    def _exported(self, array: Array) -> Any:
        library = library_of(array)
        return library.export(library.contiguous(library.take(array)), self._device)

    def equals(self, array: Array) -> bool:
        return self._core.equals(self._exported(array))


def _is_same(first: Any, second: Any) -> bool:
    """Texts, numbers and a null space count by their value, and anything else by its identity."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(
            (np.array_equal if key == "null_space" else _is_same)(first[key], second[key])
            for key in first
        )
    return first is second or (
        isinstance(first, str | int | float)
        and isinstance(second, str | int | float)
        and first == second
    )


class SetUp:
    """An operator with its solver, which is made when it is first needed."""

    def __init__(self, A: Operator, options: Mapping[str, Any]) -> None:
        self.A = A
        self.options = options
        self._solver: Solver | None = None

    def solve(self, b: Array, x0: Array, turn: Pass, out: Array) -> Report:
        if self._solver is None:
            self._solver = Solver(self.A, **self.options)
        if not turn.is_derivative:
            return solve_or_raise(self._solver, b, x0, out)[1]
        report, outcome = Report._from_core(*self._solver._multiply(b, turn, out)[-1][0])
        try:
            require_solved(self._solver, out, report, outcome)
        except ConvergenceError as error:
            error.args = (f"in the {'backward pass' if turn.adjoint else 'tangent'}, {error}",)
            raise
        return report


class _OfMatrix(SetUp):
    """On the caller's `Matrix` itself, or on a twin that takes its earlier values."""

    A: Matrix

    def __init__(self, owner: Matrix, values: Matrix, options: Mapping[str, Any]) -> None:
        super().__init__(owner if values is owner else plain_matrix(values), options)
        self._owner, self._values, self._changes = owner, weakref.ref(values), values._changes

    def serves(self, owner: Matrix, values: Matrix, options: Mapping[str, Any]) -> bool:
        return (
            owner is self._owner
            and (values is owner) == (self.A is owner)
            and _is_same(self.options, options)
        )

    def take_values(self, values: Matrix) -> None:
        if values is self._values() and values._changes == self._changes:
            return
        if values is not self.A:
            self.A.set_values(values)
        self._values, self._changes = weakref.ref(values), values._changes


class _OfArrays(SetUp):
    A: Matrix

    def __init__(
        self, source: Any, dtype: DType, device: Device, options: Mapping[str, Any]
    ) -> None:
        super().__init__(plain_matrix(source, device=device, dtype=dtype), options)
        self._form, indices, values = _parts_of(source)
        self._indices = [_Snapshot(array, device) for array in indices]
        self._values: _Snapshot | None = _Snapshot(values, device)

    def serves(self, source: Any, dtype: DType, device: Device, options: Mapping[str, Any]) -> bool:
        form, indices, _ = _parts_of(source)
        return (
            (self._form, self.A.dtype, self.A.device) == (form, dtype, device)
            and _is_same(self.options, options)
            and all(map(_Snapshot.equals, self._indices, indices))
        )

    def take_values(self, source: Any) -> None:
        values = _parts_of(source)[2]
        if self._values is not None and self._values.equals(values):
            return
        self._values = None
        self.A.set_values(
            library_of(values).readable(values, self.A.dtype, "values", may_narrow=True)
        )
        self._values = _Snapshot(values, self.A.device)


def _parts_of(source: Any) -> tuple[object, tuple[Array, ...], Array]:
    """What decides the pattern, its index arrays, and the values."""
    parts = sparse_parts(source)
    if parts is None:
        return tuple(source.shape), (), source
    return (parts.form, parts.block_size, parts.shape), (parts.first, parts.second), parts.values


_kept: list[SetUp] = []
_lock = threading.Lock()
# The child of a fork lacks the thread that would release it.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)
_Kind = TypeVar("_Kind", _OfArrays, _OfMatrix)


@contextmanager
def _borrowed(kind: type[_Kind], values: Any, *key: Any) -> Iterator[SetUp]:
    """No other thread gets it meanwhile."""
    with _lock:
        found = next((own for own in _kept if isinstance(own, kind) and own.serves(*key)), None)
        if found is not None:
            _kept.remove(found)
    if found is None:
        found = kind(*key)
    else:
        found.take_values(values)
    try:
        yield found
    finally:
        with _lock:
            _kept.insert(0, found)
            del _kept[_KEPT:]


def set_up_for_arrays(
    source: Any, dtype: DType, device: Device, options: Mapping[str, Any]
) -> AbstractContextManager[SetUp]:
    return _borrowed(_OfArrays, source, source, dtype, device, options)


def set_up_for_matrix(
    owner: Matrix, values: Matrix, options: Mapping[str, Any]
) -> AbstractContextManager[SetUp]:
    return _borrowed(_OfMatrix, values, owner, values, options)


def forget_setups() -> None:
    """Frees the matrices and solvers that the last few differentiable calls have kept."""
    with _lock:
        _kept.clear()
        copies.clear()
