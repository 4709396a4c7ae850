"""The solver of batches, on plain arrays. `krylith.batch` adds gradients."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._arrays import SCALARS, Array, DType, copy_on_host, library_of, scalar_for
from ._config import Config, keys_of, text_of
from ._device import Device, numbered, resolve
from ._sparse import SparseParts, sparse_parts


@dataclass(frozen=True, eq=False)
class Reports:
    """How each system's solve ended, as NumPy arrays.

    `residual` is |b - Ax| / |b| of the x that is returned, and `factored` says if LU gave it.
    `error_estimate` estimates its relative error, and is infinite where no estimate was made.
    """

    _codes: NDArray[np.uint8]
    iterations: NDArray[np.int32]
    residual: NDArray[np.float64]
    factored: NDArray[np.bool_]
    error_estimate: NDArray[np.float64]
    warnings: tuple[str, ...] = ()

    @cached_property
    def converged(self) -> NDArray[np.bool_]:
        """Whether the true residual and the estimate of the error meet the tolerance."""
        return np.equal(self._codes, 0)

    @cached_property
    def status(self) -> NDArray[np.str_]:
        """The names that `krylith.Report.status` has."""
        known = range(int(self._codes.max(initial=0)) + 1)
        return np.array([_core.status_name(code) for code in known])[self._codes]

    def __repr__(self) -> str:
        return f"<krylith.batch.Reports: {self.converged.sum()} of {len(self._codes)} converged>"


def _is_sorted(rows: NDArray[np.int64], columns: NDArray[np.int64], order: int) -> bool:
    return bool((np.diff(rows * order + columns) > 0).all())


@dataclass(frozen=True, eq=False)
class Pattern:
    """Compressed rows on the host."""

    offsets: NDArray[np.int64]
    columns: NDArray[np.int64]

    @staticmethod
    def of(given: Any) -> Pattern:
        if isinstance(given, Pattern):
            return given
        if isinstance(given, int):
            return Pattern(np.arange(given + 1) * given, np.tile(np.arange(given), given))
        if hasattr(given, "nse") and hasattr(given, "indptr"):
            parts: Any = SparseParts("csr", given.indptr, given.indices, given.data, 1, given.shape)
        else:
            # These have no array of values whose order a caller could mean.
            has_no_order = getattr(given, "format", "") in ("dia", "dok", "lil")
            parts = sparse_parts(given.tocsr() if has_no_order else given)
        if parts is None or len(given.shape) != 2 or given.shape[0] != given.shape[1]:
            raise TypeError("pattern is no square sparse matrix")
        first, second = (copy_on_host(own).astype(np.int64) for own in (parts.first, parts.second))
        if parts.form in ("csr", "bsr") and parts.block_size == 1:
            return Pattern(first, second)
        outer = (
            first if parts.form == "coo" else np.repeat(np.arange(len(first) - 1), np.diff(first))
        )
        rows, columns = (second, outer) if parts.form == "csc" else (outer, second)
        if parts.form == "bsr" or not _is_sorted(rows, columns, given.shape[0]):
            raise TypeError(
                f"pattern has the form {parts.form}, whose entries are in another order than the "
                "compressed rows that values must follow; expected a CSR matrix, as from tocsr()"
            )
        return Pattern(np.searchsorted(rows, np.arange(given.shape[0] + 1)), columns)

    @property
    def order(self) -> int:
        return len(self.offsets) - 1

    @property
    def rows(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(self.order), np.diff(self.offsets))

    @property
    def is_sorted(self) -> bool:
        return _is_sorted(self.rows, self.columns, self.order)

    def flattened(self, values: Array, b: Array) -> Array:
        """Checks the shapes, and gives the values with one row for each system."""
        order, entries = self.order, len(self.columns)
        if b.ndim != 2 or b.shape[1] != order:
            raise ValueError(f"b has shape {tuple(b.shape)}; expected (systems, {order})")
        if tuple(values.shape) == (len(b), order, order) and entries == order**2:
            if not self.is_sorted:
                raise ValueError("values are whole matrices, but the pattern's rows are not sorted")
            return values.reshape(len(b), entries)
        if tuple(values.shape) != (len(b), entries):
            raise ValueError(
                f"values has shape {tuple(values.shape)}; expected {(len(b), entries)}"
            )
        return values


class PlainSolver:
    """Keeps the work space for each device and dtype that it meets."""

    def __init__(self, pattern: Pattern, config: Config, **tolerances: float | None) -> None:
        self.pattern = pattern
        self.config = text_of(config)
        self.keys = keys_of(**tolerances)
        self._cores: dict[tuple[Device, DType], _core.Batch] = {}

    def relative(self) -> PlainSolver:
        """Without an absolute tolerance, which says nothing about a gradient's size."""
        if not (self.keys.get("atol") or "atol" in self.config):
            return self
        rtol = self.keys.get("rtol", _core.key_of_config(self.config, "rtol"))
        return PlainSolver(
            self.pattern, self.config, **{**self.keys, "atol": 0, "rtol": rtol or 1e-5}
        )

    def core(self, device: Device, dtype: DType) -> _core.Batch:
        if (device, dtype) not in self._cores:
            pattern = self.pattern
            self._cores[device, dtype] = _core.batch(
                device._core,
                SCALARS.index(dtype),
                pattern.order,
                pattern.offsets,
                pattern.columns,
                self.config,
                self.keys,
            )
        return self._cores[device, dtype]

    def solve(
        self,
        device: Device | None,
        values: Array,
        b: Array,
        x0: Array = None,
        out: Array = None,
        op: str = "N",
    ) -> tuple[Array, Reports]:
        """`values` is flattened, and `out` has no gaps in its rows."""
        given = [x for x in (values, b, x0) if x is not None]
        libraries = [library_of(x) for x in given]
        own = [library.dtype(library.take(x)) for library, x in zip(libraries, given, strict=True)]
        dtype = scalar_for(np.result_type(*own[:2]), "the batch")
        arrays = [
            library.contiguous(library.readable(x, dtype, name))
            for library, x, name in zip(libraries, given, ("values", "b", "x0"), strict=False)
        ]
        shape = arrays[1].shape[0], self.pattern.order
        if x0 is not None and tuple(arrays[2].shape) != shape:
            raise ValueError(f"x0 has shape {tuple(arrays[2].shape)}; expected {shape}")
        if device is None:
            ordinal = max(library.ordinal(x) for library, x in zip(libraries, arrays, strict=True))
            device = numbered(ordinal) if ordinal >= 0 else resolve("auto")
        target = libraries[1]
        x = target.empty_rows(shape, dtype, device) if out is None else out
        exported = [library.export(a, device) for library, a in zip(libraries, arrays, strict=True)]
        codes, iterations, residual, factored, errors, sentences = self.core(device, dtype).solve(
            exported[0],
            exported[1],
            target.export(x, device),
            None if x0 is None else exported[2],
            op,
        )
        for sentence in sentences:
            warnings.warn(sentence, stacklevel=3)
        reports = Reports(codes, iterations, residual, factored.view(bool), errors, sentences)
        return target.deliver(x, device), reports
