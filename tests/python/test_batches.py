import krylith
import numpy as np
import pytest
import scipy.sparse as sp


def systems(random, dtype, count=5, order=30):
    pattern = sp.csr_array(
        sp.diags_array([1.0, 4.0, 1.0], offsets=[-3, 0, 1], shape=(order, order))
    )
    values = (pattern.data + 0.5 * random(count, pattern.nnz, dtype=dtype)).astype(dtype)
    dense = np.stack(
        [sp.csr_array((own, pattern.indices, pattern.indptr)).toarray() for own in values]
    )
    return pattern, values, dense, random(count, order, dtype=dtype)


def test_a_batch_agrees_with_numpy(place, dtype, random):
    pattern, values, dense, b = systems(random, dtype)
    expected = np.linalg.solve(dense, b[..., None])[..., 0]
    options = {"device": place.device}
    for x, reports in (
        krylith.batch.solve(pattern, place.put(values), place.put(b), **options),
        krylith.batch.solve(place.put(dense), place.put(b), **options),
    ):
        assert reports.converged.tolist() == [True] * 5
        np.testing.assert_allclose(place.get(x), expected, atol=np.finfo(dtype).eps ** 0.45)


def test_a_solver_is_used_again_and_reports_each_system(device, random):
    pattern, values, _, b = systems(random, float)
    solver = krylith.batch.Solver(pattern, "gmres(pc=jacobi)", rtol=1e-12, device=device)
    x, reports = solver.solve(np.asfortranarray(values), b)
    assert reports.residual.max() <= 1e-12 and reports.iterations.min() > 3
    values[1, 0], values[2] = np.nan, 0
    again, reports = solver.solve(values, b, x)
    assert reports.status.tolist() == [
        "converged",
        "non_finite",
        "breakdown",
        "converged",
        "converged",
    ]
    assert not reports.iterations.any() and not reports.factored.any()
    np.testing.assert_array_equal(again, x)
    with pytest.raises(ValueError, match=r"values has shape \(5, 3\)"):
        solver.solve(values[:, :3], b)
    with pytest.raises(TypeError, match="no square sparse matrix"):
        krylith.batch.Solver(np.eye(3))
