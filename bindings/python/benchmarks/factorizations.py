"""Times `solve(A, b, config="direct")` against a plain library.

Usage: python factorizations.py FOLDER ...

A folder holds indptr.npy, indices.npy, data.npy and b.npy, and may hold null_space.npy. With a GPU,
KRYLITH_CUDSS names cuDSS's library; otherwise the baseline is MUMPS. It is told the symmetry and
the definiteness, gets its triangle for free, is refined to Krylith's residual, and counts with the
best of its settings.
"""

import math
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import krylith
import numpy as np
import scipy.sparse as sp
from plain_libraries import Cudss, Mumps

ON_GPU = krylith.gpu_count() > 0
xp: Any = import_module("cupy") if ON_GPU else np
# The host's times vary much, most of all when memory is first touched.
RUNS = 1 if ON_GPU else 3


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    wait = xp.cuda.runtime.deviceSynchronize if ON_GPU else lambda: None
    wait()
    start = time.perf_counter()
    result = work()
    wait()
    return result, time.perf_counter() - start


def settings_for(A: Any, form: str) -> dict[str, Callable[[], Cudss | Mumps]]:
    if ON_GPU:
        part = A if form == "general" else import_module("cupyx.scipy.sparse").tril(A, format="csr")
        # A matching is only slower where no pivot is missing.
        choices = [False, True] if (A.diagonal() == 0).any() else [False]
        return {f"matching={own}": partial(Cudss, part, form, own) for own in choices}
    part = (A if form == "general" else sp.tril(A)).tocoo()
    ones = sp.csr_array((np.ones(A.nnz), A.indices, A.indptr))
    half = sp.tril(ones + ones.T, -1)
    return {
        "AMF": partial(Mumps, part, form, 2),
        "PORD": partial(Mumps, part, form, 4),
        "METIS": partial(Mumps, part, form, 1, sp.csr_array(half + half.T)),
    }


def refined(make: Callable[[], Cudss | Mumps], A: Any, b: Any, goal: float) -> tuple[Any, float]:
    """The factors, and the residual. It gives up once a step no longer halves that."""
    factors, x, r, least = make(), xp.zeros_like(b), b, math.inf
    while least > goal:
        x += factors.solve(r)
        r = b - A @ x
        if not (residual := float(xp.linalg.norm(r))) < least / 2:
            break
        least = residual
    return factors, least


def error_of(x: Any, inverse: krylith.Operator, arrays: dict[str, Any]) -> float:
    """Against x itself, after two steps of refinement with residuals in long double."""
    found = x.get() if ON_GPU else x
    wide = np.result_type(found.dtype, np.longdouble)
    A = sp.csr_array((arrays["data"].astype(wide), arrays["indices"], arrays["indptr"]))
    null = arrays.get("null_space", np.zeros((len(found), 0))).reshape(len(found), -1)
    basis, better = np.linalg.qr(null)[0], found.astype(wide)
    for _ in range(2):
        r = (arrays["b"] - A @ better).astype(found.dtype)
        better += inverse @ (r - basis @ (basis.T @ r))
    gap, whole = (v - basis @ (basis.T @ v) for v in (found - better, better))
    return float(np.linalg.norm(gap) / np.linalg.norm(whole))


def form_of(A: Any, inverse: krylith.Operator) -> str:
    probe = xp.cos(xp.arange(A.shape[0]))
    if xp.linalg.norm(A @ probe - A.T @ probe) > 1e-13 * xp.linalg.norm(A @ probe):
        return "general"
    try:
        return "definite" if krylith.inertia(inverse)[1] == 0 else "symmetric"
    except ValueError:
        return "symmetric"


def compare(folder: Path) -> float:
    arrays = {file.stem: np.load(file) for file in folder.glob("*.npy")}
    sparse = import_module("cupyx.scipy.sparse") if ON_GPU else sp
    A = sparse.csr_matrix(tuple(xp.asarray(arrays[key]) for key in ("data", "indices", "indptr")))
    b = xp.asarray(arrays["b"])
    solve = partial(krylith.solve, A, b, config="direct", return_report=True)
    (x, report), ours = min((timed(solve) for _ in range(RUNS)), key=lambda run: run[1])
    inverse = krylith.direct(krylith.matrix(A), allow_singular=True)
    _, refresh = timed(inverse.refresh)
    entries = float(re.findall(r"(\d+) entries in the factors", inverse.describe())[0])
    error, form = error_of(x, inverse, arrays), form_of(A, inverse)
    del inverse

    # Residuals at the level of rounding differ by chance.
    goal = max(10 * float(xp.linalg.norm(b - A @ x)), 1e-13 * float(xp.linalg.norm(b)))
    runs = []
    for name, make in [*settings_for(A, form).items()] * RUNS:
        (factors, residual), seconds = timed(partial(refined, make, A, b, goal))
        runs.append((residual > goal, seconds, name, factors.entries(), timed(factors.factor)[1]))
        factors.close()
    misses, theirs, name, their_entries, bare = min(runs)
    print(
        f"{folder.name}: {ours:.3f} s, {report.status}, error {error:.0e}; "
        f"{form} with {name}: {theirs:.3f} s{' and less accurate' * misses}; "
        f"ratio {theirs / ours:.2f}; fill {entries / their_entries:.2f}; "
        f"refresh {refresh:.3f} s, bare {bare:.3f} s",
        flush=True,
    )
    return theirs / ours


def warm_up() -> None:
    """Loads each library and its kernels."""
    line = sp.diags_array([-1.0, 2.1, -1.0], offsets=[-1, 0, 1], shape=(150, 150))
    sparse = import_module("cupyx.scipy.sparse") if ON_GPU else sp
    for dtype in (float, complex):
        A = sparse.csr_matrix(sp.csr_matrix(sp.kronsum(line, line), dtype=dtype))
        b = xp.ones(A.shape[0], dtype)
        krylith.solve(A, b, config="direct")
        for form in ("general", "symmetric"):
            for make in settings_for(A, form).values():
                refined(make, A, b, 0)[0].close()


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    warm_up()
    ratios = [compare(Path(argument)) for argument in sys.argv[1:]]
    print(f"geometric mean of the ratios: {geometric_mean(ratios):.2f}")
