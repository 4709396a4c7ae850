"""A kept `Solver` on sequences of systems, with SciPy's direct solver as the oracle."""

import subprocess
import sys
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

SIDE = 40
B = np.random.default_rng(0).normal(size=SIDE**2)


def design(sharpness, phase=0.0):
    step = sp.eye_array(SIDE + 1, SIDE) - sp.eye_array(SIDE + 1, SIDE, k=-1)
    one = sp.eye_array(SIDE)
    D = sp.vstack([sp.kron(step, one), sp.kron(one, step)], format="csr")
    x, y = (abs(D) @ axis.ravel() / abs(D).sum(axis=1) / SIDE for axis in np.indices(one.shape))
    density = 0.5 + 0.5 * np.tanh(sharpness * np.sin(14 * x + phase) * np.sin(11 * y))
    return sp.csr_array(D.T @ sp.diags_array(1e-9 + density**3) @ D)


def step(solver, A, b=B):
    solver.A.set_values(A)
    x, report = solver.solve(b)
    exact = spsolve(A.tocsc(), b)
    assert report.converged
    assert np.linalg.norm(x - exact) <= 1e-6 * np.linalg.norm(exact)
    return report


@pytest.mark.parametrize("preconditioner", ["direct", "amg"])
def test_a_preconditioner_that_has_gone_stale_is_renewed_within_the_solve(preconditioner):
    solver = krylith.Solver(design(1), preconditioner=preconditioner)
    assert solver.solve(B)[1].upkeep == "none"
    assert step(solver, design(1, 1e-7)).upkeep == "kept"
    report = step(solver, design(2.5, 2))
    assert report.upkeep in ("refreshed", "rebuilt")
    assert report.iterations < 100


@pytest.mark.parametrize(
    ("refresh", "upkeep"), [("never", "kept"), ("always", "refreshed"), ("rebuild", "rebuilt")]
)
def test_a_keyword_fixes_the_policy(refresh, upkeep):
    solver = krylith.Solver(design(0.5), "cg", "amg", refresh=refresh)
    assert [step(solver, design(0.5, phase)).upkeep for phase in (1e-6, 2)] == [upkeep] * 2


def test_a_preconditioner_that_was_handed_over_is_not_touched():
    A = krylith.matrix(design(0.5))
    M = krylith.amg(A)
    before, solver = M @ B, krylith.Solver(A, preconditioner=M)
    assert [step(solver, design(0.5, phase)).upkeep for phase in (1, 2, 3)] == ["none"] * 3
    assert np.array_equal(M @ B, before)


def test_earlier_solutions_shorten_the_solves_of_a_smooth_sequence():
    def iterations(**options):
        solver = krylith.Solver(design(0.5), "cg", "amg", refresh="always", **options)
        return [step(solver, design(0.5, 0.02 * k)).iterations for k in range(10)][-1]

    assert iterations(guess_from=6) <= iterations() / 2


def laplacian(logs, conductances=lambda i, j: 1, is_grounded=False):
    cells = np.arange(logs.size).reshape(logs.shape)
    i, j = (np.r_[cells[s].ravel(), cells.T[s].ravel()] for s in (slice(-1), slice(1, None)))
    k = np.exp(logs).ravel()
    W = sp.coo_array((2 / (1 / k[i] + 1 / k[j]) * conductances(i, j), (i, j)), (k.size, k.size))
    ground = is_grounded * (cells.ravel() < len(logs))
    return sp.csr_array(sp.diags_array((W + W.T).sum(axis=1) + ground) - W - W.T)


@pytest.mark.parametrize("depth", [2, 8])
def test_earlier_solutions_do_not_feed_the_null_space(depth):
    logs, cells = np.random.default_rng(0).normal(size=(70, 70)), np.arange(4900)
    solver = krylith.Solver(laplacian(logs), guess_from=depth)
    for t in range(60):
        solver.A.set_values(laplacian(logs * (1 + 0.3 * np.sin(0.03 * t))))
        b = np.sin(0.01 * cells + 0.05 * t) + np.cos(cells % 70 * 0.1 * np.sin(0.02 * t))
        x, report = solver.solve(b - b.mean())
        assert report.converged
        assert abs(x.mean()) < 1000 * x.std()


@pytest.mark.parametrize(("seed", "spread"), [(0, 2), (1, 2), (2, 3), (3, 3)])
def test_multigrid_keeps_the_null_vector_at_light_nodes(seed, spread):
    random = np.random.default_rng(seed)
    A, exact = laplacian(spread * random.normal(size=(150, 150))), random.normal(size=22500)
    solver = krylith.Solver(A, "cg", "amg")
    x, report = solver.solve(A @ exact)
    assert report.converged
    assert "null space" in solver.describe()
    assert (x - exact).std() < 1e-5


@pytest.mark.parametrize("weak", [1e-7, 1e-8, 1e-9])
def test_a_weak_link_that_weakens_further_hides_no_error(weak):
    # With this seed, the island's mode is inside an old aggregate and no row seems to drift.
    random = np.random.default_rng(0)
    centre, reach = random.integers(15, 50, (2, 1)), random.integers(2, 12)
    island = (abs(np.indices((64, 64)).reshape(2, -1) - centre) < reach).all(axis=0)
    roots, exact = np.exp(random.normal(size=4096) / 2), np.linspace(0, 5, 4096) + 3 * island
    exact += random.normal(size=4096)

    def with_links(link):
        def conductances(i, j):
            return roots[i] * roots[j] * np.where(island[i] != island[j], link, 1)

        return laplacian(np.zeros((64, 64)), conductances, is_grounded=True)

    solver = krylith.Solver(with_links(0.03), "cg", "amg")
    solver.solve(with_links(0.03) @ exact)
    solver.A.set_values(with_links(weak))
    x, report = solver.solve(with_links(weak) @ exact)
    assert report.converged
    assert np.linalg.norm(x - exact) <= 1e-6 * np.linalg.norm(exact)


def test_auto_chooses_again_after_values_that_were_not_finite():
    A = laplacian(np.random.default_rng(0).normal(size=(70, 70)), is_grounded=True)
    solver, b = krylith.Solver(A), np.ones(4900)
    fresh = step(solver, A, b)
    solver.A.set_values(np.where(np.arange(A.nnz) == 501, np.inf, A.data))
    assert not solver.solve(b)[1].converged
    assert step(solver, A, b).config == fresh.config


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"refresh": "sometimes"}, ValueError),
        ({"refresh": False}, TypeError),
        ({"guess_from": 9}, ValueError),
        ({"config": "fgmres(pc=cg(guess_from=2))"}, ValueError),
    ],
)
def test_a_bad_key_is_refused_by_name(options, error):
    with pytest.raises(error, match="refresh" if "refresh" in options else "guess_from"):
        krylith.Solver(design(1), **options)


def test_the_benchmark_finds_every_x_right():
    script = Path(__file__).parents[2] / "bindings/python/benchmarks/sequences.py"
    command = [sys.executable, script, "--unknowns", "1000", "--steps", "4"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.count("kept  ") >= 3
    assert "WRONG" not in output
