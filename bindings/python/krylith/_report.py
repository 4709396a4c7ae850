from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Report:
    """How a solve ended: the first failure, and the largest figures, of all its columns.

    `status` is "converged", "least_squares", "iteration_limit", "stagnation", "breakdown",
    "indefinite_operator", "indefinite_preconditioner", "non_finite" or "stopped". `residual` is
    |b - Ax| / |b| of the x that is returned. Each of `columns` is a report of its own, with the
    `history` of its residual if that was asked for.

    `residual_floor` is 0, unless the solve stagnated because the tolerance lies below what rounding
    allows in its dtype; it is then about the least residual that can be reached.
    """

    status: str
    iterations: int
    residual: float
    history: tuple[float, ...] = field(default=(), repr=False)
    columns: tuple[Report, ...] = field(default=(), repr=False)
    residual_floor: float = 0.0

    @property
    def converged(self) -> bool:
        """Whether the true residual of every column meets the tolerance."""
        return self.status == "converged"
