import copy
import pickle
import pickletools
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.sparse as sp

# The stored zero and the empty last row must survive.
SOURCE = sp.csr_array(([1.0, 0.0, 2.5, -3.0], [0, 2, 1, 3], [0, 2, 4, 4]), shape=(3, 4))
WAYS = [lambda A: pickle.loads(pickle.dumps(A)), copy.copy, copy.deepcopy]


@pytest.mark.parametrize("again", WAYS)
@pytest.mark.parametrize("format", ["auto", "csr", "ell", "dense"])
def test_a_copy_has_the_entries_and_its_own_values(device, dtype, format, again):
    source = (SOURCE * (1j if dtype.kind == "c" else 1)).astype(dtype)
    A = krylith.matrix(source, device=device, format=format)
    B = again(A)
    assert (B.shape, B.dtype, B.format, B.device) == (A.shape, A.dtype, A.format, A.device)
    assert format == "dense" or B.nnz == 4
    assert (B.to_scipy() != source).nnz == 0
    B.set_values(2 * source)
    assert (B.to_scipy() != 2 * source).nnz == 0 and (A.to_scipy() != source).nnz == 0


@pytest.mark.parametrize("again", WAYS)
def test_a_copy_refuses_values_in_an_order_that_it_has_lost(again):
    again(krylith.matrix(SOURCE)).set_values(SOURCE.data)
    by_columns = sp.csc_array(SOURCE)
    with pytest.raises(ValueError, match="order"):
        again(again(krylith.matrix(by_columns))).set_values(by_columns.data)


def test_a_pickle_names_only_public_things():
    for source in (SOURCE, SOURCE.toarray()):
        stored = pickle.dumps(krylith.matrix(source))
        names = [own for _, own, _ in pickletools.genops(stored) if isinstance(own, str)]
        assert [name for name in names if "krylith" in name or "scipy" in name] == ["krylith"]


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("stored/*.pickle")))
def test_what_each_release_has_stored_opens(stored):
    sparse, dense, reordered = pickle.loads(stored.read_bytes())
    assert (sparse.nnz, dense.format) == (4, "dense")
    assert all((A.to_scipy() != SOURCE).nnz == 0 for A in (sparse, dense, reordered))
    with pytest.raises(ValueError, match="order"):
        reordered.set_values(SOURCE.data)


def test_transposes_go_along_with_their_matrix():
    dense = np.arange(6).reshape(2, 3) * (1 + 2j)
    A, x = krylith.matrix(sp.csr_array(dense)), np.array([1.0, -3j])
    flipped, adjoint, conjugate = pickle.loads(pickle.dumps((A.T, A.H, A.T.H)))
    assert np.array_equal(flipped @ x, dense.T @ x)
    assert np.array_equal(adjoint @ x, dense.conj().T @ x)
    assert np.array_equal(conjugate @ np.ones(3), dense.conj().sum(axis=1))
