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
