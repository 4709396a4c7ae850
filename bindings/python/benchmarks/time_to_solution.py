"""Times `krylith.solve(A, b)` from CSR arrays on the GPU: python time_to_solution.py FOLDER ...

A folder holds indptr.npy, indices.npy, data.npy and b.npy, and may hold near-null vectors in
modes.npy. The time includes the conversion, the choice, the set-up and the solve. With
--refresh, it times the set-up alone, and a refresh for new values.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import cupy as cp
import cupyx.scipy.sparse as sparse
import krylith

RUNS = 5


def load(folder: Path) -> tuple[Any, Any, Any]:
    """A, b, and the near-null vectors or None."""
    arrays = {file.stem: cp.load(file) for file in folder.glob("*.npy")}
    order = arrays["b"].size
    A = sparse.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), (order, order))
    return A, arrays["b"], arrays.get("modes")


def milliseconds(work: Callable[[], object]) -> float:
    cp.cuda.runtime.deviceSynchronize()
    start = time.perf_counter()
    work()
    cp.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - start) * 1e3


def measure(name: str, A: Any, b: Any, modes: Any) -> None:
    results: list[tuple[Any, krylith.Report]] = []

    def solve() -> None:
        results.append(krylith.solve(A, b, near_null_space=modes, return_report=True))

    times = [milliseconds(solve) for _ in range(1 + RUNS)]
    x, report = results[-1]
    residual = float(cp.linalg.norm(b - A @ x) / cp.linalg.norm(b))
    if not residual <= 1e-8 or any(bool((other != x).any()) for other, _ in results):
        sys.exit(f"{name}: the residual is {residual:.2e}, or the bits of x differ between runs")
    # The library only proposes these steps. CuPy's residuals decide where they lead.
    solver, exact = krylith.Solver(A, near_null_space=modes, rtol=1e-4, etol=0), x
    for _ in range(2):
        exact = exact + solver.solve(b - A @ exact)[0]
    error = float(cp.linalg.norm(x - exact) / cp.linalg.norm(exact))
    if not error <= 1e-6:
        sys.exit(f"{name}: the error in x is {error:.2e}")
    warm = times[1:]
    print(
        f"{name}: {median(warm):.1f} ms ({min(warm):.1f} to {max(warm):.1f}; "
        f"first {times[0]:.0f}), {report.iterations} iterations of {report.config}, "
        f"{len(report.attempts)} attempts before, residual {residual:.1e}, error {error:.1e}",
        flush=True,
    )


def measure_refresh(name: str, A: Any, b: Any, modes: Any) -> None:
    """Each time includes the analysis of the new values, but not `set_values`."""
    matrix = krylith.matrix(A)
    config = krylith.Solver(matrix, near_null_space=modes).config
    solvers: list[krylith.Solver] = []

    def after(changes: list[Any], work: Callable[[], object]) -> float:
        times = []
        for run in range(1 + RUNS):
            matrix.set_values(changes[run % 2])
            times.append(milliseconds(work))
        return median(times[1:])

    def set_up() -> None:
        solvers[:] = [krylith.Solver(matrix, config=config, near_null_space=modes)]

    rows = cp.searchsorted(A.indptr, cp.arange(A.nnz, dtype=A.indptr.dtype), side="right") - 1
    scaled, shifted = [1.25 * A.data, A.data], [A.data * (1 + 0.5 * (rows == A.indices)), A.data]
    first = after(scaled, set_up)
    solver = solvers[0]
    kept, drifted = after(scaled, solver.refresh), after(shifted, solver.refresh)
    x, report = solver.solve(b)
    if not float(cp.linalg.norm(b - A @ x) / cp.linalg.norm(b)) <= 1e-8:
        sys.exit(f"{name}: the refreshed solver ends with {report}")
    print(
        f"{name}: set-up {first:.1f} ms; refresh {kept:.1f} ms after a factor on A, "
        f"{drifted:.1f} ms after one on its diagonal",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--refresh", action="store_true")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        (measure_refresh if arguments.refresh else measure)(str(folder), *load(folder))
