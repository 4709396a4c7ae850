"""New values land where the caller means them, or are refused."""

import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
S = sp.csr_array(sp.diags_array([-1.0, 4.0, -2.5], offsets=[-1, 0, 1], shape=(12, 12)))


def unsorted():
    order = np.random.default_rng(0).permutation(12)
    shuffled = S[order][:, order]
    assert not shuffled.has_sorted_indices
    return shuffled


def equals(A, expected):
    return np.array_equal(A.to_scipy().toarray(), expected.toarray())


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_a_source_that_is_sorted_in_place(device, form):
    source = unsorted().T if form == "csc" else unsorted().asformat(form)
    A = krylith.matrix(source, device=device)
    A.set_values(2 * source.data)
    assert equals(A, 2 * source)
    # A transpose shares the arrays of compressed rows.
    (source if form == "coo" else source.T).sum_duplicates()
    with pytest.raises(ValueError, match="sorted or changed"):
        A.set_values(3 * source.data)
    assert equals(A, 2 * source)
    A.set_values(source.data)
    assert equals(A, source)


def test_a_source_that_is_summed_and_then_dropped():
    source = unsorted().tocoo()
    A, doubled = krylith.matrix(source), 2 * unsorted()
    source.sum_duplicates()
    values = source.data
    del source
    values *= 2
    A.set_values(values)
    assert equals(A, doubled)


@pytest.mark.parametrize("format", ["auto", "csr", "ell", "dense"])
def test_missing_entries_become_zeros(device, format):
    A = krylith.matrix(S, device=device, format=format)
    with_zero = sp.coo_array(([5.0, 0.0], ([1, 0], [1, 9])), shape=S.shape)
    for new in (sp.tril(S), with_zero, 0 * S - 0 * S, 2 * S):
        A.set_values(new)
        assert equals(A, new) and A.nnz == S.nnz
    with pytest.raises(ValueError, match="row 0"):
        A.set_values(S @ S)
    assert equals(A, 2 * S)


def test_an_order_that_the_caller_cannot_know_is_refused(tmp_path):
    scipy.io.mmwrite(tmp_path / "A.mtx", S.tocsc())
    for A in (
        krylith.read_matrix(tmp_path / "A.mtx"),
        krylith.matrix(krylith.matrix(S).T),
        krylith.matrix(krylith.matrix(S.tocsc())),
    ):
        with pytest.raises(ValueError, match="cannot tell the order"):
            A.set_values(S.data)
        A.set_values(3 * S)
        assert equals(A, 3 * S)


def test_a_file_that_is_sorted_by_rows_takes_an_array(tmp_path):
    scipy.io.mmwrite(tmp_path / "A.mtx", S)
    A = krylith.read_matrix(tmp_path / "A.mtx")
    A.set_values(3 * S.data)
    assert equals(A, 3 * S)


def test_the_order_of_pytorchs_layouts(torch):
    dense = torch.tensor(S.toarray())
    for source in (dense.to_sparse_csc(), dense.to_sparse_coo(), dense.to_sparse_bsr(2)):
        A = krylith.matrix(source)
        A.set_values(2 * source.values())
        assert equals(A, 2 * S)
    for source in (dense.to_sparse_coo().t(), dense.to_sparse_bsc(2)):
        with pytest.raises(ValueError, match="cannot tell the order"):
            krylith.matrix(source).set_values(torch.tensor(S.data))


def test_the_pattern_of_a_batch(device):
    b, exact = np.ones((1, 12)), np.linalg.solve(S.toarray(), np.ones(12))
    for pattern in (S, S.tocoo(), S.todia(), S.tolil()):
        x, _ = krylith.batch.solve(pattern, S.data[None], b, device=device)
        np.testing.assert_allclose(x[0], exact, rtol=1e-6)
    for pattern in (S.tocsc(), S.tocsc().tocoo(), S.tobsr((2, 2))):
        with pytest.raises(TypeError, match="another order"):
            krylith.batch.Solver(pattern)
    source = unsorted()
    solver = krylith.batch.Solver(source, device=device)
    np.testing.assert_allclose(source @ solver.solve(source.data[None], b)[0][0], 1, rtol=1e-6)
    assert solver.solve(np.ones((0, S.nnz)), b[:0])[0].shape == (0, 12)
    source.sort_indices()
    with pytest.raises(ValueError, match="sorted in place"):
        solver.solve(source.data[None], b)


def test_what_would_be_dropped_is_refused():
    b = np.ones(12)
    with pytest.raises(ValueError, match="masked"):
        krylith.solve(S, np.ma.masked_greater(np.arange(12.0), 5))
    with pytest.raises(ValueError, match="both"):
        krylith.solve(S, b, near_null_space=b, inputs={"near_null_space": None})
