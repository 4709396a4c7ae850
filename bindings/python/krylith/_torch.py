"""Our calls as functions of PyTorch's autograd."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ._batch import PlainSolver, Reports
from ._device import Device, numbered, on_stream, resolve
from ._linear import BatchCall, LinearCall, MatrixCall


def _device_for(x: Tensor) -> Device:
    if not x.is_cuda:
        return resolve("auto")
    stream = torch.cuda.current_stream(x.device)
    return on_stream(x.device.index, stream) if stream.cuda_stream else numbered(x.device.index)


def _on_pattern(call: LinearCall, indices: list[Tensor], left: Tensor, right: Tensor) -> Tensor:
    """The entries of left right^H that A stores."""
    right = right.conj()
    if isinstance(call, BatchCall):
        pattern = call.solver.pattern
        rows, columns = (
            torch.from_numpy(own).to(left.device) for own in (pattern.rows, pattern.columns)
        )
        return left[:, rows] * right[:, columns]
    left, right = left.reshape(len(left), -1), right.reshape(len(right), -1)
    if call.form == "dense":
        return left @ right.T
    rows, columns = indices
    if call.form == "csr":
        rows = torch.repeat_interleave(rows.diff(), output_size=len(columns))
    return (left.index_select(0, rows) * right.index_select(0, columns)).sum(1)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, call: LinearCall, adjoint: bool, x0: Any, x: Tensor, *arrays: Tensor
    ) -> Tensor:
        y = x.new_empty(call.result_shape(x.shape, adjoint))
        call.run(_device_for(x), arrays, x, adjoint, y, x0)
        ctx.call, ctx.adjoint = call, adjoint
        ctx.save_for_backward(y if call.inverts else x, *arrays)
        return y

    @staticmethod
    def backward(ctx: Any, of_y: Tensor) -> tuple[Tensor | None, ...]:
        call = ctx.call
        saved, *arrays = ctx.saved_tensors
        of_x = of_values = None
        if call.inverts or ctx.needs_input_grad[3]:
            of_x = _Linear.apply(call, not ctx.adjoint, None, of_y.contiguous(), *arrays)
        if arrays and ctx.needs_input_grad[4]:
            left = -of_x if of_x is not None and call.inverts else of_y
            of_values = _on_pattern(
                call, arrays[1:], *((saved, left) if ctx.adjoint else (left, saved))
            )
        return (None, None, None, of_x, of_values, None, None)[: 4 + len(arrays)]


def _apply(call: LinearCall, arrays: list[Any], x: Any, x0: Any = None) -> Tensor:
    place = next(own.device for own in (x, *arrays) if isinstance(own, Tensor))
    dtype = getattr(torch, call.dtype.name)
    x, *values = (torch.as_tensor(own, device=place).to(dtype) for own in (x, *arrays[:1]))
    y: Tensor = _Linear.apply(call, False, x0, x, *values, *(own.to(place) for own in arrays[1:]))
    return y


def _matrix_call(A: Any, x: Any, x0: Any, options: Mapping[str, Any] | None) -> tuple[Tensor, Any]:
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
    call = MatrixCall(A, form, x, options)
    return _apply(call, arrays, x, x0), call.report


def multiply(A: Any, x: Any) -> Tensor:
    return _matrix_call(A, x, None, None)[0]


def solve(A: Any, b: Any, x0: Any, options: Mapping[str, Any], return_report: bool) -> Any:
    x, report = _matrix_call(A, b, x0, options)
    return (x, report) if return_report else x


def solve_batch(
    solver: PlainSolver, device: Device | None, values: Any, b: Any, x0: Any
) -> tuple[Tensor, Reports]:
    call = BatchCall(solver, device, values, b)
    return _apply(call, [values], b, x0), call.report
