from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, NamedTuple

from . import _core


class Attempt(NamedTuple):
    """A solver that was tried too, and how it ended or why its set-up was refused."""

    config: str
    reason: str
    history: tuple[float, ...] = ()


@dataclass(frozen=True)
class Report:
    """How a solve ended: the first failure, and the largest figures, of all its columns.

    `status` is "converged", "least_squares", "iteration_limit", "stagnation", "breakdown",
    "indefinite_operator", "indefinite_preconditioner", "non_finite", "stopped" or "inconsistent".
    `residual` is |b - Ax| / |b| of the x that is returned. Each of `columns` is a report of its
    own, with the `history` of its residual if that was asked for.

    `error_estimate` estimates the relative error in x. It is no bound, and is infinite where none
    was made. `residual_is_met` says whether the residual alone would have done.

    `residual_floor` is 0, unless the solve stagnated because the tolerance lies below what rounding
    allows in its dtype; it is then about the least residual that can be reached.

    `config` is the text of the solver that ran; given back as `config=`, it repeats a solver's
    first solve bit for bit. `reason` says why it was chosen, and `attempts` what else was tried.
    `warnings` are sentences, such as about an input that nothing used.

    `upkeep` says what became of a preconditioner that Krylith had built for earlier values of A:
    "kept", "refreshed", "rebuilt", or "refused" if it could not take the new ones. Otherwise it is
    "none".
    """

    status: str
    iterations: int
    residual: float
    history: tuple[float, ...] = field(default=(), repr=False)
    columns: tuple[Report, ...] = field(default=(), repr=False)
    residual_floor: float = 0.0
    config: str = ""
    reason: str = field(default="", repr=False)
    attempts: tuple[Attempt, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)
    error_estimate: float = math.inf
    residual_is_met: bool = field(default=False, repr=False)
    upkeep: str = field(default="none", repr=False)
    # For the picture, and no fields, so that `asdict` gives plain data.
    _seconds: ClassVar[tuple[tuple[str, float], ...]] = ()
    _tree: ClassVar[Any] = str

    @property
    def converged(self) -> bool:
        """Whether every column meets the tolerance, in its true residual and in its error."""
        return self.status == "converged"

    @staticmethod
    def _from_core(whole: dict[str, Any], columns: Any, attempts: Any) -> tuple[Report, str]:
        """Also says in words how it ended."""
        outcome: str = whole.pop("outcome")
        report = Report(
            **whole,
            columns=tuple(Report(**column) for column in columns),
            attempts=tuple(Attempt(*attempt) for attempt in attempts),
        )
        return report, outcome

    def _note(self, **for_the_picture: object) -> None:
        vars(self).update(for_the_picture)

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_tree": partial(str, self._tree())}

    def _repr_html_(self) -> str:
        outcome = f"{self.status} after {self.iterations} iterations, at a true {self.residual:.2e}"
        histories = [column.history for column in self.columns or (self,)]
        facts = [("outcome", outcome), ("solver", self.config), ("reason", self.reason)]
        if math.isfinite(self.error_estimate):
            facts.insert(1, ("estimated error", f"{self.error_estimate:.1e}"))
        facts += [("note", sentence) for sentence in self.warnings]
        if not any(histories):
            facts.append(("note", "with history=True, the residuals are drawn"))
        attempts = [(self.config, outcome, histories)]
        attempts += [(f"also tried {a.config}", a.reason, [a.history]) for a in self.attempts]
        return _core.page_html(facts, attempts, self._seconds, self._tree())


def joined(real: Report, imaginary: Report, real_shares: list[float]) -> Report:
    """Of the solves for b's two parts. A share is the real part's in a column's squared norm."""

    def worse(first: Report, second: Report) -> Report:
        # The rounding floor only warns, so it must not hide the other part's failure.
        base = max(
            (first, second),
            key=lambda own: (
                own.status not in ("converged", "least_squares") and not own.residual_floor,
                own.residual_floor > 0,
                not own.converged,
            ),
        )
        return replace(
            base,
            iterations=max(first.iterations, second.iterations),
            error_estimate=max(first.error_estimate, second.error_estimate),
            residual_is_met=first.residual_is_met and second.residual_is_met,
            upkeep=first.upkeep if second.upkeep in ("none", "kept") else second.upkeep,
            warnings=tuple(dict.fromkeys(first.warnings + second.warnings)),
        )

    columns = tuple(
        replace(
            worse(a, b),
            residual=math.hypot(share**0.5 * a.residual, (1 - share) ** 0.5 * b.residual),
        )
        for a, b, share in zip(real.columns, imaginary.columns, real_shares, strict=False)
    )
    residual = max((column.residual for column in columns), default=0.0)
    both = replace(worse(real, imaginary), columns=columns, residual=residual)
    (_, set_up), (_, first), (_, second) = *real._seconds, imaginary._seconds[-1]
    both._note(_tree=real._tree, _seconds=(("set-up", set_up), ("solving", first + second)))
    return both
