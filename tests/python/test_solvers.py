import csv
import inspect
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg as spla

SCIPY_NAMES = ["cg", "bicgstab", "minres", "gmres"]


def residual(A, x, b):
    return np.linalg.norm(b - A @ x) / np.linalg.norm(b)


def test_solve(place, dtype, laplacian, random):
    A = krylith.matrix(laplacian, device=place.device, dtype=dtype)
    rtol = 1e-8 if np.finfo(dtype).bits == 64 else 1e-5
    for b in (random(324, dtype=dtype), random(324, 3, dtype=dtype)):
        x = krylith.solve(A, place.put(b))
        assert place.get(x).dtype == dtype
        assert residual(laplacian, place.get(x), b) <= rtol
        report = krylith.Solver(A, rtol=2 * rtol, etol=0).solve(place.put(b), x)[1]
        assert (report.converged, report.iterations) == (True, 0)


@pytest.mark.parametrize(
    "method",
    ["cg", "sr-cg", "fcg", "block-cg", "minres", "bicgstab", "idr", "gmres", "fgmres", "lsmr"],
)
def test_every_method(device, method, laplacian, random):
    solver = krylith.Solver(krylith.matrix(laplacian, device=device), method, history=True)
    for b in (random(324, 2), random(324, 2)):
        x, report = solver.solve(b)
        assert report.status in ("converged", "least_squares")
        assert residual(laplacian, x, b) <= 1e-6
        assert [len(c.history) for c in report.columns] == [
            c.iterations + 1 for c in report.columns
        ]


@pytest.mark.parametrize(
    "name", ["block_jacobi", "chebyshev", "ilu0", "ic0", "fsai", "amg", "lu", "cholesky"]
)
@pytest.mark.parametrize("single", [False, True])
def test_every_preconditioner_helps_and_is_refreshed(device, name, single, laplacian, random):
    A, b = krylith.matrix(laplacian, device=device), random(324)
    M = getattr(krylith, name)(A, single_precision=single)
    x, report = krylith.Solver(A, "fcg", M).solve(b)
    assert residual(laplacian, x, b) <= 1e-8
    assert report.iterations < krylith.Solver(A, "cg", "none").solve(b)[1].iterations
    before = M @ b
    A.set_values(4 * laplacian.data)
    M.refresh()
    np.testing.assert_allclose(4 * (M @ b), before, atol=1e-4)


def test_nested_solvers_near_null_vectors_and_least_squares(device, laplacian, random):
    A, b = krylith.matrix(laplacian, device=device), random(324)
    inner = krylith.Solver(A, "cg", krylith.amg(A, near_null_space=np.ones(324)), rtol=0.1)
    assert "2 levels" in inner.preconditioner.describe()
    assert residual(laplacian, krylith.solve(A, b, preconditioner=inner), b) <= 1e-8
    tall = random(9, 4, dtype=complex)
    fit = krylith.solve(krylith.matrix(tall.T, device=device).T, b[:9])
    np.testing.assert_allclose(fit, np.linalg.lstsq(tall, b[:9] + 0j, rcond=None)[0], atol=1e-6)


def test_failures_are_named(device):
    A = krylith.matrix(sp.csr_array([[1.0, 1.0], [1.0, 1.0]]), device=device)
    with pytest.raises(krylith.ConvergenceError) as failure:
        krylith.solve(A, [1, 0])
    assert not failure.value.report.converged
    assert np.isfinite(failure.value.x).all()
    with pytest.raises(krylith.PivotError) as pivot:
        krylith.lu(A)
    assert pivot.value.pivot == 1
    with pytest.raises(ValueError, match=r"b has shape \(3,\); expected \(2,\)"):
        krylith.solve(A, np.ones(3))
    with pytest.raises(ValueError, match=r"x0 has shape \(3,\); expected \(2,\)"):
        krylith.solve(A, np.ones(2), np.ones(3))
    with pytest.raises(TypeError, match="complex128; expected float64"):
        krylith.solve(A, np.ones(2), np.ones(2, complex))
    with pytest.raises(ValueError, match="'qmr'; expected one of"):
        krylith.Solver(A, "qmr")
    with pytest.raises(ValueError, match=r"restart is 2\.5"):
        krylith.Solver(A, restart=2.5)


def test_a_callable_gets_the_arrays_of_its_library(place, random):
    diagonal, b = 2 + random(40), random(40)
    on_place = place.put(diagonal)

    def product(x):
        assert place.get(x).shape == (40,)
        return on_place * x

    A = krylith.operator(product, (40, 40), device=place.device, arrays=place.arrays)
    for given in (A, product):
        x = krylith.solve(given, place.put(b), method="cg")
        np.testing.assert_allclose(place.get(x), b / diagonal, atol=1e-7)


def test_a_callable_that_fails_leaves_the_solver_usable(device):
    results = [KeyError("mine"), np.ones(3), np.ones(2, complex)]

    def product(x):
        if results and isinstance(results[0], Exception):
            raise results.pop(0)
        return results.pop(0) if results else 2 * x

    A = krylith.operator(product, (2, 2), device=device)
    solver = krylith.Solver(A, "cg")
    for error, text in [(KeyError, "mine"), (ValueError, "3 x 1"), (TypeError, "complex128")]:
        with pytest.raises(error, match=text):
            solver.solve(np.ones(2))
    assert solver.solve(np.ones(2))[0] == pytest.approx([0.5, 0.5])
    with pytest.raises(ValueError, match="without an adjoint"):
        A.H @ np.ones(2)


def test_a_monitor_stops_the_solve(device, laplacian, random):
    A, seen = krylith.matrix(laplacian, device=device), []
    solver = krylith.Solver(A, monitor=lambda k, residual: seen.append(k) or k < 3)
    assert (solver.solve(random(324))[1].status, seen) == ("stopped", [1, 2, 3])


def test_ctrl_c_from_another_thread_ends_a_long_solve(device, random):
    # Hours of work, unless the GIL is released and the signal is heeded.
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(1_000_000, 1_000_000))
    A, b = krylith.matrix(line, device=device), random(1_000_000)
    solver = krylith.Solver(A, "gmres", "none", max_iterations=10**8)
    solver.solve(0 * b)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            solver.solve(b)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert solver.solve(0 * b)[1].converged


def test_threads_share_a_solver(device, laplacian, random):
    solver, loads = krylith.Solver(krylith.matrix(laplacian, device=device)), random(16, 324)
    with ThreadPoolExecutor(4) as pool:
        for b, (x, _) in zip(loads, pool.map(solver.solve, loads), strict=True):
            assert residual(laplacian, x, b) <= 1e-8


@pytest.mark.parametrize("name", SCIPY_NAMES)
def test_scipy_signatures(name):
    ours, theirs = (
        inspect.signature(getattr(m, name)).parameters.values() for m in (krylith, spla)
    )
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]


@pytest.mark.parametrize("name", SCIPY_NAMES)
def test_scipy_iterates_and_return_values(place, name, laplacian, random):
    A, b = krylith.matrix(laplacian, device=place.device), random(324)
    options = {"maxiter": 4} | ({"restart": 3, "callback_type": "x"} if name == "gmres" else {})
    ours, theirs = [], []
    x, info = getattr(krylith, name)(
        A, place.put(b), callback=lambda x: ours.append(place.get(x)), **options
    )
    expected = getattr(spla, name)(
        laplacian, b, callback=lambda x: theirs.append(x.copy()), **options
    )
    assert info == expected[1] == 4
    np.testing.assert_allclose([*ours, place.get(x)], [*theirs, expected[0]], atol=1e-10)
    x, info = getattr(krylith, name)(A, place.put(b[:, None]))
    assert info == 0
    assert residual(laplacian, place.get(x), b) <= 1e-5


def test_scipy_arguments(laplacian, random):
    b, norms = random(324, dtype=complex), []
    M = spla.LinearOperator(
        laplacian.shape, spla.spilu(sp.csc_array(laplacian + 0j * laplacian)).solve
    )
    x, info = krylith.gmres(
        laplacian, b, "Mb", M=M, rtol=1e-12, callback=norms.append, callback_type="pr_norm"
    )
    assert (info, x.dtype) == (0, complex)
    assert residual(laplacian, x, b) <= 1e-12
    assert 0 < len(norms) < 10
    x, info = krylith.cg(spla.aslinearoperator(laplacian), b.real, M=sp.eye_array(324) / 4)
    assert residual(laplacian, x, b.real) <= 1e-5
    x, info = krylith.minres(laplacian.toarray(), b.real, shift=1.0, check=True)
    assert residual(laplacian - sp.eye_array(324), x, b.real) <= 1e-5
    with pytest.raises(ValueError, match="not Hermitian"):
        krylith.minres(sp.triu(laplacian), b.real, check=True)
    assert krylith.cg(np.diag([1.0, -1.0]), [1, 1])[1] == -1


def test_public_matrices_that_scipy_solves(device, public_matrices):
    with open(public_matrices / "index.tsv") as index:
        rows = list(csv.DictReader(index, delimiter="\t"))
    solvable = [r for r in rows if any(r[k].isdigit() for k in ("cg", "bicgstab", "gmres30"))]
    assert solvable
    for row in solvable:
        S = sp.csr_array(scipy.io.mmread(public_matrices / row["file"], spmatrix=False))
        b = S @ np.ones(S.shape[1])
        assert residual(S, krylith.solve(krylith.matrix(S, device=device), b), b) <= 1e-8, row[
            "file"
        ]


@pytest.mark.parametrize("penalty", [1e10, 1e16, 1e30])
def test_huge_rows_do_not_decide_whether_a_matrix_is_hermitian(device, dtype, laplacian, penalty):
    fixed = sp.diags_array(penalty * (np.arange(324) % 3 == 0))
    drift = 0.5 * sp.eye_array(324, k=1)
    for A, method in ((laplacian + fixed, "cg"), (laplacian + fixed + drift, "bicgstab")):
        assert (
            krylith.Solver(krylith.matrix(A, device=device, dtype=dtype), None, "jacobi").method
            == method
        )


def test_a_tolerance_below_the_floor_is_named_and_ends_the_attempts(device, laplacian, random):
    products = []
    A = krylith.matrix(laplacian, device=device, dtype="float32")
    M = krylith.operator(lambda x: products.append(1) or x, A.shape, A.dtype, device=device)
    b = random(324, dtype="float32")
    krylith.Solver(A, "cg", M, rtol=1e-9).solve(b)
    of_one_attempt = len(products)
    with pytest.raises(krylith.ConvergenceError, match="below what rounding allows") as caught:
        krylith.solve(A, b, preconditioner=M, rtol=1e-9)
    assert len(products) == 2 * of_one_attempt
    report = caught.value.report
    assert report.status == "stagnation"
    assert 1e-9 < report.residual_floor <= report.residual
    assert report.residual == pytest.approx(residual(laplacian, caught.value.x, b), rel=0.01)


def test_amg_takes_its_parts_by_name_and_describes_its_levels():
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(30, 30))
    A = krylith.matrix(sp.kronsum(line, line))
    lines = krylith.amg(A).describe().splitlines()
    assert lines[0].startswith("smoothed aggregation in double precision, 2 levels")
    assert lines[2].split() == ["0", "900", "4380"]
    text = krylith.amg(
        A, coarsening="classical", cycle="w", smoother="fsai", coarse="lu", coarsest_rows=50
    ).describe()
    for part in ("classical", "two visits to level 1", "1 step of fsai", "solved by"):
        assert part in text
    assert "single precision" in krylith.amg(A, single_precision=True).describe().split("\n")[0]
