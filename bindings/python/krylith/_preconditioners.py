"""Each keeps its matrix, and follows new values on `refresh()`.

With `single_precision`, that of a double-precision matrix works on a copy in single precision.
"""

from __future__ import annotations

import warnings
from typing import Any

from . import _core
from ._arrays import Array
from ._config import Config, inputs_for, keys_of, text_of
from ._matrix import Matrix
from ._operator import Operator


def named(name: str, A: Any, near_null: Array = None, **options: float | None) -> Operator:
    if not isinstance(A, Matrix):
        kind = name.partition("(")[0]
        raise TypeError(
            f"{kind} needs a krylith.Matrix, and A is of type {type(A).__name__}; "
            "krylith.matrix(A) makes one"
        )
    inputs, _ = inputs_for(A, {"near_null_space": near_null})
    M = Operator(_core.preconditioner(name, A._core, keys_of(**options), inputs), A.device)
    # It has no report, in which a solver would say that the work left the GPU.
    for warning in M._core.warnings():
        warnings.warn(warning, stacklevel=3)
    return M._made_by(lambda own: named(name, own, near_null, **options), A, follows=False)


def jacobi(A: Matrix) -> Operator:
    """The inverse of the diagonal."""
    return named("jacobi", A)


def block_jacobi(A: Matrix, block_size: int = 0, *, single_precision: bool = False) -> Operator:
    """The inverses of the diagonal blocks, of 1 to 32 rows. 0 takes `A.block_size`, or else 4."""
    return named("block-jacobi", A, block_size=block_size, single_precision=single_precision)


def chebyshev(
    A: Matrix, degree: int = 4, ratio: float = 50, *, single_precision: bool = False
) -> Operator:
    """A polynomial in the Jacobi-scaled A, fitted to eigenvalues that span `ratio`."""
    return named("chebyshev", A, degree=degree, ratio=ratio, single_precision=single_precision)


def ilu0(
    A: Matrix, sweeps: int | None = None, shift: float = 0, *, single_precision: bool = False
) -> Operator:
    """Incomplete LU without fill, of A with its diagonal times 1 + `shift`.

    `sweeps` stand in for each triangular solve: by default 2 on a GPU, and on the host 0, which
    solves exactly.
    """
    return named("ilu0", A, sweeps=sweeps, shift=shift, single_precision=single_precision)


def ic0(
    A: Matrix, sweeps: int | None = None, shift: float = 0, *, single_precision: bool = False
) -> Operator:
    """Incomplete Cholesky without fill, with the options of `ilu0`."""
    return named("ic0", A, sweeps=sweeps, shift=shift, single_precision=single_precision)


def fsai(A: Matrix, max_row_entries: int = 32, *, single_precision: bool = False) -> Operator:
    """A factorized sparse approximate inverse of a Hermitian positive definite A."""
    return named("fsai", A, max_row_entries=max_row_entries, single_precision=single_precision)


class Multigrid(Operator):
    """What `amg` returns."""

    def describe(self) -> str:
        """The levels, the operator complexity, the smoother, and how the last level is solved."""
        return self._core.levels()


def amg(
    A: Matrix,
    *,
    unknowns_per_node: int = 0,
    near_null_space: Array = None,
    strength: float = 0.25,
    smoothing_steps: int | None = None,
    coarsest_rows: int = 256,
    single_precision: bool = False,
    round_levels: bool = False,
    coarsening: str | None = None,
    cycle: str | None = None,
    smoother: Config | None = None,
    coarse: Config | None = None,
) -> Multigrid:
    """A cycle of algebraic multigrid. `near_null_space` has a column for each vector.

    `unknowns_per_node=0` takes `A.block_size`.
    """
    words = {"coarsening": coarsening, "cycle": cycle, "smoother": smoother, "coarse": coarse}
    M = named(
        text_of({"kind": "amg", **words}),
        A,
        near_null_space,
        unknowns_per_node=unknowns_per_node,
        strength=strength,
        smoothing_steps=smoothing_steps,
        coarsest_rows=coarsest_rows,
        round_levels=round_levels,
        single_precision=single_precision,
    )
    multigrid = Multigrid(M._core, M.device)
    multigrid._made_by(M._make, A, follows=False)
    return multigrid
