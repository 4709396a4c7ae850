"""Times `solve` and a plain copy on the host, on the threads that OMP_NUM_THREADS allows.

Each folder holds indptr, indices, data, b and perhaps modes, as .npy files.
"""

import argparse
import hashlib
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import krylith
import numpy as np


def seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def bandwidth_of_copy() -> float:
    """In bytes a second, read and written, on as many threads."""
    threads = int(os.environ.get("OMP_NUM_THREADS", len(os.sched_getaffinity(0))))
    source, target = np.ones((2, threads, (1 << 27) // threads))
    with ThreadPoolExecutor(threads) as pool:
        return float(
            2 * source.nbytes / seconds(lambda: list(pool.map(np.copyto, target, source)), 5)
        )


def measure(folder: Path, runs: int) -> None:
    arrays = {file.stem: np.load(file) for file in folder.glob("*.npy")}
    parts, b = (arrays["data"], arrays["indices"], arrays["indptr"]), arrays["b"]
    solutions = []

    def solve() -> None:
        A = krylith.matrix_from_csr(*parts, (b.size, b.size), device="host")
        solutions.append(krylith.solve(A, b, near_null_space=arrays.get("modes")))

    whole = seconds(solve, runs)
    digest = hashlib.sha1(solutions[0]).hexdigest()[:8]
    print(f"{folder.name}: {whole:.2f} s, and x has the hash {digest}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=2, help="the fastest of so many counts")
    arguments = parser.parse_args()
    print(f"{krylith.Device('host')} copies {bandwidth_of_copy() / 1e9:.0f} GB/s")
    for own in arguments.folders:
        measure(own, arguments.runs)
