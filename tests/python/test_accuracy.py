"""`converged` is a claim about x, on every route."""

from collections import Counter

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from verdicts import verdict


def test_the_verdicts_on_hard_systems_hold(device):
    found = [verdict(seed, 60, device) for seed in range(250)]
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


def test_a_setting_without_effect_is_refused(laplacian):
    with pytest.raises(ValueError, match="restart"):
        krylith.Solver(laplacian, "cg", restart=5)
    with pytest.raises(AttributeError):
        krylith.Solver(laplacian, "gmres").restart = 5
