"""The direct solvers of `scipy.sparse.linalg`, with their signatures.

The arguments that tune SuperLU or choose UMFPACK have no effect. Each solve is refined until its
residual is as small as rounding allows.
"""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, dtype_of, library_of, scalar_for
from ._config import format_for
from ._errors import ConvergenceError, PivotError
from ._factors import direct
from ._matrix import Matrix, plain_matrix
from ._solver import Solver
from ._sparse import densified, is_sparse

_MOVED = "the matrix is nearly singular, so it was factored on the host"


class _NoDigitsError(ConvergenceError):
    """Its x has a small backward error, and perhaps no right digit."""


def _columns(x: Array) -> int:
    return 1 if x.ndim == 1 else int(x.shape[1])


def _size(x: Array, column: int) -> float:
    return float(abs(x if x.ndim == 1 else x[:, column]).max())


class Factors:
    """What `splu` returns. Unlike SciPy's `SuperLU`, it does not show L, U or the permutations."""

    def __init__(self, A: Matrix) -> None:
        if A.shape[0] != A.shape[1]:
            raise ValueError(f"A has shape {A.shape}; expected a square matrix")
        self.shape = A.shape
        self._A = A
        self._factor(on_host=False)

    def _factor(self, on_host: bool) -> None:
        self._on_host = on_host
        try:
            self._inverse = direct(self._A, allow_singular=True, on_host=on_host)
        except ValueError as error:
            if getattr(error, "cause", "") != "singular":
                raise
            raise PivotError("the matrix is singular in this precision") from error
        self._solvers: dict[str, Solver] = {}

    def solve(self, rhs: Array, trans: str = "N") -> Array:
        """x with A x = rhs; with "T" or "H", for A's transpose or conjugate transpose."""
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans is {trans!r}; expected 'N', 'T' or 'H'")
        eps = float(np.finfo(self._A.dtype.name).eps)
        A, M = (op if trans == "N" else getattr(op, trans) for op in (self._A, self._inverse))
        if trans not in self._solvers:
            self._solvers[trans] = Solver(
                A, "fgmres", M, rtol=16 * eps, etol=0, restart=4, max_iterations=20
            )
        x, report, outcome = self._solvers[trans]._solve(rhs, None, None, {})
        if report.residual <= 100 * eps or (report.residual_floor and report.residual < 1e-3):
            return x
        if report.status != "non_finite" and self._moves_to_host():
            x = self.solve(rhs, trans)
            warnings.warn(_MOVED, stacklevel=2)
            return x
        if report.status == "non_finite" or self._has_zero_pivot():
            raise ConvergenceError(f"the factors do not solve the system: {outcome}", x, report)
        if report.residual <= eps**0.5:
            return x
        # Beside a long x, no residual is small. Refinement tells whether x has digits: without any,
        # each step adds about as much again. Rounding can hide that in one step.
        first = x = M @ rhs
        for _ in range(4):
            x = x + M @ (rhs - A @ x)
            if not all(_size(x - first, j) <= _size(first, j) / 2 for j in range(_columns(x))):
                raise _NoDigitsError("the matrix is singular in this precision", first, report)
        return x

    def _moves_to_host(self) -> bool:
        """cuDSS cannot tell a zero pivot from a tiny one, and so leaves those to the host."""
        if self._on_host or self._A.device.ordinal < 0:
            return False
        if _core.singularity(self._inverse._core) != (True, False):
            return False
        self._factor(on_host=True)
        return True

    def _has_zero_pivot(self) -> bool:
        return _core.singularity(self._inverse._core)[1]


def splu(
    A: Any,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: dict[str, Any] | None = None,
) -> Factors:
    """The LU factors of A, as `scipy.sparse.linalg.splu`. A singular A raises `RuntimeError`."""
    try:
        factors = Factors(plain_matrix(A, format=format_for(A, "direct")))
        has_moved = factors._moves_to_host()
    except PivotError as error:
        raise RuntimeError(str(error)) from error
    if factors._has_zero_pivot():
        raise RuntimeError("the matrix is singular in this precision")
    if has_moved:
        warnings.warn(_MOVED, stacklevel=2)
    return factors


def factorized(A: Any) -> Callable[[Array], Array]:
    """A function that solves with A, as `scipy.sparse.linalg.factorized`."""
    return splu(A).solve


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """x with A x = b, by a factorization, as `scipy.sparse.linalg.spsolve`.

    As there, one column gives a vector, several sparse ones a sparse x, and a singular A
    without b in its range a `MatrixRankWarning`. After a zero pivot, that x is NaN.
    """
    rhs = densified(b) if hasattr(b, "ndim") else library_of(b).take(b)
    rhs = np.asarray(rhs) if isinstance(rhs, np.matrix) else rhs
    if rhs.ndim == 2 and rhs.shape[1] == 1:
        rhs = rhs[:, 0]
    # Real factors serve a complex b too.
    precision = np.finfo(scalar_for(np.result_type(dtype_of(A), dtype_of(rhs)), "the system")).dtype
    dtype = np.result_type(precision, np.complex64) if dtype_of(A).kind == "c" else precision
    try:
        x = Factors(plain_matrix(A, format=format_for(A, "direct"), dtype=dtype)).solve(rhs)
    except (PivotError, ConvergenceError) as error:
        category = import_module("scipy.sparse.linalg").MatrixRankWarning
        warnings.warn(str(error), category, stacklevel=2)
        x = error.x if isinstance(error, _NoDigitsError) else rhs * np.nan
    if not is_sparse(b) or x.ndim == 1:
        return x
    return type(b.tocsc())(x)
