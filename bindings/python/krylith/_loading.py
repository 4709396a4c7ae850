"""Loads the compiled module, and with it the BLAS."""

import os
import resource
from importlib import import_module


def _load() -> None:
    # NumPy's own BLAS must not see the variable.
    import_module("numpy")
    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    # OpenBLAS maps 128 MB for each thread as it loads, and ends the process if it cannot.
    ample = (1 << 30) * (1 + len(os.sched_getaffinity(0)))
    is_tight = any(0 <= limit < ample for limit in limits)
    restricts = is_tight and "OPENBLAS_NUM_THREADS" not in os.environ
    if restricts:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"
    try:
        import_module("._core", __package__)
    finally:
        if restricts:
            del os.environ["OPENBLAS_NUM_THREADS"]


_load()
