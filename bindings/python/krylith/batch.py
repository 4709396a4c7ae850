"""Many small systems with one pattern, solved in one launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, dtype_of, library_of, scalar_for
from ._batch import Pattern, PlainSolver, Reports
from ._config import Config
from ._device import Device, resolve
from ._errors import ConvergenceError
from ._frameworks import tracker_of
from ._linear import LinearCall
from ._plain import Pass
from ._sparse import ValueOrder, sparse_parts

__all__ = ["Reports", "Solver", "solve"]


def _as_array(x: Any) -> Array:
    return x if hasattr(x, "shape") else np.asarray(x)


class _BatchCall(LinearCall):
    form, inverts = "batch", True

    def __init__(self, solver: PlainSolver, device: Device | None, values: Array, b: Array) -> None:
        self.solver, self.pattern, self.own_device = solver, solver.pattern, device
        self.dtype = scalar_for(np.result_type(dtype_of(values), dtype_of(b)), "the batch")
        # Where a failure raises, any x that is returned has converged.
        count = len(b)
        self.report = Reports(
            np.zeros(count, np.uint8),
            np.full(count, -1, np.int32),
            np.full(count, np.nan),
            np.zeros(count, bool),
            np.full(count, np.inf),
        )

    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]:
        return tuple(x)

    def run(
        self, device: Device, arrays: Sequence[Array], x: Array, turn: Pass, out: Array, x0: Array
    ) -> None:
        solver = self.solver.relative() if turn.is_derivative else self.solver
        out, op = library_of(out).take(out), "C" if turn.adjoint else "N"
        _, reports = solver.solve(self.own_device or device, arrays[0], x, x0, out, op)
        if failed := np.flatnonzero(~reports.converged).tolist():
            raise ConvergenceError(
                f"{'in the backward pass, ' * turn.adjoint}"
                f"{len(failed)} of {len(reports.converged)} systems have not converged; "
                f"the first is system {failed[0]}, with {reports.status[failed[0]]}"
            )
        if not turn.is_derivative:
            self.report = reports


class Solver:
    """Keeps its work space from solve to solve.

    `pattern` is a square sparse matrix in the order of compressed rows, whose own values are
    ignored; or for dense systems their number of rows. `config` is "cg", "bicgstab" or "gmres" with
    a `pc` of "none", "jacobi" or "block-jacobi"; or "lu"; or "auto", which leaves to LU what an
    iteration does not solve.
    `device` is by default the arrays' GPU, else the first GPU, else the host.
    """

    def __init__(
        self,
        pattern: Any,
        config: Config = "auto",
        *,
        rtol: float | None = None,
        atol: float | None = None,
        etol: float | None = None,
        max_iterations: int | None = None,
        device: Device | str | None = None,
    ) -> None:
        tolerances = {"rtol": rtol, "atol": atol, "etol": etol, "max_iterations": max_iterations}
        self._plain = PlainSolver(Pattern.of(pattern), config, **tolerances)
        self._device = None if device is None else resolve(device)
        may_get_sorted = (
            getattr(pattern, "format", "") == "csr" and not self._plain.pattern.is_sorted
        )
        parts = sparse_parts(pattern) if may_get_sorted else None
        self._order = None if parts is None else ValueOrder(pattern, parts)

    def solve(self, values: Array, b: Array, x0: Array = None) -> tuple[Array, Reports]:
        """x, in b's library, and how each system's solve ended. Not converging is no exception.

        `values` has the shape (systems, entries), in the order of the pattern as compressed rows;
        or (systems, rows, rows). b and the first guesses have the shape (systems, rows).

        PyTorch and JAX can differentiate it in `values` and b. A system that fails then raises.
        """
        if self._order is not None and self._order.has_changed():
            raise ValueError(
                "the pattern has been sorted in place since, so the order of values is in doubt; "
                "expected a new Solver"
            )
        b = _as_array(b)
        values = self._plain.pattern.flattened(_as_array(values), b)
        if tracker := tracker_of(values, b):
            call = _BatchCall(self._plain, self._device, values, b)
            return tracker.apply(call, [values], b, x0), call.report
        return self._plain.solve(self._device, values, b, x0)

    def describe(self, dtype: Any = float) -> str:
        """What runs for arrays of that dtype, and where its work space lies."""
        return self._plain.core(
            self._device or resolve("auto"), scalar_for(dtype, "the batch")
        ).describe()


def solve(
    pattern: Any,
    values: Array,
    b: Array = None,
    x0: Array = None,
    *,
    config: Config = "auto",
    rtol: float | None = None,
    atol: float | None = None,
    etol: float | None = None,
    max_iterations: int | None = None,
    device: Device | str | None = None,
) -> tuple[Array, Reports]:
    """`solve(pattern, values, b)`, or for dense matrices `solve(matrices, b)`: see `Solver`."""
    if b is None:
        pattern, values, b = None, pattern, values
    values = _as_array(values)
    if pattern is None:
        if values.ndim != 3:
            raise ValueError(
                f"the matrices have shape {tuple(values.shape)}; expected (systems, rows, rows)"
            )
        pattern = int(values.shape[2])
    solver = Solver(
        pattern,
        config,
        rtol=rtol,
        atol=atol,
        etol=etol,
        max_iterations=max_iterations,
        device=device,
    )
    return solver.solve(values, b, x0)
