from dataclasses import dataclass, fields
from typing import Any

from . import _core
from ._matrix import Matrix, plain_matrix


@dataclass(frozen=True)
class Info:
    """What one needs in order to choose a solver.

    `hermitian`, which for a real matrix is symmetric, holds up to rounding. The counts of the
    diagonal leave out the `empty_rows`. `row_scale_spread` is the largest of the rows' largest
    entries over the least, within a factor of 2. All from `hermitian` to `unknowns_per_node` are
    None for a matrix that is not square. `solve_tries` has the configs of `solve`, in turn.
    """

    shape: tuple[int, int]
    entries: int
    block_size: int
    hermitian: bool | None
    positive_diagonal: int | None
    negative_diagonal: int | None
    zero_diagonal: int | None
    empty_rows: int | None
    non_finite_rows: int | None
    row_scale_spread: float | None
    unknowns_per_node: int | None
    reason: str
    solve_tries: tuple[str, ...]

    def _facts(self) -> list[tuple[str, str]]:
        values = [(own.name, getattr(self, own.name)) for own in fields(self)[:-1]]
        tries = [("then" if k else "solve_tries", text) for k, text in enumerate(self.solve_tries)]
        return [(name, str(value)) for name, value in values if value is not None] + tries

    def __str__(self) -> str:
        return "\n".join(f"{name:19}{value}" for name, value in self._facts())

    def _repr_html_(self) -> str:
        return _core.page_html(self._facts(), [], [], "")


def info(A: Any) -> Info:
    """Looks at a `Matrix`, or at whatever `krylith.matrix` takes, as `solve` would."""
    A = A if isinstance(A, Matrix) else plain_matrix(A)
    found = _core.findings(A._core)
    looks: Any = found[:-2] if A.shape[0] == A.shape[1] else [None] * (len(found) - 2)
    values: list[Any] = [A.shape, A.nnz, A.block_size, *looks, *found[-2:]]
    return Info(*values)
