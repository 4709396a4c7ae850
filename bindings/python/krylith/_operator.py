from __future__ import annotations

import weakref
from collections.abc import Callable
from numbers import Complex
from operator import add, matmul
from typing import Any

from numpy.typing import DTypeLike

from . import _core
from ._arrays import SCALARS, Array, Library, is_complex_for, library_named, library_of, scalar_for
from ._device import Device, resolve
from ._errors import check_products
from ._frameworks import tracker_of
from ._linear import MatrixCall
from ._plain import PlainOperator


class Operator(PlainOperator):
    """A linear map on a device: a matrix, a preconditioner, a solver or a callable.

    `A @ x` takes one column or several, and gives an array of x's library. SciPy takes an operator
    as a `LinearOperator`, for vectors that its dtype can hold. `A + B`, `A - B`, `2 * A` and
    `A @ B` are operators that share A and B, and form no entries.
    """

    # So that NumPy and CuPy leave `x @ A` to the operator.
    __array_ufunc__ = None
    ndim = 2

    def _made_by(
        self, make: Callable[..., PlainOperator], *operands: Operator, follows: bool = True
    ) -> Operator:
        self._make, self._operands, self._follows_operands = make, operands, follows
        return self

    def __matmul__(self, x: Array) -> Array:
        if isinstance(x, Operator):
            return Operator(self._core.after(x._core), self.device, self, x)._made_by(
                matmul, self, x
            )
        if tracker := tracker_of(x):
            return tracker.apply_matrix(MatrixCall, self, x)
        device, dtype = self.device, self.dtype
        rows, cols = self.shape
        x = x if hasattr(x, "dtype") else library_of(x).take(x)
        if x.dtype is not dtype and is_complex_for(x, dtype):
            return self @ x.real + 1j * (self @ x.imag)
        library = library_of(x)
        x = library.readable(x, dtype, "x")
        shape = x.shape
        if not 0 < len(shape) < 3 or shape[0] != cols:
            raise self._wrong_shape("x", shape, cols)
        y = library.empty((rows, *shape[1:]), dtype, device)
        solves = self._core.multiply(
            library.export(x, device), library.export(y, device), "N", None
        )
        result = library.deliver(y, device)
        if solves:
            check_products(solves, result)
        return result

    def __rmatmul__(self, x: Array) -> Array:
        x = x if hasattr(x, "ndim") else library_of(x).take(x)
        product = self.T @ (x if x.ndim == 1 else x.T)
        return product if x.ndim == 1 else product.T

    def __add__(self, other: Operator) -> Operator:
        if not isinstance(other, Operator):
            return NotImplemented
        return Operator(self._core.plus(other._core), self.device, self, other)._made_by(
            add, self, other
        )

    def __sub__(self, other: Operator) -> Operator:
        if not isinstance(other, Operator):
            return NotImplemented
        return self + -other

    def __mul__(self, factor: complex) -> Operator:
        if not isinstance(factor, Complex):
            return NotImplemented
        return Operator(self._core.times(complex(factor)), self.device, self)._made_by(
            lambda own: own * factor, self
        )

    __rmul__ = __mul__

    def __truediv__(self, divisor: complex) -> Operator:
        if not isinstance(divisor, Complex):
            return NotImplemented
        return self * (1 / divisor)

    def __neg__(self) -> Operator:
        return self * -1

    def matvec(self, x: Array) -> Array:
        """A x"""
        return self @ x

    def rmatvec(self, x: Array) -> Array:
        """A^H x"""
        return self.H @ x

    dot = matmat = matvec
    rmatmat = rmatvec

    @property
    def T(self) -> Operator:
        """The transpose, which shares this operator and its values."""
        return self._flipped("T")

    @property
    def H(self) -> Operator:
        """The conjugate transpose, likewise."""
        return self._flipped("C")

    def refresh(self) -> None:
        """Brings a preconditioner, or that of a solver, up to date with its matrix's values."""
        self._core.refresh()

    def describe(self) -> str:
        """A matrix's format and encodings, or any other operator's tree with its bytes."""
        return self._core.describe()

    def __repr__(self) -> str:
        place = self.device._core.name()
        return f"<krylith.{type(self).__name__} {self.shape} of {self.dtype} on {place}>"

    def _flipped(self, op: str) -> Operator:
        return Transposed(self, op if self.dtype.kind == "c" else "T")

    def _wrong_shape(self, argument: str, shape: Any, rows: int) -> ValueError:
        return ValueError(
            f"{argument} has shape {tuple(shape)}; "
            f"expected ({rows},) or ({rows}, k) for an operator of shape {self.shape}"
        )


class Transposed(Operator):
    """`A.T` or `A.H`."""

    def __init__(self, base: Operator, op: str) -> None:
        super().__init__(base._core.flipped(op), base.device, base)
        self._base, self._op = base, op
        self._made_by(lambda own: Transposed(own, op), base)

    def _flipped(self, op: str) -> Operator:
        if op == self._op or self.dtype.kind != "c":
            return self._base
        return Transposed(self, op)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._base, "T" if self._op == "T" else "H")


def operator(
    function: Callable[[Array], Array],
    shape: tuple[int, int],
    dtype: DTypeLike = float,
    *,
    adjoint: Callable[[Array], Array] | None = None,
    device: Device | str = "auto",
    arrays: str = "numpy",
) -> Operator:
    """An operator without entries: `function(x)` returns A x, and `adjoint(x)` A^H x.

    Each gets one column, as a 1-D array of "numpy", "cupy", "torch" or "jax". On a GPU, NumPy's
    arrays cost a download and an upload.
    """
    place = resolve(device)
    return from_function(
        function, adjoint, shape, dtype, place, library_named(arrays, place.ordinal >= 0)
    )


def from_function(
    function: Callable[[Array], Array],
    adjoint: Callable[[Array], Array] | None,
    shape: tuple[int, int],
    dtype: Any,
    device: Device,
    library: Library,
) -> Operator:
    scalar = scalar_for(dtype, "the operator")

    def product(exported: Any, wants_adjoint: bool) -> Any:
        chosen = adjoint if wants_adjoint else function
        if chosen is None:
            raise ValueError("the operator was made without an adjoint, which this product needs")
        y = chosen(library.receive(exported))
        own = library_of(y)
        return own.export(own.readable(y, scalar, "the callable's result", may_narrow=True), device)

    rows, cols = shape
    core = _core.from_function(
        device._core, SCALARS.index(scalar), rows, cols, weakref.proxy(product), library.on_gpu
    )
    return Operator(core, device, product)
