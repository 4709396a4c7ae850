"""The iterative solvers of `scipy.sparse.linalg`, with their signatures and return values.

All but lsmr return (x, info). They go on until x is right too, and warn if they end
before that. info is 0 once the true residual meets the tolerance; the number of iterations if it
does not; and -1 for a breakdown, an indefinite operator or a non-finite value.
"""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from . import _core
from ._arrays import NUMPY, Array, concatenated, library_of
from ._matrix import Matrix, plain_matrix
from ._operands import operators_for
from ._operator import Operator, from_function
from ._report import Report
from ._solver import Solver


def _as_vector(argument: str, x: Any) -> Array:
    x = x if hasattr(x, "ndim") else library_of(x).take(x)
    if x.ndim == 2 and x.shape[1] == 1:
        return library_of(x).take(x).reshape(-1) if hasattr(x, "A1") else x.reshape(-1)
    if x.ndim != 1:
        raise ValueError(f"{argument} has shape {tuple(x.shape)}; expected (n,) or (n, 1)")
    return x


def _pass_on(method: str, report: Report, outcome: str, stacklevel: int) -> None:
    if report.residual_is_met and report.status not in ("converged", "least_squares"):
        warnings.warn(f"{method} ended with {outcome}", stacklevel=stacklevel)
    for sentence in report.warnings:
        warnings.warn(sentence, stacklevel=stacklevel)


class _System:
    def __init__(self, A: Any, b: Array, x0: Array, M: Any, callback: object = None) -> None:
        self.b = _as_vector("b", b)
        # A callback must see one complex iteration, not two real ones.
        self.A, self.M = operators_for(A, M, self.b, splits_b=callback is None)
        if isinstance(x0, str):
            if x0 != "Mb":
                raise ValueError(f"x0 is {x0!r}; expected an array or 'Mb'")
            x0 = self.b if self.M is None else self.M @ self.b
        self.x0 = None if x0 is None else _as_vector("x0", x0)
        self.solver: Solver | None = None

    def solve(self, method: str, **options: Any) -> tuple[Array, Report]:
        # SciPy takes an infinite tolerance, and a config only finite ones.
        options |= {key: 1e150 for key in ("rtol", "atol") if options.get(key) == np.inf}
        self.solver = Solver(
            self.A, method, self.M or (None if "(" in method else "none"), **options
        )
        try:
            x, report, outcome = self.solver._solve(self.b, self.x0, None, {})
        finally:
            # Or the monitor and the solver would keep each other alive until the next collection.
            self.solver = None
        _pass_on(method, report, outcome, 5)
        return x, report

    def iterate(self) -> Array:
        assert self.solver is not None
        library = library_of(self.b)
        return library.receive(_core.current_iterate(self.solver._core, library.on_gpu))

    def solve_and_call(
        self, method: str, callback: Callable[[Array], object] | None, period: int, **options: Any
    ) -> tuple[Array, int]:
        """Calls back with x after every iteration, or with a `period` after every so many.

        Such a method adds a period's step to x only as the next one starts.
        """

        def monitor(iterations: int, residual: float) -> None:
            if callback and (not period or (iterations > 1 and (iterations - 1) % period == 0)):
                callback(self.iterate())

        x, report = self.solve(method, monitor=monitor if callback else None, **options)
        if callback and period and report.iterations > 0:
            callback(x)
        return x, _info(report)


def _info(report: Report) -> int:
    if report.residual_is_met:
        return 0
    return max(report.iterations, 1) if report.status in ("iteration_limit", "stagnation") else -1


def cg(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Array], object] | None = None,
) -> tuple[Array, int]:
    """Conjugate gradients, as `scipy.sparse.linalg.cg`."""
    return _System(A, b, x0, M, callback).solve_and_call(
        "cg", callback, 1, rtol=rtol, atol=atol, max_iterations=maxiter
    )


def bicgstab(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Array], object] | None = None,
) -> tuple[Array, int]:
    """BiCGSTAB, as `scipy.sparse.linalg.bicgstab`."""
    return _System(A, b, x0, M, callback).solve_and_call(
        "bicgstab", callback, 0, rtol=rtol, atol=atol, max_iterations=maxiter
    )


def minres(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Array], object] | None = None,
    show: bool = False,
    check: bool = False,
) -> tuple[Array, int]:
    """MINRES on A - shift I, as `scipy.sparse.linalg.minres`, but it stops at |b - Ax| <= rtol |b|.

    `check` refuses an A or M that is not Hermitian, and `show` prints how the solve ended.
    """
    system = _System(A, b, x0, M, callback)
    for name, given in (("A", system.A), ("M", system.M)):
        if check and given is not None and not _core.is_hermitian(given._core):
            raise ValueError(f"{name} is not Hermitian")
    if shift != 0:
        system.A = Operator(system.A._core.shifted(-shift), system.A.device, system.A)
    x, info = system.solve_and_call("minres", callback, 0, rtol=rtol, max_iterations=maxiter)
    if show:
        print(f"minres: {'converged' if info == 0 else f'not converged, with info {info}'}")
    return x, info


def gmres(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
) -> tuple[Array, int]:
    """Restarted GMRES, as `scipy.sparse.linalg.gmres`, but with M on the right.

    So the callbacks of type "pr_norm" and "legacy" get an estimate of |b - Ax| / |b|.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(f"callback_type is {callback_type!r}; expected 'x', 'pr_norm' or 'legacy'")
    if callback is not None and callback_type is None:
        warnings.warn(
            "gmres was called without specifying `callback_type`; it takes 'legacy', as SciPy does",
            DeprecationWarning,
            stacklevel=2,
        )
    system = _System(A, b, x0, M, callback)
    length = min(20 if restart is None else restart, max(system.A.shape[0], 1))
    unit = 1 if callback and callback_type in (None, "legacy") else length
    options = {
        "rtol": rtol,
        "atol": atol,
        "restart": length,
        "max_iterations": None if maxiter is None else maxiter * unit,
    }
    # Whoever asks for one cycle wants its iterate, which a scaling of the rows would change.
    method = "gmres(pc=none, scaled=false)" if maxiter == 1 and M is None else "gmres"
    if callback is None or callback_type == "x":
        x, info = system.solve_and_call(method, callback, length, **options)
    else:

        def monitor(iterations: int, residual: float) -> None:
            callback(np.float64(residual))

        x, report = system.solve(method, monitor=monitor, **options)
        info = _info(report)
    return x, -(-info // unit) if info > 0 else info


def _over_damping(A: Operator, damp: float) -> Operator:
    """A with damp times the identity below it."""
    rows, cols = A.shape
    if isinstance(A, Matrix):
        sparse = import_module("scipy.sparse")
        stacked = sparse.vstack([A.to_scipy(), damp * sparse.eye(cols)])
        return plain_matrix(stacked, device=A.device, dtype=A.dtype)
    return from_function(
        lambda x: np.concatenate([A @ x, damp * x]),
        lambda y: A.H @ y[:rows] + damp * y[rows:],
        (rows + cols, cols),
        A.dtype,
        A.device,
        NUMPY,
    )


class _Usual(float):
    """A default that can be told from the same number, where a caller gives that."""


_USUAL_CONLIM = _Usual(1e8)


def lsmr(
    A: Any,
    b: Array,
    damp: float = 0.0,
    atol: float = 1e-6,
    btol: float = 1e-6,
    conlim: float = _USUAL_CONLIM,
    maxiter: int | None = None,
    show: bool = False,
    x0: Array = None,
) -> tuple[Array, int, int, float, float, float, float, float]:
    """The x that minimises |b - Ax|^2 + damp^2 |x - x0|^2, as `scipy.sparse.linalg.lsmr`.

    Returns x, istop, itn, normr, normar, norma, conda and normx. The lesser of `atol` and `btol`
    serves both stop rules. norma and conda are NaN. `conlim` ends the iteration only if you give
    it. Where LSMR cannot reach x, and you set no limit, a matrix is factored.
    """
    system = _System(A, b, x0, None)
    if damp != 0:
        zeros = 0 * (system.A.H @ system.b)
        below = zeros if system.x0 is None else zeros + damp * system.x0
        system.A, system.b = _over_damping(system.A, damp), concatenated([system.b, below])
    rtol = max(min(atol, btol), float(np.finfo(system.A.dtype.name).eps))
    limit = 0 if conlim is _USUAL_CONLIM or not 0 < conlim < np.inf else float(conlim)
    method = f"lsmr(condition_limit={limit!r})"
    if maxiter is None and limit == 0 and isinstance(system.A, Matrix):
        first = method if system.A.shape[0] == system.A.shape[1] else "auto"
        x, report = Solver(system.A, config=first, rtol=rtol).solve(system.b, system.x0)
        if first != "auto" and (
            report.status not in ("converged", "least_squares", "non_finite") or report.warnings
        ):
            try:
                x, report = system.solve("augmented-lu", rtol=rtol)
            except (MemoryError, ValueError) as refusal:
                message = f"lsmr may not have reached x, and A could not be factored: {refusal}"
                warnings.warn(message, stacklevel=2)
        else:
            _pass_on("lsmr", report, report.status, 3)
    else:
        x, report = system.solve(method, rtol=rtol, max_iterations=maxiter)
    r = system.b - system.A @ x
    normr, normar, normx = (float((abs(v) ** 2).sum()) ** 0.5 for v in (r, system.A.H @ r, x))
    istop = {"converged": 1, "least_squares": 2, "stopped": 3}.get(
        report.status, 2 if report.residual_is_met else 4 if report.residual_floor else 7
    )
    if istop < 3 and report.iterations == 0:
        istop = 0
    if show:
        print(f"lsmr: {report.status} after {report.iterations} iterations, at |r| = {normr:.3g}")
    return x, istop, report.iterations, normr, normar, np.nan, np.nan, normx
