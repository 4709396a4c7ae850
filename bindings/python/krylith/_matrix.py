from __future__ import annotations

from importlib import import_module
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, DType, library_of, scalar_for, tracker_of
from ._device import Device, numbered, resolve
from ._operator import Operator, Transposed


class Matrix(Operator):
    """An operator with entries. `krylith.matrix` makes one."""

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

        `values` is a sparse matrix with that pattern; for the dense format a 2-D array; or else an
        array like the source's `data`.
        Preconditioners follow on `refresh()`.
        """
        if isinstance(values, Matrix) or is_sparse(values):
            source = (
                values
                if isinstance(values, Matrix)
                else widened(values, self.dtype, self.device, "csr")
            )
            if source.dtype != self.dtype:
                raise TypeError(f"values has dtype {source.dtype}; expected {self.dtype}")
            self._core.assign(source._core)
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

    def _repr_html_(self) -> str:
        return _core.pattern_picture(self._core, f"{self.dtype} on {self.device._core.name()}")


class TrackedMatrix:
    """What `krylith.matrix` gives for a matrix that PyTorch or JAX follows.

    It serves `A @ x` and `krylith.solve`, which are then differentiable in its values.
    """

    def __init__(self, source: Any) -> None:
        self._source = source
        self.shape = tuple(source.shape)

    def __matmul__(self, x: Array) -> Array:
        tracker = tracker_of(self, x)
        return tracker.multiply(self._source, x) if tracker else matrix(self._source) @ x


class SparseParts(NamedTuple):
    """A sparse matrix of any library: "csr", "csc", "coo" or "bsr", with its two index arrays."""

    form: str
    first: Array
    second: Array
    values: Array
    block_size: int
    shape: tuple[int, ...]


def jax_triplets(A: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a BCOO or BCSR array. Its padding becomes zeros."""
    A = A.to_bcoo() if hasattr(A, "to_bcoo") else A
    if A.ndim != 2 or A.n_sparse != 2:
        raise ValueError(f"A is {A}; expected two sparse dimensions and no others")
    jnp = import_module("jax.numpy")
    rows, columns = A.indices.astype(jnp.promote_types(A.indices.dtype, "int32")).T
    is_entry = (rows < A.shape[0]) & (columns < A.shape[1])
    return rows * is_entry, columns * is_entry, jnp.where(is_entry, A.data, 0)


def sparse_parts(A: Any) -> SparseParts | None:
    """None for anything dense."""
    if isinstance(A, SparseParts):
        return A
    return SparseParts(*_arrays_of(A), tuple(A.shape)) if is_sparse(A) else None


def _arrays_of(A: Any) -> tuple[str, Array, Array, Array, int]:
    if hasattr(A, "nse"):
        return "coo", *jax_triplets(A), 1
    if not hasattr(A, "tocoo"):
        if str(A.layout) == "torch.sparse_bsr" and _has_square_blocks(blocks := A.values()):
            return "bsr", A.crow_indices(), A.col_indices(), blocks.reshape(-1), blocks.shape[1]
        tensor = A.to_sparse_csr()
        return "csr", tensor.crow_indices(), tensor.col_indices(), tensor.values(), 1
    if A.format in ("csr", "csc"):
        # There may be spare room after the last entry.
        return A.format, A.indptr, A.indices[: A.nnz], A.data[: A.nnz], 1
    if A.format == "bsr" and _has_square_blocks(A.data):
        blocks = int(A.indptr[-1])
        return "bsr", A.indptr, A.indices[:blocks], A.data[:blocks].reshape(-1), A.data.shape[1]
    coo = A.tocoo()
    return "coo", coo.row, coo.col, coo.data, 1


def _has_square_blocks(values: Array) -> bool:
    return bool(values.ndim == 3 and values.shape[1] == values.shape[2])


def is_sparse(A: Any) -> bool:
    """Of SciPy or CuPy, of JAX, or of PyTorch."""
    return (
        hasattr(A, "tocoo")
        or hasattr(A, "nse")
        or str(getattr(A, "layout", "")).startswith("torch.sparse")
    )


def dtype_of(A: Any) -> Any:
    """Of a source for `matrix`, or of an operator; None for a callable that has none."""
    if getattr(A, "dtype", None) is None:
        return None if callable(A) or hasattr(A, "matvec") else np.asarray(A).dtype
    return np.dtype(str(A.dtype).removeprefix("torch."))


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
    if isinstance(A, Operator):
        return _from_operator(A, device, format, dtype)
    A = getattr(A, "_source", A)
    if not isinstance(A, SparseParts) and tracker_of(A):
        if device is not None or format != "auto" or dtype is not None:
            raise ValueError("A needs a gradient or is being traced; expected no other argument")
        return cast(Matrix, TrackedMatrix(A))
    parts = sparse_parts(A)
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
    try:
        if parts is not None:
            arrays = [
                library.contiguous(x)
                for x in (library.take(parts.first), library.take(parts.second), values)
            ]
            first, second, data = (library.export(x, place) for x in arrays)
            return Matrix(
                _core.from_sparse(
                    place._core,
                    parts.form,
                    shape[0],
                    shape[1],
                    first,
                    second,
                    data,
                    parts.block_size,
                    format,
                ),
                place,
            )
        core = _core.from_dense(place._core, library.export(values, place))
        return Matrix(core if format in ("auto", "dense") else core.converted(format, "N"), place)
    finally:
        library.release(place)


def widened(A: Any, dtype: DType, device: Device | None, format: str = "auto") -> Matrix:
    """`matrix` in a dtype that the caller did not ask for, and which so must not be narrower."""
    own = dtype_of(A)
    if not np.can_cast(own, dtype):
        raise TypeError(f"the matrix has dtype {own}; expected {dtype}")
    return matrix(A, device=device, format=format, dtype=dtype)


def _from_operator(
    A: Operator, device: Device | str | None, format: str, dtype: DTypeLike | None
) -> Matrix:
    base, op = (A._base, A._op) if isinstance(A, Transposed) else (A, "N")
    if not isinstance(base, Matrix):
        raise TypeError(f"A is {A!r}, which has no entries; expected a matrix")
    copy = Matrix(base._core.converted(format, op), A.device)
    if resolve(device or A.device) is A.device and (dtype is None or np.dtype(dtype) == A.dtype):
        return copy
    return matrix(copy.to_scipy(), device=device or A.device, format=copy.format, dtype=dtype)
