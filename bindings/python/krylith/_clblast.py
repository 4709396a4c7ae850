"""CLBlast's interface for C, which is loaded when it is first needed."""

import ctypes
from collections.abc import Sequence
from functools import cache
from threading import Lock
from typing import Any

from ._errors import ClblastError

ROW_MAJOR, COLUMN_MAJOR = 101, 102
OPTIONS = {
    "trans": {"N": 111, "T": 112, "C": 113},
    "uplo": {"U": 121, "L": 122},
    "diag": {"N": 131, "U": 132},
    "side": {"L": 141, "R": 142},
}
# CLBlast's own codes, each run counting up from its first. The others are OpenCL's.
_RUNS = {
    -1024: "NotImplemented",
    -1022: "InvalidMatrixA InvalidMatrixB InvalidMatrixC InvalidVectorX InvalidVectorY "
    "InvalidDimension InvalidLeadDimA InvalidLeadDimB InvalidLeadDimC InvalidIncrementX "
    "InvalidIncrementY InsufficientMemoryA InsufficientMemoryB InsufficientMemoryC "
    "InsufficientMemoryX InsufficientMemoryY",
    -2050: "InsufficientMemoryTemp InvalidBatchCount InvalidOverrideKernel "
    "MissingOverrideParameter InvalidLocalMemUsage NoHalfPrecision NoDoublePrecision "
    "InvalidVectorScalar InsufficientMemoryScalar DatabaseError UnknownError UnexpectedError",
}
_NAMES = {first + k: name for first, run in _RUNS.items() for k, name in enumerate(run.split())}

# CLBlast fills its tables at first use, without a lock of its own.
_calling = Lock()


@cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libclblast.so.1")
    except OSError as error:
        raise ImportError(
            f"OpenCL arrays need CLBlast; on Debian and Ubuntu install libclblast1 ({error})"
        ) from error


class _Float2(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imag", ctypes.c_float))


class _Double2(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imag", ctypes.c_double))


def scalar(value: complex, dtype: Any) -> Any:
    if dtype.kind == "c":
        return (_Float2 if dtype.itemsize == 8 else _Double2)(value.real, value.imag)
    return (ctypes.c_float if dtype.itemsize == 4 else ctypes.c_double)(value.real)


def call(name: str, queue: Any, options: Sequence[int], arguments: Sequence[Any]) -> None:
    """Among the arguments, an int is a size, and a buffer of PyOpenCL's stands for its handle."""

    def for_c(argument: Any) -> Any:
        if hasattr(argument, "int_ptr"):
            return ctypes.c_void_p(argument.int_ptr)
        return ctypes.c_size_t(argument) if isinstance(argument, int) else argument

    function = getattr(_library(), f"CLBlast{name}")
    with _calling:
        status = function(*options, *map(for_c, arguments), ctypes.byref(for_c(queue)), None)
    if status != 0:
        from pyopencl import status_code

        cause = _NAMES.get(status) or status_code.to_string(status, "status %d")
        raise ClblastError(f"CLBlast's {name} has failed with {cause}", status, cause)
