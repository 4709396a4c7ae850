from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._arrays import NUMPY, Array, DType, Library, library_of, scalar_for
from ._device import Device, numbered
from ._errors import ConvergenceError
from ._matrix import Matrix, dtype_of, matrix, widened
from ._operator import Operator, Transposed, from_function
from ._preconditioners import named
from ._report import Report


def _is_function(A: Any) -> bool:
    return not isinstance(A, Operator) and (hasattr(A, "matvec") or callable(A))


def as_operator(
    A: Any, order: int, dtype: DType, device: Device | None, library: Library
) -> Operator:
    """A callable is square, and gets the arrays of `library`."""
    if isinstance(A, Operator):
        if A.dtype != dtype:
            raise TypeError(f"an operator has dtype {A.dtype}; expected {dtype}")
        return A
    if not _is_function(A):
        return widened(A, dtype, device)
    shape = getattr(A, "shape", (order, order))
    return from_function(
        getattr(A, "matvec", A),
        getattr(A, "rmatvec", None),
        shape,
        dtype,
        device or numbered(-1),
        library,
    )


def operators_for(A: Any, M: Any, b: Array) -> tuple[Operator, Any]:
    """A and M, in the dtype and on the device that suit all three. M may be None or a name."""
    library = library_of(b)
    b = library.take(b)
    if b.ndim not in (1, 2):
        raise ValueError(f"b has shape {tuple(b.shape)}; expected 1 or 2 dimensions")
    ours = next((given for given in (A, M) if isinstance(given, Operator)), None)
    device: Device | None
    if ours is not None:
        dtype, device = ours.dtype, ours.device
    else:
        has_m = M is not None and not isinstance(M, str)
        dtypes = [library.dtype(b), dtype_of(A), dtype_of(M) if has_m else None]
        dtype = scalar_for(np.result_type(*(d for d in dtypes if d is not None)), "the system")
        device = numbered(library.ordinal(b)) if library.on_gpu else None
    A = as_operator(A, b.shape[0], dtype, device, library)
    if M is None or isinstance(M, str):
        return A, M
    return A, as_operator(M, A.shape[1], dtype, A.device, library)


def _candidates(A: Operator, method: str | None, preconditioner: Any) -> list[tuple[str, Any]]:
    """Pairs of a method and a preconditioner, to try in turn."""
    if method is not None and preconditioner is not None:
        return [(method, preconditioner)]
    if isinstance(A, Matrix):
        pairs = _core.candidates(A._core, method or "")
    else:
        general = ["bicgstab", "gmres"] if A.shape[0] == A.shape[1] else ["lsmr"]
        pairs = [(name, "none") for name in ([method] if method else general)]
    if preconditioner is None:
        return list(pairs)
    flexible = isinstance(preconditioner, Solver)
    names = (("fcg" if name == "cg" else "fgmres") if flexible else name for name, _ in pairs)
    return [(name, preconditioner) for name in dict.fromkeys(names)]


class Solver(Operator):
    """A Krylov method on one operator, which keeps its work space from solve to solve.

    A is an `Operator`, or whatever `krylith.matrix` takes. `method` is "cg", "sr-cg", "fcg",
    "block-cg", "minres", "bicgstab", "idr", "gmres", "fgmres" or "lsmr". `preconditioner` is an
    operator that approximates the inverse of A, such as another `Solver`; or "none", "jacobi",
    "block-jacobi", "chebyshev", "ilu0", "ic0", "fsai", "amg", "lu" or "cholesky". Either is by
    default chosen from the matrix.

    Each column stops at |b - Ax| <= max(rtol |b|, atol); rtol is by default 1e-8, and 1e-5 in
    single precision. `monitor(iterations, residual)` is called after each iteration, and returns
    False to stop.
    """

    def __init__(
        self,
        A: Any,
        method: str | None = None,
        preconditioner: Any = None,
        *,
        rtol: float | None = None,
        atol: float = 0,
        max_iterations: int | None = None,
        restart: int = 30,
        shadow_vectors: int = 4,
        history: bool = False,
        monitor: Callable[[int, float], object] | None = None,
    ) -> None:
        if _is_function(A) and hasattr(A, "shape"):
            A = as_operator(A, 0, scalar_for(dtype_of(A) or float, "A"), None, NUMPY)
        elif _is_function(A):
            raise TypeError("A is a callable without a shape; krylith.operator gives it one")
        self.A: Operator = A if isinstance(A, Operator) else matrix(A)
        self.method, chosen = _candidates(self.A, method, preconditioner)[0]
        self.preconditioner: Operator | None = None
        if not isinstance(chosen, str):
            self.preconditioner = as_operator(
                chosen, self.A.shape[1], self.A.dtype, self.A.device, NUMPY
            )
        elif chosen != "none":
            self.preconditioner = named(chosen.replace("_", "-"), self.A)

        options = {
            "rtol": rtol,
            "atol": atol,
            "max_iterations": max_iterations,
            "restart": restart,
            "shadow_vectors": shadow_vectors,
            "history": history,
        }

        def goes_on(iterations: int, residual: float) -> bool:
            answer = monitor(iterations, residual) if monitor else None
            return answer is None or bool(answer)

        core = _core.solver(
            self.method,
            self.A._core,
            self.preconditioner._core if self.preconditioner else None,
            {name: float(value) for name, value in options.items() if value is not None},
            None if monitor is None else weakref.proxy(goes_on),
        )
        super().__init__(core, self.A.device, self.A, self.preconditioner, goes_on)

    def solve(self, b: Array, x0: Array = None) -> tuple[Array, Report]:
        """x, in b's library, and how the solve ended. b has one column or several.

        Not converging is no exception here: look at the report. Ctrl-C ends the solve.
        """
        device, dtype = self.device, self.dtype
        rows, cols = self.A.shape
        library = library_of(b)
        b = library.readable(b, dtype, "b")
        if b.ndim not in (1, 2) or b.shape[0] != rows:
            raise self.A._wrong_shape("b", b.shape, rows)
        shape = (cols, *b.shape[1:])
        x = library.empty(shape, dtype, device)
        if x0 is not None:
            _copy_guess(x0, shape, dtype, library.export(x, device), device)
        on_main_thread = threading.current_thread() is threading.main_thread()
        whole, *columns = _core.solve(
            self._core,
            library.export(b, device),
            library.export(x, device),
            x0 is not None,
            on_main_thread,
        )
        return library.deliver(x, device), _report(whole, tuple(map(_report, columns)))


def _report(
    figures: tuple[str, int, float, tuple[float, ...], float], columns: tuple[Report, ...] = ()
) -> Report:
    status, iterations, residual, history, floor = figures
    return Report(status, iterations, residual, history, columns, floor)


def _copy_guess(x0: Array, shape: tuple[int, ...], dtype: DType, x: Any, device: Device) -> None:
    library = library_of(x0)
    guess = library.readable(x0, dtype, "x0")
    if tuple(guess.shape) != shape:
        raise ValueError(f"x0 has shape {tuple(guess.shape)}; expected {shape}")
    _core.copy(device._core, library.export(guess, device), x)
    library.release(device)


def solve(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    method: str | None = None,
    preconditioner: Any = None,
    rtol: float | None = None,
    atol: float = 0,
    max_iterations: int | None = None,
) -> Array:
    """x with A x = b; for a matrix that is not square, the least-squares solution.

    A is an `Operator`, whatever `krylith.matrix` takes, a SciPy `LinearOperator` or a callable. The
    other arguments are those of `Solver`. Without a `method`, those that suit the matrix are tried
    in turn. Raises `ConvergenceError` if none reaches the tolerance.
    """
    if isinstance(A, Transposed) and isinstance(A._base, Matrix):
        A = matrix(A)
    A, preconditioner = operators_for(A, preconditioner, b)
    attempts: list[tuple[str, Array, Report]] = []
    candidates = _candidates(A, method, preconditioner)
    for name, chosen in candidates:
        try:
            solver = Solver(A, name, chosen, rtol=rtol, atol=atol, max_iterations=max_iterations)
        except ValueError:
            # A preconditioner that was not asked for may not suit the matrix.
            if preconditioner is not None or chosen in ("none", "jacobi") or len(candidates) == 1:
                raise
            continue
        x, report = solver.solve(b, x0)
        if report.status in ("converged", "least_squares"):
            return x
        attempts.append((name, x, report))
        is_out_of_iterations = max_iterations is not None and report.status == "iteration_limit"
        is_best = not any(earlier.residual < report.residual for _, _, earlier in attempts)
        if is_out_of_iterations or (is_best and report.residual_floor):
            break
    name, x, report = min(
        attempts, key=lambda attempt: np.nan_to_num(attempt[2].residual, nan=np.inf)
    )
    message = (
        f"{name} ended with {report.status} after {report.iterations} iterations, at a residual of "
        f"{report.residual:.3g}"
    )
    if report.residual_floor:
        message += (
            f"; the tolerance lies below what rounding allows in {A.dtype}, "
            f"which is about {report.residual_floor:.2g}"
        )
    raise ConvergenceError(message, x, report)
