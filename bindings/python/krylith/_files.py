"""Files of every format that the library reads; the content tells which."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._device import Device
from ._matrix import Matrix, plain_matrix
from ._sparse import SparseParts


def _dense(shape: tuple[int, int], rows: Any, columns: Any, values: Any) -> Any:
    array = np.zeros(shape, values.dtype, order="F")
    np.add.at(array, (rows, columns), values)
    return array


def _squeezed(columns: Any) -> Any:
    return columns[:, 0] if columns.shape[1] == 1 else columns


def _read(
    path: str | PathLike[str], device: Device | str | None, format: str, dtype: DTypeLike | None
) -> tuple[Matrix, Any, Any, str]:
    # PETSc's complex floats have the size of doubles, so the reader wants to know.
    is_complex_float = dtype is not None and np.dtype(dtype) == np.complex64
    m, n, is_dense, rows, columns, values, rhs, guess, unread_rhs = _core.read_file(
        path, False, is_complex_float
    )
    source = (
        _dense((m, n), rows, columns, values)
        if is_dense
        else SparseParts("coo", rows, columns, values, 1, (m, n))
    )
    A = plain_matrix(source, device=device, format=format, dtype=dtype)
    if A._core.has_other_order():
        A._order = "its file was not sorted by rows"
    b, x0 = (
        _squeezed(own.astype(A.dtype).reshape((length, -1), order="F")) if own.size else None
        for own, length in ((rhs, m), (guess, n))
    )
    return A, b, x0, unread_rhs


def read_system(
    path: str | PathLike[str],
    *,
    device: Device | str | None = None,
    format: str = "auto",
    dtype: DTypeLike | None = None,
) -> tuple[Matrix, Any, Any]:
    """A, and the b and first guess that the file brings, each a NumPy array or None.

    The keywords are those of `krylith.matrix`; the dtype is by default float64 or complex128.
    """
    A, b, x0, unread_rhs = _read(path, device, format, dtype)
    if unread_rhs:
        raise ValueError(
            f"{path}: the right-hand side is not read: {unread_rhs}; read_matrix gives A"
        )
    return A, b, x0


def read_matrix(
    path: str | PathLike[str],
    *,
    device: Device | str | None = None,
    format: str = "auto",
    dtype: DTypeLike | None = None,
) -> Matrix:
    """The A of `read_system`."""
    return _read(path, device, format, dtype)[0]


def read_vectors(path: str | PathLike[str]) -> Any:
    """A NumPy array, of one dimension for one column. The file may be a plain column of numbers."""
    m, n, _, rows, columns, values, *_ = _core.read_file(path, True, False)
    return _squeezed(_dense((m, n), rows, columns, values))
