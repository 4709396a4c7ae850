import json
from dataclasses import asdict

import krylith
import numpy as np
import pytest
import scipy.linalg as la
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from scipy.spatial import Delaunay


def line(m, free=False):
    middle = np.full(m, 2.0)
    middle[[0, -1]] -= free
    return sp.diags_array([-np.ones(m - 1), middle, -np.ones(m - 1)], offsets=[-1, 0, 1]).tocsr()


def grid(m, free=False):
    return sp.csr_array(sp.kronsum(line(m, free), line(m, free)))


def lattice_graph(shape, seed):
    """The Laplacian of a Delaunay graph with random weights, held at the nodes of one face."""
    random = np.random.default_rng(seed)
    corners = np.indices(shape).reshape(3, -1).T
    cells = Delaunay(corners + random.random(corners.shape)).simplices
    i, j = (cells[:, ends].ravel() for ends in np.triu_indices(4, 1))
    half = sp.csr_array((random.random(i.size), (i, j)), shape=2 * [len(corners)])
    links = half + half.T
    return sp.csr_array(sp.diags_array(links.sum(axis=1) + (corners[:, 0] == 0)) - links)


A, ONE = grid(20), sp.eye_array(400, format="csr")
MASS = sp.csr_array(ONE - A / 12)
HARD = {
    "negative": (-A, None, {}),
    "indefinite": (A - 0.5 * ONE, None, {}),
    "indefinite under multigrid": (A - 0.1 * ONE, None, {"config": "amg"}),
    "a bound state": (A - sp.diags_array(3.0 * (np.arange(400) == 210)), None, {}),
    "both ends": (A - 3.9 * ONE, None, {"which": "largest"}),
    "both ends with a mass": (A - 5 * ONE, MASS, {"which": "largest"}),
    "a shift that is a twentyfold eigenvalue": (A, None, {"shift": 4.0}),
    "a free plate at zero": (grid(20, free=True), MASS, {"shift": 0}),
    "a diagonal": (sp.diags_array(np.arange(400.0)), None, {"shift": 200.2}),
    "the identity": (ONE, None, {}),
    "empty rows": (sp.block_diag([grid(6, free=True)] * 2 + [sp.csr_array((2, 2))]), None, {}),
    "a string's highest": (line(500), None, {"which": "highest"}),
    "huge units": (1e100 * A, 1e-50 * MASS, {}),
    "tiny units": (1e-100 * A, 1e50 * MASS, {}),
    "all of a small one": (line(6), None, {}),
}


@pytest.mark.parametrize("name", HARD)
def test_awkward_spectra(name, device):
    S, M, options = HARD[name]
    exact = la.eigh(S.toarray(), None if M is None else M.toarray(), eigvals_only=True)
    ranks = {"highest": -exact, "largest": -abs(exact), None: exact}[options.get("which")]
    ranks = abs(exact - options["shift"]) if "shift" in options else ranks
    wanted = exact[np.argsort(ranks)[:6]]
    values, X = krylith.eigenpairs(krylith.matrix(S.tocsr(), device=device), 6, M, **options)
    size, MX = abs(wanted).max(), X if M is None else M @ X
    np.testing.assert_allclose(values, wanted, atol=1e-9 * size)
    np.testing.assert_allclose(X.T @ MX, np.eye(6), atol=1e-9)
    assert (la.norm(S @ X - MX * values, axis=0) <= 1e-6 * size * la.norm(MX, axis=0)).all()


def test_penalty_rows_hide_no_mode(device):
    held = sp.csr_array(A + sp.diags_array(1e30 * (np.arange(400) < 20)))
    values, _ = krylith.eigenpairs(krylith.matrix(held, device=device), 5)
    np.testing.assert_allclose(values, la.eigvalsh(A.toarray()[20:, 20:])[:5], rtol=1e-9)


def test_a_continued_search_misses_no_repeated_value(device):
    S = krylith.matrix(sp.block_diag([line(12)] * 12).tocsr(), device=device)
    known = krylith.eigenpairs(S, 3)[1]
    for _ in range(3):
        values, X = krylith.eigenpairs(S, 3, constraints=known)
        np.testing.assert_allclose(values, 2 - 2 * np.cos(np.pi / 13), rtol=1e-9)
        known = np.hstack([known, X])
    assert np.linalg.matrix_rank(krylith.eigsh(sp.eye_array(30), 4, which="BE")[1], 0.5) == 4


def test_constraints_need_not_be_eigenvectors(random):
    C = random(400, 2)
    free = la.null_space(C.T @ MASS)
    wanted = la.eigvalsh(free.T @ A @ free, free.T @ MASS @ free)[:3]
    np.testing.assert_allclose(krylith.eigenpairs(A, 3, MASS, constraints=C)[0], wanted, rtol=1e-9)


def test_a_graph_may_have_many_isolated_nodes():
    half = sp.random_array((300, 300), density=0.003, rng=np.random.default_rng(0))
    links = 1.0 * (half + half.T > 0)
    S = sp.csr_array(sp.diags_array(links.sum(axis=1)) - links)
    with pytest.warns(UserWarning, match="zero within rounding"):
        _, X = krylith.eigenpairs(S, 6)
    assert la.norm(S @ X) < 3e-7 and la.norm(X.T @ X - np.eye(6)) < 1e-10


def test_a_small_value_is_not_taken_for_zero_or_for_rounding():
    S = line(1000).astype("float32")
    with pytest.warns(UserWarning, match="stagnation"):
        _, _, report = krylith.eigenpairs(S, 6, return_report=True)
    assert all(pair.status == "stagnation" and pair.residual > 1e-4 for pair in report.pairs[:2])
    with pytest.warns(UserWarning):
        assert not krylith.eigenpairs(S @ S, 2, return_report=True)[2].converged
        values, _ = krylith.eigenpairs(sla.aslinearoperator(S), 1)
    np.testing.assert_allclose(values, 2 - 2 * np.cos(np.pi / 1001), rtol=0.01)


def test_20000_unknowns_agree_with_arpack(device):
    S = lattice_graph((80, 16, 16), 1)
    wanted = sla.eigsh(S, 10, sigma=0, return_eigenvectors=False)
    values, _ = krylith.eigenpairs(krylith.matrix(S, device=device), 10)
    np.testing.assert_allclose(values, np.sort(wanted), rtol=1e-8)


def test_each_library_gets_its_own_arrays_back(place, dtype, random):
    phases = sp.diags_array(1j ** np.arange(400) if dtype.kind == "c" else np.ones(400))
    S = sp.csr_array(phases @ (A + ONE) @ phases.conj()).astype(dtype)
    guess = random(400, 2, dtype=dtype)
    given = place.put(guess)
    found = krylith.eigenpairs(krylith.matrix(S, device=place.device), 3, x0=given)
    values, X = map(place.get, found)
    assert (values.dtype, X.dtype, X.shape) == (np.finfo(dtype).dtype, dtype, (400, 3))
    np.testing.assert_allclose(values, la.eigvalsh(A.toarray())[:3] + 1, rtol=1e-5)
    assert la.norm(S @ X - X * values) < 1e-3
    assert (place.get(given) == guess).all()


def test_the_report_is_plain_data_with_pictures():
    values, X, report = krylith.eigenpairs(sla.aslinearoperator(A), 2, return_report=True)
    residuals = la.norm(A @ X - X * values, axis=0) / values
    np.testing.assert_allclose([pair.residual for pair in report.pairs], residuals, rtol=1e-3)
    assert json.loads(json.dumps(asdict(report)))["status"] == "converged"
    assert report._repr_html_().count("<svg") == 2
    with pytest.raises(krylith.ConvergenceError, match="iteration_limit"):
        krylith.eigenpairs(A, config="none", max_iterations=2)


def test_scipys_names_give_scipys_results(random):
    for options in ({}, {"which": "SA"}, {"which": "SM"}, {"which": "BE"}, {"sigma": 1.1}):
        values, X = krylith.eigsh(A, 4, MASS, **options)
        exact = la.eigh(A.toarray(), MASS.toarray(), eigvals_only=True)
        wanted = {"SA": exact[:4], "SM": exact[:4], "BE": exact[[0, 1, -2, -1]], None: exact[-4:]}
        nearest = np.sort(exact[np.argsort(abs(exact - 1.1))[:4]])
        np.testing.assert_allclose(
            values, nearest if "sigma" in options else wanted[options.get("which")], rtol=1e-12
        )
        assert la.norm(A @ X - MASS @ X * values) < 1e-10
    guess = random(400, 3)
    for largest, ends in ((True, exact[:-4:-1]), (False, exact[:3])):
        values, X = krylith.lobpcg(A, guess, MASS, tol=1e-7, largest=largest)
        np.testing.assert_allclose(values, ends, rtol=1e-9)
        assert la.norm(A @ X - MASS @ X * values, axis=0).max() <= 1e-7


def test_what_the_methods_lack_is_refused_by_name():
    for options in ({"sigma": 1, "mode": "cayley"}, {"sigma": 1, "which": "SA"}):
        with pytest.raises(NotImplementedError, match=list(options)[-1]):
            krylith.eigsh(A, **options)
    with pytest.raises(sla.ArpackNoConvergence):
        krylith.eigsh(A, maxiter=1)
    with pytest.raises(ValueError, match="symmetric"):
        krylith.eigsh(sp.csr_array(A + sp.eye_array(400, k=1)))


def test_a_malformed_mass_is_named():
    with pytest.raises(ValueError, match=r"^M has shape \(400,\)"):
        krylith.eigenpairs(A, 2, np.ones(400))


def test_a_zero_matrix_has_zero_as_its_nearest_value():
    values, X, _ = krylith.eigenpairs(0 * A, 3, shift=0, return_report=True)
    assert not values.any() and la.norm(X.T @ X - np.eye(3)) < 1e-12


def test_right_hand_sides_may_be_sparse(device):
    B = sp.random_array((400, 30), density=0.01, rng=np.random.default_rng(2))
    X = krylith.solve(krylith.matrix(A, device=device), B)
    np.testing.assert_allclose(X, la.solve(A.toarray(), B.toarray()), atol=1e-6)
