"""A plugin for pytest: it puts our solvers in the place of SciPy's, and keeps only their tests."""

import re

import krylith
import scipy.sparse.linalg
from scipy._lib import _array_api
from scipy.sparse.linalg import _isolve

NAMES = ["cg", "bicgstab", "gmres", "minres"]

# The tests ask this table which array libraries a function serves.
capabilities = getattr(_array_api, "xp_capabilities_table", {})
for name in NAMES:
    ours = getattr(krylith, name)
    capabilities[ours] = capabilities.get(getattr(_isolve, name))
    setattr(scipy.sparse.linalg, name, ours)
    setattr(_isolve, name, ours)


def pytest_collection_modifyitems(items):
    items[:] = [
        item
        for item in items
        if set(re.split(r"\W|_", item.nodeid.lower())) & {*NAMES, "testgmres"}
    ]
