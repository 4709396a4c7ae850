from __future__ import annotations

import weakref
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, DType, dtype_of, framework_of, library_of, scalar_for
from ._device import Device, numbered, resolve
from ._operator import Operator, Transposed
from ._plain import Edition
from ._sparse import SparseParts, ValueOrder, is_sparse, sparse_parts


class Matrix(Operator):
    """An operator with entries. `krylith.matrix` makes one."""

    _last_edition: Callable[[], Edition | None] = staticmethod(lambda: None)
    _order: ValueOrder | str | None = None
    """None where an array of values can mean only one thing; a text where it is refused."""

    @property
    def nnz(self) -> int:
        """The stored entries, after duplicates are summed."""
        return self._core.entries()

    @property
    def format(self) -> str:
        """One of "sliced", "csr", "ell" and "dense"."""
        return self._core.format()

    @property
    def block_size(self) -> int:
        """The largest size from 2 to 8 for which a sparse matrix consists of full blocks, or 1."""
        return self._core.block_size()

    def diagonal(self) -> Any:
        """As a NumPy array."""
        diagonal = np.empty(min(self.shape), self.dtype)
        self._core.diagonal(diagonal)
        return diagonal

    def set_values(self, values: Any) -> None:
        """New values for the same pattern, which solvers that hold the matrix then use.

        `values` is a sparse matrix with that pattern or a part of it; for the dense format a 2-D
        array; or else an array like the source's `data`. A `Solver` looks after the preconditioner
        that it built, and any other follows on `refresh()`.
        """
        self._await_users()
        edition, saved = self._last_edition(), None
        if edition is not None and edition.number == self._changes:
            format = "dense" if self.format == "dense" else "csr"
            saved = Matrix(self._core.converted(format, "N"), self.device)
        self._store(self._placed(values))
        self._changes += 1
        if edition is not None and saved is not None:
            edition.saved = saved
            edition.on_change(edition)

    def _edition(self) -> Edition:
        edition = self._last_edition()
        if edition is None or edition.number != self._changes:
            edition = Edition(self._changes, edition)
            self._last_edition = weakref.ref(edition)
        return edition

    def _placed(self, values: Array) -> Any:
        """As given, or for a bare array the sparse matrix that knows where its values belong."""
        order = self._order
        if order is None or getattr(values, "ndim", 1) == 2:
            return values
        if isinstance(order, ValueOrder):
            if not order.has_changed():
                return values
            if (source := order.source_of(values)) is not None:
                return source
            order = "its source has been sorted or changed since"
        raise ValueError(
            f"set_values cannot tell the order of an array's values for this matrix: {order}; "
            "expected a sparse matrix"
        )

    def _store(self, values: Any) -> None:
        if is_sparse(values):
            values = widened(values, self.dtype, self.device, "csr")
        if isinstance(values, Matrix):
            if values.dtype != self.dtype:
                raise TypeError(f"values has dtype {values.dtype}; expected {self.dtype}")
            self._core.assign(values._core)
            return
        library = library_of(values)
        if getattr(values, "ndim", 1) == 3:
            values = values.reshape(-1)
        values = library.readable(values, self.dtype, "values")
        if values.ndim == 1:
            if self.format == "dense":
                raise ValueError(
                    f"values has shape {tuple(values.shape)}; "
                    f"expected {self.shape} for a dense matrix"
                )
            values = library.contiguous(values)
        self._core.set_values(library.export(values, self.device))
        library.release(self.device)

    def to_scipy(self) -> Any:
        """A copy, as a `scipy.sparse.csr_array`. A dense matrix gives its nonzero entries."""
        return import_module("scipy.sparse").csr_array(self._core.to_csr(), shape=self.shape)

    def _remade(self, device: Device | str) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
        """A public constructor, its arguments, and the state. Pickles hold these, so they stay."""
        values, columns, offsets = self._core.to_csr()
        state: dict[str, Any] = {
            "has_other_order": bool(self._order or self._core.has_other_order())
        }
        if self.format == "dense":
            state["elements"] = elements = np.zeros(self.shape, self.dtype)
            elements[np.repeat(np.arange(self.shape[0]), np.diff(offsets)), columns] = values
            values, columns, offsets = values[:0], columns[:0], 0 * offsets
        format = "auto" if self.format == "sliced" else self.format
        make = partial(matrix_from_csr, device=device, format=format)
        return make, (values, columns, offsets, self.shape), state

    def __reduce__(self) -> tuple[Any, ...]:
        return self._remade("host" if self.device.ordinal < 0 else "auto")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "elements" in state:
            self._store(state["elements"])
        if state["has_other_order"]:
            self._order = "it is a copy of one whose source was not sorted by rows"

    def __copy__(self) -> Matrix:
        make, arguments, state = self._remade(self.device)
        copy: Matrix = make(*arguments)
        copy.__setstate__(state)
        return copy

    def __deepcopy__(self, memo: object) -> Matrix:
        return self.__copy__()

    def _repr_html_(self) -> str:
        return _core.pattern_picture(self._core, f"{self.dtype} on {self.device._core.name()}")


def matrix_from_csr(
    data: Array,
    indices: Array,
    indptr: Array,
    shape: tuple[int, int],
    *,
    device: Device | str | None = None,
    format: str = "auto",
) -> Matrix:
    """As `krylith.matrix`, from the three arrays of compressed rows, as SciPy names them."""
    values = library_of(data).take(data)
    parts = SparseParts("csr", indptr, indices, values, 1, tuple(shape))
    return _from_arrays(parts, parts, device, format, None)


def plain_matrix(
    A: Any, device: Device | str | None = None, format: str = "auto", dtype: DTypeLike | None = None
) -> Matrix:
    """`krylith.matrix` for a constant."""
    if isinstance(A, Operator):
        return _from_operator(A, device, format, dtype)
    A = getattr(A, "_source", A)
    if framework_of(A):
        raise TypeError("A needs a gradient or is being traced; expected krylith.solve for that")
    parts = sparse_parts(A)
    copy = _from_arrays(A, parts, device, format, dtype)
    layout = str(getattr(A, "layout", ""))
    if parts is not None and parts.form == "csr" and layout.startswith("torch.sparse_bs"):
        copy._order = "PyTorch has reordered its blocks"
    elif parts is not None and copy._core.has_other_order():
        if hasattr(A, "tocoo"):
            copy._order = ValueOrder(A, parts)
        elif layout == "torch.sparse_coo":
            copy._order = "its source was not coalesced"
    return copy


def _from_arrays(
    A: Any,
    parts: SparseParts | None,
    device: Device | str | None,
    format: str,
    dtype: DTypeLike | None,
) -> Matrix:
    given = A if parts is None else parts.values
    library = library_of(given)
    values = library.take(given)
    own, ordinal = library.dtype(values), library.ordinal(values)
    scalar = scalar_for(own if dtype is None else dtype, "A")
    if not np.can_cast(own, scalar, "same_kind"):
        raise TypeError(f"A has dtype {own}, which {scalar} cannot hold")
    if own != scalar or not library.in_place(values):
        values = library.copy(values, scalar)
    place = numbered(ordinal) if device is None and ordinal >= 0 else resolve(device or "auto")

    shape = tuple(values.shape if parts is None else A.shape)
    if len(shape) != 2 or (parts is not None and values.ndim != 1):
        raise ValueError(f"A has shape {shape}; expected 2 dimensions")
    rows, cols = shape
    try:
        if parts is not None:
            arrays = [
                library.contiguous(x)
                for x in (library.take(parts.first), library.take(parts.second), values)
            ]
            first, second, data = (library.export(x, place) for x in arrays)
            core = _core.from_sparse(
                place._core, parts.form, rows, cols, first, second, data, parts.block_size, format
            )
            return Matrix(core, place)
        core = _core.from_dense(place._core, library.export(values, place))
        return Matrix(core if format in ("auto", "dense") else core.converted(format, "N"), place)
    finally:
        library.release(place)


def widened(A: Any, dtype: DType, device: Device | None, format: str = "auto") -> Matrix:
    """A copy in a dtype that the caller did not ask for, and which so must not be narrower."""
    own = dtype_of(A)
    if not np.can_cast(own, dtype):
        raise TypeError(f"the matrix has dtype {own}; expected {dtype}")
    if framework_of(A):
        raise TypeError("a matrix needs a gradient or is being traced; expected a constant here")
    return _from_arrays(A, sparse_parts(A), device, format, dtype)


def _from_operator(
    A: Operator, device: Device | str | None, format: str, dtype: DTypeLike | None
) -> Matrix:
    base, op = (A._base, A._op) if isinstance(A, Transposed) else (A, "N")
    if not isinstance(base, Matrix):
        raise TypeError(f"A is {A!r}, which has no entries; expected a matrix")
    copy = Matrix(base._core.converted(format, op), A.device)
    if resolve(device or A.device) is not A.device or (
        dtype is not None and np.dtype(dtype) != A.dtype
    ):
        copy = plain_matrix(copy.to_scipy(), device or A.device, copy.format, dtype)
    if op != "N" or base._order or base._core.has_other_order():
        copy._order = "it is a transpose, or a copy of one whose source was not sorted by rows"
    return copy
