import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import MatrixRankWarning, splu


def line(m, free=False):
    middle = np.full(m, 2.0)
    middle[[0, -1]] -= free
    return sp.diags_array([-np.ones(m - 1), middle, -np.ones(m - 1)], offsets=[-1, 0, 1])


def grid(*sides, free=False):
    return sp.csr_array(reduce(sp.kronsum, [line(m, free) for m in sides]))


def stokes(m):
    """An enclosed flow on a staggered grid, with one pressure left out."""
    step, same = sp.eye_array(m - 1, m, k=1) - sp.eye_array(m - 1, m), sp.eye_array(m)
    G = sp.vstack([sp.kron(same, step), sp.kron(step, same)], format="csr")[:, 1:]
    return sp.block_array([[sp.block_diag([grid(m - 1, m), grid(m, m - 1)]), G], [G.T, None]])


def matrix_of(kind, sides):
    A, rng = grid(*sides), np.random.default_rng(1)
    n, upper = A.shape[0], sp.triu(A, 1)
    if kind == "saddle":
        A = stokes(round((n / 3) ** 0.5))
    A = {
        "negative": lambda: -A,
        "indefinite": lambda: A - 0.77 * sp.eye_array(n),
        "hermitian": lambda: A + 0.4j * (upper - upper.T) - 0.3 * sp.eye_array(n),
        "complex symmetric": lambda: A - (0.77 + 0.1j) * sp.eye_array(n),
        "general": lambda: A - 0.3 * upper.T,
        "shuffled": lambda: sp.csr_array(A * (1 + 1j) - 0.3 * upper.T)[rng.permutation(n)],
    }.get(kind, lambda: A)()
    units = sp.diags_array(10 ** rng.uniform(-1, 1, A.shape[0]))
    return sp.csr_array(units @ A @ units)


HERMITIAN = ["definite", "negative", "indefinite", "hermitian", "saddle"]
KINDS = [*HERMITIAN, "complex symmetric", "general", "shuffled"]


def gap(x, wanted):
    return np.linalg.norm(x - wanted) / np.linalg.norm(wanted)


def on_gpu(factors):
    return "by cuDSS" in factors.describe()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sides", [(13, 11), (23, 22, 21)], ids=["small", "solid"])
def test_direct_takes_the_cheapest_form(device, kind, sides):
    A = matrix_of(kind, sides)
    wanted = np.random.default_rng(2).standard_normal(A.shape[0]).astype(A.dtype)
    inverse = krylith.direct(krylith.matrix(A, device=device))
    for op, M in ((inverse, A), (inverse.T, A.T), (inverse.H, A.conj().T)):
        assert gap(op @ (M @ wanted), wanted) < 1e-7
    assert ("L U" in inverse.describe()) == (kind in ("general", "shuffled"))
    if on_gpu(inverse) and len(sides) == 3 and kind != "shuffled":
        assert "Krylith's nested dissection" in inverse.describe()
    again = krylith.direct(krylith.matrix(A, device=device))
    assert np.array_equal(again @ wanted, inverse @ wanted)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("format", ["auto", "dense"])
@pytest.mark.parametrize("on_host", [False, True])
def test_the_determinant_and_the_inertia_are_numpys(device, kind, format, on_host):
    A = matrix_of(kind, (13, 11))
    factors = krylith.direct(krylith.matrix(A, device=device, format=format), on_host=on_host)
    if on_gpu(factors) and (kind in ("general", "shuffled") or "raised" in factors.describe()):
        with pytest.raises(ValueError, match="on_host"):
            krylith.log_determinant(factors)
        return
    found = krylith.log_determinant(factors)
    np.testing.assert_allclose(found, np.linalg.slogdet(A.toarray()), rtol=1e-8, atol=1e-8)
    if kind in HERMITIAN:
        eigenvalues = np.linalg.eigvalsh(A.toarray())
        if format == "dense" and not on_host and eigenvalues[0] < 0 < eigenvalues[-1]:
            with pytest.raises(ValueError, match="sparse-ldl"):
                krylith.inertia(factors)
            return
        assert krylith.inertia(factors) == ((eigenvalues > 0).sum(), (eigenvalues < 0).sum())
    else:
        with pytest.raises(ValueError, match="Hermitian"):
            krylith.inertia(factors)


@pytest.mark.parametrize("kind", ["negative", "hermitian", "shuffled"])
def test_the_determinant_of_large_factors_is_superlus(kind):
    A = matrix_of(kind, (19, 19, 19))
    config = "sparse-cholesky" if kind == "negative" else "direct"
    solver = krylith.Solver(krylith.matrix(A, device="host"), config=config)
    assert ("MUMPS" in solver.describe()) == (kind == "shuffled")
    F = splu(A.tocsc(), "MMD_AT_PLUS_A" if kind in HERMITIAN else "COLAMD", 0.01)
    pivots, rest, sign = F.U.diagonal(), F.perm_r[np.argsort(F.perm_c)], 1
    for k in range(len(rest)):
        while (other := rest[k]) != k:
            rest[k], rest[other], sign = rest[other], other, -sign
    wanted = sign * np.prod(pivots / abs(pivots)), np.log(abs(pivots)).sum()
    np.testing.assert_allclose(krylith.log_determinant(solver), wanted, rtol=1e-7)


def test_a_singular_matrix_has_no_inertia_and_serves_only_a_solver(device):
    A = grid(20, 20, free=True)
    factors = krylith.direct(M := krylith.matrix(A, device=device))
    for use in (krylith.inertia, lambda own: own @ np.ones(400)):
        with pytest.raises(ValueError, match="singular"):
            use(factors)
    b = A @ np.cos(np.arange(400))
    assert gap(A @ krylith.solve(M, b, config="direct"), b) < 1e-8
    zero = krylith.direct(krylith.matrix(sp.diags_array([1.0, 0, 2]), device=device))
    assert krylith.log_determinant(zero) == (0, -np.inf)
    with pytest.raises(ValueError, match="no factorization"):
        krylith.inertia(krylith.jacobi(M))
    with pytest.raises(ValueError, match="present values"):
        krylith.inertia(krylith.Solver(3 * M, "gmres", factors))
    defective = sp.csr_array([[2.0, 2], [-2, -2]])
    x = krylith.solve(krylith.matrix(defective, device=device), [4.0, -4], config="direct")
    assert x.sum() == pytest.approx(2)
    # Two equations hold only the last unknown.
    lopsided = sp.csr_array(np.array([[0, 0, 0, 1.0], [0, 0, 0, 2], [0, 1, 0, 0], [1, 0, 1, 0]]))
    with pytest.raises(ValueError, match="singular"):
        krylith.sparse_lu(krylith.matrix(lopsided, device=device))


def test_a_solver_of_a_triangle_follows_its_new_values(device):
    A, b = matrix_of("indefinite", (9, 8)), np.cos(np.arange(72))
    lower = krylith.matrix(sp.tril(A, format="csr"), device=device)
    solver = krylith.Solver(lower, config="direct(triangle=lower)")
    assert gap(solver @ b, np.linalg.solve(A.toarray(), b)) < 1e-8
    lower.set_values(2 * sp.tril(A, format="csr"))
    assert gap(solver @ b, np.linalg.solve(2 * A.toarray(), b)) < 1e-8


@pytest.mark.parametrize("m", [10, 110])
def test_a_refresh_finds_new_pivots_where_the_old_ones_vanish(device, m):
    """Each node has two equations, which change places, and then the matrix becomes symmetric."""
    pattern = sp.kron(grid(m, m), np.ones((2, 2)), format="csr")
    M, inverse = krylith.matrix(pattern, device=device), None
    wanted = np.cos(np.arange(2 * m * m))
    for block in ([[1, 0], [0.5, 1]], [[0, 1], [2, 0]], [[1, 0.5], [0, 1]], [[0, 1], [1, 0]]):
        A = pattern.copy()
        A.data *= np.array(block)[pattern.tocoo().row % 2, pattern.indices % 2]
        M.set_values(A)
        inverse.refresh() if inverse else (inverse := krylith.direct(M))
        assert gap(inverse @ (A @ wanted), wanted) < 1e-9


def test_a_refused_refresh_leaves_the_determinant(device):
    A = sp.csr_array(np.kron(np.eye(20), [[1e-20, 2.0], [2.0, 1e-20]]))
    factors = krylith.sparse_lu(M := krylith.matrix(A, device=device))
    used_gpu = on_gpu(factors)
    M.set_values(A.data * (np.arange(A.nnz) > 1))
    with pytest.raises(ValueError, match="singular"):
        factors.refresh()
    if used_gpu:
        with pytest.raises(ValueError, match="on_host"):
            krylith.log_determinant(factors)
    else:
        np.testing.assert_allclose(krylith.log_determinant(factors), (1, 40 * np.log(2)))


def test_a_dense_refresh_equilibrates_rows_that_have_grown_apart(device):
    factors = krylith.direct(M := krylith.matrix(np.array([[1.0, 2], [1, 1]]), device=device))
    M.set_values(np.array([[1, 1e20], [1, 1]]))
    factors.refresh()
    np.testing.assert_allclose(factors @ np.array([1e20, 2]), [1, 1])


@pytest.mark.parametrize("format", ["csr", "dense"])
def test_a_repeated_constraint_does_no_harm(device, format):
    rng = np.random.default_rng(0)
    for _ in range(30):
        B = rng.standard_normal((8, 30)) * (rng.random((8, 30)) < 0.3) + np.eye(8, 30)
        B[-1] = B[0]
        A = np.block([[np.eye(30), B.T], [B, np.zeros((8, 8))]])
        wanted = rng.standard_normal(38)
        M = krylith.matrix(A, device=device, format=format)
        assert gap(krylith.solve(M, A @ wanted, config="direct")[:30], wanted[:30]) < 1e-7


def test_a_dense_triangle_keeps_its_determinant_through_a_solve(device):
    A = np.array([[2.0, 1, 0], [1, 3, 1], [0, 1, 4]])
    M = krylith.matrix(np.tril(A), device=device)
    solver = krylith.Solver(M, config="direct(triangle=lower)")
    solver.solve(np.ones(3))
    np.testing.assert_allclose(krylith.log_determinant(solver), np.linalg.slogdet(A))


def test_a_late_interior_point_system_is_solved(device):
    rng, m = np.random.default_rng(3), 70
    step, same = sp.eye_array(m - 1, m, k=1) - sp.eye_array(m - 1, m), sp.eye_array(m)
    B = sp.vstack([sp.kron(same, step), sp.kron(step, same)], format="csr")[:, 1:]
    barrier = sp.diags_array(10 ** rng.uniform(-7, 3, B.shape[0]))
    A = sp.block_array([[barrier, B], [B.T, None]], format="csc")
    b = rng.standard_normal(A.shape[0])
    F = splu(A)
    wanted = F.solve(b)
    wanted += F.solve((b - A.astype(np.longdouble) @ wanted).astype(float))
    M = krylith.matrix(A, device=device)
    for config in ("direct", "sparse-lu", "sparse-ldl"):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            assert gap(krylith.solve(M, b, config=config), wanted) < 1e-6


@pytest.mark.parametrize("tiny", [1e-8, 1e-15, 1e-18])
@pytest.mark.parametrize("scale", [1, 1e-170])
def test_tiny_diagonal_entries_and_a_tiny_matrix_do_no_harm(device, tiny, scale):
    rng = np.random.default_rng(1)
    B = sp.random_array((100, 200), density=0.02, rng=rng) + sp.eye_array(100, 200)
    H = sp.diags_array(np.where(np.arange(200) % 5 == 0, tiny, 1))
    A, wanted = sp.block_array([[H, B.T], [B, None]], format="csr"), rng.standard_normal(300)
    M = krylith.matrix(scale * A, device=device)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        assert gap(krylith.direct(M) @ (scale * A @ wanted), wanted) < 1e-9
    found = krylith.log_determinant(krylith.direct(M, on_host=True))[1] - 300 * np.log(scale)
    assert found == pytest.approx(np.linalg.slogdet(A.toarray())[1], abs=1e-7)


def test_a_dense_matrix_with_a_heavy_row_is_equilibrated(device):
    inverse = krylith.direct(krylith.matrix(np.array([[1, 1e20], [1, 1]]), device=device))
    assert gap(inverse @ np.array([1e20, 2]), np.ones(2)) < 1e-12


def test_dense_rows_stay_within_max_bytes():
    J, same = np.random.default_rng(0).standard_normal((3000, 6)), sp.eye_array(3000)
    A = sp.block_array([[sp.eye_array(6), None, J.T], [None, same, -same], [J, -2 * same, None]])
    inverse = krylith.sparse_lu(krylith.matrix(A, device="host"), max_bytes=20_000_000)
    wanted = np.cos(np.arange(A.shape[0]))
    assert gap(inverse @ (A @ wanted), wanted) < 1e-9


def test_spsolve_gives_a_finite_x_wherever_scipy_does():
    growth = sp.diags_array([1.0, -1.7], offsets=[0, -1], shape=(80, 80), format="csc")
    assert gap(krylith.spsolve(growth, np.eye(80)[0]), 1.7 ** np.arange(80)) < 1e-12
    neumann = grid(30, 30, free=True)
    b = neumann @ np.cos(np.arange(900))
    assert gap(neumann @ krylith.spsolve(neumann, b), b) < 1e-10
    hilbert, b = sp.csr_array(1 / (np.arange(16) + np.arange(1, 17)[:, None])), np.eye(16)[15]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        x = krylith.spsolve(hilbert, b)
    assert np.linalg.norm(b - hilbert @ x) < 1e-13 * np.linalg.norm(x)
    with pytest.warns(MatrixRankWarning):
        assert np.isnan(
            krylith.spsolve(sp.diags_array([1.0, 0, 2]).tocsr(), np.array([1, 1e-9, 1]))
        ).all()


def test_threads_factor_side_by_side():
    A = sp.csr_array(stokes(20))
    wanted = np.cos(np.arange(A.shape[0]))

    def solve(factor):
        M = krylith.matrix(factor * A, device=krylith.Device("host"))
        return gap(factor * (krylith.sparse_ldl(M) @ (A @ wanted)), wanted)

    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(solve, range(1, 13))) < 1e-9


SWEEP = """
import resource, krylith, numpy as np, scipy.sparse as sp
T = sp.diags([-2.0, 3.0, -1.0], [-1, 0, 1], (21, 21))
matrices = [sp.kronsum(sp.kronsum(T, T), T, format="csr"), sp.kronsum(T, T, format="csr")]
matrices.append(matrices[0][::-1])
outcomes = set()
for A, M in [(A, krylith.matrix(A, device="host")) for A in matrices]:
    b = np.ones(A.shape[0])
    for spare in [*range(0, 12), *range(150, 270, 15)]:
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (spare << 20), -1))
        try:
            x = krylith.solve(M, b, config="direct")
        except MemoryError:
            x = None
        resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
        outcomes.add("refused" if x is None else np.allclose(A @ x, b))
assert outcomes == {"refused", True}, outcomes
"""


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan needs the addresses")
def test_the_host_survives_any_limit_on_its_memory():
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": "", "OPENBLAS_NUM_THREADS": "4"}
    subprocess.run([sys.executable, "-c", SWEEP], check=True, timeout=100, env=environment)


@pytest.mark.skipif(signal.getsignal(signal.SIGINT) is signal.SIG_IGN, reason="SIGINT is ignored")
def test_ctrl_c_ends_a_batch_within_a_second(device):
    A = sp.csr_array(line(4000))
    systems = 2000 if device == "cuda" else 20
    solver = krylith.batch.Solver(A, "gmres(max_iterations=1000000)", device=device)
    values, b = np.tile(A.data, (systems, 1)), np.ones((systems, 4000))
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    start = time.perf_counter()
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        solver.solve(values, b)
    assert time.perf_counter() - start < 2.5
