import os
from dataclasses import dataclass
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.sparse as sp

os.environ.setdefault("JAX_ENABLE_X64", "1")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

DEVICES = ["host", "cuda"][: 1 + min(krylith.gpu_count(), 1)]
PLACES = [
    (d, name)
    for d in DEVICES
    for name in ("numpy", "cupy", "torch", "jax")
    if (d, name) != ("host", "cupy")
]


@dataclass
class Place:
    """A device of Krylith's, and the library whose arrays are passed to it."""

    device: str
    arrays: str
    module: object

    @property
    def on_gpu(self):
        return self.device == "cuda" and self.arrays != "numpy"

    def put(self, x):
        x = np.array(x, order="K")
        if self.arrays == "torch":
            return self.module.from_numpy(x).to("cuda" if self.on_gpu else "cpu")
        if self.arrays == "jax":
            return self.module.device_put(
                x, self.module.devices("gpu" if self.on_gpu else "cpu")[0]
            )
        return self.module.asarray(x)

    def get(self, x):
        """Also checks that x is of this library, and on this device."""
        model = self.put(np.zeros(1))
        assert type(x) is type(model)
        assert x.__dlpack_device__() == model.__dlpack_device__()
        return np.asarray(
            x.get() if self.arrays == "cupy" else x.cpu() if self.arrays == "torch" else x
        )


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(params=PLACES, ids="-".join)
def place(request):
    device, arrays = request.param
    return Place(device, arrays, pytest.importorskip(arrays))


@pytest.fixture
def mutable(place):
    if place.arrays == "jax":
        pytest.skip("JAX's arrays cannot be written")
    return place


@pytest.fixture
def cupy():
    if "cuda" not in DEVICES:
        pytest.skip("needs a GPU")
    return pytest.importorskip("cupy")


@pytest.fixture
def torch(device):
    torch = pytest.importorskip("torch")
    with torch.device("cuda" if device == "cuda" else "cpu"):
        yield torch


@pytest.fixture
def jax(device):
    jax = pytest.importorskip("jax")
    with jax.default_device(jax.devices("gpu" if device == "cuda" else "cpu")[0]):
        yield jax


@pytest.fixture(params=["float32", "float64", "complex64", "complex128"])
def dtype(request):
    return np.dtype(request.param)


@pytest.fixture
def random():
    generator = np.random.default_rng(1)

    def draw(*shape, dtype=float):
        parts = generator.uniform(-1, 1, (2, *shape))
        return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)

    return draw


@pytest.fixture
def laplacian():
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(18, 18))
    return sp.csr_array(sp.kronsum(line, line))


@pytest.fixture
def read(tmp_path):
    def run(content, reader=krylith.read_system):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(tmp_path / "file")

    return run


@pytest.fixture
def close():
    def check(actual, expected):
        assert actual.shape == expected.shape
        tolerance = 200 * np.finfo(actual.dtype).eps * np.abs(expected).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)

    return check


@pytest.fixture
def public_matrices():
    data = os.environ.get("KRYLITH_TEST_DATA") or Path(__file__).resolve().parents[3] / "shared"
    folder = Path(data) / "matrices"
    if not folder.is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
