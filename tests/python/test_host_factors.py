"""Krylith's own factors, which do not pivot, and when they give way to MUMPS."""

import warnings

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import splu
from test_factorizations import gap, grid
from test_sequences import laplacian


def pattern_named(name):
    rng = np.random.default_rng(3)
    arrow = sp.lil_array((3000, 3000))
    arrow[:, [7, 1500]] = 1
    return {
        "diagonal": lambda: sp.eye_array(700),
        "chain": lambda: grid(9000),
        "band": lambda: sp.diags_array([1.0] * 151, offsets=range(151), shape=(1500, 1500)),
        "arrow": lambda: arrow,
        "full": lambda: sp.csr_array(np.ones((385, 385))),
        "islands": lambda: sp.block_diag([grid(30, 30), np.ones((129, 129)), [[1]], grid(9, 9, 9)]),
        "network": lambda: sp.random_array((1800, 1800), density=0.002, rng=rng),
        "solid": lambda: grid(19, 18, 17),
    }[name]()


def dominant(pattern, form, dtype):
    rng = np.random.default_rng(4)
    A = sp.csr_array(pattern).astype(dtype)
    A.data[:] = rng.uniform(-1, 1, A.nnz)
    if A.dtype.kind == "c":
        A.data += 1j * rng.uniform(-1, 1, A.nnz)
    A = A + {"general": 0.3 * A.T, "symmetric": A.T, "hermitian": A.conj().T}[form]
    diagonal = (abs(A).sum(axis=1) + 1) * rng.choice([-1, 1], A.shape[0])
    return sp.csr_array(A + sp.diags_array(2 * diagonal), dtype=dtype)


@pytest.mark.parametrize(
    "name", ["diagonal", "chain", "band", "arrow", "full", "islands", "network", "solid"]
)
@pytest.mark.parametrize(
    ("form", "dtype"),
    [
        ("general", "f4"),
        ("hermitian", "f8"),
        ("symmetric", "c8"),
        ("general", "c16"),
        ("hermitian", "c16"),
    ],
)
def test_any_tree_of_fronts_gives_x(device, name, form, dtype):
    A = dominant(pattern_named(name), form, dtype)
    # Without refinement, an error in the factors cannot hide.
    factors = krylith.direct(
        krylith.matrix(A, device=device, format="csr"), on_host=True, allow_singular=True
    )
    assert "by Krylith" in factors.describe()
    for op, M, columns in ((factors, A, 1), (factors, A, 19), (factors.H, A.conj().T, 3)):
        wanted = np.random.default_rng(5).standard_normal((A.shape[0], columns)).astype(dtype)
        assert gap(op @ (M @ wanted), wanted) < 300 * np.finfo(dtype).eps


def with_cancelling_pivots(size):
    """It is well conditioned, but in any order of elimination the second pivot has that size."""
    block = np.array([[1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) + size * np.diag([1, 2, 3])
    return sp.csr_array(sp.kron(sp.eye_array(40), block)), block


@pytest.mark.parametrize("size", [0, 1e-15, 1e-11, 1e-7, 1e-4])
def test_growing_pivots_spoil_neither_x_nor_the_determinant(size):
    A, block = with_cancelling_pivots(size)
    factors = krylith.direct(krylith.matrix(A, device="host", format="csr"))
    wanted = np.random.default_rng(6).standard_normal(120)
    assert gap(factors @ (A @ wanted), wanted) < 1e-12
    assert krylith.inertia(factors) == (80, 40)
    assert krylith.log_determinant(factors)[1] == pytest.approx(
        40 * np.linalg.slogdet(block)[1], rel=1e-13
    )
    assert "MUMPS" in factors.describe()
    assert gap(factors @ (A @ wanted), wanted) < 1e-12


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_tiny_pivot_among_many_rows_costs_no_digits(dtype):
    rng = np.random.default_rng(7)
    for exponent in np.linspace(-12, -1, 40):
        block = np.array([[10**exponent, 2], [2, rng.uniform(1, 2)]], dtype)
        A = sp.csr_array(sp.block_diag([block, grid(20, 20)]), dtype=dtype)
        b = rng.standard_normal(402).astype(dtype)
        x = krylith.direct(krylith.matrix(A, device="host")) @ b
        assert gap(x[:2], np.linalg.solve(block.astype("f8"), b[:2])) < 500 * np.finfo(dtype).eps


@pytest.mark.parametrize("dimensions", [2, 3])
def test_splu_refuses_a_floating_body_with_a_net_force(dimensions):
    for side in range(3, 24 if dimensions == 2 else 13):
        A = grid(*[side] * dimensions, free=True)
        with pytest.raises((RuntimeError, krylith.ConvergenceError)), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            krylith.splu(A).solve(np.random.default_rng(0).random(A.shape[0]))


def test_no_chance_pivot_gives_a_floating_body_a_huge_offset():
    b, offsets = np.sin(0.01 * np.arange(2500)), []
    for seed in range(200):
        A = laplacian(np.random.default_rng(seed).normal(size=(50, 50)))
        solver = krylith.Solver(krylith.matrix(A, device="host"), config="direct")
        x, _ = solver.solve(b - b.mean())
        # A pivot of exactly zero is left to MUMPS.
        if "by Krylith" in solver.describe():
            offsets.append(abs(x.mean()) / x.std())
    assert len(offsets) > 150 and max(offsets) < 30


def test_floating_bodies_converge_in_single_precision():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        A = laplacian(0.3 * rng.normal(size=(50, 50))).astype(np.float32)
        wanted = rng.standard_normal(2500, np.float32)
        x = krylith.solve(krylith.matrix(A, device="host"), A @ wanted, config="direct")
        assert np.std(x - wanted) < 1e-3


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("epsilons", [4, 120])
def test_a_small_last_pivot_of_a_regular_matrix_stays(dtype, epsilons):
    n, small = 5000, epsilons * float(np.finfo(dtype).eps)
    chain = sp.diags_array([-1.0, 4, -1], offsets=[-1, 0, 1], shape=(n, n))
    # Two dense rows are ordered last, and are nearly equal.
    border = np.full((n, 2), 1e-12)
    A = sp.block_array([[chain, border], [border.T, np.array([[1, 1 - small], [1 - small, 1]])]])
    b = np.r_[np.zeros(n), 1, -1].astype(dtype)
    factors = krylith.sparse_cholesky(krylith.matrix(A.tocsr().astype(dtype), device="host"))
    assert "by Krylith" in factors.describe()
    assert small * (factors @ b)[-2:] == pytest.approx([1, -1], rel=0.02)
    wanted = np.log(splu(chain.tocsc()).U.diagonal()).sum() + np.log(2 * small)
    assert krylith.log_determinant(factors)[1] == pytest.approx(wanted, abs=0.02)
