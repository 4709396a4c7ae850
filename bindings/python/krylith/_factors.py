"""The inverse of a matrix through its factors, and what those tell about it.

With `triangle="lower"` or `"upper"`, the matrix is the Hermitian one of which A stores that part.
"""

from typing import Protocol

from . import _core
from ._config import text_of
from ._matrix import Matrix
from ._operator import Operator
from ._preconditioners import named


def lu(A: Matrix, *, single_precision: bool = False) -> Operator:
    """The inverse of A, by LU of a dense copy."""
    return named("lu", A, single_precision=single_precision)


def cholesky(A: Matrix, *, single_precision: bool = False) -> Operator:
    """The inverse of a Hermitian positive definite A, stored whole or as its lower triangle."""
    return named("cholesky", A, single_precision=single_precision)


class _SparseFactors(Protocol):
    def __call__(
        self,
        A: Matrix,
        *,
        allow_singular: bool = False,
        on_host: bool = False,
        max_bytes: int | None = None,
        triangle: str | None = None,
        single_precision: bool = False,
    ) -> Operator: ...


def _function_for(kind: str, summary: str) -> _SparseFactors:
    def factor(
        A: Matrix,
        *,
        allow_singular: bool = False,
        on_host: bool = False,
        max_bytes: int | None = None,
        triangle: str | None = None,
        single_precision: bool = False,
    ) -> Operator:
        return named(
            text_of({"kind": kind, "triangle": triangle}),
            A,
            allow_singular=allow_singular,
            on_host=on_host,
            max_bytes=max_bytes,
            single_precision=single_precision,
        )

    factor.__name__ = factor.__qualname__ = kind.replace("-", "_")
    factor.__doc__ = summary
    return factor


direct = _function_for("direct", "The inverse of A, by the cheapest factorization that suits it.")
sparse_lu = _function_for("sparse-lu", "The inverse of A, by sparse LU.")
sparse_ldl = _function_for("sparse-ldl", "The inverse of a Hermitian A, by sparse L D L^H.")
sparse_cholesky = _function_for(
    "sparse-cholesky", "The inverse of a Hermitian A that is positive or negative definite."
)


def _core_of(call: str, factors: Operator) -> _core.Operator:
    if not isinstance(factors, Operator):
        raise TypeError(
            f"{call} needs a factorization, and got a {type(factors).__name__}; "
            "krylith.direct(krylith.matrix(A)) makes one"
        )
    return factors._core


def log_determinant(factors: Operator) -> tuple[float | complex, float]:
    """The determinant's sign and the logarithm of its size, like `numpy.linalg.slogdet`."""
    real, imag, log = _core.log_determinant(_core_of("log_determinant", factors))
    return (complex(real, imag) if factors.dtype.kind == "c" else real), log


def inertia(factors: Operator) -> tuple[int, int]:
    """How many eigenvalues of a regular Hermitian matrix are positive, and how many negative."""
    return _core.inertia(_core_of("inertia", factors))
