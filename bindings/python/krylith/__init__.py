"""GPU matrix formats and Krylov solvers, for the arrays of NumPy, CuPy, PyTorch and JAX."""

from . import _loading  # noqa: F401

# isort: split
from . import _core, _libraries, batch, blas, tiled
from ._device import Device, Event, gpu_count, trim
from ._differentiable import matrix, solve
from ._dot import dot
from ._eigenpairs import EigenReport, PairReport, eigenpairs
from ._errors import ClblastError, ConvergenceError, PivotError
from ._factors import (
    cholesky,
    direct,
    inertia,
    log_determinant,
    lu,
    sparse_cholesky,
    sparse_ldl,
    sparse_lu,
)
from ._files import read_matrix, read_system, read_vectors
from ._info import Info, info
from ._matrix import Matrix, matrix_from_csr
from ._operator import Operator, operator
from ._preconditioners import (
    amg,
    block_jacobi,
    chebyshev,
    fsai,
    ic0,
    ilu0,
    jacobi,
)
from ._report import Attempt, Report
from ._scipy import bicgstab, cg, gmres, lsmr, minres
from ._scipy_direct import factorized, splu, spsolve
from ._scipy_eigen import eigsh, lobpcg
from ._setups import forget_setups
from ._solver import Solver, describe_kinds

__version__ = _core.version
_libraries.point_at_wheels()

__all__ = [
    "Attempt",
    "ClblastError",
    "ConvergenceError",
    "Device",
    "EigenReport",
    "Event",
    "Info",
    "Matrix",
    "Operator",
    "PairReport",
    "PivotError",
    "Report",
    "Solver",
    "amg",
    "batch",
    "bicgstab",
    "blas",
    "block_jacobi",
    "cg",
    "chebyshev",
    "cholesky",
    "describe_kinds",
    "direct",
    "dot",
    "eigenpairs",
    "eigsh",
    "factorized",
    "forget_setups",
    "fsai",
    "gmres",
    "gpu_count",
    "ic0",
    "ilu0",
    "inertia",
    "info",
    "jacobi",
    "lobpcg",
    "log_determinant",
    "lsmr",
    "lu",
    "matrix",
    "matrix_from_csr",
    "minres",
    "operator",
    "read_matrix",
    "read_system",
    "read_vectors",
    "solve",
    "sparse_cholesky",
    "sparse_ldl",
    "sparse_lu",
    "splu",
    "spsolve",
    "tiled",
    "trim",
]

# Pickles name it, and so must not learn where it is defined.
matrix_from_csr.__module__ = __name__
