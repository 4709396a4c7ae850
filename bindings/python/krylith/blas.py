"""BLAS and LAPACK in place: cuBLAS and cuSOLVER for arrays on a GPU, else the host's libraries.

The options are BLAS's letters, in either case. With `stream=`, a routine is queued there, and the
arrays' own library does not wait for it; without, it is ordered with that library's current
stream. Unless it has a value to return, it returns an `Event` at once. Level 1 takes `n` elements,
by default all that there are, from the offsets `offx` and `offy`, `incx` and `incy` apart.

PyOpenCL's arrays go to CLBlast, on their own queue, and the event is then PyOpenCL's.
"""

from typing import Any, cast

from . import _core
from ._arrays import Array, as_known_array
from ._dense import Call, Routines
from ._device import Event, numbered, on_stream


def _run(call: Call, stream: Any = None) -> Event:
    if call.on_opencl:
        from . import _opencl

        return cast(Event, _opencl.run(call, stream))
    ordinal = max(library.ordinal(x) for library, x in call.arrays)
    device = numbered(ordinal) if stream is None else on_stream(max(ordinal, 0), stream)
    exported = [library.export(x, device) for library, x in call.arrays]
    try:
        _core.on_views(device._core, call.core, *call.split(exported))
    finally:
        if stream is None or call.copied:
            for library in {library for library, _ in call.arrays}:
                library.release(device)
    call.write_back()
    call.result = call.core.result
    return Event(device, call.arrays)


def _picked(n: int | None, **vectors: tuple[Array, int, int]) -> dict[str, Array]:
    picked = {}
    for name, (x, offset, step) in vectors.items():
        if getattr(x, "ndim", None) != 1:
            raise ValueError(
                f"{name} has shape {getattr(x, 'shape', None)}; expected an array of 1 dimension"
            )
        if not 0 <= offset <= len(x) or step < 1:
            raise ValueError(
                f"off{name} is {offset} and inc{name} {step}; "
                f"expected an offset within the {len(x)} elements, and an increment of 1 or more"
            )
        rest = as_known_array(x)[offset::step]
        if n is not None and not 0 <= n <= len(rest):
            raise ValueError(f"n is {n}; {name} has {len(rest)} elements from that offset")
        picked[name] = rest[:n]
    return picked


def _value(routine: str, inputs: dict[str, Array], stream: Any) -> Any:
    call = Call(routine, inputs, {})
    _run(call, stream)
    result = call.result
    return call.dtype.type(result if call.dtype.kind == "c" else result.real), result.real


def swap(
    x: Array,
    y: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    stream: Any = None,
) -> Event:
    """Exchanges x and y."""
    return _run(Call("swap", {}, _picked(n, x=(x, offx, incx), y=(y, offy, incy))), stream)


def copy(
    x: Array,
    y: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    stream: Any = None,
) -> Event:
    """y = x"""
    return _run(Call("copy", _picked(n, x=(x, offx, incx)), _picked(n, y=(y, offy, incy))), stream)


def scal(
    alpha: complex,
    x: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    *,
    stream: Any = None,
) -> Event:
    """x = alpha x"""
    return _run(Call("scal", {}, _picked(n, x=(x, offx, incx)), alpha=alpha), stream)


def axpy(
    alpha: complex,
    x: Array,
    y: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    stream: Any = None,
) -> Event:
    """y = alpha x + y"""
    return _run(
        Call("axpy", _picked(n, x=(x, offx, incx)), _picked(n, y=(y, offy, incy)), alpha=alpha),
        stream,
    )


def dot(
    x: Array,
    y: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    stream: Any = None,
) -> Any:
    """The sum of x y, with no conjugation, as a NumPy scalar."""
    return _value("dot", _picked(n, x=(x, offx, incx), y=(y, offy, incy)), stream)[0]


def dotc(
    x: Array,
    y: Array,
    n: int | None = None,
    offx: int = 0,
    incx: int = 1,
    offy: int = 0,
    incy: int = 1,
    *,
    stream: Any = None,
) -> Any:
    """The sum of conj(x) y."""
    return _value("dotc", _picked(n, x=(x, offx, incx), y=(y, offy, incy)), stream)[0]


def nrm2(
    x: Array, n: int | None = None, offx: int = 0, incx: int = 1, *, stream: Any = None
) -> float:
    """The 2-norm."""
    return float(_value("nrm2", _picked(n, x=(x, offx, incx)), stream)[1])


def asum(
    x: Array, n: int | None = None, offx: int = 0, incx: int = 1, *, stream: Any = None
) -> float:
    """The sum of |re| + |im|."""
    return float(_value("asum", _picked(n, x=(x, offx, incx)), stream)[1])


def iamax(
    x: Array, n: int | None = None, offx: int = 0, incx: int = 1, *, stream: Any = None
) -> int:
    """Which of the picked elements first has the largest |re| + |im|, from 0; -1 for none."""
    return int(_value("iamax", _picked(n, x=(x, offx, incx)), stream)[1])


def gemv(
    a: Array,
    x: Array,
    y: Array,
    alpha: complex = 1,
    beta: complex = 0,
    trans: str = "N",
    *,
    stream: Any = None,
) -> Event:
    """y = alpha op(a) x + beta y"""
    return _run(Call("gemv", {"a": a, "x": x}, {"y": y}, (trans,), alpha, beta), stream)


def ger(x: Array, y: Array, a: Array, alpha: complex = 1, *, stream: Any = None) -> Event:
    """a = alpha x y^T + a"""
    return _run(Call("ger", {"x": x, "y": y}, {"a": a}, alpha=alpha), stream)


def gerc(x: Array, y: Array, a: Array, alpha: complex = 1, *, stream: Any = None) -> Event:
    """a = alpha x y^H + a"""
    return _run(Call("gerc", {"x": x, "y": y}, {"a": a}, alpha=alpha), stream)


def symv(
    a: Array,
    x: Array,
    y: Array,
    alpha: complex = 1,
    beta: complex = 0,
    uplo: str = "L",
    *,
    stream: Any = None,
) -> Event:
    """y = alpha a x + beta y, for a symmetric a."""
    return _run(Call("symv", {"a": a, "x": x}, {"y": y}, (uplo,), alpha, beta), stream)


def hemv(
    a: Array,
    x: Array,
    y: Array,
    alpha: complex = 1,
    beta: complex = 0,
    uplo: str = "L",
    *,
    stream: Any = None,
) -> Event:
    """`symv` for a Hermitian a."""
    return _run(Call("hemv", {"a": a, "x": x}, {"y": y}, (uplo,), alpha, beta), stream)


def trsv(
    a: Array, x: Array, uplo: str = "L", trans: str = "N", diag: str = "N", *, stream: Any = None
) -> Event:
    """x = op(a)^-1 x, for a triangular a."""
    return _run(Call("trsv", {"a": a}, {"x": x}, (uplo, trans, diag)), stream)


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
