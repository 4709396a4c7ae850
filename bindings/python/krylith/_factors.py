"""The inverse of a matrix through its factors, and what those tell about it.

With `triangle="lower"` or `"upper"`, the matrix is the Hermitian one of which A stores that part.
"""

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


def direct(
    A: Matrix,
    *,
    allow_singular: bool = False,
    on_host: bool = False,
    max_bytes: int | None = None,
    triangle: str | None = None,
    single_precision: bool = False,
) -> Operator:
    """The inverse of A, by the cheapest factorization that suits it."""
    return named(
        text_of({"kind": "direct", "triangle": triangle}),
        A,
        allow_singular=allow_singular,
        on_host=on_host,
        max_bytes=max_bytes,
        single_precision=single_precision,
    )


def sparse_lu(
    A: Matrix,
    *,
    allow_singular: bool = False,
    on_host: bool = False,
    max_bytes: int | None = None,
    triangle: str | None = None,
    single_precision: bool = False,
) -> Operator:
    """The inverse of A, by sparse LU: with cuDSS on a GPU, and with MUMPS on the host."""
    return named(
        text_of({"kind": "sparse-lu", "triangle": triangle}),
        A,
        allow_singular=allow_singular,
        on_host=on_host,
        max_bytes=max_bytes,
        single_precision=single_precision,
    )


def sparse_cholesky(
    A: Matrix,
    *,
    allow_singular: bool = False,
    on_host: bool = False,
    max_bytes: int | None = None,
    triangle: str | None = None,
    single_precision: bool = False,
) -> Operator:
    """The same for a Hermitian A that is positive or negative definite."""
    return named(
        text_of({"kind": "sparse-cholesky", "triangle": triangle}),
        A,
        allow_singular=allow_singular,
        on_host=on_host,
        max_bytes=max_bytes,
        single_precision=single_precision,
    )


def sparse_ldl(
    A: Matrix,
    *,
    allow_singular: bool = False,
    on_host: bool = False,
    max_bytes: int | None = None,
    triangle: str | None = None,
    single_precision: bool = False,
) -> Operator:
    """The same for any Hermitian A."""
    return named(
        text_of({"kind": "sparse-ldl", "triangle": triangle}),
        A,
        allow_singular=allow_singular,
        on_host=on_host,
        max_bytes=max_bytes,
        single_precision=single_precision,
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
