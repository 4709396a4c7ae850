"""Views of PyOpenCL's arrays in any layout, and the few kernels of ours that work on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np
import pyopencl as cl

_SOURCE = """
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define VIEW(x) __global real* x, long x##_first, long x##_down, long x##_across
#define AT(x) (x + PARTS * (x##_first + (long)get_global_id(0) * x##_down \\
                                      + (long)get_global_id(1) * x##_across))
__kernel void move(VIEW(y), VIEW(x)) {
    for (int k = 0; k < PARTS; ++k) AT(y)[k] = AT(x)[k];
}
__kernel void clear(VIEW(y), long lower, long upper) {
    const size_t i = get_global_id(0), j = get_global_id(1);
    if ((lower && i < j) || (upper && i > j)) return;
    for (int k = 0; k < PARTS; ++k) AT(y)[k] = 0;
}
__kernel void measure(VIEW(x), __global real* sizes) {
    sizes[get_global_id(0)] = fabs(AT(x)[0]) + (PARTS > 1 ? fabs(AT(x)[PARTS - 1]) : 0);
}
__kernel void first_like(__global const real* sizes, __global uint* places) {
    if (sizes[get_global_id(0)] == sizes[places[0]]) atomic_min(places + 1, get_global_id(0));
}
"""
# A kernel holds its arguments from when they are set until it is queued.
_launching = Lock()


@lru_cache(maxsize=32)
def _kernels(context: Any, dtype: Any) -> dict[str, Any]:
    real = "float" if np.finfo(dtype).bits == 32 else "double"
    options = [f"-Dreal={real}", f"-DPARTS={1 + (dtype.kind == 'c')}"]
    program = cl.Program(context, _SOURCE).build(options)
    return {kernel.function_name: kernel for kernel in program.all_kernels()}


def launch(name: str, queue: Any, over: View, *arguments: Any) -> None:
    """With a work item for each element of `over`."""
    flat = []
    for given in arguments:
        own = (given.buffer, given.first, *given.steps) if isinstance(given, View) else (given,)
        flat += [np.int64(x) if isinstance(x, int) else x for x in own]
    with _launching:
        _kernels(queue.context, over.dtype)[name](queue, over.shape, None, *flat)


@dataclass(frozen=True)
class View:
    """In elements. A vector is one column."""

    buffer: Any
    dtype: Any
    shape: tuple[int, int]
    steps: tuple[int, int]
    first: int = 0

    @staticmethod
    def of(name: str, x: Any) -> View:
        size = x.dtype.itemsize
        if any(bytes_apart % size for bytes_apart in (x.offset, *x.strides)):
            raise ValueError(f"{name} is misaligned; expected whole elements between its elements")
        rows, cols = (*map(int, x.shape), 1)[:2]
        down, across = (*(int(stride) // size for stride in x.strides), 0)[:2]
        return View(x.base_data, x.dtype, (rows, cols), (down, across), int(x.offset) // size)

    @staticmethod
    def empty(queue: Any, dtype: Any, shape: tuple[int, int], by_rows: bool = False) -> View:
        size = shape[0] * shape[1] * dtype.itemsize
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        return View(buffer, dtype, shape, (shape[1], 1) if by_rows else (1, shape[0]))

    def increment(self) -> int:
        """BLAS's, for a vector; 0 if it has none."""
        return 1 if self.shape[0] == 1 else max(self.steps[0], 0)

    def leading(self, by_rows: bool) -> int:
        """BLAS's leading dimension in this layout; 0 if it has none."""
        length, step = self.shape[by_rows], self.steps[by_rows]
        lead = length if self.shape[not by_rows] == 1 else self.steps[not by_rows]
        return lead if (step == 1 or length == 1) and lead >= length else 0

    def copy(self, queue: Any, by_rows: bool = False) -> View:
        packed = View.empty(queue, self.dtype, self.shape, by_rows)
        launch("move", queue, self, packed, self)
        return packed

    def element(self, queue: Any, k: int = 0) -> Any:
        """Of a contiguous vector. Waits."""
        value = np.empty(1, self.dtype)
        cl.enqueue_copy(queue, value, self.buffer, src_offset=(self.first + k) * value.itemsize)
        return value[0]
