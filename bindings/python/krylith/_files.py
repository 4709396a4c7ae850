"""Files of every format that the library reads; the content tells which."""

from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._device import Device
from ._matrix import Matrix, SparseParts, matrix


def _dense(shape: tuple[int, int], rows: Any, columns: Any, values: Any) -> Any:
    array = np.zeros(shape, values.dtype, order="F")
    np.add.at(array, (rows, columns), values)
    return array


def _squeezed(columns: Any) -> Any:
    return columns[:, 0] if columns.shape[1] == 1 else columns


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
    m, n, is_dense, rows, columns, values, rhs, guess = _core.read_file(path, False)
    source = (
        _dense((m, n), rows, columns, values)
        if is_dense
        else SparseParts("coo", rows, columns, values, 1, (m, n))
    )
    A = matrix(source, device=device, format=format, dtype=dtype)
    b, x0 = (
        _squeezed(own.astype(A.dtype).reshape((length, -1), order="F")) if own.size else None
        for own, length in ((rhs, m), (guess, n))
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
    return read_system(path, device=device, format=format, dtype=dtype)[0]


def read_vectors(path: str | PathLike[str]) -> Any:
    """A NumPy array, of one dimension for one column. The file may be a plain column of numbers."""
    m, n, _, rows, columns, values, _, _ = _core.read_file(path, True)
    return _squeezed(_dense((m, n), rows, columns, values))
