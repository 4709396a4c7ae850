"""Times `krylith.solve(A, b)` from CSR arrays on the GPU: python time_to_solution.py FOLDER ...

A folder holds indptr.npy, indices.npy, data.npy and b.npy, and may hold near-null vectors in
modes.npy. The time includes the conversion, the choice, the set-up and the solve.
"""

import sys
import time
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


def measure(name: str, A: Any, b: Any, modes: Any) -> None:
    times, solutions = [], []
    for _ in range(1 + RUNS):
        cp.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        x, report = krylith.solve(A, b, near_null_space=modes, return_report=True)
        cp.cuda.runtime.deviceSynchronize()
        times.append((time.perf_counter() - start) * 1e3)
        solutions.append(x)
    residual = float(cp.linalg.norm(b - A @ x) / cp.linalg.norm(b))
    if not residual <= 1e-8 or any(bool((other != x).any()) for other in solutions):
        sys.exit(f"{name}: the residual is {residual:.2e}, or the bits of x differ between runs")
    warm = times[1:]
    print(
        f"{name}: {median(warm):.1f} ms ({min(warm):.1f} to {max(warm):.1f}; "
        f"first {times[0]:.0f}), {report.iterations} iterations of {report.config}, "
        f"{len(report.attempts)} attempts before, residual {residual:.1e}",
        flush=True,
    )


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(argument, *load(Path(argument)))
