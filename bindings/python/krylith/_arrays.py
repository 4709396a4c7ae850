"""What differs between the libraries whose arrays pass in and out."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._device import DEFAULT_STREAM, Device

Array: TypeAlias = Any
"""An array of NumPy, CuPy, PyTorch or JAX."""
DType: TypeAlias = "np.dtype[Any]"

SCALARS = tuple(np.dtype(name) for name in ("float32", "float64", "complex64", "complex128"))


def scalar_for(dtype: Any, argument: str) -> DType:
    """The dtype that Krylith works in for data of this one."""
    given: DType = np.dtype(dtype).newbyteorder("=")
    if given.kind in "biu":
        return SCALARS[1]
    if given not in SCALARS:
        raise TypeError(
            f"{argument} has dtype {given}; expected float32, float64, complex64 or complex128"
        )
    return given


def dtype_of(A: Any) -> Any:
    """Of a source for `matrix`, or of an operator; None for a callable that has none."""
    if getattr(A, "dtype", None) is None:
        return None if callable(A) or hasattr(A, "matvec") else np.asarray(A).dtype
    return np.dtype(str(A.dtype).removeprefix("torch."))


class Library:
    """NumPy, and the base of the others.

    A call `take`s each array and `export`s it to the core, makes its results with `empty`, and ends
    with `deliver`, or with `release` if there is nothing to return.
    """

    on_gpu = False
    mutable = True

    def take(self, x: Any) -> Array:
        if type(x) is not np.ndarray and np.ma.is_masked(x):
            raise ValueError(
                "an array has masked elements; expected values for all, as from filled"
            )
        array = np.asarray(x)
        if array.dtype == object:
            raise TypeError(
                f"an argument is of type {type(x).__name__}; expected a dense array of numbers"
            )
        return array

    def dtype(self, x: Array) -> DType:
        dtype: DType = x.dtype
        return dtype

    def on_host(self, x: Array) -> Array:
        """Something that NumPy can read."""
        return x

    def ordinal(self, x: Array) -> int:
        return int(x.__dlpack_device__()[1]) if self.on_gpu else -1

    def in_place(self, x: Array) -> bool:
        """Whether the core can use this layout."""
        size = x.itemsize
        return x.ctypes.data % size == 0 and all(s >= 0 and s % size == 0 for s in x.strides)

    def copy(self, x: Array, dtype: DType) -> Array:
        return np.array(x, dtype, order="F")

    def contiguous(self, x: Array) -> Array:
        return np.ascontiguousarray(x)

    def empty(self, shape: tuple[int, ...], dtype: DType, device: Device) -> Array:
        return np.empty(shape, dtype, order="F")

    def empty_rows(self, shape: tuple[int, int], dtype: DType, device: Device) -> Array:
        """Like `empty`, but each row has no gaps."""
        return self.empty(shape[::-1], dtype, device).T

    def export(self, x: Array, device: Device) -> Any:
        """For the core. Work on the device then follows the library's own."""
        return x

    def release(self, device: Device) -> None:
        """The library's further work follows that of the device."""

    def wrap(self, y: Array) -> Array:
        """What `empty` made, as the library's own."""
        return y

    def from_host(self, x: Array, device: Device) -> Array:
        """A NumPy array as the library's own."""
        return self.wrap(x)

    def deliver(self, y: Array, device: Device) -> Array:
        self.release(device)
        return self.wrap(y)

    def receive(self, exported: Any) -> Array:
        """From the core, complete.

        A GPU's library makes a copy and waits for it: the core would free its own memory without
        regard to that library's stream.
        """
        return self.wrap(np.from_dlpack(exported))

    def readable(self, x: Any, dtype: DType, argument: str, *, may_narrow: bool = False) -> Array:
        """x as the core can read it in `dtype`, which may be wider than its own."""
        x = self.take(x)
        own = self.dtype(x)
        if own == dtype:
            return x if self.in_place(x) else self.copy(x, dtype)
        if not np.can_cast(own, dtype, "same_kind" if may_narrow else "safe"):
            raise TypeError(f"{argument} has dtype {own}; expected {dtype}")
        return self.copy(x, dtype)


_UNTRACKED = "gradients go only through krylith.solve, krylith.batch.solve and `A @ x`"


def _is_tracked_tensor(x: Any) -> bool:
    """For a gradient, for a tangent, or by a transform of `torch.func`."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(x, torch.Tensor):
        return False
    return bool(
        (x.requires_grad and torch.is_grad_enabled())
        or torch._C._functorch.is_functorch_wrapped_tensor(x)
        or torch.autograd.forward_ad.unpack_dual(x).tangent is not None
    )


def _plain_tensor(x: Any) -> Array:
    if _is_tracked_tensor(x):
        raise TypeError(f"a tensor requires a gradient, but {_UNTRACKED}; detach it")
    return (x.detach() if x.requires_grad else x).resolve_conj().resolve_neg()


class TorchOnHost(Library):
    def take(self, x: Any) -> Array:
        return _plain_tensor(x).numpy()

    def wrap(self, y: Array) -> Array:
        return sys.modules["torch"].from_numpy(y)


def require_held_by_jax(dtype: DType) -> None:
    held = sys.modules["jax"].dtypes.canonicalize_dtype(dtype)
    if held != dtype:
        raise TypeError(f"JAX would narrow {dtype} to {held}; set its option jax_enable_x64")


class JaxOnHost(Library):
    mutable = False

    def wrap(self, y: Array) -> Array:
        require_held_by_jax(y.dtype)
        jax = sys.modules["jax"]
        return jax.device_put(y, jax.devices("cpu")[0])


class OnGpu(Library):
    on_gpu = True

    def current_stream(self) -> int:
        raise NotImplementedError

    def take(self, x: Any) -> Array:
        return x

    def in_place(self, x: Array) -> bool:
        return True

    def contiguous(self, x: Array) -> Array:
        return x

    def export(self, x: Array, device: Device) -> Any:
        return x.__dlpack__(stream=device._stream)

    def release(self, device: Device) -> None:
        stream = self.current_stream() or DEFAULT_STREAM
        if stream != device._stream:
            device._core.record().hold_back(stream)


class Cupy(OnGpu):
    def __init__(self) -> None:
        self.cupy = import_module("cupy")

    def current_stream(self) -> int:
        address: int = self.cupy.cuda.get_current_stream().ptr
        return address

    def on_host(self, x: Array) -> Array:
        return x.get()

    def in_place(self, x: Array) -> bool:
        strides = x.strides
        return not strides or bool(strides[0] >= 0 <= strides[-1])

    def copy(self, x: Array, dtype: DType) -> Array:
        return self.cupy.array(x, dtype, order="F")

    def contiguous(self, x: Array) -> Array:
        return self.cupy.ascontiguousarray(x)

    def empty(self, shape: tuple[int, ...], dtype: DType, device: Device) -> Array:
        return self.cupy.ndarray(shape, dtype, order="F")

    def from_host(self, x: Array, device: Device) -> Array:
        return self.cupy.asarray(x)

    def receive(self, exported: Any) -> Array:
        own = self.cupy.from_dlpack(exported).copy()
        self.cupy.cuda.get_current_stream().synchronize()
        return own


class Torch(OnGpu):
    def __init__(self) -> None:
        self.torch = import_module("torch")

    def current_stream(self) -> int:
        return int(self.torch.cuda.current_stream().cuda_stream)

    def take(self, x: Any) -> Array:
        return _plain_tensor(x)

    def on_host(self, x: Array) -> Array:
        return x.cpu().numpy()

    def dtype(self, x: Array) -> DType:
        return np.dtype(str(x.dtype).removeprefix("torch."))

    def copy(self, x: Array, dtype: DType) -> Array:
        return x.to(getattr(self.torch, dtype.name), copy=True)

    def contiguous(self, x: Array) -> Array:
        return x.contiguous()

    def empty(self, shape: tuple[int, ...], dtype: DType, device: Device) -> Array:
        kind = getattr(self.torch, dtype.name)
        return self.torch.empty(shape[::-1], dtype=kind, device=f"cuda:{device.ordinal}").t()

    def from_host(self, x: Array, device: Device) -> Array:
        return self.torch.from_numpy(x).to(f"cuda:{device.ordinal}")

    def receive(self, exported: Any) -> Array:
        own = self.torch.from_dlpack(exported).clone()
        self.torch.cuda.current_stream().synchronize()
        return own


class Jax(OnGpu):
    """Its arrays are immutable and its stream is its own, so results are made here and awaited."""

    mutable = False

    def copy(self, x: Array, dtype: DType) -> Array:
        require_held_by_jax(dtype)
        return x.astype(dtype)

    def empty(self, shape: tuple[int, ...], dtype: DType, device: Device) -> Array:
        require_held_by_jax(dtype)
        rows, cols = (*shape, 1)[:2]
        return _core.zeros(device._core, SCALARS.index(dtype), rows, cols, len(shape))

    def empty_rows(self, shape: tuple[int, int], dtype: DType, device: Device) -> Array:
        return self.empty(shape, dtype, device)

    def release(self, device: Device) -> None:
        device.synchronize()

    def wrap(self, y: Array) -> Array:
        return self.receive(y)

    def from_host(self, x: Array, device: Device) -> Array:
        return import_module("jax.numpy").asarray(x)

    def receive(self, exported: Any) -> Array:
        return import_module("jax.dlpack").from_dlpack(exported).copy().block_until_ready()


NUMPY = Library()
_BY_NAME: dict[str, tuple[type[Library] | None, type[Library] | None]] = {
    "numpy": (Library, None),
    "cupy": (None, Cupy),
    "torch": (TorchOnHost, Torch),
    "jax": (JaxOnHost, Jax),
}
# Only types whose arrays all lie in one kind of memory.
_by_type: dict[type, Library] = {np.ndarray: NUMPY}


def library_named(name: str, on_gpu: bool) -> Library:
    if name not in _BY_NAME:
        raise ValueError(f"arrays is {name!r}; expected one of {', '.join(_BY_NAME)}")
    import_module(name)
    on_host, for_gpu = _BY_NAME[name]
    chosen = (for_gpu or on_host) if on_gpu else on_host
    if chosen is None:
        raise ValueError(f"the arrays of {name} lie on a GPU, but the device is the host")
    return chosen()


def framework_of(*operands: Any) -> str | None:
    """The name of the framework that follows one of these, for a gradient or a trace."""
    for x in operands:
        if type(x) in _by_type:
            continue
        x = getattr(x, "_source", x)
        if _is_tracked_tensor(x):
            return "torch"
        jax = sys.modules.get("jax")
        if jax and any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(x)):
            return "jax"
    return None


def register(kind: type, library: Library) -> None:
    _by_type[kind] = library


def library_of(x: Any) -> Library:
    """Whatever is no array of CuPy, PyTorch or JAX is left to NumPy."""
    known = _by_type.get(type(x))
    if known is not None:
        return known
    packages = {kind.__module__.partition(".")[0] for kind in type(x).__mro__}
    if "pyopencl" in packages:
        raise TypeError("an array is PyOpenCL's, but only krylith.blas runs on OpenCL")
    if "cupy" in packages:
        return _by_type.setdefault(type(x), Cupy())
    if "torch" in packages:
        return library_named("torch", x.is_cuda)
    if packages & {"jax", "jaxlib"}:
        if framework_of(x):
            raise TypeError(f"JAX is tracing an array, but jit, vmap and {_UNTRACKED}")
        return library_named("jax", next(iter(x.devices())).platform != "cpu")
    return NUMPY


def concatenated(arrays: list[Array], axis: int = 0) -> Array:
    """In the library of the last."""
    package = type(arrays[-1]).__module__.partition(".")[0]
    joiner = import_module("jax.numpy" if package.startswith("jax") else package)
    return joiner.concatenate(arrays, axis)


def copy_on_host(x: Any) -> Array:
    """As a NumPy array."""
    library = library_of(x)
    return np.array(library.on_host(library.take(x)))


class _Copy(np.ndarray[Any, Any]):
    """What NumPy made of a foreign array, and cannot write back. Its slices have this type too."""


def is_opencl(x: Any) -> bool:
    return isinstance(x, getattr(sys.modules.get("pyopencl.array"), "Array", ()))


def is_complex_for(x: Array, dtype: DType) -> bool:
    """Whether x is complex, and a real operator of this dtype can take its two parts."""
    return dtype.kind == "f" and str(x.dtype).endswith(
        ("complex64", f"complex{16 * dtype.itemsize}")
    )


def as_known_array(x: Array) -> Array:
    """x itself, or for an array of some other library, NumPy's view or else its `_Copy`."""
    if (
        is_opencl(x)
        or library_of(x) is not NUMPY
        or isinstance(x, np.ndarray)
        or not hasattr(x, "dtype")
    ):
        return x
    array = NUMPY.take(x)
    is_view = not hasattr(x, "__cuda_array_interface__") and np.may_share_memory(array, x)
    return array if is_view or array.size == 0 else array.view(_Copy)


def writable(x: Any, dtype: DType, name: str) -> tuple[Library, Array]:
    """x's library, and x as that takes it. Refuses an x that would not see what is written."""
    x = as_known_array(x)
    if isinstance(x, _Copy):
        raise TypeError(
            f"{name} gives NumPy only a copy of itself, so the result would be lost; "
            "expected an array of NumPy, CuPy or PyTorch"
        )
    library = library_of(x)
    if not library.mutable or not hasattr(x, "dtype"):
        raise TypeError(
            f"{name} is of type {type(x).__name__}; expected an array that can be written"
        )
    if getattr(x, "is_conj", bool)() or getattr(x, "is_neg", bool)():
        raise ValueError(
            f"{name} is a lazy conjugate or negation; expected a tensor that can be written"
        )
    given, x = x, library.take(x)
    if library.dtype(x) != dtype:
        raise TypeError(f"{name} has dtype {library.dtype(x)}; expected {dtype}")
    if isinstance(x, np.ndarray) and not x.flags.writeable:
        raise ValueError(f"{name} is read-only; expected an array that can be written")
    if hasattr(given, "requires_grad"):
        # PyTorch then refuses a backward pass that had saved this tensor.
        sys.modules["torch"].autograd.graph.increment_version(given)
    return library, x
