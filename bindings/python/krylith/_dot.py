from typing import Any

import numpy as np

from . import _core
from ._arrays import Array, library_of, scalar_for
from ._device import numbered


def dot(x: Array, y: Array, transa: str = "N", transb: str = "N") -> Any:
    """op(x) op(y) for two 2-D arrays; for two 1-D arrays, the sum of x y as a NumPy scalar.

    Each op is "N", "T" or "C", in either case. Only "C" conjugates. The product is in the arrays'
    own library, and is computed where they lie.
    """
    ops = [str(op).upper() for op in (transa, transb)]
    if not set(ops) <= {"N", "T", "C"}:
        raise ValueError(f"transa is {transa!r} and transb {transb!r}; expected 'N', 'T' or 'C'")
    library = library_of(x)
    if type(library_of(y)) is not type(library):
        raise TypeError(
            f"x is a {type(x).__module__}.{type(x).__name__} and y a "
            f"{type(y).__module__}.{type(y).__name__}; expected one library and device"
        )
    own = [library.dtype(library.take(z)) for z in (x, y)]
    dtype = scalar_for(np.result_type(*own), "the product")
    x, y = library.readable(x, dtype, "x"), library.readable(y, dtype, "y")
    left, right = (
        tuple(z.shape)[:: 1 if op == "N" else -1] for z, op in zip((x, y), ops, strict=True)
    )
    if not 0 < len(left) == len(right) < 3 or left[-1] != right[0]:
        raise ValueError(
            f"op(x) has shape {left} and op(y) {right}; "
            "expected two vectors or two matrices whose inner sizes agree"
        )

    device = numbered(library.ordinal(x))
    inputs = [library.export(z, device) for z in (x, y)]
    if len(left) == 2:
        product = library.empty((left[0], right[1]), dtype, device)
        call = _core.DenseCall("gemm", "".join(ops), 1, 0, [])
        _core.on_views(device._core, call, inputs, [library.export(product, device)])
        return library.deliver(product, device)
    conjugates_x, conjugates_y = (op == "C" for op in ops)
    call = _core.DenseCall("dotc" if conjugates_x != conjugates_y else "dot", "", 0, 0, [])
    _core.on_views(device._core, call, inputs, [])
    total = call.result.conjugate() if conjugates_y else call.result
    return dtype.type(total if dtype.kind == "c" else total.real)
