from __future__ import annotations

import operator
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from . import _core
from ._arrays import NUMPY, Array, DType, Library, dtype_of, library_of, scalar_for
from ._config import Config, format_for, inputs_for, keys_of, text_of, with_keywords
from ._device import numbered
from ._errors import ConvergenceError
from ._matrix import Matrix, plain_matrix, widened
from ._operands import as_operator, companion, is_function
from ._operator import Operator, Transposed
from ._sparse import is_sparse, sparse_parts


@dataclass(frozen=True)
class PairReport:
    """One eigenpair, with x^H M x = 1.

    `residual` is |Ax - value M x| / |value M x| of the x that is returned; for a value that is zero
    within rounding, it is relative to the size of A. `absolute_residual` is the numerator, and
    `residual_history` has that before the first iteration and after each. `residual_floor` is 0,
    unless the pair stagnated because its dtype allows no smaller residual.
    """

    value: float
    status: str
    residual: float
    absolute_residual: float
    residual_floor: float
    value_history: tuple[float, ...] = field(repr=False)
    residual_history: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True)
class EigenReport:
    """How a search ended: the first failure, and the largest figures, of its `pairs`.

    `status` is "converged", "iteration_limit", "stagnation" or "non_finite". `config` is the
    preconditioner, or for a shift the solver, and `reason` says why. In a notebook it shows the
    spectrum and the residuals.
    """

    status: str
    iterations: int
    residual: float
    residual_floor: float
    config: str
    reason: str = field(repr=False)
    warnings: tuple[str, ...] = field(repr=False)
    pairs: tuple[PairReport, ...] = field(repr=False)
    # No fields, so that `asdict` gives plain data.
    _outcome: ClassVar[str] = ""
    _page: ClassVar[str] = ""

    @property
    def converged(self) -> bool:
        """Whether every pair meets the tolerance, in its true residual."""
        return self.status == "converged"

    def _repr_html_(self) -> str:
        return self._page


def _library_for(A: Any, x0: Array) -> Library:
    if x0 is not None:
        return library_of(x0)
    if isinstance(A, Operator) or is_function(A):
        return NUMPY
    parts = sparse_parts(A) if is_sparse(A) else None
    return library_of(A if parts is None else parts.values)


class Eigenproblem:
    """A, M and a preconditioner, as operators of one dtype on one device."""

    def __init__(self, A: Any, M: Any, preconditioner: Any, x0: Array) -> None:
        self.library = library = _library_for(A, x0)
        self.x0 = x0
        first = None if x0 is None else library.take(x0)
        given = [own for own in (A, M, preconditioner) if own is not None]
        ours = next((own for own in given if isinstance(own, Operator)), None)
        dtypes = [dtype_of(own) for own in given]
        known = [own for own in dtypes if own is not None]
        known += [] if first is None else [library.dtype(first)]
        self.dtype: DType = (
            ours.dtype
            if ours
            else scalar_for(np.result_type(*known or [float]), "the eigenproblem")
        )
        device = ours.device if ours else None
        if device is None and first is not None and library.on_gpu:
            device = numbered(library.ordinal(first))
        if is_function(A) and not hasattr(A, "shape") and first is None:
            raise TypeError("A is a callable without a shape; krylith.operator gives it one")
        if isinstance(A, Transposed) and isinstance(A._base, Matrix):
            A = plain_matrix(A)
        if not isinstance(A, Operator) and not is_function(A):
            A = widened(A, self.dtype, device, format_for(A, None))
        self.A = as_operator(A, 0 if first is None else len(first), self.dtype, device, library)
        self.M, self.preconditioner = (
            None if own is None else companion(name, own, self.A, self.dtype, library)
            for name, own in (("M", M), ("the preconditioner", preconditioner))
        )

    def solve(
        self,
        k: int,
        which: str,
        shift: float = 0.0,
        config: Config = "auto",
        inputs: Mapping[str, Any] | None = None,
        extra_vectors: int | None = None,
        **rule: Any,
    ) -> tuple[Array, Array, EigenReport]:
        library, device, rows = self.library, self.A.device, self.A.shape[0]
        if not 0 <= operator.index(k) <= rows:
            raise ValueError(f"k is {k}; expected 0 to {rows}, the rows of A")
        guess, guess_library = None, library_of(self.x0)
        if self.x0 is not None:
            guess = guess_library.readable(self.x0, self.dtype, "x0", may_narrow=True)
            if (
                guess.ndim not in (1, 2)
                or len(guess) != rows
                or guess.reshape(rows, -1).shape[1] > k
            ):
                raise ValueError(
                    f"x0 has shape {tuple(guess.shape)}; expected {rows} rows "
                    f"and at most {k} columns"
                )
        named, _kept = inputs_for(self.A, inputs or {})
        x = library.empty((rows, k), self.dtype, device)
        whole, pairs, page = _core.eigenpairs(
            self.A._core,
            self.M._core if self.M else None,
            self.preconditioner._core if self.preconditioner else None,
            (which, shift, text_of(config), extra_vectors),
            keys_of(**rule),
            named,
            library.export(x, device),
            None if guess is None else guess_library.export(guess, device),
        )
        outcome = whole.pop("outcome")
        report = EigenReport(**whole, pairs=tuple(PairReport(**own) for own in pairs))
        vars(report).update(_outcome=outcome, _page=page)
        values = np.array([own.value for own in report.pairs], np.finfo(self.dtype).dtype)
        return library.from_host(values, device), library.deliver(x, device), report


def eigenpairs(
    A: Any,
    k: int = 6,
    M: Any = None,
    *,
    which: str | None = None,
    shift: float | None = None,
    x0: Array = None,
    config: Config | None = None,
    preconditioner: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    max_iterations: int | None = None,
    extra_vectors: int | None = None,
    constraints: Array = None,
    near_null_space: Array = None,
    coordinates: Array = None,
    inputs: Mapping[str, Any] | None = None,
    return_report: bool = False,
) -> Any:
    """(values, vectors): k eigenpairs of A x = value M x, the most wanted first.

    A is Hermitian, and M positive definite or left out. Each is whatever `krylith.solve` takes.
    `which` is "lowest", the default, "highest", or "largest" in magnitude. With a `shift` it is
    "nearest". The vectors are orthonormal in M's inner product, and orthogonal to the columns of
    `constraints`. `x0` holds first guesses for some or all of them.

    `config` names the preconditioner, or with a shift the solver, and is by default chosen from the
    matrix. `preconditioner` is a name too, or an operator. `near_null_space`, `coordinates` and
    `inputs` help it as in a solve.

    Each pair goes on until |Ax - value M x| <= max(rtol |value M x|, atol). rtol is by default
    1e-6, and 1e-4 in single precision. Raises `ConvergenceError` if a pair does not get there; but
    where the default lies below what rounding allows, it warns. With `return_report` it also
    returns an `EigenReport`.
    """
    if isinstance(preconditioner, str):
        if config is not None:
            raise ValueError("config names the preconditioner; expected no other name for it")
        config, preconditioner = preconditioner, None
    if which == "nearest" and shift is None:
        raise ValueError("which is 'nearest'; expected a shift with it")
    if shift is not None and which not in (None, "nearest"):
        raise ValueError(
            f"which is {which!r}, but a shift was given; expected 'nearest' or nothing"
        )
    known = with_keywords(
        inputs, constraints=constraints, near_null_space=near_null_space, coordinates=coordinates
    )
    values, vectors, report = Eigenproblem(A, M, preconditioner, x0).solve(
        k,
        which or ("lowest" if shift is None else "nearest"),
        real_number("shift", shift or 0.0),
        config or "auto",
        known,
        extra_vectors,
        rtol=rtol,
        atol=atol,
        max_iterations=max_iterations,
    )
    sentences = list(report.warnings)
    if report.residual_floor and rtol is None and not atol:
        sentences.append(f"eigenpairs ended with {report._outcome}")
    elif not report.converged:
        message = "; ".join([f"eigenpairs ended with {report._outcome}", *sentences])
        raise ConvergenceError(message, vectors, report)
    for sentence in sentences:
        warnings.warn(sentence, stacklevel=2)
    return (values, vectors, report) if return_report else (values, vectors)


def real_number(argument: str, number: Any) -> float:
    if complex(number).imag != 0:
        raise ValueError(f"{argument} is {number}; expected a real number, as the eigenvalues are")
    return complex(number).real
