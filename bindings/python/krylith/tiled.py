"""BLAS and LAPACK in place on NumPy arrays, which stream through devices with less memory.

Each routine returns when its result is in place. Fortran order is the fast one. All take:

devices:  names or `Device`s, by default the first GPU or else the host; one may stand twice
cap:      the most bytes to use on each of them, or a list with one for each; 0 to choose
tile:     the rows and columns of a tile; 0 to choose
timeline: a file to write a Chrome trace to
"""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from . import _core
from ._arrays import Array
from ._dense import Call, Routines
from ._device import Device, resolve


@lru_cache(maxsize=4)
def _context(workers: tuple[tuple[Device, int], ...], tile: int, timeline: str) -> _core.Context:
    """Its streams and staging buffers take some milliseconds to make."""
    return _core.context([(device._core, cap) for device, cap in workers], tile, timeline)


def _run(
    call: Call,
    devices: Sequence[Device | str] | Device | str = "auto",
    cap: Sequence[int] | int = 0,
    tile: int = 0,
    timeline: str | os.PathLike[str] = "",
) -> None:
    if call.on_opencl or any(library.on_gpu for library, _ in call.arrays):
        raise TypeError(
            "an array lies on a GPU; expected the host, and krylith.blas takes the others"
        )
    listed = [devices] if isinstance(devices, Device | str) else list(devices)
    caps = list(cap) if isinstance(cap, Sequence) else [cap] * len(listed)
    if not listed or len(caps) != len(listed) or min(caps) < 0:
        raise ValueError(
            f"devices is {listed} and cap {caps}; "
            "expected one or more devices, each with a cap of 0 or more"
        )
    workers = tuple((resolve(device), int(size)) for device, size in zip(listed, caps, strict=True))
    context = _context(workers, tile, os.fspath(timeline))
    _core.on_arrays(context, call.core, *call.split([x for _, x in call.arrays]))
    call.write_back()


def syrkx(
    a: Array,
    b: Array,
    c: Array,
    alpha: complex = 1,
    beta: complex = 0,
    uplo: str = "L",
    trans: str = "N",
    **where: Any,
) -> None:
    """One triangle of c = alpha op(a) op(b)^T + beta c"""
    _run(Call("syrkx", {"a": a, "b": b}, {"c": c}, (uplo, trans), alpha, beta), **where)


def herkx(
    a: Array,
    b: Array,
    c: Array,
    alpha: complex = 1,
    beta: float = 0,
    uplo: str = "L",
    trans: str = "N",
    **where: Any,
) -> None:
    """One triangle of c = alpha op(a) op(b)^H + beta c, with a real diagonal."""
    _run(Call("herkx", {"a": a, "b": b}, {"c": c}, (uplo, trans), alpha, beta), **where)


def spmm(
    packed: Array,
    b: Array,
    c: Array,
    alpha: complex = 1,
    beta: complex = 0,
    side: str = "L",
    uplo: str = "L",
    **where: Any,
) -> None:
    """`symm`, with the triangle in a contiguous 1-D array, column after column."""
    _run(Call("spmm", {"packed": packed, "b": b}, {"c": c}, (side, uplo), alpha, beta), **where)


_shared = Routines(_run)
gemm = _shared.gemm
symm = _shared.symm
hemm = _shared.hemm
syrk = _shared.syrk
herk = _shared.herk
syr2k = _shared.syr2k
her2k = _shared.her2k
trmm = _shared.trmm
trsm = _shared.trsm
getrf = _shared.getrf
getrs = _shared.getrs
gesv = _shared.gesv
potrf = _shared.potrf
potrs = _shared.potrs
posv = _shared.posv
