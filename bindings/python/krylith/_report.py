from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Report:
    """How a solve ended: the first failure, and the largest figures, of all its columns.

    `status` is "converged", "least_squares", "iteration_limit", "stagnation", "breakdown",
    "indefinite_operator", "indefinite_preconditioner", "non_finite" or "stopped". `residual` is
    |b - Ax| / |b| of the x that is returned. Each of `columns` is a report of its own, with the
    `history` of its residual if that was asked for.
    """

    status: str
    iterations: int
    residual: float
    history: tuple[float, ...] = field(default=(), repr=False)
    columns: tuple[Report, ...] = field(default=(), repr=False)

    @property
    def converged(self) -> bool:
        """Whether the true residual of every column meets the tolerance."""
        return self.status == "converged"
