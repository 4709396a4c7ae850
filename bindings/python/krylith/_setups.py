"""The matrices and solvers that differentiable calls keep.

A backward pass finds its forward pass's here, and so does the next step of a training loop.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from . import _core
from ._arrays import Array, DType, library_of
from ._device import Device
from ._errors import ConvergenceError, check_products
from ._matrix import Matrix, matrix, sparse_parts
from ._operator import Operator
from ._report import Report
from ._solver import Solver, solve_or_raise

_KEPT = 4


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
    """Texts and numbers count by their value, and anything else by its identity."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_is_same(first[k], second[k]) for k in first)
    return first is second or (
        isinstance(first, str | int | float)
        and isinstance(second, str | int | float)
        and first == second
    )


class SetUp:
    """An operator with its solvers, which are made when they are first needed."""

    def __init__(self, A: Operator, options: Mapping[str, Any]) -> None:
        self.A = A
        self.options = options
        self._solver: Solver | None = None
        self._adjoint: Solver | None = None

    def outdate(self) -> None:
        """After A got new values."""
        solver, self._solver, self._adjoint = self._solver, None, None
        # A refusal comes again from the new set-up, unless that can take these values.
        with suppress(ValueError):
            if solver is not None:
                solver.refresh()
                self._solver = solver

    def multiply(self, x: Array, adjoint: bool, out: Array) -> None:
        library, device = library_of(x), self.A.device
        x = library.readable(x, self.A.dtype, "x")
        solves = self.A._core.multiply(
            library.export(x, device),
            library.export(library.take(out), device),
            "C" if adjoint else "N",
        )
        library.release(device)
        check_products(solves, out)

    def solve(self, b: Array, x0: Array, adjoint: bool, out: Array) -> Report:
        if self._solver is None:
            self._solver = Solver(self.A, **self.options)
        if not adjoint:
            return solve_or_raise(self._solver, b, x0, out)[1]
        if self._adjoint is None:
            self._adjoint = self._adjoint_of(self._solver)
        try:
            return solve_or_raise(self._adjoint, b, None, out)[1]
        except ConvergenceError as error:
            error.args = (f"in the backward pass, {error}",)
            raise

    def _adjoint_of(self, forward: Solver) -> Solver:
        # An absolute tolerance says nothing about a gradient's size.
        if not forward.atol and _core.is_hermitian(self.A._core):
            return forward
        if forward.method == "augmented-lu":
            # It needs entries, which the adjoint lacks, but its own factors solve that too.
            return Solver(self.A.H, "fgmres", forward.H, rtol=forward.rtol or None)
        M = forward.preconditioner
        keys = {
            key: _core.key_of_config(forward.config, key)
            for key in ("etol", "max_iterations", "restart", "shadow_vectors")
        }
        return Solver(
            self.A.H,
            forward.method,
            "none" if M is None else M.H,
            rtol=forward.rtol or None,
            **keys,
        )


class _Kept(SetUp):
    A: Matrix

    def __init__(
        self, source: Any, dtype: DType, device: Device, options: Mapping[str, Any]
    ) -> None:
        super().__init__(matrix(source, device=device, dtype=dtype), options)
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
        self.A.set_values(values)
        self.outdate()
        self._values = _Snapshot(values, self.A.device)


def _parts_of(source: Any) -> tuple[object, tuple[Array, ...], Array]:
    """What decides the pattern, its index arrays, and the values."""
    parts = sparse_parts(source)
    if parts is None:
        return tuple(source.shape), (), source
    return (parts.form, parts.block_size, parts.shape), (parts.first, parts.second), parts.values


_kept: list[_Kept] = []
_lock = threading.Lock()


@contextmanager
def set_up_for(
    source: Any, dtype: DType, device: Device, options: Mapping[str, Any]
) -> Iterator[SetUp]:
    """With the values of `source`. No other thread gets it meanwhile."""
    with _lock:
        found = next((own for own in _kept if own.serves(source, dtype, device, options)), None)
        if found is not None:
            _kept.remove(found)
    if found is None:
        found = _Kept(source, dtype, device, options)
    else:
        found.take_values(source)
    try:
        yield found
    finally:
        with _lock:
            _kept.insert(0, found)
            del _kept[_KEPT:]


def forget_setups() -> None:
    """Frees the matrices and solvers that the last few differentiable calls have kept."""
    with _lock:
        _kept.clear()
