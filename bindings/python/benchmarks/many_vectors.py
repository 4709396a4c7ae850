"""Times many right-hand sides and eigenpairs on the GPU: python many_vectors.py FOLDER ...

The folders are those of time_to_solution.py. Each time is the median of three runs after a first.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import cupy as cp
import cupyx.scipy.sparse.linalg as cupy_solvers
import krylith
from time_to_solution import load, milliseconds

COLUMNS, MODES, RTOL = 16, 10, 1e-5


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    result = work()
    return median(milliseconds(work) for _ in range(3)), result


def measure_columns(name: str, A: Any, modes: Any) -> None:
    """Each side has one set-up, and starts from CSR arrays."""
    B = cp.asfortranarray(cp.random.default_rng(0).standard_normal((A.shape[0], COLUMNS)))

    def set_up() -> krylith.Solver:
        return krylith.Solver(krylith.matrix(A), config="cg(pc=amg)", near_null_space=modes)

    def in_turn(solver: krylith.Solver) -> list[Any]:
        return [solver.solve(b)[0] for b in B.T]

    apart, columns = timed(lambda: in_turn(set_up()))
    together, (X, report) = timed(lambda: set_up().solve(B))
    distance = float(cp.linalg.norm(X - cp.stack(columns, 1)) / cp.linalg.norm(X))
    if not report.converged or not distance <= 1e-6:
        sys.exit(f"{name}: the block ends with {report}, at a distance of {distance:.1e}")
    first, second = set_up(), set_up()
    kept_apart, kept_together = timed(lambda: in_turn(first))[0], timed(lambda: second.solve(B))[0]
    print(
        f"{name}: {COLUMNS} columns in {together:.1f} ms, and in turn {apart:.1f} ms "
        f"({together / apart:.2f}); without the set-up {kept_together:.1f} and {kept_apart:.1f} ms "
        f"({kept_together / kept_apart:.2f})",
        flush=True,
    )


def measure_modes(name: str, A: Any, modes: Any) -> None:
    """Both times include the conversion and the set-up of multigrid."""

    def residual(values: Any, X: Any) -> float:
        lengths = cp.linalg.norm(A @ X - X * values, axis=0) / cp.linalg.norm(X, axis=0)
        return float((lengths / abs(values)).max())

    ours, (values, X, report) = timed(
        lambda: krylith.eigenpairs(A, MODES, rtol=RTOL, near_null_space=modes, return_report=True)
    )
    if not residual(values, X) <= RTOL:
        sys.exit(f"{name}: the residual is {residual(values, X):.1e}")
    print(f"{name}: {MODES} modes in {ours:.0f} ms, {report.iterations} iterations", flush=True)

    def with_cupy(width: int, tol: float, limit: int) -> Any:
        amg = krylith.amg(krylith.matrix(A), near_null_space=modes)
        M = cupy_solvers.LinearOperator(
            A.shape, amg.__matmul__, matmat=amg.__matmul__, dtype=A.dtype
        )
        guess = cp.random.default_rng(0).standard_normal((A.shape[0], width))
        return cupy_solvers.lobpcg(
            A, guess, M=M, tol=tol, maxiter=limit, largest=False, retResidualNormsHistory=True
        )

    # CuPy has one absolute tolerance, which would hold the higher modes to more than they need. So
    # it is stopped at the first iteration that suffices, and also tried with spare vectors.
    for width in (MODES, MODES + 2):
        tol = RTOL * float(values[0])
        history = cp.stack([cp.asarray(row) for row in with_cupy(width, tol, 300)[2]])
        worst = (history[:, :MODES] / values).max(axis=1).get()
        limit = next((k for k, own in enumerate(worst) if own <= RTOL), len(worst))
        theirs, (others, Y, _) = timed(lambda: with_cupy(width, tol, limit))  # noqa: B023
        print(
            f"  CuPy with {width} vectors: {theirs:.0f} ms ({theirs / ours:.2f} times), "
            f"{limit} iterations, residual {residual(others[:MODES], Y[:, :MODES]):.1e}, "
            f"values within {float(abs(others[:MODES] / values - 1).max()):.0e}",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", choices=["columns", "modes"])
    arguments = parser.parse_args()
    for folder in arguments.folders:
        A, _, modes = load(folder)
        for part, measure in (("columns", measure_columns), ("modes", measure_modes)):
            if arguments.only in (None, part):
                measure(str(folder), A, modes)
