"""Whatever a caller gives as A or M, as operators of one dtype on one device."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np

from ._arrays import Array, DType, Library, dtype_of, library_of, scalar_for
from ._device import Device, numbered
from ._matrix import widened
from ._operator import Operator, from_function


def is_function(A: Any) -> bool:
    return not isinstance(A, Operator) and (hasattr(A, "matvec") or callable(A))


def as_operator(
    A: Any, order: int, dtype: DType, device: Device | None, library: Library
) -> Operator:
    """A callable is square, and gets the arrays of `library`."""
    if isinstance(A, Operator):
        if dtype.kind == "c" and A.dtype == np.finfo(dtype).dtype:
            widen = partial(as_operator, order=order, dtype=dtype, device=device, library=library)
            wide = from_function(A.matvec, A.rmatvec, A.shape, dtype, A.device, library)
            return wide._made_by(widen, A)
        if A.dtype != dtype:
            raise TypeError(f"an operator has dtype {A.dtype}; expected {dtype}")
        return A
    if not is_function(A):
        return widened(A, dtype, device)
    shape = getattr(A, "shape", (order, order))
    return from_function(
        getattr(A, "matvec", A),
        getattr(A, "rmatvec", None),
        shape,
        dtype,
        device or numbered(-1),
        library,
    )


def companion(name: str, given: Any, A: Operator, dtype: DType, library: Library) -> Operator:
    """An operator that acts on A's unknowns. Its errors call it by its own name."""
    try:
        return as_operator(given, A.shape[1], dtype, A.device, library)
    except (TypeError, ValueError) as error:
        message, count = re.subn(r"^A\b", name, str(error))
        error.args = (message if count else f"{name}: {message}",)
        raise


def operators_for(
    A: Any, M: Any, b: Array, *, splits_b: bool = True, format: str = "auto"
) -> tuple[Operator, Any]:
    """A and M, in the dtype and on the device that suit all three. M may be None or a name.

    With `splits_b`, real operators of ours stay real for a complex b, whose parts they solve for.
    """
    library = library_of(b)
    b = library.take(b)
    if b.ndim not in (1, 2):
        raise ValueError(f"b has shape {tuple(b.shape)}; expected 1 or 2 dimensions")
    ours = next((given for given in (A, M) if isinstance(given, Operator)), None)
    has_m = M is not None and not isinstance(M, str)
    dtypes = [library.dtype(b), dtype_of(A), dtype_of(M) if has_m else None]
    device: Device | None
    if ours is not None:
        dtype, device = ours.dtype, ours.device
        if any(d is not None and d.kind == "c" for d in dtypes[splits_b:]):
            dtype = np.result_type(dtype, np.complex64)
    else:
        dtype = scalar_for(np.result_type(*(d for d in dtypes if d is not None)), "the system")
        device = numbered(library.ordinal(b)) if library.on_gpu else None
    if format != "auto":
        A = widened(A, dtype, device, format)
    A = as_operator(A, b.shape[0], dtype, device, library)
    if M is None or isinstance(M, str):
        return A, M
    return A, companion("M", M, A, dtype, library)
