"""Times `solve(A, b)` on systems from applications, and checks x against a refined direct solution.

A folder holds indptr.npy, indices.npy, data.npy and b.npy. It may hold the inputs fields.npy,
modes.npy, coordinates.npy and null_space.npy, and gradient_data.npy with its two index arrays. With
a GPU, the time starts from CSR arrays that are there already.
"""

import argparse
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import krylith
import numpy as np
import scipy.sparse as sp
from factorizations import ON_GPU, timed, xp
from plain_libraries import pardiso

sparse: Any = import_module("cupyx.scipy.sparse") if ON_GPU else sp
METHODS = ("cg", "bicgstab", "gmres")
PRECONDITIONERS = (
    *("jacobi", "block-jacobi", "chebyshev", "fsai", "ilu0"),
    *("block-ilu", "block-dilu", "amg", "cpr", "split"),
)


@dataclass(frozen=True)
class System:
    A: Any
    b: Any
    fields: Any
    null_space: Any
    #: The solution of this system is `units * x[order]`, where x is that of the original.
    order: Any = ...
    units: Any = 1.0


def csr(arrays: dict[str, Any], prefix: str = "") -> Any:
    return sparse.csr_matrix(tuple(arrays[prefix + key] for key in ("data", "indices", "indptr")))


def inputs_of(arrays: dict[str, Any]) -> dict[str, Any]:
    known: dict[str, Any] = {
        key: arrays[key] for key in ("fields", "coordinates", "null_space") if key in arrays
    }
    if "modes" in arrays:
        known["near_null_space"] = arrays["modes"]
    if "gradient_data" in arrays:
        known["inputs"] = {"gradient": csr(arrays, "gradient_")}
    return known


def renumbered(system: System, arrays: dict[str, Any]) -> System:
    """Interleaved fields form a node, and so do three rows with near-null vectors."""
    rows = xp.arange(len(system.b))
    period = int(system.fields.max()) + 1
    node = rows // period if bool((system.fields == rows % period).all()) else rows
    if "modes" in arrays:
        node = xp.where(arrays["modes"].any(axis=1), rows // 3 * 3, rows)
    lots = xp.asarray(np.random.default_rng(0).permutation(len(rows)))
    order = xp.argsort(lots[node] * len(rows) + rows)
    A = system.A[order][:, order]
    A.sort_indices()
    return replace(system, A=A, b=system.b[order], order=order)


def in_other_units(system: System) -> System:
    factors = xp.asarray([3e2, 7e-4, 2e4, 5e-2, 9.0])[system.fields % 5]
    A = system.A.copy()
    rows = xp.searchsorted(A.indptr, xp.arange(A.nnz), "right") - 1
    A.data *= factors[rows] * factors[A.indices]
    return replace(system, A=A, b=system.b * factors, units=1 / factors)


def error_of(x: Any, system: System, wanted: Any) -> float:
    """The largest over the fields, apart from any null space."""
    found = xp.empty_like(x)
    found[system.order] = x / system.units
    basis = xp.linalg.qr(system.null_space)[0] if system.null_space is not None else None
    gap, whole = (
        v if basis is None else v - basis @ (basis.T @ v) for v in (found - wanted, wanted)
    )
    parts = [system.fields == field for field in xp.unique(system.fields)]
    return max(float(xp.linalg.norm(gap[own]) / xp.linalg.norm(whole[own])) for own in parts)


def peak_memory(system: System) -> float:
    """In multiples of A's bytes in CSR, without the basis of GMRES."""
    A, device = system.A, krylith.Device()
    _, report = krylith.solve(krylith.matrix(A, device=device), system.b, return_report=True)
    restart = re.search(r"restart=(\d+)", report.config)
    basis = (int(restart[1]) + 1) * system.b.nbytes if restart else 0
    return float((device.peak_bytes - basis) / (A.data.nbytes + A.indices.nbytes + A.indptr.nbytes))


def fastest_rival(system: System, wanted: Any, seconds: float) -> str:
    """Tries each preconditioner under each method, for about that long with its set-up."""
    best = f"none within {seconds:.3f} s"
    for pc, method in product(PRECONDITIONERS, METHODS):
        config = f"{method}(pc={pc}{', restart=100' * (method == 'gmres')})"
        try:
            solver, set_up = timed(partial(krylith.Solver, system.A, config=config))
        except (ValueError, MemoryError):
            continue
        limit = 20
        while set_up < seconds:
            (x, report), solving = timed(partial(solver.solve, system.b, max_iterations=limit))
            if set_up + solving > seconds:
                break
            if report.converged and error_of(x, system, wanted) < 1e-5:
                seconds = set_up + solving
                best = f"{config} in {seconds:.3f} s"
            if report.status != "iteration_limit":
                break
            limit = int(1.2 * limit * (seconds - set_up) / solving) + 1
    return best


def measure(folder: Path, options: argparse.Namespace) -> dict[str, float]:
    arrays = {file.stem: xp.load(file) for file in folder.glob("*.npy")}
    b = arrays["b"]
    plain = System(
        csr(arrays), b, arrays.get("fields", xp.zeros(len(b), int)), arrays.get("null_space")
    )
    wanted, direct = timed(partial(krylith.solve, plain.A, b, config="direct"))
    times = {"direct": direct}
    print(f"{folder.name}: {len(b)} rows; direct {direct:.3f} s", flush=True)
    if options.pardiso:
        x, times["PARDISO"] = pardiso(options.pardiso, plain.A, b)
        print(f"  PARDISO: {times['PARDISO']:.3f} s, error {error_of(x, plain, wanted):.0e}")
    cases: dict[str, tuple[Callable[[], System], dict[str, Any]]] = {
        "plain": (lambda: plain, {}),
        "inputs": (lambda: plain, inputs_of(arrays)),
        "renumbered": (lambda: renumbered(plain, arrays), {}),
        "units": (lambda: in_other_units(plain), {}),
    }
    for name in options.cases:
        make, known = cases[name]
        system = make()
        solve = partial(krylith.solve, system.A, system.b, return_report=True, **known)
        runs = [timed(solve)]
        while len(runs) < 3 and runs[-1][1] < options.repeat_below:
            runs.append(timed(solve))
        (x, report), times[name] = runs[0][0], median(seconds for _, seconds in runs)
        print(
            f"  {name}: {times[name]:.3f} s, error {error_of(x, system, wanted):.0e}, "
            f"{report.iterations} iterations of {report.config}"
            + "".join(f"; after {own.config}: {own.reason}" for own in report.attempts),
            flush=True,
        )
    if options.memory:
        print(f"  peak memory: {peak_memory(plain):.1f} times CSR", flush=True)
    if options.rivals:
        rival = fastest_rival(plain, wanted, times["plain"] / options.rivals)
        print(f"  fastest rival: {rival}", flush=True)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cases", nargs="+", default=["plain", "inputs", "renumbered", "units"])
    parser.add_argument(
        "--repeat-below", type=float, default=1.5, help="seconds; three runs give a median"
    )
    parser.add_argument(
        "--pardiso", help="the path of MKL's libmkl_rt, to time PARDISO on the host"
    )
    parser.add_argument("--memory", action="store_true", help="give the peak of device memory")
    parser.add_argument(
        "--rivals", type=float, help="look for a named solver that is so many times as fast"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    times = [measure(folder, options) for folder in options.folders]
    for name in times[0]:
        print(f"geometric mean, {name}: {geometric_mean(own[name] for own in times):.3f} s")


if __name__ == "__main__":
    main()
