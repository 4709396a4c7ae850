"""A plugin for pytest: it puts our solvers in the place of SciPy's, and keeps only their tests."""

import re
from importlib import import_module

import krylith
import scipy.sparse.linalg
from scipy._lib import _array_api

HOMES = {
    **dict.fromkeys(["cg", "bicgstab", "gmres", "minres"], "_isolve"),
    "lobpcg": "_eigen.lobpcg",
    "eigsh": "_eigen.arpack",
}
# ARPACK's tests are named for the kind of matrix.
ARPACK_WORDS = {"eigsh", "symmetric", "hermitian", "threads", "reentering"}

# The tests ask this table which array libraries a function serves.
capabilities = getattr(_array_api, "xp_capabilities_table", {})
for name, home in HOMES.items():
    ours, module = getattr(krylith, name), import_module(f"scipy.sparse.linalg.{home}")
    capabilities[ours] = capabilities.get(getattr(module, name))
    setattr(scipy.sparse.linalg, name, ours)
    setattr(module, name, ours)


def is_of_ours(item):
    if "test_arpack" in item.nodeid:
        return ARPACK_WORDS & set(item.originalname.split("_"))
    words = set(re.split(r"\W|_", item.nodeid.lower()))
    return words & {*HOMES, "testgmres"} and "orthonormalize" not in words


def pytest_collection_modifyitems(items):
    items[:] = filter(is_of_ours, items)
