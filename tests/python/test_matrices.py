import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
import scipy.sparse.linalg as spla


@pytest.fixture
def sparse(random):
    return lambda dtype=float: sp.csr_array(random(7, 5, dtype=dtype) * (random(7, 5) > 0))


def test_products_in_every_layout(place, dtype, sparse, random, close):
    S = sparse(dtype)
    A = krylith.matrix(S, device=place.device)
    assert (A.shape, A.dtype, A.nnz, A.format) == (S.shape, dtype, S.nnz, "sliced")
    for ours, expected in [(A, S), (A.T, S.T), (A.H, S.conj().T), (A.T.T, S)]:
        block = random(2 * expected.shape[1], 6, dtype=dtype)
        picks = [np.s_[::2, 0], np.s_[::2, ::2], np.s_[: len(block) // 2], np.s_[::2, :0]]
        for whole in (block, np.asfortranarray(block)):
            for pick in picks:
                close(place.get(ours @ place.put(whole)[pick]), expected @ whole[pick])
    x = random(7, dtype=dtype)
    close(place.get(A.__rmatmul__(place.put(x))), x @ S)


def test_layouts_that_need_a_copy(device, sparse, random, close):
    S, x = sparse(complex), random(5, 3, dtype=complex)
    A = krylith.matrix(S, device=device)
    misaligned = np.zeros(11).view(np.uint8)[8:].view(complex)
    misaligned[:] = x[:, 0]
    frozen = np.broadcast_to(x[:1], (5, 3))
    for given in (x[::-1, ::-1], x.astype(">c16"), misaligned, frozen, x.real, [1, 2, 3, 4, 5]):
        close(A @ given, S @ np.asarray(given, complex))
    close(A.T.H @ x, S.conj() @ x)
    close(x.T @ A.T, x.T @ S.T)
    close([1] * 7 @ A, np.ones(7) @ S)
    with pytest.raises(TypeError, match="of type csr_array; expected a dense"):
        A @ S


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("format", ["sliced", "csr", "ell", "dense"])
def test_every_scipy_form(device, form, format, sparse):
    S = sparse()
    A = krylith.matrix(sp.csr_matrix(S).asformat(form), device=device, format=format)
    assert A.format == format
    assert (A.to_scipy() != S).nnz == 0
    assert (A.diagonal() == S.diagonal()).all()


@pytest.mark.parametrize("block", [(3, 3), (3, 1)])
def test_blocks_come_as_scipy_keeps_them(device, block, random):
    S = sp.bsr_array(sp.kron(sp.eye_array(9) + sp.eye_array(9, k=2), random(3, 3)), blocksize=block)
    A = krylith.matrix(S, device=device, format="tiles")
    assert (A.block_size, A.format) == (3, "sliced")
    assert "blocks of 3" in krylith.block_jacobi(A).describe()
    S.data[:] = random(*S.data.shape)
    A.set_values(S.data)
    assert (A.to_scipy() != S).nnz == 0


def test_duplicates_integers_and_empty_matrices(device):
    S = sp.coo_array(([1, 2, 3], ([1, 0, 1], [0, 1, 0])), shape=(2, 2))
    A = krylith.matrix(S, device=device)
    assert (A.dtype, A.nnz) == (np.float64, 2)
    assert (A @ np.array([1.0, 10.0]) == [20, 4]).all()
    A.set_values([5, 6, 7])
    assert (A.to_scipy().toarray() == [[0, 6], [12, 0]]).all()
    assert (krylith.matrix(sp.csr_array((3, 0)), device=device) @ np.zeros(0) == [0, 0, 0]).all()


def test_dense_sources(place, random, close):
    D, x = random(6, 8), random(4)
    A = krylith.matrix(place.put(D)[:, ::2], device=place.device)
    assert A.format == "dense"
    close(A @ x, D[:, ::2] @ x)
    A.set_values(place.put(D[:, 1::2]))
    close(A @ x, D[:, 1::2] @ x)
    with pytest.raises(ValueError, match=r"\(24,\); expected \(6, 4\)"):
        A.set_values(np.ones(24))
    assert krylith.matrix(place.put(D), device=place.device, format="sliced").nnz == 48


@pytest.mark.filterwarnings("ignore:Sparse")
def test_sparse_sources_and_new_values(mutable, sparse, random, close):
    S, x = sparse(), random(5)
    if mutable.arrays == "torch":
        parts = (mutable.put(part) for part in (S.indptr, S.indices, S.data))
        sources = [mutable.module.sparse_csr_tensor(*parts, size=S.shape)]
    elif mutable.arrays == "cupy":
        own = pytest.importorskip("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(S))
        sources = [own.tocsc(), own.tocoo(), own]
    else:
        sources = [S]
    for source in sources:
        A = krylith.matrix(source, device=None if mutable.on_gpu else mutable.device)
        assert A.device.ordinal == (0 if mutable.device == "cuda" else -1)
        close(A @ x, S @ x)
    transposed = A.T
    A.set_values(mutable.put(2 * S.data))
    close(transposed @ (S @ x), 2 * S.T @ (S @ x))
    A.set_values(sp.csc_array(3 * S))
    close(A @ x, 3 * S @ x)
    assert (krylith.matrix(transposed, device="host").to_scipy() != 3 * S.T).nnz == 0


def test_wrong_arguments_name_both_sides(place, sparse):
    S = sparse(np.float32)
    A = krylith.matrix(S, device=place.device)
    with pytest.raises(TypeError, match=r"float64; expected float32"):
        A @ place.put(np.ones(5))
    with pytest.raises(TypeError, match=r"complex64; expected float32"):
        A.set_values(place.put(np.ones(S.nnz, np.complex64)))
    with pytest.raises(TypeError, match=r"float64; expected float32"):
        A.set_values(S.astype(float))
    for shape in [(7,), (5, 1, 1), ()]:
        with pytest.raises(ValueError, match=r"x has shape \(.*expected \(5,\).*\(7, 5\)"):
            A @ place.put(np.ones(shape, np.float32))
    with pytest.raises(ValueError, match="expected"):
        A.set_values(np.ones(S.nnz + 1, np.float32))
    assert (A.to_scipy() != S).nnz == 0


def test_wrong_sources():
    with pytest.raises(TypeError, match="float16"):
        krylith.matrix(np.eye(2, dtype=np.float16))
    with pytest.raises(TypeError, match="complex128, which float64"):
        krylith.matrix(1j * np.eye(2), dtype=float)
    with pytest.raises(ValueError, match=r"\(3,\); expected 2"):
        krylith.matrix(np.ones(3))
    with pytest.raises(ValueError, match="'hyb'; expected one of"):
        krylith.matrix(sp.eye_array(2), format="hyb")
    with pytest.raises(RuntimeError, match="cannot use cuda:99"):
        krylith.matrix(np.eye(2), device="cuda:99")


def test_it_serves_scipy_as_a_linear_operator(device, laplacian, random, close):
    A, b = krylith.matrix(laplacian, device=device), random(324)
    x, info = spla.cg(A, b, M=krylith.amg(A), rtol=1e-10)
    assert info == 0
    assert np.linalg.norm(b - laplacian @ x) < 1e-9
    close(spla.aslinearoperator(A).H @ b, laplacian.T @ b)
    assert spla.eigsh(A, 1)[0] == pytest.approx(4 + 4 * np.cos(np.pi / 19))


def test_public_matrices(device, public_matrices, random, close):
    files = sorted(public_matrices.glob("*.mtx.gz"))
    assert files
    for file in files:
        S = sp.coo_array(scipy.io.mmread(file, spmatrix=False))
        A = krylith.matrix(S, device=device)
        x = random(S.shape[1], dtype=A.dtype)
        close(A @ x, S @ x)
        close(A.H @ (S @ x), S.conj().T @ (S @ x))
        assert (A.to_scipy() != S.tocsr()).nnz == 0
