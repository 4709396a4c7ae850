"""Times Krylith against CuPy, on CuPy's arrays: python against_cupy.py [M ...], for grid7:M."""

import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any

import cupy as cp
import cupyx.scipy.sparse as sparse
import cupyx.scipy.sparse.linalg as linalg
import krylith

ITERATIONS = 100


def mix(z: Any) -> Any:
    z = z + cp.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> cp.uint64(30))) * cp.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> cp.uint64(27))) * cp.uint64(0x94D049BB133111EB)
    return z ^ (z >> cp.uint64(31))


def hashed(a: Any, b: Any) -> Any:
    """As the generators of the krylith program."""
    return (mix(mix(a.astype(cp.uint64)) + b.astype(cp.uint64)) >> cp.uint64(11)) * 2.0**-53


def grid7(m: int) -> Any:
    rows = cp.arange(m**3)[:, None]
    steps = cp.array([-m * m, -m, -1, 0, 1, m, m * m])
    reached = rows // cp.array([m * m, m, 1, 1, 1, m, m * m]) % m + cp.array(
        [-1] * 3 + [0] + [1] * 3
    )
    inside, columns = (reached >= 0) & (reached < m), rows + steps
    weights = (0.5 + hashed(cp.minimum(rows, columns), cp.maximum(rows, columns))) * inside
    values = -weights
    values[:, 3] = weights.sum(axis=1) - weights[:, 3] + 1e-4
    offsets = cp.concatenate([cp.zeros(1, int), inside.sum(axis=1).cumsum()])
    arrays = values[inside], columns[inside].astype(cp.int32), offsets.astype(cp.int32)
    return sparse.csr_matrix(arrays, shape=(m**3, m**3))


def microseconds(work: Callable[[], object], calls: int = 1) -> float:
    times = []
    for _ in range(6):
        cp.cuda.runtime.deviceSynchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        cp.cuda.runtime.deviceSynchronize()
        times.append((time.perf_counter() - start) * 1e6 / calls)
    return median(times[1:])


def compare(m: int) -> None:
    S = grid7(m)
    A = krylith.matrix(S)
    b = hashed(cp.full(m**3, -5), cp.arange(m**3)) - 0.5
    solver = krylith.Solver(A, "cg", "none", rtol=1e-12, max_iterations=ITERATIONS)
    solves: dict[str, Callable[[], Any]] = {
        "cupy cg": lambda: linalg.cg(S, b, rtol=1e-12, maxiter=ITERATIONS),
        "krylith.cg": lambda: krylith.cg(A, b, rtol=1e-12, maxiter=ITERATIONS),
        "krylith.Solver": lambda: solver.solve(b),
    }
    for name, solve in solves.items():
        residual = float(cp.linalg.norm(b - S @ solve()[0]) / cp.linalg.norm(b))
        each = microseconds(solve) / ITERATIONS
        print(f"grid7:{m} {name}: {each:.1f} us an iteration, residual {residual:.6e}", flush=True)
    calls = 1000 if m < 100 else 20
    assert float(cp.abs(A @ b - S @ b).max()) < 1e-13
    ours, theirs = microseconds(lambda: A @ b, calls), microseconds(lambda: S @ b, calls)
    print(f"grid7:{m} A @ x: {ours:.1f} us, and CuPy's {theirs:.1f}", flush=True)


if __name__ == "__main__":
    tiny, x = krylith.matrix(grid7(2)), cp.ones(8)
    print(f"A @ x with 8 rows, launch and all: {microseconds(lambda: tiny @ x, 2000):.1f} us")
    for size in sys.argv[1:] or ["32", "256"]:
        compare(int(size))
