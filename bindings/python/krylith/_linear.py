"""The differentiable calls, without any framework: each is y = M(values) x, and linear in x."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ._arrays import Array, DType, library_of, scalar_for
from ._batch import PlainSolver, Reports
from ._device import Device
from ._errors import ConvergenceError
from ._matrix import Matrix, dtype_of, matrix
from ._operands import is_function
from ._operator import Operator, Transposed
from ._originals import Original
from ._setups import Pass, SetUp, fixed, set_up_for_arrays, set_up_for_matrix
from ._sparse import SparseParts


class LinearCall(ABC):
    """`form` says which arrays describe A, and come before x: "csr" and "coo" have the values and
    two index arrays, "dense" and "batch" the values alone, and "constant" has none.
    """

    form: str
    inverts: bool
    """M is the inverse of A, and not A."""
    dtype: DType
    own_device: Device | None = None
    """Where an operator of the caller's, or an argument, decides it."""
    report: Any = None
    """Of the last forward solve."""
    original: Original | None = None
    """Of a constant A."""
    is_baked = False
    """A changes within the traced function, so each call in it keeps the values that it saw."""
    is_staged = has_run = False
    first_stamp: int | None = None
    """That of A when JAX compiled the call."""

    @abstractmethod
    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]: ...

    @abstractmethod
    def run(
        self,
        device: Device,
        arrays: Sequence[Array],
        x: Array,
        turn: Pass,
        out: Array,
        x0: Array = None,
        is_live: bool = False,
    ) -> None:
        """out = M x, or M^H x. All have the call's dtype, and `out` is in C order.

        A constant A counts as it was at the call, or if it `is_live` as it is now.
        """


class MatrixCall(LinearCall):
    """A product, or with `options` a solve."""

    def __init__(self, A: Any, form: str, x: Array, options: Mapping[str, Any] | None) -> None:
        self.form, self.inverts, self.options = form, options is not None, fixed(options or {})
        if x.ndim not in (1, 2):
            raise ValueError(f"the vector has shape {tuple(x.shape)}; expected 1 or 2 dimensions")
        self.shape = tuple(getattr(A, "shape", (x.shape[0],) * 2))
        if (
            len(self.shape) != 2
            or self.shape[1] != x.shape[0]
            or (self.inverts and self.shape[0] != x.shape[0])
        ):
            raise ValueError(
                f"A has shape {self.shape} and the vector {tuple(x.shape)}; "
                "expected a matrix with as many columns as that has rows"
                + (", and for a gradient a square one" if self.inverts else "")
            )
        self.dtype = scalar_for(
            np.result_type(*(d for d in (dtype_of(A), dtype_of(x)) if d is not None)), "the system"
        )
        if isinstance(A, Operator):
            if not np.can_cast(self.dtype, A.dtype):
                raise TypeError(f"the vector has dtype {dtype_of(x)}; expected {A.dtype}")
        elif is_function(A):
            raise TypeError(
                "A is a callable; for a gradient, expected what krylith.operator makes of it"
            )
        self._own: SetUp | None = None
        self._flipped: tuple[tuple[Matrix, int], Matrix] | None = None
        given = (A, self.options.get("preconditioner"))
        self.own_device = next((op.device for op in given if isinstance(op, Operator)), None)
        self.original = Original.of(A) if form == "constant" else None

    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]:
        return (self.shape[adjoint], *x[1:])

    def _set_up(
        self, device: Device, arrays: Sequence[Array], is_live: bool
    ) -> AbstractContextManager[SetUp]:
        if self.original is not None:
            source = self.original.present() if is_live else self.original.restored()
        elif self.form == "dense":
            source = arrays[0]
        else:
            source = SparseParts(self.form, arrays[1], arrays[2], arrays[0], 1, self.shape)
        if self.original is None or not isinstance(source, Operator):
            return set_up_for_arrays(source, self.dtype, self.own_device or device, self.options)
        if self.inverts and isinstance(source, Transposed) and isinstance(source._base, Matrix):
            # The choice of a method needs entries.
            if self._flipped is None or self._flipped[0] != (source._base, source._base._changes):
                self._flipped = (source._base, source._base._changes), matrix(source)
            source = self._flipped[1]
        if self.inverts and isinstance(source, Matrix):
            return set_up_for_matrix(self.original.present(), source, self.options)
        if source is not self.original.present():
            return nullcontext(SetUp(source, self.options))
        self._own = self._own or SetUp(source, self.options)
        return nullcontext(self._own)

    def run(
        self,
        device: Device,
        arrays: Sequence[Array],
        x: Array,
        turn: Pass,
        out: Array,
        x0: Array = None,
        is_live: bool = False,
    ) -> None:
        with self._set_up(device, arrays, is_live) as set_up:
            if not self.inverts:
                return set_up.multiply(x, turn, out)
            report = set_up.solve(x, x0, turn, out)
        if not turn.is_derivative:
            self.report = report


class BatchCall(LinearCall):
    form, inverts = "batch", True

    def __init__(self, solver: PlainSolver, device: Device | None, values: Array, b: Array) -> None:
        self.solver, self.own_device = solver, device
        self.dtype = scalar_for(np.result_type(dtype_of(values), dtype_of(b)), "the batch")
        # Where a failure raises, any x that is returned has converged.
        count = len(b)
        self.report = Reports(
            np.zeros(count, np.uint8),
            np.full(count, -1, np.int32),
            np.full(count, np.nan),
            np.zeros(count, bool),
            np.full(count, np.inf),
        )

    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]:
        return tuple(x)

    def run(
        self,
        device: Device,
        arrays: Sequence[Array],
        x: Array,
        turn: Pass,
        out: Array,
        x0: Array = None,
        is_live: bool = False,
    ) -> None:
        solver = self.solver.relative() if turn.is_derivative else self.solver
        _, reports = solver.solve(
            self.own_device or device,
            arrays[0],
            x,
            x0,
            library_of(out).take(out),
            "C" if turn.adjoint else "N",
        )
        if failed := np.flatnonzero(~reports.converged).tolist():
            raise ConvergenceError(
                f"{'in the backward pass, ' * turn.adjoint}"
                f"{len(failed)} of {len(reports.converged)} systems have not converged; "
                f"the first is system {failed[0]}, with {reports.status[failed[0]]}"
            )
        if not turn.is_derivative:
            self.report = reports
