"""cuDSS, MUMPS and PARDISO, called as their own users would. Each class factors when it is made."""

import ctypes
import os
import subprocess
import tempfile
import time
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp


class Cudss:
    """In deterministic mode, with its threading layer. A is whole, or its lower triangle."""

    def __init__(self, A: Any, form: str, matches: bool) -> None:
        import cupy as cp

        path = Path(os.environ["KRYLITH_CUDSS"])
        self._library = ctypes.CDLL(str(path))
        self._handle, self._config, self._data = c_void_p(), c_void_p(), c_void_p()
        self._matrices = [c_void_p() for _ in range(3)]
        self._x, self._b = (cp.ones(A.shape[0], A.dtype) for _ in range(2))
        self._call("Create", byref(self._handle))
        layer = path.with_name("libcudss_mtlayer_gomp.so.1")
        self._call("SetThreadingLayer", self._handle, bytes(layer))
        self._call("ConfigCreate", byref(self._config))
        for setting, value in ((24, 1), (3, 6 if matches else 0)):
            self._call("ConfigSet", self._config, setting, byref(c_int(value)), c_size_t(4))
        self._call("DataCreate", self._handle, byref(self._data))
        n, scalar = c_int64(A.shape[0]), 5 if A.dtype.kind == "c" else 1
        offsets, columns, values = (c_void_p(a.data.ptr) for a in (A.indptr, A.indices, A.data))
        sort = {"general": 0, "symmetric": 1, "definite": 3}[form]
        arrays = (n, n, c_int64(A.nnz), offsets, None, columns, values)
        types = (10, 10, scalar, sort, int(sort > 0), 0)
        self._call("MatrixCreateCsr", byref(self._matrices[0]), *arrays, *types)
        for matrix, array in zip(self._matrices[1:], (self._x, self._b), strict=True):
            pointer = c_void_p(array.data.ptr)
            self._call("MatrixCreateDn", byref(matrix), n, c_int64(1), n, pointer, scalar, 0)
        self._execute(3)
        self.factor()

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, "cudss" + name)(*arguments):
            raise RuntimeError(f"cudss{name} failed with status {status}")

    def _execute(self, phase: int) -> None:
        self._call("Execute", self._handle, phase, self._config, self._data, *self._matrices)

    def factor(self) -> None:
        self._execute(4)

    def solve(self, b: Any) -> Any:
        self._b[:] = b
        self._execute(0x3F0)
        return self._x.copy()

    def entries(self) -> float:
        count, sizes = c_int64(), (c_size_t(8), byref(c_size_t()))
        self._call("DataGet", self._handle, self._data, 1, byref(count), *sizes)
        return count.value

    def close(self) -> None:
        self._call("DataDestroy", self._handle, self._data)
        self._call("Destroy", self._handle)


@cache
def mumps_library(is_complex: bool) -> ctypes.CDLL:
    flags = ["-DCOMPLEX", "-lzmumps_seq"] if is_complex else ["-ldmumps_seq"]
    with tempfile.TemporaryDirectory() as folder:
        built, source = Path(folder, "plain.so"), Path(__file__).with_name("plain_mumps.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", built, source, *flags], check=True)
        library = ctypes.CDLL(str(built))
    library.start.restype = c_void_p
    library.factor_entries.restype = ctypes.c_double
    return library


class Mumps:
    """A is whole or its lower triangle, in COO. With a `graph`, METIS orders it."""

    def __init__(self, A: Any, form: str, ordering: int, graph: Any = None) -> None:
        self._library = mumps_library(A.dtype.kind == "c")
        order, places = (np.zeros(A.shape[0], np.int32) for _ in range(2))
        if graph is not None:
            ctypes.CDLL("libmetis.so.5").METIS_NodeND(
                byref(c_int(len(order))), graph.indptr.ctypes, graph.indices.ctypes,
                None, None, order.ctypes, places.ctypes,
            )  # fmt: skip
        self._arrays = (A.row + 1, A.col + 1, A.data, places + 1)
        symmetry = {"general": 0, "definite": 1, "symmetric": 2}[form]
        arrays = (array.ctypes for array in self._arrays)
        self._mumps = c_void_p(self._library.start(symmetry, ordering, len(order), A.nnz, *arrays))
        self._run(1)
        self.factor()

    def _run(self, job: int, rhs: Any = None) -> None:
        if (status := self._library.run(self._mumps, job, rhs)) < 0:
            raise RuntimeError(f"MUMPS failed with status {status}")

    def factor(self) -> None:
        self._run(2)

    def solve(self, b: Any) -> Any:
        x = b.copy()
        self._run(3, x.ctypes)
        return x

    def entries(self) -> float:
        return float(self._library.factor_entries(self._mumps))

    def close(self) -> None:
        self._run(-2)


def pardiso(path: str, A: Any, b: Any) -> tuple[Any, float]:
    """x and the seconds, in the better of its two orderings, on MKL's own number of threads.

    It is told the symmetry, and gets its triangle for free.
    """
    library, is_complex = ctypes.CDLL(path), A.dtype.kind == "c"
    is_symmetric = abs(A - A.T).max() <= 1e-13 * abs(A).max()
    if is_symmetric:
        # Each diagonal place needs an entry.
        A = sp.csr_array(sp.triu(A) + sp.diags_array(np.full(len(b), 1e-300)))
    sort = c_int((6 if is_complex else -2) if is_symmetric else 13 if is_complex else 11)
    handle, settings, x = np.zeros(64, np.int64), np.zeros(64, np.int32), np.empty_like(b)
    library.pardisoinit(handle.ctypes, byref(sort), settings.ctypes)
    settings[34] = 1  # The indices count from 0.
    # Without scaling and matching, and with its usual raised pivots, several x are wrong.
    settings[[9, 10, 12]] = 16, 1, 1

    def run(phase: int) -> None:
        one, error = byref(c_int(1)), c_int()
        arrays = (A.data.ctypes, A.indptr.ctypes, A.indices.ctypes)
        head = (handle.ctypes, one, one, byref(sort), byref(c_int(phase)), byref(c_int(len(b))))
        tail = (settings.ctypes, byref(c_int(0)), b.ctypes, x.ctypes, byref(error))
        library.pardiso(*head, *arrays, None, one, *tail)
        if error.value != 0:
            raise RuntimeError(f"PARDISO failed with {error.value}")

    times = []
    # The first is METIS on one thread, and the second on all.
    for ordering in (2, 3):
        settings[1] = ordering
        start = time.perf_counter()
        run(13)
        times.append(time.perf_counter() - start)
        run(-1)
    # Its idle threads spin for this long, and would slow down whatever is timed next.
    time.sleep(0.2)
    return x, min(times)
