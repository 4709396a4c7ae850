import warnings
from collections.abc import Iterable
from typing import Any

from numpy.linalg import LinAlgError

from ._report import Report


class PivotError(LinAlgError):
    """A factorization met a singular, indefinite or non-finite matrix at `pivot`, from 0."""

    def __init__(self, message: str, pivot: int = -1) -> None:
        super().__init__(message)
        self.pivot = pivot


class ConvergenceError(LinAlgError):
    """A solve did not reach the tolerance. `x` is its best attempt, and `report` says why."""

    def __init__(self, message: str, x: Any = None, report: Any = None) -> None:
        super().__init__(message)
        self.x = x
        self.report = report


def failure_of(parts: Any, result: Any = None) -> ConvergenceError:
    """For a product with a solver, from the core's report."""
    report, outcome = Report._from_core(*parts)
    message = "; ".join([f"{report.config} ended with {outcome}", *report.warnings])
    return ConvergenceError(message, result, report)


def check_products(solves: Iterable[tuple[Any, bool]], result: Any) -> None:
    """Raises if a solver in a product has failed, and passes on what its report warns of."""
    for parts, has_failed in solves:
        if has_failed:
            raise failure_of(parts, result)
        report, outcome = Report._from_core(*parts)
        for sentence in [*report.warnings, *([outcome] if report.residual_floor else [])]:
            warnings.warn(sentence, stacklevel=3)


class ClblastError(RuntimeError):
    """CLBlast has failed. `status` is its code, and `name` that code's name."""

    def __init__(self, message: str, status: int = 0, name: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.name = name
