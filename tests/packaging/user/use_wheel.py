"""usage: use_wheel.py README host|cuda   The installed wheel must work on that device."""

import lzma
import pickle
import re
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
import warnings
from importlib.metadata import files
from pathlib import Path

import krylith
import numpy as np
import scipy.io
import scipy.sparse as sp

PROGRAM = Path(sysconfig.get_path("scripts"), "krylith")


def program(*words):
    return subprocess.run([PROGRAM, *words], capture_output=True, text=True)


def runs_the_readme(readme):
    names = {}
    exec(readme.split("```python\n")[1].split("```")[0], names)
    assert np.allclose(names["x"], np.linalg.solve(names["A"].toarray(), names["b"]), atol=1e-7)


def factors(grid, x, device):
    # Only MUMPS can factor the last, whose equations come in another order.
    on_device = "cuDSS" if device == "cuda" else "Krylith"
    for A, on_host, library in (
        (grid, False, on_device),
        (grid * 1j, True, "Krylith"),
        (grid[::-1], True, "MUMPS.* METIS"),
    ):
        inverse = krylith.direct(pickle.loads(pickle.dumps(krylith.matrix(A))), on_host=on_host)
        assert np.allclose(inverse @ (A @ x), x)
        assert re.search(f"by {library}", inverse.describe()), inverse.describe()
    dense = grid[:300, :300].toarray()
    assert np.allclose(krylith.lu(krylith.matrix(dense)) @ (dense @ x[:300]), x[:300])


def runs_the_program(A, x, device, folder):
    scipy.io.mmwrite(folder / "A.mtx", A)
    (folder / "Ä.mtx.xz").write_bytes(lzma.compress((folder / "A.mtx").read_bytes(), preset=0))
    np.save(folder / "b.npy", A @ x)
    done = program(
        "solve", folder / "Ä.mtx.xz", "--rhs", folder / "b.npy", "--out", folder / "x.npy"
    )
    assert done.returncode == 0 and device in done.stdout, done
    assert np.allclose(np.load(folder / "x.npy").ravel(), x, atol=1e-5)
    done = program("solve", folder / "absent.mtx")
    assert done.returncode == 2 and "absent.mtx" in done.stderr, done
    with subprocess.Popen([PROGRAM, "bench", "batch"], stdout=subprocess.DEVNULL) as running:
        time.sleep(1.5)
        running.send_signal(signal.SIGINT)
        assert running.wait(timeout=2) == -signal.SIGINT


def needs_nothing_from_the_system():
    loaded = set(re.findall(r"/\S+\.so\S*", Path("/proc/self/maps").read_text()))
    for name in ("tbb", "openblas", "metis", "archive", "gfortran"):
        assert any(f"krylith.libs/lib{name}" in path for path in loaded), name
        assert not any(re.match(f"(/usr)?/lib.*/lib{name}", path) for path in loaded), name
    licences = " ".join(str(file) for file in files("krylith") if "licenses" in file.parts)
    for name in ("tbb", "openblas", "metis", "archive", "gfortran", "mumps", "eigen", "nanobind"):
        assert name in licences, name


def imports_under_a_limit():
    script = """
import numpy, resource
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (270 << 20), -1))
import krylith
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def main(readme, device):
    warnings.simplefilter("error")
    assert device in repr(krylith.Device())
    runs_the_readme(Path(readme).read_text())
    line = sp.diags_array([-1.2, 1.9, -0.8], offsets=[-1, 0, 1], shape=(32, 32))
    A = sp.csr_array(sp.kronsum(sp.kronsum(line, line), line) + sp.eye_array(32**3))
    x = np.random.default_rng(0).standard_normal(A.shape[0])
    factors(A, x, device)
    with tempfile.TemporaryDirectory() as folder:
        runs_the_program(A, x, device, Path(folder))
    needs_nothing_from_the_system()
    imports_under_a_limit()
    print(f"The wheel works under Python {sys.version.split()[0]}, on {krylith.Device()}.")


main(*sys.argv[1:])
