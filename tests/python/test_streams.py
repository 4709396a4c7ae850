import krylith
import numpy as np
import pytest
import scipy.sparse as sp

ORDER = 4096


@pytest.fixture
def stall(cupy):
    """Keeps the current stream busy, so that work which does not wait for it runs too early."""
    code = """extern "C" __global__ void stall() {
        for (long long start = clock64(); clock64() - start < 100000000;) {}
    }"""
    kernel = cupy.RawKernel(code, "stall")
    return lambda: kernel((1,), (1,), ())


@pytest.mark.parametrize("arrays", ["cupy", "torch"])
def test_a_product_follows_the_producer_and_precedes_the_consumer(cupy, stall, arrays):
    ours, theirs = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    A = krylith.matrix(2 * sp.eye_array(ORDER), device=krylith.Device("cuda", ours))
    module, current = cupy, theirs
    if arrays == "torch":
        module = pytest.importorskip("torch")
        current = module.cuda.stream(module.cuda.ExternalStream(theirs.ptr))
    with current:
        x = module.from_dlpack(cupy.zeros(ORDER))
        cupy.cuda.runtime.deviceSynchronize()
        # The first round loads the kernels, which waits for everything.
        for value, busy in [(1, ours), (2, theirs), (3, ours)]:
            with busy:
                stall()
            x[:] = value
            assert float((A @ x).sum()) == 2 * value * ORDER


def test_blas_returns_before_its_stream_is_done(cupy, stall):
    stream, x = cupy.cuda.Stream(non_blocking=True), cupy.ones(ORDER)
    krylith.blas.scal(2, x, stream=stream).wait()
    with stream:
        stall()
    done = krylith.blas.scal(3, x, stream=stream)
    assert not done.ready()
    done.wait(cupy.cuda.get_current_stream())
    assert (x.get() == 6).all()


def test_arrays_on_a_gpu_are_used_in_place_or_refused(cupy):
    x = cupy.arange(6.0)
    krylith.blas.scal(2, x[::2])
    krylith.blas.axpy(1, np.array([1.0, 2.0]), x[5:3:-1])
    assert x.get().tolist() == [0, 1, 4, 3, 10, 6]
    with pytest.raises(ValueError, match="on cuda:0; expected it on host"):
        krylith.matrix(np.eye(6), device="host") @ x
    with pytest.raises(TypeError, match="lies on a GPU"):
        krylith.tiled.getrf(cupy.eye(2))
