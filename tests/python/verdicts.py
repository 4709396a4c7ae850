"""Holds every route's verdict on hard systems against the exact x.

usage: verdicts.py FIRST_SEED COUNT [LARGEST_ORDER [DEVICE]]
"""

import sys
import warnings
from collections import Counter

import krylith
import numpy as np
import scipy.sparse as sp
from hard_systems import error, hard_system, is_singular_by_rounding, residual, solution
from scipy.sparse.linalg import aslinearoperator

ROUTES = ["chosen", "chosen", "named", "bare", "operator", "sum", "transpose"]
ROUTES += ["product", "adjoint", "stale", "batch", "scipy"]
METHODS = ["gmres", "bicgstab", "idr", "fgmres"]
HERMITIAN_METHODS = ["cg", "minres", "sr-cg", "fcg", "block-cg"]


def solved(system, route, random, device):
    """The route that was taken, x, the status, and the estimate if that route gives one."""
    S, b = sp.csr_array(system.A), system.b
    A = krylith.matrix(S, device=device)
    method = str(random.choice(HERMITIAN_METHODS if system.is_hermitian else METHODS))
    if not system.is_square:
        route = {"batch": "chosen", "scipy": "chosen", "named": "factors"}.get(route, route)
        # Scaled columns, which only `auto` checks, would change which x is the shortest.
        method = "augmented-lu" if route == "factors" else "lsmr"
    if route == "batch":
        config = str(random.choice(["auto", "auto", "lu", "gmres(jacobi)", "bicgstab(jacobi)"]))
        solver = krylith.batch.Solver(S, config, device=device)
        x, reports = solver.solve(S.data[None], b[None])
        return f"batch {config}", x[0], reports.status[0], reports.error_estimate[0]
    if route == "scipy":
        method = method if hasattr(krylith, method) else "gmres"
        x, info = getattr(krylith, method)(A, b, rtol=tolerance(b))
        return f"scipy {method}", x, "converged" if info == 0 else "failed", None
    if route in ("product", "adjoint"):
        flipped = krylith.matrix(S.conj().T, device=device)
        solver = krylith.Solver(A) if route == "product" else krylith.Solver(flipped).H
        try:
            return route, solver @ b, "converged" if system.is_square else "least_squares", None
        except krylith.ConvergenceError as failure:
            return route, failure.x, failure.report.status, None
    if route == "stale":
        even = S.copy()
        even.data = even.data / abs(even.data)
        if system.is_square and S.diagonal().all():
            even.setdiag(abs(even).sum(axis=1))
        A.set_values(even.data)
        solver = krylith.Solver(A)
        solver.solve(b)
        A.set_values(S.data)
    elif route in ("named", "factors", "bare"):
        solver = krylith.Solver(A, method, "none" if route == "bare" else None)
    elif route == "operator":
        own = aslinearoperator(S)
        solver = krylith.Solver(
            krylith.operator(own.matvec, S.shape, S.dtype, adjoint=own.rmatvec, device=device)
        )
    elif route == "sum":
        lower, upper = (krylith.matrix(M, device=device) for M in (sp.tril(S), sp.triu(S, 1) * -2))
        solver = krylith.Solver(lower - 0.5 * upper)
    else:
        solver = krylith.Solver(A if route == "chosen" else krylith.matrix(S.T, device=device).T)
    x, report = solver.solve(b)
    return f"{route} {report.config}", x, report.status, report.error_estimate


def tolerance(b):
    return 1e-5 if np.finfo(b.dtype).bits == 32 else 1e-8


def verdict(seed, largest=120, device="host"):
    """A word for the outcome, and a line about it. Words in capitals are faults."""
    system = hard_system(seed, largest)
    exact = solution(system) if system.b.any() else None
    if exact is None or not exact.any():
        return "without oracle", system.words
    random = np.random.default_rng([seed, 1])
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            route, x, status, estimate = solved(system, random.choice(ROUTES), random, device)
        except ValueError as refusal:
            return "refused", f"{seed}: {system.words}: {refusal}"
    line = f"{seed}: {system.words}: {route} says {status}"
    if not np.isfinite(x).all():
        return "NOT FINITE", line
    wrong, rtol = error(system, x, exact), tolerance(system.b)
    line += f"; error {wrong:.1e}, estimate {estimate or 0:.1e}, residual {residual(system, x):.1e}"
    if status == "inconsistent":
        is_void = is_singular_by_rounding(system)
        return "inconsistent, but singular by rounding" if is_void else "FALSELY INCONSISTENT", line
    if status not in ("converged", "least_squares"):
        return f"failed: {route.split()[0]}", line
    if status == "converged" and residual(system, x) > 1.01 * rtol and (estimate or not said):
        return "RESIDUAL TOO LARGE", line
    if estimate is None and said:
        return "warned", line
    claimed = max(100 * rtol if estimate is None else estimate, np.finfo(x.dtype).eps)
    # No estimate says more than that no digit is right.
    if claimed < 0.1 and wrong > 100 * claimed:
        is_void = is_singular_by_rounding(system)
        return "too low, but singular by rounding" if is_void else "ESTIMATE TOO LOW", line
    if estimate is not None and estimate > 100 * rtol:
        return "warned" if wrong > rtol else "warned without need", line
    return "right" if wrong <= 1000 * rtol else "over 10 times the target", line


if __name__ == "__main__":
    first, count, largest = (int(word) for word in [*sys.argv[1:4], "120"][:3])
    counts = Counter()
    for seed in range(first, first + count):
        word, line = verdict(seed, largest, *sys.argv[4:])
        counts[word] += 1
        if word != "right":
            print(f"{word} | {line}", flush=True)
    print(dict(sorted(counts.items())))
