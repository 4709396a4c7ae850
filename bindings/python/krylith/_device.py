from __future__ import annotations

import warnings
from functools import cache
from typing import Any
from weakref import WeakSet

from . import _core

# CUDA's default stream, as DLPack names it. CuPy and PyTorch use it until they are told otherwise.
DEFAULT_STREAM = 1


def gpu_count() -> int:
    """The number of GPUs. It is 0, with a warning, where the machine's cannot be used."""
    count, warning = _core.count_gpus()
    if warning:
        warnings.warn(
            f"{warning}. To stay there, set CUDA_VISIBLE_DEVICES=-1", RuntimeWarning, stacklevel=1
        )
    return count


def _ordinal_named(name: str) -> int:
    return (0 if gpu_count() else -1) if name == "auto" else _core.ordinal_named(name)


def address_of(stream: Any) -> int:
    for name in ("ptr", "cuda_stream"):
        if hasattr(stream, name):
            return getattr(stream, name) or DEFAULT_STREAM
    if isinstance(stream, int) and stream >= 0:
        return stream or DEFAULT_STREAM
    raise TypeError(f"stream is {stream!r}; expected a stream of CuPy or PyTorch, or its address")


class Device:
    """Where work runs: "auto", "host", "cuda" or "cuda:N".

    A GPU works on `stream`, one of CuPy or PyTorch or an address, and by default on CUDA's default
    stream. Threads take turns on a device. Operators can be combined only on one `Device`;
    wherever a name is passed in place of one, it stands for the same device each time.
    """

    def __init__(self, name: str = "auto", stream: Any = None) -> None:
        self.ordinal = _ordinal_named(name)
        """The GPU's number; -1 for the host."""
        if stream is not None and self.ordinal < 0:
            raise ValueError(f"a stream was given, but the device {name!r} is the host")
        self._stream = DEFAULT_STREAM if stream is None else address_of(stream)
        self._core = _core.Device(self.ordinal, self._stream, stream)
        _devices.add(self)

    def synchronize(self) -> None:
        """Waits for all work that was queued."""
        self._core.synchronize()

    @property
    def peak_bytes(self) -> int:
        """The most memory that Krylith's objects on this `Device` have held at one time."""
        return self._core.peak_bytes()

    def __repr__(self) -> str:
        return f"<krylith.Device {self._core.name()}>"


_devices: WeakSet[Device] = WeakSet()


def trim() -> None:
    """Returns the GPU memory that Krylith has freed, and keeps for reuse, to the driver."""
    for device in list(_devices):
        device._core.trim()


class Event:
    """The end of work that was queued. It keeps that work's arrays alive."""

    def __init__(self, device: Device, arrays: object) -> None:
        self._core = device._core.record()
        self._arrays = arrays

    def ready(self) -> bool:
        """Whether the work has ended."""
        return self._core.ready()

    def wait(self, stream: Any = None) -> None:
        """Waits for the work; or returns at once, and makes `stream` wait for it."""
        if stream is None:
            self._core.wait()
        else:
            self._core.hold_back(address_of(stream))


@cache
def numbered(ordinal: int) -> Device:
    return Device("host" if ordinal < 0 else f"cuda:{ordinal}")


def resolve(device: Device | str) -> Device:
    if isinstance(device, Device):
        return device
    if not isinstance(device, str):
        raise TypeError(f"device is {device!r}; expected a krylith.Device or its name")
    return numbered(_ordinal_named(device))


_on_streams: dict[tuple[int, int], Device] = {}


def on_stream(ordinal: int, stream: Any) -> Device:
    """A device has workspaces, so those of the last few streams are kept."""
    key = ordinal, address_of(stream)
    device = _on_streams.pop(key, None) or Device(f"cuda:{ordinal}", stream)
    _on_streams[key] = device
    for oldest in list(_on_streams)[:-16]:
        _on_streams.pop(oldest, None)
    return device
