"""Our calls as functions of PyTorch's autograd."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._device import Device, numbered, on_stream, resolve
from ._linear import LinearCall, copies
from ._plain import Pass


def _device_for(x: Tensor) -> Device:
    if not x.is_cuda:
        return resolve("auto")
    stream = torch.cuda.current_stream(x.device)
    return on_stream(x.device.index, stream) if stream.cuda_stream else numbered(x.device.index)


def _places(call: LinearCall, indices: list[Tensor]) -> list[Tensor]:
    """The row and the column of each entry. A batch takes only the device from `indices`."""
    if call.form == "batch":
        places = call.pattern.rows, call.pattern.columns
        return [torch.from_numpy(own).to(indices[0].device) for own in places]
    rows, columns = indices
    if call.form == "csr":
        rows = torch.repeat_interleave(rows.diff(), output_size=len(columns))
    return [rows, columns]


def _on_pattern(call: LinearCall, indices: list[Tensor], left: Tensor, right: Tensor) -> Tensor:
    """The entries of left right^H that A stores."""
    right = right.conj()
    if call.form == "batch":
        rows, columns = _places(call, [left])
        return left[:, rows] * right[:, columns]
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    if call.form == "dense":
        return left @ right.T
    rows, columns = _places(call, indices)
    return (left.index_select(0, rows) * right.index_select(0, columns)).sum(1)


def _tangent_product(
    call: LinearCall, values: Tensor, indices: list[Tensor], x: Tensor, adjoint: bool
) -> Tensor:
    """With a matrix of these values, and A's pattern."""
    values = values.conj() if adjoint else values
    if call.form == "dense":
        return (values.mT if adjoint else values) @ x
    rows, columns = _places(call, indices or [x])[:: -1 if adjoint else 1]
    zeros = x.new_zeros(call.result_shape(x.shape, adjoint))
    if call.form == "batch":
        return zeros.index_add(1, rows, values * x[:, columns])
    return zeros.index_add(0, rows, (values if x.ndim == 1 else values[:, None]) * x[columns])


class _Kept(torch.autograd.Function):
    """A copy for the backward pass. Calls share one while the tensor's contents stay the same.

    The version counter would not do: a sparse tensor does not share it with the tensors that it was
    made of, nor a tensor with NumPy.
    """

    @staticmethod
    def forward(array: Tensor) -> Tensor:
        key = array.data_ptr(), array.shape, array.dtype, array.device
        copy = copies.pop(key, None)
        if copy is None or not torch.equal(copy, array):
            copy = array.clone()
        copies[key] = copy
        for oldest in list(copies)[:-6]:
            copies.pop(oldest, None)
        kept: Tensor = copy.detach()
        return kept

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return gradient

    @staticmethod
    def jvp(ctx: Any, tangent: Tensor) -> Tensor:
        return tangent

    @staticmethod
    def vmap(info: Any, axes: Any, array: Tensor) -> tuple[Tensor, int]:
        return _Kept.apply(array), axes[0]


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(call: LinearCall, turn: Pass, x0: Any, x: Tensor, *arrays: Tensor) -> Tensor:
        y = x.new_empty(call.result_shape(x.shape, turn.adjoint))
        call.run(_device_for(x), arrays, x, turn, y, x0)
        return y

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Tensor) -> None:
        ctx.call, ctx.turn, _, x, *arrays = inputs
        # Only the gradient in A needs a vector.
        saved = [output if ctx.call.inverts else x, *arrays] if arrays else []
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)

    @staticmethod
    def backward(ctx: Any, of_y: Tensor) -> tuple[Tensor | None, ...]:
        call, adjoint = ctx.call, ctx.turn.adjoint
        saved, *arrays = ctx.saved_tensors or [None]
        of_x = of_values = None
        if call.inverts or ctx.needs_input_grad[3]:
            of_x = _Linear.apply(call, Pass(not adjoint, True), None, of_y.contiguous(), *arrays)
        if arrays and ctx.needs_input_grad[4]:
            left = -of_x if of_x is not None and call.inverts else of_y
            of_values = _on_pattern(
                call, arrays[1:], *((saved, left) if adjoint else (left, saved))
            )
        return (None, None, None, of_x, of_values, None, None)[: 4 + len(arrays)]

    @staticmethod
    def jvp(ctx: Any, *tangents: Tensor) -> Any:
        call, adjoint = ctx.call, ctx.turn.adjoint
        saved, *arrays = ctx.saved_tensors or [None]
        of_values = _tangent_product(call, tangents[4], arrays[1:], saved, adjoint) if arrays else 0
        of_x = tangents[3] - of_values if call.inverts else tangents[3]
        of_y = _Linear.apply(call, Pass(adjoint, True), None, of_x.contiguous(), *arrays)
        return of_y if call.inverts else of_y + of_values

    @staticmethod
    def vmap(
        info: Any, axes: Any, call: LinearCall, turn: Pass, *operands: Any
    ) -> tuple[Tensor, int]:
        x0, x, *arrays = operands
        if x0 is None and call.form != "batch" and all(axis is None for axis in axes[4:]):
            # One matrix takes all the vectors as columns.
            x = x.movedim(axes[3], -1)
            y = _Linear.apply(call, turn, None, x.reshape(len(x), -1), *arrays)
            return y.reshape(len(y), *x.shape[1:]), x.ndim - 1
        slices = (
            [
                own if axis is None else own.select(axis, k)
                for own, axis in zip(operands, axes[2:], strict=True)
            ]
            for k in range(info.batch_size)
        )
        return torch.stack([_Linear.apply(call, turn, *own) for own in slices]), 0


def apply(call: LinearCall, arrays: list[Any], x: Any, x0: Any = None) -> Tensor:
    place = next(own.device for own in (x, *arrays) if isinstance(own, Tensor))
    dtype = getattr(torch, call.dtype.name)
    x, *values = (torch.as_tensor(own, device=place).to(dtype) for own in (x, *arrays[:1]))
    if values and not call.inverts and not x.requires_grad:
        x = _Kept.apply(x)
    kept = [_Kept.apply(own) for own in (*values, *(own.to(place) for own in arrays[1:]))]
    # A guess changes nothing but the work.
    x0 = x0.detach() if isinstance(x0, Tensor) else x0
    y: Tensor = _Linear.apply(call, Pass(), x0, x, *kept)
    return y


def apply_matrix(
    make: Callable[..., LinearCall], A: Any, x: Any, x0: Any = None, return_report: bool = False
) -> Any:
    """Applies the call that `make(A, form, x)` gives."""
    x = x if hasattr(x, "shape") else np.asarray(x)
    arrays: list[Tensor]
    if not isinstance(A, Tensor):
        form, arrays = "constant", []
    elif A.layout == torch.strided:
        form, arrays = "dense", [A]
    elif A.layout == torch.sparse_csr:
        form, arrays = "csr", [A.values(), A.crow_indices(), A.col_indices()]
    else:
        A = (A if A.layout == torch.sparse_coo else A.to_sparse_coo()).coalesce()
        form, arrays = "coo", [A.values(), *A.indices()]
    # This refuses a callable with parameters that need a gradient, which they would not get.
    call = make(A, form, x)
    y = apply(call, arrays, x, x0)
    return (y, call.report) if return_report else y
