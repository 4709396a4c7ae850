"""`matrix` and `solve`, which hand an operand that PyTorch or JAX follows to that framework."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, cast

from numpy.typing import DTypeLike

from ._arrays import Array, framework_of
from ._config import Config, format_for
from ._device import Device
from ._frameworks import tracker_of
from ._linear import MatrixCall
from ._matrix import Matrix, plain_matrix
from ._operands import operators_for
from ._operator import Operator, Transposed
from ._plain import Pass
from ._setups import SetUp, fixed, set_up_for_arrays, set_up_for_matrix
from ._solver import Solver, solve_or_raise
from ._sparse import densified


class _SetUpCall(MatrixCall):
    """A product with arrays, or with `options` a solve. Both need a set-up first."""

    def __init__(
        self, A: Any, form: str, x: Array, options: Mapping[str, Any] | None = None
    ) -> None:
        self.options = fixed(options or {})
        super().__init__(A, form, x, options is not None)
        self._own: SetUp | None = None
        self._flipped: tuple[tuple[Matrix, int], Matrix] | None = None
        if isinstance(M := self.options.get("preconditioner"), Operator):
            self.own_device = self.own_device or M.device

    def _set_up(self, device: Device, source: Any) -> AbstractContextManager[SetUp]:
        if self.original is None or not isinstance(source, Operator):
            return set_up_for_arrays(source, self.dtype, self.own_device or device, self.options)
        if isinstance(source, Transposed) and isinstance(source._base, Matrix):
            # The choice of a method needs entries.
            if self._flipped is None or self._flipped[0] != (source._base, source._base._changes):
                self._flipped = (source._base, source._base._changes), plain_matrix(source)
            source = self._flipped[1]
        if isinstance(source, Matrix):
            return set_up_for_matrix(self.original.present(), source, self.options)
        if source is not self.original.present():
            return nullcontext(SetUp(source, self.options))
        self._own = self._own or SetUp(source, self.options)
        return nullcontext(self._own)

    def run(
        self, device: Device, arrays: Sequence[Array], x: Array, turn: Pass, out: Array, x0: Array
    ) -> None:
        with self._set_up(device, self.source(arrays, turn)) as set_up:
            if not self.inverts:
                set_up.A._multiply(x, turn, out)
                return
            report = set_up.solve(x, x0, turn, out)
        if not turn.is_derivative:
            self.report = report


class TrackedMatrix:
    """What `krylith.matrix` gives for a matrix that PyTorch or JAX follows.

    It serves `A @ x` and `krylith.solve`, which are then differentiable in its values.
    """

    def __init__(self, source: Any) -> None:
        self._source = source
        self.shape = tuple(source.shape)

    def __matmul__(self, x: Array) -> Array:
        if tracker := tracker_of(self, x):
            return tracker.apply_matrix(_SetUpCall, self._source, x)
        return plain_matrix(self._source) @ x


def matrix(
    A: Any,
    *,
    device: Device | str | None = None,
    format: str = "auto",
    dtype: DTypeLike | None = None,
) -> Matrix:
    """A copy of A on a device, in the fastest format.

    A is sparse (SciPy, CuPy, PyTorch or JAX), a dense array, or a `Matrix` or its `T` or `H`.
    `device` is by default A's GPU, else the first GPU, else the host. `format` is "auto", "tiles",
    "sliced", "csr", "ell" or "dense". Integers become float64 unless `dtype` says otherwise.

    Of a matrix that needs a gradient or is being traced, it gives only `A @ x` and `krylith.solve`.
    """
    if not framework_of(A):
        return plain_matrix(A, device, format, dtype)
    if device is not None or format != "auto" or dtype is not None:
        raise ValueError("A needs a gradient or is being traced; expected no other argument")
    return cast(Matrix, TrackedMatrix(getattr(A, "_source", A)))


def solve(
    A: Any,
    b: Array,
    x0: Array = None,
    *,
    config: Config | None = None,
    method: str | None = None,
    preconditioner: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    etol: float | None = None,
    max_iterations: int | None = None,
    history: bool | None = None,
    near_null_space: Array = None,
    null_space: Array = None,
    coordinates: Array = None,
    fields: Any = None,
    inputs: Mapping[str, Any] | None = None,
    out: Array = None,
    return_report: bool = False,
) -> Any:
    """x with A x = b; for a matrix that is not square, the least-squares solution.

    A is an `Operator`, whatever `krylith.matrix` takes, a SciPy `LinearOperator` or a callable. b
    has one column or many, and may be sparse; x is dense. The
    other arguments are those of `Solver`. Raises `ConvergenceError` if no method reaches the
    tolerance; but where the default one lies below what rounding allows, it warns and returns the
    best x. With `return_report` it returns (x, report).

    PyTorch and JAX can differentiate it in b and in the stored values of a square A.
    """
    options = {
        "method": method,
        "preconditioner": preconditioner,
        "config": config,
        "rtol": rtol,
        "atol": atol,
        "etol": etol,
        "max_iterations": max_iterations,
        "history": history,
        "near_null_space": near_null_space,
        "null_space": null_space,
        "coordinates": coordinates,
        "fields": fields,
        "inputs": inputs,
    }
    A, b = getattr(A, "_source", A), densified(b)
    if tracker := tracker_of(A, b):
        if out is not None:
            raise ValueError("out was given, but x needs a gradient or is being traced")
        return tracker.apply_matrix(partial(_SetUpCall, options=options), A, b, x0, return_report)
    if isinstance(A, Transposed) and isinstance(A._base, Matrix):
        A = plain_matrix(A)
    A, options["preconditioner"] = operators_for(
        A, preconditioner, b, format=format_for(A, options.get("config"))
    )
    solver = Solver(A, **options)
    x, report = solve_or_raise(solver, b, x0, out)
    if not return_report:
        return x
    report._note(_tree=partial(str, solver.describe()))
    return x, report
