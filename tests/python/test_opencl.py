"""`krylith.blas` on PyOpenCL's arrays against NumPy, on the first OpenCL device."""

import ctypes
import itertools
import os
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import krylith
import numpy as np
import pytest
from krylith import _clblast, blas

# So PoCL compiles each kernel once, and without vectorising it.
os.environ.update(POCL_WORK_GROUP_METHOD="loops", POCL_WORK_GROUP_SPECIALIZATION="0")
cl = pytest.importorskip("pyopencl")
cl_array = pytest.importorskip("pyopencl.array")
DTYPES = ["float32", "float64", "complex64", "complex128"]
M, N, K = 5, 4, 3


# CLBlast's usual kernels are unrolled so far that PoCL takes minutes to compile them.
SMALL_KERNELS = {
    "Xgemm": "GEMMK=0 KREG=1 KWG=1 KWI=1 MDIMA=1 MDIMC=1 MWG=1 NDIMB=1 NDIMC=1 NWG=1 SA=0 SB=0 "
    "STRM=0 STRN=0 VWM=1 VWN=1",
    "XgemmDirect": "KWID=1 MDIMAD=2 MDIMCD=2 NDIMBD=2 NDIMCD=2 PADA=0 PADB=0 VWMD=1 VWND=1 WGD=2",
    "Xgemv": "WGS1=32 WPT1=1",
    "XgemvFast": "VW2=1 WGS2=4 WPT2=1",
    "XgemvFastRot": "VW3=1 WGS3=2 WPT3=2",
    "Copy": "COPY_DIMX=8 COPY_DIMY=8 COPY_VW=1 COPY_WPT=1",
    "Pad": "PAD_DIMX=8 PAD_DIMY=8 PAD_WPTX=1 PAD_WPTY=1",
    "Transpose": "TRA_DIM=4 TRA_PAD=0 TRA_SHUFFLE=0 TRA_WPT=1",
    "Padtranspose": "PADTRA_PAD=0 PADTRA_TILE=8 PADTRA_WPT=1",
}


@pytest.fixture(scope="module")
def queue():
    device = cl.get_platforms()[0].get_devices()[0]
    override = ctypes.CDLL("libclblast.so.1").CLBlastOverrideParameters
    for (kernel, text), bits in itertools.product(SMALL_KERNELS.items(), (32, 64, 3232, 6464)):
        names, values = zip(*(pair.split(b"=") for pair in text.encode().split()), strict=True)
        count = len(names)
        status = override(
            ctypes.c_void_p(device.int_ptr),
            kernel.encode(),
            bits,
            ctypes.c_size_t(count),
            (ctypes.c_char_p * count)(*names),
            (ctypes.c_size_t * count)(*map(int, values)),
        )
        assert status == 0
    return cl.CommandQueue(cl.Context([device]))


class Arrays:
    """Makes each operand as a view of a larger array, on the device and on the host alike."""

    def __init__(self, queue, dtype, layouts):
        self.queue, self.dtype, self.layouts = queue, np.dtype(dtype), itertools.cycle(layouts)
        self.random = np.random.default_rng(1)
        self.wholes = []
        self.alpha = 1.5 - 0.5j if self.dtype.kind == "c" else 1.5

    def __call__(self, *shape, diagonal=0):
        order, step = next(self.layouts)
        size = [3 + abs(step) * extent for extent in shape]
        whole = self.random.normal(size=size) + 1j * self.random.normal(size=size)
        whole = np.array(whole if self.dtype.kind == "c" else whole.real, self.dtype, order=order)
        part = tuple(slice(2, 2 + abs(step) * extent, abs(step)) for extent in shape)
        turn = (slice(None, None, -1 if step < 0 else 1),) * len(shape)
        if diagonal:
            np.fill_diagonal(whole[part][turn], diagonal)
        self.wholes.append((cl_array.to_device(self.queue, whole), whole))
        return self.wholes[-1][0][part][turn], whole[part][turn]

    def check(self, event):
        """All that was made agrees, also around the views."""
        event.wait()
        for on_device, expected in self.wholes:
            np.testing.assert_allclose(on_device.get(), expected, **self.tolerance)
        self.wholes = []

    @property
    def tolerance(self):
        return dict.fromkeys(("rtol", "atol"), 200 * np.finfo(self.dtype).eps)


@pytest.fixture(params=DTYPES)
def layouts(request, queue):
    mixes = [[("C", 1)], [("F", 1)], [("C", 2), ("F", 1), ("C", -1), ("C", 1), ("F", 3)]]
    return [Arrays(queue, request.param, mix) for mix in mixes]


def op(a, trans):
    return {"N": a, "T": a.T, "C": a.conj().T}[trans]


def triangle(a, uplo, diag="N"):
    part = np.tril(a) if uplo == "L" else np.triu(a)
    return part - np.diag(np.diag(a) - 1) * (diag == "U")


def mirrored(a, uplo, trans):
    return triangle(a, uplo) + op(triangle(a, uplo), trans) - np.diag(np.diag(a))


def test_vectors(layouts):
    for new in layouts:
        (x, X), (y, Y) = new(7), new(7)
        X[:], Y[:] = Y.copy(), X.copy()
        blas.swap(x, y)
        X *= new.alpha
        blas.scal(new.alpha, x)
        Y += new.alpha * X
        blas.axpy(new.alpha, x, y)
        X[1:6:2] = Y[2:5]
        new.check(blas.copy(y, x, 3, 2, 1, 1, 2))
        sizes = abs(X.real) + abs(X.imag)
        found = [blas.dot(x, y), blas.dotc(x, y), blas.nrm2(x), blas.asum(x), blas.iamax(x)]
        expected = [X @ Y, np.vdot(X, Y), np.linalg.norm(X), sizes.sum(), sizes.argmax()]
        np.testing.assert_allclose(found, expected, **new.tolerance)
        assert (blas.iamax(x, 0), blas.dot(x, y, 0)) == (-1, 0)
    huge = np.finfo(new.dtype).max / 4
    same = cl_array.to_device(new.queue, np.array([0] + [huge] * 4, new.dtype))
    assert (blas.nrm2(same), blas.iamax(same)) == (pytest.approx(2 * huge, rel=1e-5), 1)


def test_matrices_with_vectors(layouts):
    for new, trans, uplo, diag in zip(layouts, "NCT", "LUL", "NUN", strict=True):
        a, A = new(M, N)
        (x, X), (y, Y) = new(op(A, trans).shape[1]), new(op(A, trans).shape[0])
        Y[:] = new.alpha * op(A, trans) @ X + 2 * Y
        new.check(blas.gemv(a, x, y, new.alpha, 2, trans))
        for routine, flip in ((blas.ger, "T"), (blas.gerc, "C")):
            (a, A), (x, X), (y, Y) = new(M, N), new(M), new(N)
            A += new.alpha * np.outer(X, op(Y, flip))
            new.check(routine(x, y, a, new.alpha))
        for routine, flip in ((blas.symv, "T"), (blas.hemv, "C")):
            (a, A), (x, X), (y, Y) = new(N, N, diagonal=3), new(N), new(N)
            Y[:] = new.alpha * mirrored(A, uplo, flip) @ X + 2 * Y
            new.check(routine(a, x, y, new.alpha, 2, uplo))
        (a, A), (x, X) = new(N, N, diagonal=3), new(N)
        X[:] = np.linalg.solve(op(triangle(A, uplo, diag), trans), X)
        new.check(blas.trsv(a, x, uplo, trans, diag))


def test_matrices(layouts):
    for new, trans, uplo, side, diag in zip(layouts, "CNT", "LUL", "LRR", "NNU", strict=True):
        alpha, order = new.alpha, M if side == "L" else N
        (a, A), (b, B), (c, C) = new(*op(np.empty((M, K)), trans).shape), new(N, K), new(M, N)
        C[:] = alpha * op(A, trans) @ B.conj().T + 2 * C
        new.check(blas.gemm(a, b, c, alpha, 2, trans, "C"))
        for routine, flip in ((blas.symm, "T"), (blas.hemm, "C")):
            (a, A), (b, B), (c, C) = new(order, order, diagonal=3), new(M, N), new(M, N)
            whole = mirrored(A, uplo, flip)
            C[:] = alpha * (whole @ B if side == "L" else B @ whole) + 2 * C
            new.check(routine(a, b, c, alpha, 2, side, uplo))
        # Each triangle of trsm has seven kernels of its own to compile.
        solves = [(blas.trsm, -1)] * (new is layouts[0] or new.dtype == "complex64")
        for routine, power in [(blas.trmm, 1), *solves]:
            (a, A), (b, B) = new(order, order, diagonal=3), new(M, N)
            whole = np.linalg.matrix_power(op(triangle(A, uplo, diag), trans), power)
            B[:] = alpha * (whole @ B if side == "L" else B @ whole)
            new.check(routine(a, b, alpha, side, uplo, trans, diag))


def test_updates_of_a_triangle(layouts):
    routines = [(blas.syrk, blas.syr2k, "T"), (blas.herk, blas.her2k, "C")]
    for new, uplo, is_flipped in zip(layouts, "LUU", (False, True, False), strict=True):
        inside = triangle(np.ones((N, N)), uplo) == 1
        for single, double, flip in routines:
            trans, shape = (flip, (K, N)) if is_flipped else ("N", (N, K))
            (a, A), (b, B), (c, C) = new(*shape), new(*shape), new(N, N, diagonal=3)
            A, B = op(A, trans), op(B, trans)
            blas.scal(np.nan, c[1, 1:2])
            C[inside] = (1.5 * A @ op(A, flip))[inside]
            single(a, c, 1.5, 0, uplo, trans)
            half = new.alpha * A @ op(B, flip)
            C[inside] = (half + op(half, flip) + 2 * C)[inside]
            new.check(double(a, b, c, new.alpha, 2, uplo, trans))


def test_empty_sums_and_blocks_of_one_matrix(queue):
    new = Arrays(queue, "float32", [("C", 1)])
    c, C = new(M, M)
    C[:, :2] = C[:, :3] @ C[:3, 3:]
    blas.gemm(c[:, :3], c[:3, 3:], c[:, :2])
    C *= 2
    none = cl_array.empty(queue, (M, 0), "float32")
    new.check(blas.gemm(none, none, c, 1, 2, "N", "T"))


def test_a_routine_follows_its_arrays_events_and_joins_them(queue):
    x = cl_array.to_device(queue, np.ones(40, "float32"))
    y = cl_array.to_device(cl.CommandQueue(queue.context), np.zeros(40, "float32"))
    blas.swap(x[:1], x[1:2]).wait()
    gate = cl.UserEvent(queue.context)
    y.add_event(
        cl.enqueue_copy(
            y.queue, y.data, np.full(40, 7, "float32"), wait_for=[gate], is_blocking=False
        )
    )
    try:
        event = blas.swap(x[1::2], y[20:])
        assert event.command_execution_status != cl.command_execution_status.COMPLETE
    finally:
        gate.set_status(cl.command_execution_status.COMPLETE)
    assert y.get().tolist() == [7] * 20 + [1] * 20
    assert x.get().tolist() == [1, 7] * 20


def test_refusals(queue):
    x = cl_array.zeros(queue, 4, "float32")
    elsewhere = cl_array.zeros(cl.CommandQueue(cl.Context([queue.device])), 4, "float32")
    for call, error, cause in [
        (lambda: blas.swap(x, elsewhere), ValueError, "different OpenCL contexts"),
        (lambda: blas.swap(x, cl_array.zeros(queue, 4, "float64")), TypeError, "dtype float64"),
        (lambda: blas.swap(x, np.zeros(4, "float32")), TypeError, "y is of type ndarray"),
        (lambda: blas.swap(x, x[:3]), ValueError, r"y has shape \(3,\)"),
        (lambda: blas.scal(1j, x), ValueError, "a real number"),
        (lambda: blas.getrf(x.reshape(2, 2)), TypeError, "CLBlast lacks it"),
        (lambda: krylith.solve(np.eye(4), x), TypeError, "only krylith.blas runs on OpenCL"),
    ]:
        with pytest.raises(error, match=cause):
            call()
    with pytest.raises(krylith.ClblastError, match="InsufficientMemoryY"):
        _clblast.call("Sswap", queue, [], [4, x.data, 0, 1, x.data, 2, 1])


def test_trsv_takes_the_last_column_of_a_matrix(queue, random):
    L, B = np.tril(random(8, 8, dtype="f")) + 4 * np.eye(8, dtype="f"), random(8, 3, dtype="f")
    X = cl_array.to_device(queue, B)
    blas.trsv(cl_array.to_device(queue, L), X[:, 2]).wait()
    np.testing.assert_allclose(X.get(), np.c_[B[:, :2], np.linalg.solve(L, B[:, 2])], atol=1e-5)


def test_threads_take_turns_in_clblast(queue, monkeypatch):
    inside, most = [], []

    def routine(*arguments):
        inside.append(1)
        time.sleep(0.01)
        most.append(len(inside))
        inside.pop()
        return 0

    monkeypatch.setattr(_clblast, "_library", lambda: SimpleNamespace(CLBlastSscal=routine))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: _clblast.call("Sscal", queue, [], []), range(8)))
    assert most == [1] * 8
