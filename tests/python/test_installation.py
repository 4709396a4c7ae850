import subprocess
import sys
import warnings

import krylith
import numpy as np
import pytest
import scipy.sparse as sp
from krylith import _core, _libraries


def test_a_gpu_that_cannot_be_used_is_not_passed_over_in_silence(monkeypatch):
    monkeypatch.setattr(_core, "count_gpus", lambda: (0, "the GPU lacks a library"))
    A, b = 2 * sp.eye_array(3, format="csr"), np.ones(3)
    with pytest.warns(RuntimeWarning, match="the GPU lacks a library"):
        assert krylith.solve(A, b) == pytest.approx([0.5] * 3)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert krylith.solve(krylith.matrix(A, device="host"), b) == pytest.approx([0.5] * 3)


def test_only_the_wheels_of_our_cuda_are_offered(monkeypatch, tmp_path):
    for name in ("cu13/lib/libcusparse.so.12", "cusparse/lib/libcusparse.so.12"):
        (tmp_path / "nvidia" / name).parent.mkdir(parents=True)
        (tmp_path / "nvidia" / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "nvidia", raising=False)
    offered = {}
    monkeypatch.setattr(_core, "set_installation", lambda found, _: offered.update(found[::-1]))
    for major, folder in ((13, "cu13"), (12, "cusparse")):
        monkeypatch.setattr(_core, "cuda_major", major)
        _libraries.point_at_wheels()
        assert offered["libcusparse.so.12"] == f"{tmp_path}/nvidia/{folder}/lib/libcusparse.so.12"


def test_the_import_loads_none_of_nvidias_large_libraries():
    script = "import krylith; print(open('/proc/self/maps').read())"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "_core" in loaded
    assert not any(name in loaded for name in ("libcublas", "libcusparse", "libcusolver"))
