"""`converged` is a claim about x, on every route."""

from collections import Counter

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from verdicts import verdict


def test_the_verdicts_on_hard_systems_hold(device):
    found = [verdict(seed, 60, device) for seed in [*range(250), 317444]]
    assert [line for word, line in found if word.isupper()] == []
    assert Counter(word for word, _ in found)["right"] >= 170


@pytest.fixture
def penalised(laplacian, random):
    A = sp.csr_array(laplacian + sp.diags_array(1e30 * (np.arange(324) < 18)))
    x = random(324)
    return A, A @ x, x


def error(x, exact):
    return np.linalg.norm(x - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("name", ["cg", "minres", "bicgstab", "gmres"])
def test_scipys_names_go_on_for_x_and_warn_if_they_may_not(name, penalised):
    A, b, exact = penalised
    M = sp.diags_array(1 / A.diagonal())
    x, info = getattr(krylith, name)(A, b, rtol=1e-8, M=M)
    assert info == 0
    assert error(x, exact) <= 1e-5
    with pytest.warns(UserWarning, match="x may still be wrong"):
        x, info = getattr(krylith, name)(A, b, rtol=1e-8, M=M, maxiter=1)
    assert info == 0


def test_etol_sets_the_target_or_turns_it_off(device, penalised):
    A, b, exact = penalised
    solver = krylith.Solver(krylith.matrix(A, device=device), "cg", "jacobi")
    x, report = solver.solve(b)
    assert error(x, exact) <= 100 * report.error_estimate <= 1e-4
    assert solver.solve(b, etol=1e-9)[1].error_estimate <= 1e-9
    x, report = solver.solve(b, etol=0)
    assert (report.converged, report.error_estimate) == (True, np.inf)
    assert error(x, exact) > 0.1


def test_a_solver_serves_shift_and_invert(device, laplacian):
    shifted = krylith.matrix(laplacian - 3.1 * sp.eye_array(324), device=device)
    inverse = krylith.Solver(shifted)
    found = sla.eigsh(laplacian, 3, sigma=3.1, OPinv=inverse, return_eigenvectors=False)
    every = np.linalg.eigvalsh(laplacian.toarray())
    assert max(abs(every - value).min() for value in found) <= 1e-7
    with pytest.raises(krylith.ConvergenceError):
        inverse @ np.full(324, np.nan)


@pytest.mark.parametrize("shape", [(2, 3, 1), (10, 5, 1), (10, 5, 2), (20, 50, 5)])
@pytest.mark.parametrize("config", ["auto", "lsmr"])
def test_a_low_rank_gives_the_shortest_x(device, shape, config):
    rows, cols, rank = shape
    for seed in range(8):
        random = np.random.default_rng(seed)
        A = 1.0 * random.integers(1, 9, (rows, rank)) @ random.integers(1, 9, (rank, cols))
        b = random.standard_normal(rows)
        x = krylith.solve(krylith.matrix(sp.csr_array(A), device=device), b, config=config)
        assert error(x, np.linalg.pinv(A, rcond=1e-11) @ b) <= 1e-6


def test_scaled_columns_do_not_weigh_the_adjoints_rows(device, random):
    A = random(12, 4)
    A[:, 3] = 1024 * A[:, 0]
    b = random(4)
    x = krylith.Solver(krylith.matrix(sp.csr_array(A), device=device)).H @ b
    assert error(x, np.linalg.pinv(A.T, rcond=1e-11) @ b) <= 1e-6


@pytest.mark.parametrize("config", ["auto", "cg"])
def test_a_floating_chain_converges_alone_and_in_a_batch(device, config, random):
    D = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(59, 60))
    P = sp.csr_array(1.37 * D.T @ D).sorted_indices()
    exact = random(20, 60)
    x, reports = krylith.batch.Solver(P, config, device=device).solve(
        np.tile(P.data, (20, 1)), exact @ P
    )
    assert reports.converged.all()
    alone = krylith.solve(krylith.matrix(P, device=device), P @ exact.T, config=config).T
    assert max(np.ptp(found - exact, axis=1).max() for found in (x, alone)) <= 1e-4


def test_a_huge_x_from_singular_factors_does_not_end_the_attempts(device):
    for seed in range(30):
        random = np.random.default_rng(seed)
        B = (np.eye(5, 16) + random.standard_normal((5, 16)) * (random.random((5, 16)) < 0.2))[
            [0, 1, 2, 3, 4, 0]
        ]
        K = np.block([[np.diag(random.uniform(0.1, 10, 16)), B.T], [B, np.zeros((6, 6))]])
        A = sp.csr_array(10 ** random.uniform(-2, 2, (22, 1)) * K)
        b = A @ random.standard_normal(22)
        assert krylith.Solver(krylith.matrix(A, device=device)).solve(b)[1].converged


def test_a_setting_without_effect_is_refused(laplacian):
    with pytest.raises(ValueError, match="restart"):
        krylith.Solver(laplacian, "cg", restart=5)
    with pytest.raises(AttributeError):
        krylith.Solver(laplacian, "gmres").restart = 5
    with pytest.raises(AttributeError, match="expected rtol"):
        krylith.Solver(laplacian).tol = 1e-12


@pytest.mark.parametrize("is_function", [False, True])
def test_a_solver_inside_the_operator_is_a_whole_solve(device, is_function, random):
    T = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(20, 20))
    K = sp.csr_array(sp.kronsum(T, T) + sp.diags_array(1e12 * (np.arange(400) < 20)))
    B, b = sp.eye_array(400, format="csr")[25::40], random(10)
    on_device = [krylith.matrix(M, device=device) for M in (K, B)]

    def schur(config):
        S = on_device[1] @ krylith.Solver(on_device[0], config=config) @ on_device[1].T
        return krylith.operator(S.matvec, S.shape, device=device) if is_function else S

    exact = np.linalg.solve(B @ np.linalg.solve(K.toarray(), B.T.toarray()), b)
    assert error(krylith.solve(schur("auto(rtol=1e-12)"), b), exact) <= 1e-6
    # CG cannot solve with an indefinite matrix, and the outer solve must not build on its result.
    on_device[0] = krylith.matrix(K - 3 * sp.eye_array(400), device=device)
    with pytest.raises(krylith.ConvergenceError, match=r"cg.*indefinite"):
        krylith.solve(schur("cg"), b, config="gmres")


def test_a_solver_inside_a_callable_preconditioner_checks_nothing(laplacian, random):
    A, exact = sp.csr_array(laplacian - 0.9 * sp.eye_array(324)), random(324)
    inner = krylith.Solver(A, config="cg(pc=jacobi, rtol=1e-2)")
    x = krylith.solve(A, A @ exact, method="fgmres", preconditioner=lambda r: inner @ r)
    assert error(x, exact) <= 1e-5


@pytest.mark.parametrize(("dtype", "degrees"), [("f8", range(9, 17)), ("f4", range(4, 9))])
def test_polynomial_fits_are_as_good_as_lapacks(device, dtype, degrees, random):
    for degree in degrees:
        A = np.vander(np.linspace(0, 1, 60), degree + 1).astype(dtype)
        exact = random(degree + 1)
        b = (A @ exact).astype(dtype)
        x, report = krylith.Solver(krylith.matrix(A, device=device)).solve(b)
        theirs = error(np.linalg.lstsq(A, b, rcond=0)[0], exact)
        assert error(x, exact) <= 100 * max(theirs, np.finfo(dtype).eps ** 0.5), report


def test_a_kept_fit_notices_that_new_values_lack_full_rank(device, random):
    A, b = random(50, 6) * np.logspace(0, 4, 6), random(50)
    solver = krylith.Solver(krylith.matrix(sp.csr_array(A), device=device))
    solver.solve(b)
    A[:, 5] = 1024 * A[:, 1]
    solver.A.set_values(sp.csr_array(A))
    assert error(solver.solve(b)[0], np.linalg.pinv(A, 1e-12) @ b) <= 1e-6


def test_heavy_columns_off_the_diagonal_are_not_scaled_as_rows(random):
    T = sp.diags_array([-1.0, 4, -2], offsets=[-1, 0, 1], shape=(10, 10)).toarray()[::-1]
    units = np.repeat([1e9, 1], 5)
    exact = random(10) / units
    x, info = krylith.gmres(sp.csr_array(T * units), (T * units) @ exact)
    assert info == 0 and error(x, exact) <= 1e-3


def test_cg_on_a_nearly_symmetric_operator_has_the_true_adjoint(device, laplacian, random):
    A, b = laplacian + 0.002 * sp.eye_array(324, k=1), random(324)
    op = krylith.operator(lambda x: A @ x, A.shape, adjoint=lambda x: A.T @ x, device=device)
    assert error(krylith.Solver(op, "cg").H @ b, np.linalg.solve(A.toarray().T, b)) <= 1e-5


def leaky_box(m=14):
    """Diffusion in a cube that loses a billionth through one wall."""
    ends = np.diff(np.eye(m), axis=0)
    line = sp.csr_array(ends.T @ ends)
    return sp.kronsum(sp.kronsum(line, line), line) + sp.diags_array(
        2.0**-30 * (np.arange(m**3) < m * m)
    )


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("gives_ones", [False, True])
def test_multigrid_is_not_trusted_with_a_weak_mode_that_is_no_constant(
    symmetric, gives_ones, device, random
):
    L = leaky_box()
    place = np.arange(L.shape[0])
    V = sp.diags_array(np.exp(0.3 * np.sin(place / 300) * np.cos(place % 14 / 4)))
    A, x = sp.csr_array(V @ L @ V if symmetric else L @ V), 1 + random(len(place))
    known = {"near_null_space": np.ones((len(x), 1))} if gives_ones else {}
    found = krylith.solve(krylith.matrix(A, device=device), A @ x, config="bicgstab(amg)", **known)
    assert error(found, x) < 1e-5


def test_weak_modes_of_fields_in_unrelated_units_are_no_null_vectors(device, random):
    L, coupling = leaky_box(), np.array([[1, 0.25], [-0.25, 1]]) * [[1e7], [1e-7]]
    b = np.outer(random(L.shape[0]), [1e7, 0])
    A = krylith.matrix(sp.csr_array(sp.kron(L, coupling)), device=device)
    found, _ = krylith.Solver(A, config="bicgstab(amg(unknowns_per_node=2))").solve(b.ravel())
    exact = sla.spsolve(sp.csc_array(L), b) @ np.linalg.inv(coupling).T
    assert max(error(found[k::2], exact[:, k]) for k in (0, 1)) < 1e-3
