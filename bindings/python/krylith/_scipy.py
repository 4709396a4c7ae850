"""The solvers of `scipy.sparse.linalg`, with their signatures and return values.

Each returns (x, info). info is 0 once the true residual meets the tolerance; the number of
iterations if it does not; and -1 for a breakdown, an indefinite operator or a non-finite value.
"""

from collections.abc import Callable
from typing import Any

from . import _core
from ._arrays import Array, library_of
from ._operator import Operator
from ._report import Report
from ._solver import Solver, operators_for


def _as_vector(argument: str, x: Any) -> Array:
    x = x if hasattr(x, "ndim") else library_of(x).take(x)
    if x.ndim == 2 and x.shape[1] == 1:
        return library_of(x).take(x).reshape(-1) if hasattr(x, "A1") else x.reshape(-1)
    if x.ndim != 1:
        raise ValueError(f"{argument} has shape {tuple(x.shape)}; expected (n,) or (n, 1)")
    return x


class _System:
    def __init__(self, A: Any, b: Array, x0: Array, M: Any) -> None:
        self.b = _as_vector("b", b)
        self.A, self.M = operators_for(A, M, self.b)
        if isinstance(x0, str):
            if x0 != "Mb":
                raise ValueError(f"x0 is {x0!r}; expected an array or 'Mb'")
            x0 = self.b if self.M is None else self.M @ self.b
        self.x0 = None if x0 is None else _as_vector("x0", x0)
        self.solver: Solver | None = None

    def solve(self, method: str, **options: Any) -> tuple[Array, Report]:
        self.solver = Solver(self.A, method, self.M or "none", **options)
        try:
            return self.solver.solve(self.b, self.x0)
        finally:
            # Or the monitor and the solver would keep each other alive until the next collection.
            self.solver = None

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
    if report.converged:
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
    return _System(A, b, x0, M).solve_and_call(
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
    return _System(A, b, x0, M).solve_and_call(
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
    system = _System(A, b, x0, M)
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
    system = _System(A, b, x0, M)
    length = min(20 if restart is None else restart, max(system.A.shape[0], 1))
    unit = 1 if callback and callback_type in (None, "legacy") else length
    options = {
        "rtol": rtol,
        "atol": atol,
        "restart": length,
        "max_iterations": None if maxiter is None else maxiter * unit,
    }
    if callback is None or callback_type == "x":
        x, info = system.solve_and_call("gmres", callback, length, **options)
    else:

        def monitor(iterations: int, residual: float) -> None:
            callback(residual)

        x, report = system.solve("gmres", monitor=monitor, **options)
        info = _info(report)
    return x, -(-info // unit) if info > 0 else info
