"""`krylith.blas` on PyOpenCL's arrays, through CLBlast."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl as cl

from . import _clblast
from ._arrays import SCALARS, is_opencl
from ._dense import Call
from ._opencl_views import View, launch

# For each routine: its letters; each array's axes, of which those in a bracket change places under
# a transpose, and s is m or n by the side; and CLBlast's arguments after the options.
_ROUTINES = {
    "swap": ("", "x:n y:n", "n x y"),
    "copy": ("", "x:n y:n", "n x y"),
    "scal": ("", "x:n", "n alpha x"),
    "axpy": ("", "x:n y:n", "n alpha x y"),
    "dot": ("", "x:n y:n", "n result x y"),
    "dotc": ("", "x:n y:n", "n result x y"),
    "nrm2": ("", "x:n", "n result x"),
    "asum": ("", "x:n", "n result x"),
    "iamax": ("", "x:n", ""),
    "gemv": ("trans", "a:[mk x:k y:m", "rows cols alpha a x beta y"),
    "ger": ("", "x:m y:n a:mn", "m n alpha x y a"),
    "gerc": ("", "x:m y:n a:mn", "m n alpha x y a"),
    "symv": ("uplo", "a:nn x:n y:n", "n alpha a x beta y"),
    "hemv": ("uplo", "a:nn x:n y:n", "n alpha a x beta y"),
    "trsv": ("uplo trans diag", "a:nn x:n", "n a x"),
    "gemm": ("trans trans", "a:[mk b:[kn c:mn", "m n k alpha a b beta c"),
    "symm": ("side uplo", "a:ss b:mn c:mn", "m n alpha a b beta c"),
    "hemm": ("side uplo", "a:ss b:mn c:mn", "m n alpha a b beta c"),
    "syrk": ("uplo trans", "a:[nk c:nn", "n k alpha a beta c"),
    "herk": ("uplo trans", "a:[nk c:nn", "n k alpha a beta c"),
    "syr2k": ("uplo trans", "a:[nk b:[nk c:nn", "n k alpha a b beta c"),
    "her2k": ("uplo trans", "a:[nk b:[nk c:nn", "n k alpha a b beta c"),
    "trmm": ("side uplo trans diag", "a:ss b:mn", "m n alpha a b"),
    "trsm": ("side uplo trans diag", "a:ss b:mn", "m n alpha a b"),
}
_REAL_NAMES = {
    "dotc": "dot",
    "gerc": "ger",
    "hemv": "symv",
    "hemm": "symm",
    "herk": "syrk",
    "her2k": "syr2k",
}
_COMPLEX_NAMES = {"dot": "dotu", "ger": "geru"}
_PREFIXES = dict(zip(SCALARS, "SDCZ", strict=True))


class _Job:
    """One call, checked in full before anything is queued."""

    def __init__(self, call: Call, stream: Any) -> None:
        self.call, self.routine = call, call.routine
        self.arrays = {**call.inputs, **call.outputs}
        if self.routine not in _ROUTINES:
            raise TypeError(f"{self.routine} does not run on OpenCL, since CLBlast lacks it")
        if stream is not None:
            raise ValueError("a stream was given, but OpenCL arrays run on their own queue")
        self._find_queue()
        kinds, shapes, arguments = _ROUTINES[self.routine]
        self.arguments = arguments.split()
        self._read_letters(kinds.split())
        self._find_sizes(shapes.split())
        self._read_scalars()
        self.views = {name: View.of(name, x) for name, x in self.arrays.items()}

    def _find_queue(self) -> None:
        for name, x in self.arrays.items():
            if not is_opencl(x):
                raise TypeError(
                    f"{name} is of type {type(x).__name__}; expected PyOpenCL's, as the others"
                )
        first, model = next(iter((self.call.outputs or self.call.inputs).items()))
        self.dtype = model.dtype
        if self.dtype not in SCALARS:
            raise TypeError(
                f"{first} has dtype {self.dtype}; expected one of {', '.join(map(str, SCALARS))}"
            )
        for name, x in self.arrays.items():
            if x.dtype != self.dtype:
                raise TypeError(f"{name} has dtype {x.dtype}; expected {self.dtype}, as {first}")
            if x.context != model.context:
                raise ValueError(f"{name} and {first} lie in different OpenCL contexts")
            if x.size and not hasattr(x.base_data, "int_ptr"):
                raise TypeError(f"{name} lies in shared virtual memory; expected a buffer")
        self.queue: Any = next((x.queue for x in (model, *self.arrays.values()) if x.queue), None)
        if self.queue is None:
            raise ValueError("no array has a queue; expected one, as from x.with_queue(queue)")
        if self.queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise ValueError("the queue runs out of order; CLBlast needs one that runs in order")

    def _read_letters(self, kinds: list[str]) -> None:
        self.letters = list(
            zip(kinds, (letter.upper() for letter in self.call.letters), strict=True)
        )
        for place, (kind, letter) in enumerate(self.letters):
            allowed = "".join(_clblast.OPTIONS[kind])
            if kind == "trans" and self.dtype.kind == "c" and self.routine.endswith("k"):
                allowed = "NC" if self.routine.startswith("her") else "NT"
            if letter not in allowed:
                raise ValueError(
                    f"{self.routine}: {kind} is {letter!r}; expected one of {', '.join(allowed)}"
                )
            if (kind, letter, self.dtype.kind) == ("trans", "C", "f"):
                self.letters[place] = kind, "T"

    def _find_sizes(self, shapes: list[str]) -> None:
        flips = [letter != "N" for kind, letter in self.letters if kind == "trans"] * 2
        self.sizes: dict[str, int] = {}
        self.axes: dict[str, str] = {}
        for name, axes in (shape.split(":") for shape in shapes):
            axes = axes.replace("s", "n" if ("side", "R") in self.letters else "m")
            if axes.startswith("["):
                axes = axes[:0:-1] if flips.pop(0) else axes[1:]
            given = tuple(map(int, self.arrays[name].shape))
            # A vector serves as a matrix of one column.
            extents = (*given, 1)[:2] if len(axes) == 2 and len(given) == 1 else given
            expected = tuple(
                self.sizes.setdefault(*pair) for pair in zip(axes, extents, strict=False)
            )
            if len(extents) != len(axes) or extents != expected:
                wanted = expected if len(extents) == len(axes) else f"{len(axes)} dimensions"
                raise ValueError(f"{self.routine}: {name} has shape {given}; expected {wanted}")
            self.axes[name] = axes

    def _read_scalars(self) -> None:
        self.scalars = {}
        for name in ("alpha", "beta"):
            value = complex(getattr(self.call, name))
            is_real = (
                self.dtype.kind == "f"
                or self.routine == "herk"
                or (self.routine, name) == ("her2k", "beta")
            )
            if is_real and value.imag != 0:
                raise ValueError(f"{self.routine}: {name} is {value}; expected a real number")
            self.scalars[name] = _clblast.scalar(
                value, np.finfo(self.dtype).dtype if is_real else self.dtype
            )

    def run(self) -> None:
        queue, views, sizes = self.queue, self.views, self.sizes
        if sizes.get("k") == 0 and 0 not in (sizes.get("m"), sizes.get("n")):
            # CLBlast takes no empty sum, but one of a single zero is the same.
            sizes["k"] = 1
            for name in self.call.inputs:
                rows, cols = (*(sizes[axis] for axis in self.axes[name]), 1)[:2]
                views[name] = View.empty(queue, self.dtype, (rows, cols))
                launch("clear", queue, views[name], views[name], 0, 0)
        if 0 in sizes.values():
            self.call.result = -1 if self.routine == "iamax" else 0
        elif self.routine == "iamax":
            self.call.result = self._largest()[0]
        elif self.call.outputs:
            self._update()
        else:
            self.call.result = self._reduce()

    def _update(self) -> None:
        queue, given = self.queue, dict(self.views)
        target = given[list(self.call.outputs)[-1]]
        if self.routine == "symv" and self.dtype.kind == "c":
            self.routine, self.letters = "symm", [("side", "L"), *self.letters]
            self.axes.update(x="n1", y="n1")
            self.arguments.insert(1, "1")
            self.sizes["1"] = 1
        matrices = [given[name] for name, axes in self.axes.items() if len(axes) == 2]
        by_rows = bool(matrices) and not matrices[-1].leading(False)
        options = [_clblast.ROW_MAJOR if by_rows else _clblast.COLUMN_MAJOR] * bool(matrices)
        options += [_clblast.OPTIONS[kind][letter] for kind, letter in self.letters]
        for name in self.call.inputs:
            if given[name].buffer == target.buffer:
                self.views[name] = given[name].copy(queue, by_rows)
        if self.routine == "trsv" and target.increment() != 1:
            # Before 1.6, CLBlast copies a whole stride past the last element.
            self.views["x"] = target.copy(queue)
        if "beta" in self.arguments and self.call.beta == 0:
            # CLBlast would multiply what is there by 0, and so keep a NaN.
            uplo = self.call.letters[0].upper() if self.routine.endswith("k") else ""
            launch("clear", queue, target, target, int(uplo == "L"), int(uplo == "U"))
        self._call_clblast(options, by_rows)
        for name in self.call.outputs:
            if self.views[name] is not given[name]:
                launch("move", queue, given[name], given[name], self.views[name])

    def _call_clblast(
        self, options: list[int], by_rows: bool = False, result: View | None = None
    ) -> None:
        """Leaves a packed copy in the place of each view that BLAS cannot describe."""
        known = {**self.sizes, **self.scalars}
        if "a" in self.views:
            known["rows"], known["cols"] = self.views["a"].shape
        arguments = []
        for name in self.arguments:
            if name in self.views:
                if not self._spacing(name, by_rows):
                    self.views[name] = self.views[name].copy(self.queue, by_rows)
                view = self.views[name]
                arguments += [view.buffer, view.first, self._spacing(name, by_rows)]
            else:
                arguments += [result.buffer, 0] if result and name == "result" else [known[name]]
        prefix = _PREFIXES[self.dtype]
        if self.routine in ("nrm2", "asum"):
            prefix = {"C": "Sc", "Z": "Dz"}.get(prefix, prefix)
        names = _COMPLEX_NAMES if self.dtype.kind == "c" else _REAL_NAMES
        _clblast.call(
            prefix + names.get(self.routine, self.routine), self.queue, options, arguments
        )

    def _spacing(self, name: str, by_rows: bool) -> int:
        view = self.views[name]
        return view.increment() if len(self.axes[name]) == 1 else view.leading(by_rows)

    def _reduce(self) -> complex:
        if self.routine == "nrm2":
            # CLBlast sums plain squares, which overflow or vanish far sooner than the norm does.
            largest = self._largest()[1]
            limits = np.finfo(self.dtype)
            if 0 < largest < np.inf and not limits.tiny**0.25 < largest < limits.max**0.25:
                factor = float(limits.max) ** (-0.6 if largest > 1 else 0.6)
                x = self.views["x"] = self.views["x"].copy(self.queue)
                alpha = _clblast.scalar(factor, self.dtype)
                _clblast.call(
                    f"{_PREFIXES[self.dtype]}scal",
                    self.queue,
                    [],
                    [x.shape[0], alpha, x.buffer, 0, 1],
                )
                return complex(self._sum() / factor)
        return self._sum()

    def _sum(self) -> complex:
        if self.routine == "asum":
            self.views["x"] = self._sizes()
            self.dtype = self.views["x"].dtype
        result = View.empty(self.queue, self.dtype, (1, 1))
        self._call_clblast([], result=result)
        value = complex(result.element(self.queue))
        return value if self.routine.startswith("dot") else value.real

    def _sizes(self) -> View:
        """|re| + |im|, for which CLBlast 1.5 looks at only a part of a complex number."""
        x = self.views["x"]
        sizes = View.empty(self.queue, np.finfo(x.dtype).dtype, x.shape)
        launch("measure", self.queue, x, x, sizes.buffer)
        return sizes

    def _largest(self) -> tuple[int, float]:
        """The first place of the largest size, and that size. CLBlast gives any such place."""
        sizes = self._sizes()
        places = View.empty(self.queue, np.dtype(np.uint32), (4, 1))
        name = f"i{_PREFIXES[sizes.dtype]}amax"
        _clblast.call(name, self.queue, [], [sizes.shape[0], places.buffer, 0, sizes.buffer, 0, 1])
        cl.enqueue_copy(
            self.queue, places.buffer, places.buffer, byte_count=4, src_offset=0, dst_offset=4
        )
        launch("first_like", self.queue, sizes, sizes.buffer, places.buffer)
        place = int(places.element(self.queue, 1))
        return place, float(sizes.element(self.queue, place))


def run(call: Call, stream: Any) -> Any:
    """Queues the call after its arrays' pending events, and adds its own event to theirs."""
    job = _Job(call, stream)
    call.dtype = job.dtype
    cl.enqueue_barrier(job.queue, wait_for=[e for x in job.arrays.values() for e in x.events])
    job.run()
    event = cl.enqueue_marker(job.queue)
    # Another queue may wait for the event, which needs this one to have started.
    job.queue.flush()
    for x in job.arrays.values():
        x.add_event(event)
    return event
