"""The differentiable calls, without any framework: each is y = M(values) x, and linear in x."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, DType, dtype_of, scalar_for
from ._device import Device
from ._errors import check_products
from ._originals import Original
from ._plain import Pass, PlainOperator
from ._sparse import SparseParts

copies: dict[object, Any] = {}
"""The last few tensors that PyTorch's calls have saved, by where they came from."""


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
    pattern: Any = None
    """Of a batch. It has the `rows` and `columns` of the entries."""

    @abstractmethod
    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]: ...

    @abstractmethod
    def run(
        self, device: Device, arrays: Sequence[Array], x: Array, turn: Pass, out: Array, x0: Array
    ) -> None:
        """out = M x, or M^H x. All have the call's dtype, and `out` is in C order."""


class MatrixCall(LinearCall):
    """A product with an operator, and the base of all calls that have one A."""

    def __init__(self, A: Any, form: str, x: Array, inverts: bool = False) -> None:
        self.form, self.inverts = form, inverts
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
        if isinstance(A, PlainOperator):
            if not np.can_cast(self.dtype, A.dtype):
                raise TypeError(f"the vector has dtype {dtype_of(x)}; expected {A.dtype}")
            self.own_device = A.device
        elif hasattr(A, "matvec") or callable(A):
            raise TypeError(
                "A is a callable; for a gradient, expected what krylith.operator makes of it"
            )
        self.original = Original.of(A) if form == "constant" else None

    def result_shape(self, x: Sequence[int], adjoint: bool) -> tuple[int, ...]:
        return (self.shape[adjoint], *x[1:])

    def source(self, arrays: Sequence[Array], turn: Pass) -> Any:
        if self.original is not None:
            return self.original.present() if turn.is_live else self.original.restored()
        if self.form == "dense":
            return arrays[0]
        return SparseParts(self.form, arrays[1], arrays[2], arrays[0], 1, self.shape)

    def run(
        self, device: Device, arrays: Sequence[Array], x: Array, turn: Pass, out: Array, x0: Array
    ) -> None:
        check_products(self.source(arrays, turn)._multiply(x, turn, out), out)
