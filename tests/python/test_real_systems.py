"""What `solve` does with no method named, and with what the user knows of the problem."""

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve


@pytest.mark.parametrize("factor", [krylith.sparse_lu, krylith.sparse_cholesky])
def test_sparse_factors_give_scipys_x(device, dtype, laplacian, random, factor):
    b = random(324).real.astype(dtype)
    x = factor(krylith.matrix(laplacian, device=device, dtype=dtype)) @ b
    expected = spsolve(sp.csc_array(laplacian), b.real.astype(float))
    assert np.linalg.norm(x - expected) <= 1000 * np.finfo(dtype).eps * np.linalg.norm(expected)


def test_fields_are_labels_or_lists_of_rows(device, laplacian, random):
    ties = sp.eye_array(324, format="csr")[::4] - sp.eye_array(324, format="csr")[1::4]
    K = sp.block_array([[laplacian, ties.T], [ties, None]], format="csr")
    A, b = krylith.matrix(K, device=device), random(405)
    by_label = krylith.solve(A, b, config="split", fields=np.arange(405) // 324)
    assert np.linalg.norm(b - K @ by_label) <= 1e-8 * np.linalg.norm(b)
    by_rows = krylith.solve(A, b, config="split", fields=[np.arange(324), np.arange(324, 405)])
    assert np.array_equal(by_label, by_rows)


def test_a_singular_system_is_solved_or_named_inconsistent(device, laplacian, random):
    neumann = laplacian - sp.diags_array(laplacian @ np.ones(324))
    A, b = krylith.matrix(neumann, device=device), neumann @ random(324)
    x = krylith.solve(A, b, null_space=np.ones(324))
    assert np.allclose(x, np.linalg.pinv(neumann.toarray(), 1e-10) @ b, atol=1e-5)
    with pytest.raises(krylith.ConvergenceError, match="inconsistent"):
        krylith.solve(A, b + 1)


def test_only_a_tolerance_that_the_user_gave_raises_at_the_rounding_floor(device):
    line = sp.diags_array([-1, 2, -1], offsets=[-1, 0, 1], shape=(700, 700), dtype="float32")
    A, b = krylith.matrix(line, device=device), np.sin(np.arange(700, dtype="float32") / 300)
    with pytest.warns(UserWarning, match="x has a residual of"):
        x = krylith.solve(A, b)
    expected = spsolve(sp.csc_array(line, dtype=float), b.astype(float))
    assert np.linalg.norm(x - expected) < 1e-2 * np.linalg.norm(expected)
    with pytest.raises(krylith.ConvergenceError, match="rounding"):
        krylith.solve(A, b, rtol=1e-6)
